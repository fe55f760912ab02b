"""Makes one HTTP request, checking the address first and connecting to the one that was checked."""

import time
import zlib
from collections.abc import Sequence
from contextlib import aclosing, suppress

import httpx
from msgspec import Struct

from bot import proxies
from bot.addresses import AllowList
from bot.authority import Authority, Grant, Need
from bot.errors import Refusal
from bot.http.pool import Pool
from bot.pages.page import Page
from bot.tools.gate import Gate
from bot.tools.grants import endpoint, host_grant
from bot.workspace.sandbox.network import Network

MAX_BYTES = 20_000_000  # before and after decompression
CONNECT_SECONDS = 6
ROUTE_SECONDS = 30  # a host's addresses are remembered for at most this long


class _Route(Struct, frozen=True):
    # None means the user's proxy, which is given the host's name after the check has passed.
    addresses: Sequence[tuple[str, None] | None]
    grant: Grant
    is_allowed: bool  # without a grant or an approval


class Web:
    """It has no httpx client, which would carry cookies from chat to chat."""

    def __init__(self, allow: Sequence[str]) -> None:
        self._allowed = AllowList(allow)
        self._pool = Pool()
        self._routes: dict[str, _Route] = {}
        self._routes_expire = 0.0

    async def send(self, request: httpx.Request, gate: Gate, asked: str) -> Page:
        """`asked` is the address that led to this request, for a card to show."""
        if request.url.scheme not in ("http", "https"):
            raise Refusal("only http:// and https:// addresses can be fetched")
        route = await self._route(request.url)
        if not route.is_allowed:
            action = f"fetch from the private address {route.grant.subject}"
            gate.require(Need(Authority.YOLO, action, asked, always=route.grant))
        *others, last = route.addresses
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await _exchange(self._pool, request, address)
        return await _exchange(self._pool, request, last)

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _route(self, target: httpx.URL) -> _Route:
        """The verdict is kept together with the addresses that it is about."""
        origin, now = f"{target.scheme}://{target.netloc.decode()}", time.monotonic()
        if now >= self._routes_expire:
            self._routes, self._routes_expire = {}, now + ROUTE_SECONDS
        if not (found := self._routes.get(origin)):
            host, port = endpoint(origin)
            proxy, addresses = await proxies.route(origin, host)
            is_allowed = self._allowed.allows(host, port, addresses)
            direct = [(str(address), None) for address in addresses]
            found = _Route([None] if proxy else direct, host_grant(origin), is_allowed)
            self._routes[origin] = found
        return found


async def send_inside(request: httpx.Request, network: Network) -> Page:
    """To a server in the sandbox's network."""
    async with network.tunnel(request.url.port or 80) as port, Pool() as pool:
        return await _exchange(pool, request, ("127.0.0.1", port))


async def _exchange(
    pool: Pool, request: httpx.Request, address: tuple[str, int | None] | None
) -> Page:
    request.extensions = {"address": address, "timeout": {"connect": CONNECT_SECONDS}}
    async with aclosing(reply := await pool.handle_async_request(request)):
        headers = dict(reply.headers.items())
        body = await _body(reply, headers.get("content-encoding", ""))
    if "set-cookie" in headers:  # a comma may be part of a cookie
        headers["set-cookie"] = "\n".join(reply.headers.get_list("set-cookie"))
    return Page(str(request.url), reply.status_code, body, headers)


async def _body(reply: httpx.Response, encoding: str) -> bytes:
    """Decompress the body within the limit. httpx would inflate a whole chunk, however large."""
    assert isinstance(reply.stream, httpx.AsyncByteStream)
    is_compressed = encoding.lower() in ("gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_compressed else None
    parts, size, received = [], 0, 0
    async for chunk in reply.stream:
        parts.append(inflater.decompress(chunk, MAX_BYTES + 1 - size) if inflater else chunk)
        size, received = size + len(parts[-1]), received + len(chunk)
        if max(size, received) > MAX_BYTES:
            raise Refusal(f"it is over the limit of {MAX_BYTES // 10**6} MB")
    return b"".join(parts)
