"""Makes HTTP clients that follow the rule for proxies and share one set of certificates."""

import asyncio
from typing import Any

import httpx

from bot.certificates import tls, tls_for, with_advice
from bot.proxies import CONNECT_SECONDS, Proxy, ProxyError, proxy_for

LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)


def client(timeout: httpx.Timeout | float) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=Transport(), timeout=timeout)


def options_for(url: str) -> dict[str, Any]:
    """The same rule as a client's arguments, for a library that has its own copy of httpx."""
    proxy = proxy_for(url)
    return {"verify": tls(), "proxy": proxy and proxy.url, "trust_env": False}


class Transport(httpx.AsyncBaseTransport):
    """Sends each request directly or through the proxy. A proxy's failure is a `ConnectError`."""

    def __init__(self, limits: httpx.Limits = LIMITS, *, is_direct: bool = False) -> None:
        self._limits, self._is_direct = limits, is_direct
        self._pools: dict[tuple[str, bytes], tuple[Proxy | None, httpx.AsyncHTTPTransport]] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.netloc
        try:
            if origin not in self._pools:
                self._pools[origin] = self._open_pool(request.url)
            proxy, pool = self._pools[origin]
            return await (
                _send(proxy, pool, request) if proxy else pool.handle_async_request(request)
            )
        except (ProxyError, httpx.ConnectError) as error:
            raise httpx.ConnectError(with_advice(str(error))) from error

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1][1].aclose()

    def _open_pool(self, url: httpx.URL) -> tuple[Proxy | None, httpx.AsyncHTTPTransport]:
        proxy = None if self._is_direct else proxy_for(f"{url.scheme}://{url.netloc.decode()}")
        proxy_tls = tls() if proxy and proxy.scheme == "https" else None
        via = httpx.Proxy(proxy.url, ssl_context=proxy_tls) if proxy else None
        return proxy, httpx.AsyncHTTPTransport(tls_for(url.scheme), limits=self._limits, proxy=via)


async def _send(
    proxy: Proxy, pool: httpx.AsyncHTTPTransport, request: httpx.Request
) -> httpx.Response:
    from socksio import SOCKSError

    async def time_handshake(event: str, _: dict[str, Any]) -> None:
        """httpcore would wait for ever on a SOCKS proxy that hangs, as a dead `ssh -D` does."""
        if event.endswith("setup_socks5_connection.started"):
            deadline.reschedule(asyncio.get_running_loop().time() + CONNECT_SECONDS)
        elif event.endswith("setup_socks5_connection.complete"):
            deadline.reschedule(None)

    request.extensions = {**request.extensions, "trace": time_handshake}
    failures = httpx.ProxyError, httpx.ConnectError, httpx.ConnectTimeout, SOCKSError, TimeoutError
    try:
        async with asyncio.timeout(None) as deadline:
            response = await pool.handle_async_request(request)
    except failures as error:
        raise proxy.failure(error) from error
    if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
        await response.aclose()
        raise ProxyError(f"{proxy} wants a user name and password that it knows")
    return response
