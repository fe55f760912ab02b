"""A network that several sandboxed commands share. Nothing in it can reach the outside."""

import asyncio
import os
import re
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing, suppress
from pathlib import Path

from msgspec import Struct

from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox import bubblewrap
from bot.workspace.sandbox.path_rules import own_program
lazy from bot.workspace.sandbox.proxy import relay

_HELPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("sockets_inside.py")))
_PIPE = asyncio.subprocess.PIPE


class Network:
    """On Linux it is a namespace, which an idle process keeps until keepat closes its input."""

    def __init__(self) -> None:
        self.enter: list[str] = []  # the start of a command that runs in it
        self._holder: asyncio.subprocess.Process | None = None
        self._pid = 0
        self.forwarded: set[int] = set()  # ports in it that lead to this machine's own

    async def open(self) -> None:
        bwrap, nsenter = bubblewrap.program(), own_program("nsenter")
        if not (bwrap and nsenter):
            raise WorkspaceError("The sandbox's network needs nsenter, from util-linux.")
        options = "--unshare-user-try", "--unshare-net", "--dev-bind", "/", "/"
        self._holder = holder = await asyncio.create_subprocess_exec(
            bwrap,
            *options,
            "/bin/sh",
            "-c",
            "echo $$; read _",
            stdin=_PIPE,
            stdout=_PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd="/",
            env={},
            start_new_session=True,
        )
        said = (await holder.stdout.readline() if holder.stdout else b"").decode().strip()
        if not said.isdigit():
            raise WorkspaceError(f"The sandbox's network could not be set up: {said}.")
        self._pid = int(said)
        has_own_users = _user_namespace(said) != _user_namespace("self")
        as_its_user = ["-U", "--preserve-credentials"] if has_own_users else []
        self.enter = [nsenter, "-t", said, "-n", *as_its_user, "--"]

    async def ports(self) -> set[int]:
        """The ports on which a command listens in this network."""
        return listening_ports(self._pid) - self.forwarded if self._pid else set()

    async def sockets(self, verb: str, ports: list[int]) -> list[socket.socket]:
        """Listen on, or connect to, those ports in this network. One that fails is left out."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            arguments = *self.enter, *_HELPER, str(theirs.fileno()), verb, *map(str, ports)
            helper = await asyncio.create_subprocess_exec(
                *arguments, pass_fds=[theirs.fileno()], stderr=_PIPE, cwd="/"
            )
            _, said = await helper.communicate()
            if helper.returncode:
                why = said.decode(errors="replace").strip().rpartition("\n")[2]
                raise WorkspaceError(f"The sandbox's network could not be used: {why}.")
            return [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, len(ports))[1]]

    @asynccontextmanager
    async def tunnel(self, port: int) -> AsyncIterator[int]:
        """A port of this machine whose first connection leads to that port inside."""
        if not (inside := await self.sockets("connect", [port])):
            raise ConnectionRefusedError(f"nothing answers on port {port} in the sandbox")
        server = await asyncio.open_connection(sock=inside[0])

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            listener.close()
            with closing(writer):
                await relay((reader, writer), server)

        with (
            closing(server[1]),
            closing(listener := await asyncio.start_server(serve, "127.0.0.1", 0)),
        ):
            yield listener.sockets[0].getsockname()[1]

    async def aclose(self) -> None:
        if self._holder and self._holder.stdin:
            self._holder.stdin.close()
            await self._holder.wait()


class MacNetwork(Network):
    """macOS has only the machine's network. A sandbox's profile names the ports that it may use."""

    async def open(self) -> None:
        pass

    async def ports(self) -> set[int]:
        """The listening ports of keepat's children, each of which leads a process group."""
        script = f'lsof -aPnFn -iTCP -sTCP:LISTEN -g "$(pgrep -d, -P {os.getpid()})"'
        lsof = await asyncio.create_subprocess_shell(
            script, stdout=_PIPE, stderr=_PIPE, env={"PATH": "/usr/bin:/usr/sbin"}
        )
        return set(map(int, re.findall(rb"(?m)^n.*:(\d+)$", (await lsof.communicate())[0])))


def _user_namespace(pid: str) -> Path:
    return Path(f"/proc/{pid}/ns/user").readlink()


def new_network() -> Network:
    return MacNetwork() if sys.platform == "darwin" else Network()


@asynccontextmanager
async def shared_or_new(shared: Network | None) -> AsyncIterator[Network]:
    """The shared network, or else a new one that is closed afterwards."""
    if shared:
        yield shared
        return
    async with aclosing(new_network()) as network:
        await network.open()
        yield network


class TcpSocket(Struct, frozen=True):
    port: int
    to_port: int
    is_listening: bool
    inode: int


def tcp_sockets(pid: int | str) -> list[TcpSocket]:
    """The sockets in that process's network, on Linux. The format is in proc_net(5)."""
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows += map(str.split, Path(f"/proc/{pid}/net", table).read_text().splitlines()[1:])
    return [
        TcpSocket(int(row[1][-4:], 16), int(row[2][-4:], 16), row[3] == "0A", int(row[9]))
        for row in rows
    ]


def listening_ports(pid: int | str = "self") -> set[int]:
    return {each.port for each in tcp_sockets(pid) if each.is_listening}
