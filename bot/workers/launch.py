"""Starts a worker's process: in the sandbox, with its own files and no others, or unconfined."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from bot.models.messages import ModelError
from bot.workers.choice import Worker, program_of
from bot.workers.rpc import MAX_LINE_BYTES
from bot.workers.tool_server import ToolServer
from bot.workspace.nofollow import realpath
from bot.workspace.program import Program
from bot.workspace.sandbox.confined_program import Confinement
from bot.workspace.sandbox.network import Network
from bot.workspace.sandbox.path_rules import Bind, files_of_program, within
from bot.workspace.workspace import Workspace


class Rights(Struct, frozen=True):
    is_confined: bool
    write: bool = False
    hosts: tuple[str, ...] | None = None  # as for `Workspace.run_sandboxed`, for its commands
    network: Network | None = None  # of the job's background processes
    keeps_state: bool = False  # its sessions are kept for later runs


async def can_confine(worker: Worker, workspace: Workspace, *, is_required: bool) -> bool:
    """If it cannot and that is required, raises a `ModelError` that says why."""
    is_linux = sys.platform == "linux"
    problem = await workspace.sandbox_problem() if is_linux else "A worker's sandbox needs Linux."
    if problem and is_required:
        why = "an agent may act without asking, and nothing here could stop it"
        raise ModelError(
            f"The worker {worker.name} runs only at yolo here, because {why}. {problem}"
        )
    return not problem


async def start(worker: Worker, workspace: Workspace, rights: Rights, tools: ToolServer) -> Program:
    argv = [str(program_of(worker, workspace.path)), *worker.args]
    variables = worker.preset.env | worker.config.env
    if not rights.is_confined:
        return await workspace.start_program(argv, variables, MAX_LINE_BYTES)
    shown = [*files_of_program(Path(argv[0])), *files_of_program(tools.python), *_named(worker)]
    binds = [Bind(tools.folder, tools.folder), *_own_files(worker, workspace, rights.keeps_state)]
    confinement = Confinement(
        rights.write,
        rights.hosts,
        rights.network,
        worker.preset.variables,
        tuple(shown),
        tuple(binds),
    )
    return await workspace.start_program(argv, variables, MAX_LINE_BYTES, confinement)


def _named(worker: Worker) -> Iterator[Path]:
    """The scripts and search paths that its config names."""
    for word in worker.args:
        if os.path.isabs(word) and os.path.isfile(word):  # noqa: PTH113, PTH117
            yield from files_of_program(Path(word))
    for name, value in worker.config.env.items():
        if name.endswith("PATH"):
            yield from (Path(each) for each in value.split(os.pathsep) if each.startswith("/"))


def folder_of(worker: Worker) -> Path | None:
    """Where it keeps its sign-in and settings."""
    preset = worker.preset
    chosen = ({**os.environ, **worker.config.env}).get(preset.folder_variable) or preset.folder
    return realpath(Path(chosen).expanduser()) if chosen else None


def _own_files(worker: Worker, workspace: Workspace, keeps_state: bool) -> Iterator[Bind]:
    """These are mounted, so keepat reads and copies none of them."""
    yield from (Bind(path, path, write=True) for path in worker.paths)
    if not (folder := folder_of(worker)):
        return
    others = (realpath(Path(name).expanduser()) for name in worker.preset.other_folders)
    for number, target in enumerate((folder, *others)):
        name = re.sub(r"\W", "_", f"{worker.name}_{number}")
        yield Bind(workspace.state_folder(name) if keeps_state else None, target, write=True)
    for name in (*worker.preset.logins, *worker.preset.settings):
        target = folder / Path(name).expanduser()
        if target.exists() and not within(realpath(target), realpath(workspace.path)):
            yield Bind(realpath(target), target, write=name in worker.preset.logins)


def hint_for(worker: Worker, program: Program, said: str) -> str:
    is_denied = re.search(r"(?i)read-only|EROFS|ENOENT|no such file|cannot find", said)
    if not (is_denied and program.is_confined):
        return ""
    return (
        f" It runs in the sandbox. List the folders that it needs in workers.{worker.name}.paths."
    )
