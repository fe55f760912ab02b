"""Downloads a URL, checking each address on the way and connecting to the one that was checked."""

import asyncio
import socket
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from ipaddress import ip_address

import httpx

from bot.addresses import AllowList, IpAddress
from bot.authority import Authority, Need
from bot.errors import Refusal
from bot.http import Transport
from bot.proxies import route
from bot.tools.gate import Gate
from bot.tools.grants import host_grant
from bot.tools.tool import ToolError
from bot.tools.web.extract import Page
from bot.workspace.sandbox.network import Network

MAX_BYTES = 20_000_000  # before and after decompression
MAX_REDIRECTS = 10
MAX_IDLE_CONNECTIONS = 64  # kept open for reuse
TIMEOUT_SECONDS = 30
CONNECT_SECONDS = 6

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; keepat)",
    "Accept": "*/*",
    "Accept-Encoding": "gzip",
}


class Web:
    """A connection is reused only for the name and the address that it was opened for. One shared
    client would pool by name alone, and would carry cookies from chat to chat."""

    def __init__(self, allow: Sequence[str]) -> None:
        self._allowed = AllowList(allow)
        self._idle: list[tuple[object, Transport]] = []

    async def get(self, url: str, gate: Gate) -> Page:
        async def get_one(target: httpx.URL) -> Page | str:
            return await self._get_any(target, await self._checked_addresses(target, url, gate))

        return await self._follow(url, get_one)

    async def get_inside(self, url: str, network: Network) -> Page:
        """From a server in the sandbox's network. It may redirect only to itself."""

        async def get_one(target: httpx.URL) -> Page | str:
            if target.netloc != httpx.URL(url).netloc:
                raise Refusal(f"it redirects to {target}")
            async with (
                network.tunnel(target.port or 80) as port,
                Transport(is_direct=True) as transport,
            ):
                return await _exchange(transport, target, ip_address("127.0.0.1"), port)

        return await self._follow(url, get_one)

    async def _follow(
        self, url: str, get_one: Callable[[httpx.URL], Awaitable[Page | str]]
    ) -> Page:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                target = httpx.URL(url)
                for _ in range(MAX_REDIRECTS + 1):
                    if isinstance(reply := await get_one(target), Page):
                        return reply
                    target = target.join(reply)
            cause = f"more than {MAX_REDIRECTS} redirects"
        except TimeoutError:
            cause = f"no whole answer in {TIMEOUT_SECONDS} s"
        except socket.gaierror:
            cause = "could not resolve the host"
        except Refusal as refusal:
            cause = refusal.cause
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, zlib.error) as error:
            cause = str(error) or type(error).__name__
        raise ToolError(f"Cannot fetch {url}: {cause.rstrip('.')}.")

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop()[1].aclose()

    async def _checked_addresses(
        self, target: httpx.URL, asked: str, gate: Gate
    ) -> Sequence[IpAddress | None]:
        """None stands for the user's proxy, which is given the name once that has passed."""
        if target.scheme not in ("http", "https"):
            raise Refusal("only http:// and https:// addresses can be fetched")
        host = target.raw_host.decode()
        grant = host_grant(f"{target.scheme}://{target.netloc.decode()}")
        proxy, addresses = await route(str(target), host)
        port = int(grant.subject.rpartition(":")[2])
        if not self._allowed.allows(host, port, addresses):
            action = f"fetch from the private address {grant.subject}"
            gate.require(Need(Authority.YOLO, action, asked, always=grant))
        return [None] if proxy else addresses

    async def _get_any(
        self, target: httpx.URL, addresses: Sequence[IpAddress | None]
    ) -> Page | str:
        """Return the page, or the location that it redirects to."""
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._get_at(target, address)
        return await self._get_at(target, addresses[-1])

    async def _get_at(self, target: httpx.URL, address: IpAddress | None) -> Page | str:
        key = (target.scheme, target.netloc, address)
        found = next((n for n, (kept, _) in enumerate(self._idle) if kept == key), None)
        if found is not None:
            # The server may close an idle connection just as it is used.
            with suppress(httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                return await self._exchange_and_keep(self._idle.pop(found)[1], key, target, address)
        limits = httpx.Limits(max_connections=1, keepalive_expiry=600)
        fresh = Transport(limits, is_direct=address is not None)
        return await self._exchange_and_keep(fresh, key, target, address)

    async def _exchange_and_keep(
        self,
        transport: Transport,
        key: object,
        target: httpx.URL,
        address: IpAddress | None,
    ) -> Page | str:
        try:
            reply = await _exchange(transport, target, address, target.port)
        except BaseException:
            await transport.aclose()
            raise
        self._idle.append((key, transport))
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            await self._idle.pop(0)[1].aclose()
        return reply


async def _exchange(
    transport: Transport, target: httpx.URL, address: IpAddress | None, port: int | None
) -> Page | str:
    reply = await transport.handle_async_request(_request(target, address, port))
    async with aclosing(reply):
        body = await _body(reply)
    if reply.has_redirect_location:
        return reply.headers["location"]
    media_type = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = reply.charset_encoding and reply.encoding
    return Page(str(target), reply.status_code, media_type, charset, body)


def _request(target: httpx.URL, address: IpAddress | None, port: int | None) -> httpx.Request:
    request = httpx.Request(
        "GET",
        target.copy_with(host=str(address or target.host), port=port),
        headers=_HEADERS | {"Host": target.netloc.decode()},
        extensions={
            "sni_hostname": target.raw_host.decode(),  # the certificate is checked against it too
            "timeout": {"connect": CONNECT_SECONDS},
        },
    )
    if target.userinfo:
        return next(httpx.BasicAuth(target.username, target.password).auth_flow(request))
    return request


async def _body(reply: httpx.Response) -> bytes:
    """Decompress the body within the limit. httpx would inflate a whole chunk, however large."""
    compressed = reply.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    async for chunk in reply.aiter_raw():
        body += inflater.decompress(chunk, MAX_BYTES + 1 - len(body)) if compressed else chunk
        if max(len(body), reply.num_bytes_downloaded) > MAX_BYTES:
            raise Refusal(f"it is over the limit of {MAX_BYTES // 10**6} MB")
    return bytes(body)
