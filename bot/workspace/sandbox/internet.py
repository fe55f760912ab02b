"""Connects a sandboxed command to the proxy, which is its only way to the internet."""

import os
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from ipaddress import ip_address

from bot.addresses import AllowList
from bot.workspace.sandbox.network import Network, listening_ports
from bot.workspace.sandbox.proxy import Proxy

MAX_FORWARDED_PORTS = 200
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)


def new_proxy(allowed: AllowList, *, is_shared: bool) -> Proxy:
    """In a shared network the proxy has a password, which only this command is given."""
    return Proxy(allowed, secrets.token_hex(8) if is_shared or sys.platform == "darwin" else "")


@asynccontextmanager
async def serving(proxy: Proxy, network: Network, ports: list[int]) -> AsyncIterator[None]:
    """Serve the proxy in the network, and forward those ports from there to this machine."""
    async with aclosing(proxy):
        wanted = [0, *sorted(ports)[:MAX_FORWARDED_PORTS]]
        for_proxy, *for_ports = await network.sockets("listen", wanted)
        forwarded = {listener.getsockname()[1] for listener in for_ports}
        network.forwarded |= forwarded
        try:
            await proxy.serve(for_proxy)
            for listener in for_ports:
                await proxy.forward(listener)
            yield
        finally:
            network.forwarded -= forwarded


def variables(proxy: Proxy) -> dict[str, str]:
    """The variables that tell programs to use the proxy, and which certificates the user trusts."""
    proxies = dict.fromkeys(("http_proxy", "https_proxy"), proxy.url)
    proxies["no_proxy"] = "" if sys.platform == "darwin" else ",".join(_LOOPBACK)
    trusted = {name: os.environ[name] for name in _CERTIFICATES if name in os.environ}
    upper = {name.upper(): value for name, value in proxies.items()}
    return proxies | upper | trusted | {"NODE_USE_ENV_PROXY": "1"}


def open_ports(allowed: AllowList) -> list[int]:
    """The ports on which this machine listens, and which `fetch.allow` or a grant opens."""
    return [
        port
        for port in listening_ports()
        if any(
            allowed.allows(name, port, [ip_address(address)]) for name, address in _LOOPBACK.items()
        )
    ]
