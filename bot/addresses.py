"""Which network addresses a run may reach unasked. `fetch` and the sandbox's network share this."""

import asyncio
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

IpAddress = IPv4Address | IPv6Address
_LOCAL_DOMAINS = (".local", ".localhost", ".internal", ".lan", ".home.arpa")
_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: IpAddress) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inner)
        if address.is_site_local:
            return False
    is_global = address.is_global and not (address.is_multicast or address.is_reserved)
    return is_global and not _is_this_machine(address)


def _is_this_machine(address: IpAddress) -> bool:
    """A server's own address may be public. Connecting a UDP socket sends nothing."""
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(address), 9))
        return ip_address(probe.getsockname()[0]) == address
    return False


def is_nearby(host: str) -> bool:
    """Whether the host, by its spelling, is this machine, a container, or on the LAN."""
    with suppress(ValueError):
        return not ip_address(host).is_global
    name = host.rstrip(".")
    return "." not in name or name.endswith(_LOCAL_DOMAINS)


def with_scheme(url: str) -> str:
    """People and models leave out the `https://`."""
    url = url.strip()
    return url if re.match(r"[a-zA-Z][\w+.-]*://", url) else f"https://{url}"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def resolve(host: str) -> list[IpAddress]:
    with suppress(ValueError):
        return [ip_address(host)]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


class AllowList:
    """Public addresses, and the listed private ones: names, `host:port`s and networks."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._names = {entry.strip().lower() for entry in entries}
        self._networks = []
        for entry in self._names:
            with suppress(ValueError):
                self._networks.append(ip_network(entry, strict=False))

    def allows(self, host: str, port: int, addresses: Iterable[IpAddress]) -> bool:
        """`addresses` are those that the host resolves to."""
        return not self._names.isdisjoint((host, host_and_port(host, port))) or all(
            is_public(address) or any(address in network for network in self._networks)
            for address in addresses
        )


def is_url(target: str) -> bool:
    return target.lstrip()[:8].lower().startswith(("http://", "https://"))
