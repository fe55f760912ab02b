"""Makes HTTP clients that follow the rule for proxies and share one set of certificates."""

from typing import Any

import httpx

from bot.certificates import tls
from bot.http.pool import Pool
from bot.proxies import proxy_for


def client(timeout: httpx.Timeout | float) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=Pool(), timeout=timeout)


def options_for(url: str) -> dict[str, Any]:
    """The same rule as a client's arguments, for a library that has its own copy of httpx."""
    proxy = proxy_for(url)
    return {"verify": tls(), "proxy": proxy and proxy.url, "trust_env": False}
