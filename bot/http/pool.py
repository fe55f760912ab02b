"""The transport under every httpx client: keeps connections for reuse, and opens new ones.

httpx's own pool polls each of its connections at each request, and cannot connect to an address
that was checked beforehand.
"""

import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import httpx

from bot.certificates import with_advice
from bot.http.direct import DirectConnection
from bot.http.proxied import ProxiedConnection
from bot.proxies import ProxyError, proxy_for

MAX_IDLE_CONNECTIONS = 32
IDLE_SECONDS = 60  # after which a router may have forgotten a connection
BROKEN = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)

Connection = DirectConnection | ProxiedConnection


class _Destination(NamedTuple):
    scheme: str
    netloc: bytes
    address: tuple[str, int | None] | None


class Pool(httpx.AsyncBaseTransport):
    """A request goes straight to `extensions["address"]`, if it has that host and port, and else
    as the rule for proxies says. A port of None is the URL's."""

    def __init__(self) -> None:
        self._idle: dict[Connection, tuple[_Destination, float]] = {}  # with when it came back
        self._busy: set[Connection] = set()
        self._proxy_for = functools.lru_cache(256)(proxy_for)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """A proxy's failure is a `ConnectError`."""
        url = request.url
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("the address must begin with http:// or https://")
        to = _Destination(url.scheme, url.netloc, request.extensions.get("address"))
        try:
            if kept := await self._take(to):
                # The server may close an idle connection just as it is used.
                with suppress(*BROKEN if request.method == "GET" else ()):
                    return await self._send(kept, to, request)
            return await self._send(self._new(to), to, request)
        except (ProxyError, httpx.ConnectError) as error:
            raise httpx.ConnectError(with_advice(str(error))) from error

    async def aclose(self) -> None:
        connections, self._idle, self._busy = [*self._idle, *self._busy], {}, set()
        for connection in connections:
            await connection.aclose()

    def _new(self, to: _Destination) -> Connection:
        if not to.address and (proxy := self._proxy_for(f"{to.scheme}://{to.netloc.decode()}")):
            return ProxiedConnection(proxy, to.scheme)
        return DirectConnection(*to.address or ())

    async def _take(self, to: _Destination) -> Connection | None:
        while found := next((it for it in reversed(self._idle) if self._idle[it][0] == to), None):
            if time.monotonic() - self._idle.pop(found)[1] < IDLE_SECONDS and found.is_reusable:
                return found
            await found.aclose()
        return None

    async def _send(
        self, connection: Connection, to: _Destination, request: httpx.Request
    ) -> httpx.Response:
        self._busy.add(connection)
        try:
            response = await connection.handle_async_request(request)
        except BaseException:
            self._busy.discard(connection)
            await connection.aclose()
            raise
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Body(response.stream, functools.partial(self._release, connection, to))
        return response

    async def _release(self, connection: Connection, to: _Destination) -> None:
        is_kept = connection in self._busy and connection.is_reusable
        self._busy.discard(connection)
        if not is_kept:
            await connection.aclose()
            return
        self._idle[connection] = to, time.monotonic()
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            del self._idle[oldest := next(iter(self._idle))]
            await oldest.aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, body: httpx.AsyncByteStream, release: Callable[[], Awaitable[None]]) -> None:
        self._body, self._release = body, release

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._body)

    async def aclose(self) -> None:
        try:
            await self._body.aclose()
        finally:
            await self._release()
