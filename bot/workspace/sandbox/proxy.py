"""The HTTP proxy that is a sandboxed command's only way to the network. It checks each address."""

import asyncio
import base64
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from bot import proxies
from bot.addresses import AllowList, IpAddress, host_and_port

CONNECT_SECONDS = 15
MAX_CONNECTIONS = 128  # of one command at once; more wait
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Request:
    def __init__(self, head: str) -> None:
        first, *self._headers = head.removesuffix("\r\n\r\n").split("\r\n")
        self._method, target, self._version = first.split()
        self.is_tunnel = self._method == "CONNECT"
        self.url = urlsplit(f"https://{target}" if self.is_tunnel else target)
        self.host = self.url.hostname or ""
        self.port = self.url.port or (443 if self.is_tunnel else 80)
        self.place = host_and_port(self.host, self.port)

    @property
    def body_length(self) -> int:
        pairs = (header.lower().partition(":") for header in self._headers)
        return next((int(value) for name, _, value in pairs if name == "content-length"), 0)

    def has_header(self, header: str) -> bool:
        return header.lower() in map(str.lower, self._headers)

    def head_for(self, proxy: proxies.Proxy | None) -> bytes:
        """The head to send on. It closes the connection, so that each request is checked."""
        kept = [
            each for each in self._headers if not each.lower().startswith(("proxy-", "connection:"))
        ]
        path = (self.url.path or "/") + (self.url.query and f"?{self.url.query}")
        if proxy:
            path, kept = f"http://{self.place}{path}", [*kept, *_credentials(proxy.url)]
        lines = [f"{self._method} {path} {self._version}", *kept, "Connection: close", "", ""]
        return "\r\n".join(lines).encode("latin-1")


class Proxy:
    def __init__(self, allowed: AllowList, password: str = "") -> None:
        self._allowed, self._login = allowed, password and f"keepat:{password}@"
        self.port = 0
        self.was_used, self.why_refused = False, "is not a public address"
        self.refused: list[str] = []  # each `host:port` that was not public or allowed
        self._servers: list[asyncio.Server] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    @property
    def url(self) -> str:
        return f"http://{self._login}127.0.0.1:{self.port}"

    async def allows(
        self, client: Streams, host: str, port: int, addresses: list[IpAddress]
    ) -> bool:
        return self._allowed.allows(host, port, addresses)

    async def may_forward(self, client: Streams, port: int) -> bool:
        return True

    async def serve(self, listener: socket.socket) -> None:
        self.port = listener.getsockname()[1]
        await self._listen(listener, self._handle_request)

    async def forward(self, listener: socket.socket) -> None:
        """Pass connections on to the same port of this machine."""
        port = listener.getsockname()[1]

        async def handle(client: Streams) -> None:
            if await self.may_forward(client, port):
                await relay(client, await asyncio.open_connection("localhost", port))

        await self._listen(listener, handle)

    async def aclose(self) -> None:
        for server in self._servers:
            server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _listen(
        self, listener: socket.socket, handle: Callable[[Streams], Awaitable[None]]
    ) -> None:
        async def serve_one(client: Streams) -> None:
            with suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
                self.was_used = True
                async with self._slots:
                    await handle(client)

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if len(self._tasks) >= 4 * MAX_CONNECTIONS:
                writer.close()
                return
            self._tasks.add(task := asyncio.create_task(serve_one((reader, writer))))
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: writer.close())

        self._servers.append(await asyncio.start_server(accept, sock=listener))

    async def _handle_request(self, client: Streams) -> None:
        request = _Request((await client[0].readuntil(b"\r\n\r\n")).decode("latin-1"))
        if not all(map(request.has_header, _credentials(self.url))):
            _answer(client[1], 407, "keepat: this command has not been given the network")
            return
        host, port = request.host, request.port
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                upstream, addresses = await proxies.route(request.url.geturl(), host)
                if not (host and await self.allows(client, host, port, addresses)):
                    self.refused.append(request.place)
                    _answer(client[1], 403, f"keepat: {request.place} {self.why_refused}")
                    return
                is_relayed = bool(upstream and upstream.scheme == "http" and not request.is_tunnel)
                server = await _connect(upstream, host, port, addresses, tunnel=not is_relayed)
        except OSError as error:
            why = f"keepat: cannot connect to {request.place} ({type(error).__name__})"
            _answer(client[1], 502, why)
            return
        if request.is_tunnel:
            client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            server[1].write(request.head_for(upstream if is_relayed else None))
        # Another proxy would take any later request unchecked, so only this one's body follows.
        await relay(client, server, request.body_length if is_relayed else None)


async def _connect(
    upstream: proxies.Proxy | None,
    host: str,
    port: int,
    addresses: list[IpAddress],
    *,
    tunnel: bool,
) -> Streams:
    if upstream and not tunnel:
        return await asyncio.open_connection(upstream.host, upstream.port)
    if upstream:
        return await asyncio.open_connection(sock=await proxies.tunnel(upstream, host, port))
    # The connection goes to the very addresses that were checked.
    for address in addresses[:-1]:
        with suppress(OSError):
            opening = asyncio.open_connection(str(address), port)
            return await asyncio.wait_for(opening, CONNECT_SECONDS / 3)
    return await asyncio.open_connection(str(addresses[-1]), port)


def _credentials(proxy_url: str) -> list[str]:
    upstream = urlsplit(proxy_url)
    pair = f"{unquote(upstream.username or '')}:{unquote(upstream.password or '')}"
    header = f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}"
    return [header] if upstream.username else []


def _answer(writer: asyncio.StreamWriter, status: int, why: str) -> None:
    head = f"HTTP/1.1 {status} {why}\r\nContent-Length: {len(why) + 1}\r\nConnection: close"
    head += '\r\nProxy-Authenticate: Basic realm="keepat"' if status == 407 else ""
    writer.write(f"{head}\r\n\r\n{why}\n".encode("latin-1"))


async def relay(client: Streams, server: Streams, limit: int | None = None) -> None:
    """Copy both ways until the server is done. At most `limit` bytes go to the server."""
    upload = asyncio.create_task(_copy(client[0], server[1], limit))
    try:
        await _copy(server[0], client[1], None)
    finally:
        upload.cancel()
        server[1].close()


async def _copy(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limit: int | None
) -> None:
    with suppress(OSError):
        while limit != 0:
            if not (data := await reader.read(min(2**16, limit or 2**16))):
                writer.write_eof()
                return
            writer.write(data)
            await writer.drain()
            limit = limit and limit - len(data)
