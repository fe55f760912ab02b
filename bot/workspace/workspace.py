"""`Workspace`: the only way to a workspace's files, commands and checkpoints.

Every method is async, so none can be used inside a transaction. `read_text` and the skills are
bounded and precede each model request, so they use no thread: all threads may be busy for long.
"""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from bot.config import Config
from bot.secrets import Secrets
from bot.workspace import command_files, files, long_output, nofollow, process, skills
from bot.workspace.checkpoint.snapshots import Snapshots
from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox.path_rules import Access, AccessRules, access_rules, own_folder
from bot.workspace.sandbox.runner import Sandbox


class Workspaces:
    """Makes the `Workspace` for a folder, and holds what all of them share."""

    def __init__(self, config: Config, secrets: Secrets) -> None:
        self.config, self.secrets = config, secrets
        self.sandbox = Sandbox(config.sandbox.env, secrets)
        self._by_path: dict[str, Workspace] = {}

    def at(self, path: Path | str) -> "Workspace":
        """Always the same object for a path, so that `AsyncCalls` recognizes its methods."""
        if (key := str(path)) not in self._by_path:
            self._by_path[key] = Workspace(Path(path), self)
        return self._by_path[key]


@dataclass(frozen=True)
class Workspace:
    path: Path
    _shared: Workspaces = field(repr=False)

    async def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"Cannot use the workspace {self.path}: {error.strerror}."
            raise WorkspaceError(cause) from None

    # Files by their names in the workspace. A name that leads out of it counts as missing.

    async def read_text(self, name: str, limit: int) -> str:
        """The first `limit` characters, or "" if the file is missing."""
        return files.read_inside(self.path, name, limit)

    async def read_bytes(self, name: str, limit: int) -> bytes:
        """The whole file, or b"" if it is missing or over the limit."""
        return await asyncio.to_thread(files.read_bytes_inside, self.path, name, limit)

    async def write(self, name: str, content: bytes) -> None:
        await asyncio.to_thread(files.write_inside, self.path, name, content)

    async def add(self, name: str, content: bytes) -> str:
        """Write a file without replacing another. Returns the name that it got."""
        return await asyncio.to_thread(files.add_inside, self.path, name, content)

    async def is_executable(self, name: str) -> bool:
        return await asyncio.to_thread(files.is_executable_inside, self.path, name)

    async def changed_since(self, moment: float) -> bool:
        return await asyncio.to_thread(files.changed_since, self.path, moment)

    async def mind_and_skills(self, limit: int) -> tuple[str, str]:
        return await self.read_text("mind.md", limit), skills.list_skills(self.path)

    async def command_files(self, command: str) -> dict[str, str]:
        """A digest of each file here that the command names."""
        return await asyncio.to_thread(command_files.named_files, self.path, command)

    async def clip_output(self, text: str, limit: int) -> str:
        """Clip long output, and keep the whole in a file that the agent can read."""
        return await asyncio.to_thread(long_output.fit, text, limit, self._output_folder)

    # Files by any path, for the file tools. The caller first checks the access with `locate`.

    async def locate(self, path: str) -> tuple[Path, Access]:
        """The real path, and what the sandbox's rules allow there."""
        try:
            target = files.resolve(self.path, path)
        except (OSError, ValueError, RuntimeError):
            raise WorkspaceError(f"{path!r} is not a path.") from None
        return target, self._rules().access(target)

    async def read_path(self, target: Path, limit: int) -> bytes:
        return await asyncio.to_thread(files.read_whole, target, limit)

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
        self, command: str, seconds: float, write: bool, network: bool
    ) -> process.ProcessResult:
        rules = replace(self._rules(), write=write, network=network)
        return await self._shared.sandbox.run(command, rules, seconds)

    async def run_outside(self, command: str, seconds: float) -> process.ProcessResult:
        environment = self._shared.secrets.without_secrets(os.environ)
        return await process.run(process.launcher(command), self.path, environment, seconds)

    @property
    def checkpoints(self) -> Snapshots:
        return Snapshots(self._shared.config.home, self.path)

    @property
    def _output_folder(self) -> Path:
        return own_folder(self._shared.config.home, "spill", self.path)

    def _rules(self) -> AccessRules:
        return access_rules(self.path, self._shared.config, self._output_folder)
