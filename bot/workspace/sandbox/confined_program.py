"""A program that stays in the sandbox and runs commands of its own there, as a worker does.

The program has to reach its model, wherever that is. The commands that it runs get only the network
that the job was given. They are told apart by which process holds each connection.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from msgspec import Struct

from bot.addresses import AllowList, IpAddress
from bot.workspace import process
from bot.workspace.errors import WorkspaceError
from bot.workspace.program import Opening, Program, descendants
from bot.workspace.sandbox import internet
from bot.workspace.sandbox.network import Network, listening_ports, shared_or_new, tcp_sockets
from bot.workspace.sandbox.path_rules import Access, AccessRules, Bind, within
from bot.workspace.sandbox.proxy import Proxy, Streams

_HELPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("mounts_inside.py")))
HELPER_SECONDS = 10


class Confinement(Struct, frozen=True):
    write: bool
    hosts: tuple[str, ...] | None  # as for `Workspace.run_sandboxed`, for its commands
    network: Network | None  # one to share; by default it gets its own
    variables: tuple[str, ...]  # prefixes of the names of the variables that it inherits
    shown: tuple[Path, ...]  # what it may read besides what a command may
    binds: tuple[Bind, ...]


class _ProgramProxy(Proxy):
    def __init__(self, for_commands: AllowList | None, is_own: Callable[[int, int], bool]) -> None:
        super().__init__(for_commands or AllowList(()), os.urandom(8).hex())
        self._for_commands, self._is_own = for_commands, is_own
        if not for_commands:
            self.why_refused = "is closed to commands here; use keepat's shell with network=true"

    async def allows(
        self, client: Streams, host: str, port: int, addresses: list[IpAddress]
    ) -> bool:
        if self._for_commands and self._for_commands.allows(host, port, addresses):
            return True
        ends = (client[1].get_extra_info(end, ("", 0))[1] for end in ("peername", "sockname"))
        return await asyncio.to_thread(self._is_own, *ends)

    async def may_forward(self, client: Streams, port: int) -> bool:
        return await self.allows(client, "localhost", port, [ip_address("127.0.0.1")])


class ConfinedProgram(Program):
    is_confined = True

    def __init__(self, rules: AccessRules) -> None:
        super().__init__(rules.workspace)
        self.rules = rules
        self._own: list[int] | None = None  # its processes, once it has started
        self._opened: list[Path] = []
        self._placeholders: list[Path] = []
        self.cleanup.callback(self._remove_placeholders)

    async def connect(
        self, shared: Network | None, allowed: AllowList | None
    ) -> tuple[Network, dict[str, str]]:
        """Returns the network to start it in, and the variables that name the proxy."""
        network = await self.cleanup.enter_async_context(shared_or_new(shared))
        proxy = _ProgramProxy(allowed, self._holds)
        ports = list(listening_ports())  # any of them may be a local model's
        await self.cleanup.enter_async_context(internet.serving(proxy, network, ports))
        return network, internet.variables(proxy)

    async def mark_started(self) -> None:
        self._own = await asyncio.to_thread(descendants, self._process.pid)

    def _holds(self, port: int, to_port: int) -> bool:
        """Whether one of the program's own processes has the connection between those ports."""
        own = descendants(self._process.pid) if self._own is None else self._own
        rows = tcp_sockets(self._process.pid)
        names = {
            f"socket:[{row.inode}]" for row in rows if (row.port, row.to_port) == (port, to_port)
        }
        for pid in own:
            with suppress(OSError):
                for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                    with suppress(OSError):
                        if str(descriptor.readlink()) in names:
                            return True
        return False

    async def open_paths(self, paths: Mapping[str, Opening]) -> None:
        for name, opening in sorted(paths.items()):
            if (path := self._mount_point(Path(name), opening)) and path not in self._opened:
                await self._mount("read" if opening is Opening.READ else "write", path)
                self._opened.append(path)

    def _mount_point(self, path: Path, opening: Opening) -> Path | None:
        """No folder is opened that holds the workspace, the user's home or keepat's."""
        private = [each for each, access in self.rules.by_path.items() if access is Access.PRIVATE]
        closed = [*private, self.folder, self.rules.scratch_home or self.folder]

        def may_open(path: Path) -> bool:
            return path == self.folder or not any(within(each, path) for each in closed)

        if opening is Opening.READ or path.is_dir():
            return path if path.exists() and may_open(path) else None
        folder = next(parent for parent in path.parents if parent.exists())
        if may_open(folder) and (opening is Opening.REPLACE or not path.exists()):
            return folder
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            os.utime(path, (0, 0))
            self._placeholders.append(path)
        return path

    async def close_paths(self) -> None:
        while self._opened:
            await self._mount("close", self._opened.pop())
        self._remove_placeholders()

    def _remove_placeholders(self) -> None:
        """Remove each empty file that was made to be mounted, unless it has been written since."""
        while self._placeholders:
            with suppress(OSError):
                if not (path := self._placeholders.pop()).stat().st_mtime:
                    path.unlink()

    async def _mount(self, verb: str, path: Path) -> None:
        inside = (self._own or [0])[0]
        is_workspace = str(path == self.folder).lower()
        argv = [*_HELPER, str(inside), verb, str(path), is_workspace]
        result = await process.run(argv, Path("/"), {}, HELPER_SECONDS)
        if result.status:
            why = result.output.strip().rpartition("\n")[2]
            raise WorkspaceError(f"The sandbox could not be changed at {path}: {why}.")
