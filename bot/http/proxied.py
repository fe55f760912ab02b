"""One HTTP connection through the user's proxy, which httpx's own transport makes."""

import asyncio
from typing import Any

import httpx
lazy from socksio import SOCKSError

from bot.certificates import tls, tls_for
from bot.proxies import CONNECT_SECONDS, Proxy, ProxyError


class ProxiedConnection(httpx.AsyncHTTPTransport):
    is_reusable = True  # it connects again if it has to

    def __init__(self, proxy: Proxy, scheme: str) -> None:
        self._proxy = proxy
        via = httpx.Proxy(proxy.url, ssl_context=tls() if proxy.scheme == "https" else None)
        limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
        super().__init__(tls_for(scheme), limits=limits, proxy=via)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        async def time_handshake(event: str, _: dict[str, Any]) -> None:
            """httpcore waits for ever on a SOCKS proxy that hangs, as a dead `ssh -D` does."""
            if event.endswith("setup_socks5_connection.started"):
                deadline.reschedule(asyncio.get_running_loop().time() + CONNECT_SECONDS)
            elif event.endswith("setup_socks5_connection.complete"):
                deadline.reschedule(None)

        request.extensions = {**request.extensions, "trace": time_handshake}
        unconnected = httpx.ProxyError, httpx.ConnectError, httpx.ConnectTimeout
        try:
            async with asyncio.timeout(None) as deadline:
                response = await super().handle_async_request(request)
        except (*unconnected, SOCKSError, TimeoutError) as error:
            raise self._proxy.failure(error) from error
        if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            await response.aclose()
            raise ProxyError(f"{self._proxy} wants a user name and password that it knows")
        return response
