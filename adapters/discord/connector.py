"""Opens aiohttp's connections under the rule for proxies, with the shared certificates."""

import asyncio

import aiohttp
import yarl
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from bot.certificates import tls
from bot.proxies import proxy_for, tunnel


class Connector(aiohttp.TCPConnector):
    def __init__(self, url: str) -> None:
        """`url` is the API's. Certificates are loaded only if it is https."""
        super().__init__(limit=0, ssl=tls() if url.startswith("https") else True)

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        proxy = proxy_for(str(req.url))
        if proxy and proxy.scheme == "https":  # the one kind that `tunnel` cannot use
            req.update_proxy(yarl.URL(proxy.url), None, None)
        return await super().connect(req, traces, timeout)

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        if req.proxy or not (proxy := proxy_for(str(req.url))):
            return await super()._create_connection(req, traces, timeout)
        host, is_tls = req.url.raw_host or "", req.is_ssl()
        _, protocol = await asyncio.get_running_loop().create_connection(
            self._factory,
            sock=await tunnel(proxy, host, req.url.port or 0),
            ssl=tls() if is_tls else None,
            server_hostname=host if is_tls else None,
        )
        return protocol
