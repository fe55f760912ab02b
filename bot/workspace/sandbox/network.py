"""Connects a sandboxed command to the proxy, which is its only way to the network."""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.addresses import AllowList
from bot.workspace.errors import WorkspaceError
from bot.workspace.process import ProcessResult
from bot.workspace.sandbox.proxy import Proxy

PROXY_PORT = 43128  # inside the sandbox
MAX_FORWARDED_PORTS = 200
_MACOS = sys.platform == "darwin"
_HELPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("listen_inside.py")))
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)


class Link:
    """On Linux the sandbox has a network of its own, and the proxy listens inside it.

    bubblewrap reports its process on one descriptor, and waits on another until the proxy listens.
    """

    def __init__(self, proxy: Proxy, cleanup: ExitStack) -> None:
        self._proxy = proxy
        self.arguments: list[str] = []
        self.descriptors: list[int] = []
        if _MACOS:
            self._listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.port: int = self._listener.getsockname()[1]
            return
        ends = [cleanup.enter_context(end) for end in (*socket.socketpair(), *socket.socketpair())]
        self.port, self._info, self._go = PROXY_PORT, ends[0], ends[2]
        self.descriptors = [ends[1].fileno(), ends[3].fileno()]
        self.arguments = ["--info-fd", str(ends[1].fileno()), "--block-fd", str(ends[3].fileno())]

    @property
    def variables(self) -> dict[str, str]:
        """They tell programs to use the proxy, and which certificates the user trusts."""
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{self.port}")
        proxies["no_proxy"] = "" if _MACOS else ",".join(_LOOPBACK)
        trusted = {name: os.environ[name] for name in _CERTIFICATES if name in os.environ}
        upper = {name.upper(): value for name, value in proxies.items()}
        return proxies | upper | trusted | {"NODE_USE_ENV_PROXY": "1"}

    async def attend(self, run: Coroutine[None, None, ProcessResult]) -> ProcessResult:
        """Run the sandbox, and connect it as soon as it exists."""
        running, connecting = asyncio.create_task(run), asyncio.create_task(self._connect())
        try:
            await asyncio.wait([running, connecting], return_when=asyncio.FIRST_COMPLETED)
            if connecting.done():
                connecting.result()
            return replace(await running, refused=tuple(dict.fromkeys(self._proxy.refused)))
        finally:
            running.cancel()
            connecting.cancel()
            await asyncio.gather(running, connecting, return_exceptions=True)

    async def _connect(self) -> None:
        if _MACOS:
            await self._proxy.serve(self._listener)
            return
        self._info.setblocking(False)
        report = b""
        while b"}" not in report:
            report += await asyncio.get_running_loop().sock_recv(self._info, 4096)
        pid = msgspec.json.decode(report)["child-pid"]
        for_proxy, *for_ports = await _listen_inside(pid, [PROXY_PORT, *self._open_ports()])
        await self._proxy.serve(for_proxy)
        for listener in for_ports:
            await self._proxy.forward(listener)
        self._go.send(b".")

    def _open_ports(self) -> list[int]:
        """The ports on which this machine listens, and which `fetch.allow` or a grant opens."""
        allows = self._proxy.allowed.allows
        ports = [
            port
            for port in _listening_ports() - {PROXY_PORT}
            if any(allows(name, port, [ip_address(address)]) for name, address in _LOOPBACK.items())
        ]
        return sorted(ports)[:MAX_FORWARDED_PORTS]


@asynccontextmanager
async def connected(allowed: AllowList) -> AsyncIterator[Link]:
    with ExitStack() as cleanup:
        async with aclosing(Proxy(allowed)) as proxy:
            yield Link(proxy, cleanup)


def _listening_ports() -> set[int]:
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):
            rows += map(str.split, Path("/proc/net", table).read_text().splitlines())
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}  # 0A is LISTEN


async def _listen_inside(pid: int, ports: list[int]) -> list[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        helper = await asyncio.create_subprocess_exec(
            *_HELPER,
            *map(str, (pid, theirs.fileno(), *ports)),
            pass_fds=[theirs.fileno()],
            stderr=asyncio.subprocess.PIPE,
        )
        _, said = await helper.communicate()
        if helper.returncode:
            why = said.decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkspaceError(f"The sandbox's network could not be set up: {why}.")
        return [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, len(ports))[1]]
