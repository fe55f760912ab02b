"""`Workspace`: the only way to a workspace's files, commands and checkpoints.

Every method is async, so none can be used inside a transaction. `read_text` and the skills are
bounded and precede each model request, so they use no thread: all threads may be busy for long.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from bot.addresses import AllowList
from bot.authority import Trust
from bot.chat import File
from bot.config import Config
from bot.secrets import Secrets
from bot.workspace import (
    command_files,
    files,
    git_guard,
    instructions,
    long_output,
    nofollow,
    outgoing,
    process,
)
from bot.workspace.background import ProcessGroup
from bot.workspace.checkpoint import format_1
from bot.workspace.checkpoint.checkpoints import Checkpoints, recorded_workspaces
from bot.workspace.checkpoint.records import Author, Change, Selection
from bot.workspace.errors import WorkspaceError
from bot.workspace.instructions import Instructions
from bot.workspace.layout import Layout
from bot.workspace.repository import Repository
from bot.workspace.review import Review, altered_tools, review
from bot.workspace.sandbox import caches
from bot.workspace.sandbox.network import Network
from bot.workspace.sandbox.path_rules import Access, AccessRules, access_rules, own_folder, within
from bot.workspace.sandbox.runner import Sandbox
from bot.workspace.sensitive_files import SensitiveFiles
lazy from bot.workspace.program import Program
lazy from bot.workspace.sandbox.confined_program import Confinement


class Workspaces:
    """Makes the `Workspace` for a folder, and holds what all of them share."""

    def __init__(self, config: Config, secrets: Secrets) -> None:
        self.config, self.secrets = config, secrets
        self.sandbox = Sandbox(config.sandbox.env, secrets)
        self._by_path: dict[str, Workspace] = {}
        self.groups: dict[tuple[int, int | None], ProcessGroup] = {}  # by thread and job

    def at(self, path: Path | str) -> Workspace:
        """Always the same object for a path, so that `AsyncCalls` recognizes its methods."""
        if (key := str(path)) not in self._by_path:
            self._by_path[key] = Workspace(Path(path), self)
        return self._by_path[key]

    async def prune(self, now: float, with_snapshots: Sequence[str]) -> None:
        """Drop old checkpoints, and the snapshots of format 1 in all but the named workspaces."""
        home = self.config.home
        for path in await asyncio.to_thread(recorded_workspaces, home):
            with suppress(WorkspaceError):
                await self.at(path).checkpoints.prune(now)
        await asyncio.to_thread(format_1.delete_unused, home, with_snapshots)
        for purpose in ("caches", "state"):
            await asyncio.to_thread(caches.prune, home.data / purpose, now)

    async def aclose(self) -> None:
        for workspace in [*self._by_path.values()]:
            await workspace.checkpoints.aclose()


class Workspace:
    def __init__(self, path: Path, shared: Workspaces) -> None:
        self.path, self._shared = path, shared
        self.checkpoints = Checkpoints(shared.config.home, path)
        self._sensitive = SensitiveFiles(path)
        self.known_secrets = shared.secrets  # what `secrets` last gave

    async def create(self) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            cause = f"Cannot use the workspace {self.path}: {error.strerror}."
            raise WorkspaceError(cause) from None

    async def secrets(self) -> Secrets:
        """keepat's own, and those in the workspace's `.env` files."""
        found = await asyncio.to_thread(self._sensitive.secrets)
        self.known_secrets = self._shared.secrets.plus(found)
        return self.known_secrets

    async def has_env_secrets(self) -> bool:
        return await self.secrets() is not self._shared.secrets

    async def review(
        self,
        selection: Selection,
        is_run: Callable[[str], bool] = lambda _: False,
        *,
        fresh: bool = True,
    ) -> Review:
        """Its diffs are not redacted."""
        return await self.checkpoints.query(
            lambda tracker: review(tracker, selection, is_run), fresh=fresh
        )

    async def altered_tools(self, selection: Selection) -> tuple[tuple[str, ...], list[str]]:
        return await self.checkpoints.query(lambda tracker: altered_tools(tracker, selection))

    @property
    def repository(self) -> Repository:
        return Repository(
            nofollow.realpath(self.path), self._shared.secrets.without_secrets(os.environ)
        )

    async def diff(self, changes: Sequence[Change], limit: int) -> str:
        return (await self.secrets()).redact(await self.checkpoints.diff([*changes], limit))

    # Files by their names in the workspace. A name that leads out of it counts as missing.

    async def read_text(self, name: str, limit: int) -> str:
        """The first `limit` characters, or "" if the file is missing."""
        return files.read_inside(self.path, name, limit)

    async def read_bytes(self, name: str, limit: int) -> bytes:
        """The whole file, or b"" if it is missing or over the limit."""
        return await asyncio.to_thread(files.read_bytes_inside, self.path, name, limit)

    async def write(self, name: str, content: bytes, trust: Trust = Trust.FULL) -> None:
        """For what a person sends. A run writes through the gate."""
        async with self._written_by(trust, name):
            await asyncio.to_thread(files.write_inside, self.path, name, content)

    async def add(self, name: str, content: bytes, trust: Trust = Trust.FULL) -> str:
        """Write a file without replacing another. Returns the name that it got."""
        name = await self.free_name(name, content)
        await self.write(name, content, trust)
        return name

    async def free_name(self, name: str, content: bytes) -> str:
        """The name, or a numbered one like it, under which no other content is kept."""
        return await asyncio.to_thread(files.free_name, self.path, name, content)

    async def is_executable(self, name: str) -> bool:
        return await asyncio.to_thread(files.is_executable_inside, self.path, name)

    async def names_of(self, name: str) -> list[str]:
        return files.names_inside(self.path, name)

    async def program_on_path(self, program: str) -> str:
        """Its name in the workspace, if PATH leads there, as with an active virtualenv."""
        found = [os.path.join(self.path, entry) for entry in os.get_exec_path()]  # noqa: PTH118
        path = shutil.which(program, path=os.pathsep.join(found)) if "\0" not in program else None
        return next(iter(files.names_inside(self.path, path)), "") if path else ""

    async def has_git_hooks(self) -> bool:
        await self.checkpoints.save()
        return any(map(git_guard.has_hooks, self._rules().repositories))

    async def instructions(self, name: str, limit: int, trust: Trust) -> Instructions:
        found = await instructions.read_file(self.path, self.checkpoints, name, limit, trust)
        return (
            replace(found, text=(await self.secrets()).redact(found.text)) if found.text else found
        )

    async def skills(self, trust: Trust) -> Instructions:
        return await instructions.list_skills(self.path, self.checkpoints, trust)

    async def command_files(self, command: str) -> dict[str, str]:
        """A digest of each file here that the command names."""
        return await asyncio.to_thread(command_files.named_files, self.path, command)

    async def clip_output(self, text: str, limit: int) -> str:
        """Clip long output, and keep the whole in a file that the agent can read."""
        return await asyncio.to_thread(long_output.fit, text, limit, self._output_folder)

    async def keep_image(self, content: bytes, suffix: str) -> str:
        """Keep a copy of a picture that the model is shown, and return its name."""
        return str(await asyncio.to_thread(long_output.keep, content, suffix, self._output_folder))

    async def read_image(self, name: str, limit: int) -> bytes:
        """Like `read_bytes`, for a name from `keep_image` too."""
        folder = self._output_folder if Path(name).is_absolute() else self.path
        return await asyncio.to_thread(files.read_bytes_inside, folder, name, limit)

    # Files by any path, for the file tools. The caller first checks the access with `locate`.

    async def locate(self, path: str) -> tuple[Path, Access]:
        """The real path, and what the sandbox's rules allow there."""
        try:
            target = files.resolve(self.path, path)
        except OSError, ValueError, RuntimeError:
            raise WorkspaceError(f"{path!r} is not a path.") from None
        rules = self._rules()
        is_guarded = git_guard.is_control(rules.workspace, target) or not within(
            target, rules.workspace
        )
        return target, min(rules.access(target), Access.READ if is_guarded else Access.WRITE)

    async def name_of(self, target: Path) -> str:
        """A real path's name in the workspace, or "" if it lies outside."""
        return next(iter(files.names_inside(self.path, str(target))), "")

    async def read_path(self, target: Path, limit: int) -> bytes:
        return await asyncio.to_thread(files.read_whole, target, limit)

    async def copy_to_send(self, target: Path, limit: int) -> File:
        """The file as it is now, with secrets redacted."""
        folder = outgoing.folder(self._shared.config.home)
        return await asyncio.to_thread(outgoing.copy, target, limit, await self.secrets(), folder)

    async def read_head(self, target: Path, size: int) -> bytes:
        return await asyncio.to_thread(files.read_head, target, size)

    async def read_lines(self, target: Path, first: int, count: int) -> tuple[str, int]:
        """The text, and the number of the first line that was not read whole (0 at the end)."""
        return await asyncio.to_thread(files.read_lines, target, first, count)

    async def write_path(self, target: Path, content: bytes) -> None:
        await asyncio.to_thread(nofollow.replace, target, content)

    # Commands

    async def sandbox_problem(self) -> str:
        """Why commands cannot be sandboxed on this machine, or "" if they can."""
        return await self._shared.sandbox.problem()

    async def run_sandboxed(
        self,
        command: process.Command,
        write: bool,
        hosts: Sequence[str] | None,
        network: Network | None,
    ) -> process.ProcessResult:
        """With `hosts` it has the internet: public addresses, `fetch.allow`, and those hosts."""
        await self.secrets()  # before the command can move a `.env` file
        rules = replace(self._rules(), write=write, sockets=self._sensitive.sockets)
        return await self._redacted(
            await self._shared.sandbox.run(command, rules, self._allowed(hosts), network)
        )

    async def start_program(
        self,
        argv: Sequence[str],
        variables: dict[str, str],
        line_limit: int,
        confinement: Confinement | None = None,
    ) -> Program:
        """Start a program to talk to. What it prints is not redacted."""
        await self.secrets()
        if confinement:
            rules = replace(
                self._rules(confinement.shown),
                write=confinement.write,
                sockets=self._sensitive.sockets,
                binds=confinement.binds,
                scratch_home=nofollow.realpath(Path.home()),
            )
            allowed, sandbox = self._allowed(confinement.hosts), self._shared.sandbox
            return await sandbox.start(argv, variables, line_limit, rules, allowed, confinement)
        environment = self._shared.secrets.without_secrets(os.environ) | variables
        program = Program(self.path)
        try:
            await program.start(argv, environment, line_limit)
        except BaseException:
            await program.aclose()
            raise
        return program

    def state_folder(self, name: str) -> Path:
        """Where a confined program keeps its state for this workspace."""
        top = own_folder(self._shared.config.home, "state", self.path)
        (top / name).mkdir(0o700, parents=True, exist_ok=True)
        os.utime(top)  # pruning goes by this time
        return top / name

    def _allowed(self, hosts: Sequence[str] | None) -> AllowList | None:
        return None if hosts is None else AllowList([*self._shared.config.fetch.allow, *hosts])

    async def run_outside(self, command: process.Command) -> process.ProcessResult:
        environment, argv = (
            self._shared.secrets.without_secrets(os.environ),
            process.launcher(command.line),
        )
        await self.secrets()
        result = await process.run(
            argv, self.path, environment, command.seconds, (), command.output
        )
        return await self._redacted(replace(result, was_online=True))

    async def is_hidden(self, path: str) -> bool:
        """Whether a file is there, and the sandbox does not show it."""
        is_there = await asyncio.to_thread(os.path.exists, path)
        return is_there and self._rules().access(nofollow.realpath(path)) is Access.HIDDEN

    async def _redacted(self, result: process.ProcessResult) -> process.ProcessResult:
        return replace(result, output=(await self.secrets()).redact(result.output))

    @asynccontextmanager
    async def _written_by(self, trust: Trust, name: str) -> AsyncIterator[None]:
        await self.create()
        names = await self.names_of(name)
        if (problem := (await self.checkpoints.save(names)).problem) and trust < Trust.FULL:
            raise WorkspaceError(problem)  # or the file would pass for an owner's
        step = self.checkpoints.begin(Author(trust=trust), names)
        try:
            yield
        finally:
            await self.checkpoints.end(step)

    @property
    def _output_folder(self) -> Path:
        return own_folder(self._shared.config.home, "spill", self.path)

    def _rules(self, also_shown: Sequence[Path] = ()) -> AccessRules:
        config, shared = self._shared.config, Layout(nofollow.realpath(self.path)).shared
        cache = own_folder(
            config.home, "caches", shared.parent if shared else self.path
        )  # one for all worktrees
        return access_rules(
            self.path, config, self._output_folder, cache, self.checkpoints.repositories, also_shown
        )
