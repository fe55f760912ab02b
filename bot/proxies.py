"""The one rule that says which connections go through the user's proxy, and tunnels through it."""

import socket
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec import Struct
lazy import python_socks
lazy from python_socks.async_.asyncio import Proxy as Dialer
lazy from python_socks.sync import Proxy as BlockingDialer

from bot.addresses import IpAddress, host_and_port, is_nearby, resolve

CONNECT_SECONDS = 15
_PORTS = {"http": 80, "https": 443, "socks5": 1080}  # by the proxy's scheme


class ProxyError(ConnectionError):
    """The proxy is set wrongly, is down, or refused. The text never holds its password."""


class Proxy(Struct, frozen=True):
    variable: str  # the one that names it, such as https_proxy
    scheme: str  # a key of `_PORTS`
    host: str
    port: int
    login: str = ""  # `user:password@`, as in a URL

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.login}{host_and_port(self.host, self.port)}"

    def __str__(self) -> str:
        return f"the proxy at {host_and_port(self.host, self.port)} ({self.variable})"

    def failure(self, error: BaseException) -> ProxyError:
        return ProxyError(f"no connection through {self}: {str(error) or 'timed out'}")


def proxy_for(url: str) -> Proxy | None:
    """None for a direct connection. Plain HTTP takes http_proxy, and all else https_proxy."""
    if not (variables := urllib.request.getproxies()):
        return None
    target = urlsplit(url)
    is_plain = target.scheme in ("http", "ws")
    names = [name for name in ("http" if is_plain else "https", "all") if name in variables]
    host, port = (target.hostname or "").rstrip("."), target.port or (80 if is_plain else 443)
    if not names or is_loopback(host) or _is_listed(host, port, variables.get("no", "")):
        return None
    return _parse(f"{names[0]}_proxy", variables[names[0]].strip())


def _parse(variable: str, text: str) -> Proxy:
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"http://{text}")
        # The proxy always resolves names, since a blocked site's name often resolves wrongly here.
        scheme = "socks5" if parts.scheme in ("socks", "socks5h") else parts.scheme
        if scheme in _PORTS and parts.hostname:
            login = "".join(parts.netloc.rpartition("@")[:2])
            return Proxy(variable, scheme, parts.hostname, parts.port or _PORTS[scheme], login)
    raise ProxyError(f"{variable} is not an address like http://HOST:3128 or socks5://HOST:1080")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    return f".{host}".endswith(".localhost")


def _is_listed(host: str, port: int, no_proxy: str) -> bool:
    """An entry is `*`, a network, or a host with its subdomains, which may have a port."""
    for entry in no_proxy.lower().replace(",", " ").split():
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        suffix = "." + entry.strip("*.")
        if entry == "*" or any(
            f".{it}".endswith(suffix) for it in (host, host_and_port(host, port))
        ):
            return True
    return False


async def route(url: str, host: str) -> tuple[Proxy | None, list[IpAddress]]:
    """For an address that has to be checked first: its proxy, and what its host resolves to.

    Behind a proxy this machine may be unable to resolve public names, which then have no address.
    """
    proxy = proxy_for(url)
    try:
        addresses = await resolve(host)
    except socket.gaierror:
        if proxy and not is_nearby(host):
            return proxy, []
        raise
    return None if any(address.is_loopback for address in addresses) else proxy, addresses


async def tunnel(proxy: Proxy, host: str, port: int) -> socket.socket:
    """A non-blocking socket that leads through the proxy to the host."""
    with _dialing(proxy) as options:
        return await Dialer(**options).connect(host, port, CONNECT_SECONDS)


def connect(host: str, port: int, timeout: float) -> socket.socket:
    """`socket.create_connection` under the rule, for a protocol other than HTTP. It blocks."""
    if not (proxy := proxy_for(f"//{host_and_port(host, port)}")):
        return socket.create_connection((host, port), timeout)
    with _dialing(proxy) as options:
        return BlockingDialer(**options).connect(host, port, timeout)


@contextmanager
def _dialing(proxy: Proxy) -> Iterator[dict[str, Any]]:
    if proxy.scheme == "https":
        raise ProxyError(f"{proxy} speaks TLS, and only an http:// or socks5:// one can carry this")
    parts = urlsplit(proxy.url)
    try:
        yield {
            "proxy_type": python_socks.ProxyType[proxy.scheme.upper()],
            "host": proxy.host,
            "port": proxy.port,
            "username": unquote(parts.username or ""),
            "password": unquote(parts.password or ""),
            "rdns": True,
        }
    except (python_socks.ProxyError, OSError, ValueError) as error:
        raise proxy.failure(error) from error
