"""Makes HTTP clients that share one set of certificates, which is slow to load."""

import functools
import ssl

import httpx

ANY_URL = "https://"


def tls(url: str = ANY_URL) -> ssl.SSLContext:
    """The context for a client of this address alone. For plain HTTP it trusts no certificate."""
    return _context(is_plain=url.lower().startswith("http://"))


@functools.cache
def _context(*, is_plain: bool) -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else httpx.create_ssl_context()


def client(timeout: httpx.Timeout | float, url: str = ANY_URL) -> httpx.AsyncClient:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)
    return httpx.AsyncClient(verify=tls(url), timeout=timeout, limits=limits)
