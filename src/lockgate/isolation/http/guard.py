"""Decides which addresses may be connected to. It judges what a name resolves to, and never how it is spelt."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from lockgate.core import settings
from lockgate.core.errors import ToolError
from lockgate.core.hosts import NamedHost, named_hosts

Address = IPv4Address | IPv6Address

# Clouds serve credentials at these, so not even a named host may lead there.
_METADATA = [
    ip_network(network)
    for network in ("169.254.0.0/16", "fe80::/10", "168.63.129.16", "100.100.100.200", "192.0.0.192", "fd00:ec2::/32")
] + [ip_network("fd20:ce::254")]
# Python's own table of special ranges differs between its patch releases.
_SPECIAL = [ip_network(network) for network in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")]
_GLOBAL_V6, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")


class HttpError(ToolError):
    """A request was refused, or did not get a whole answer."""


class AddressRefused(HttpError):
    """A host is not on the public internet, and nobody has named it. Nothing was sent."""


class Guard:
    """Lets through public addresses, and the internal hosts named in `allow` or in the operator's settings."""

    def __init__(self, allow: Iterable[str | NamedHost] = ()) -> None:
        self._allowed = named_hosts(allow)

    def names(self, host: str, port: int) -> bool:
        """Whether this host may be an internal one."""
        return any(named.covers(host, port) for named in (*self._allowed, *settings.current().internal_hosts))

    async def addresses(self, host: str, port: int) -> list[Address]:
        """The addresses to connect to. Resolving the host again would undo the check. Raises `HttpError`."""
        found = [literal] if (literal := _as_literal(host)) else await _resolved(host, port)
        self._check(host, port, found)
        return found

    def check_literal(self, host: str, port: int) -> None:
        """Raise `AddressRefused` if that can be told with no lookup."""
        if literal := _as_literal("127.0.0.1" if host == "localhost" else host):
            self._check(host, port, [literal])

    def _check(self, host: str, port: int, found: list[Address]) -> None:
        if any(_is_metadata(address) for address in found):
            raise AddressRefused(f"{host} is a link-local or cloud metadata address, which is never reachable.")
        if not all(map(is_public, found)) and not self.names(host, port):
            named = NamedHost(host, None if port in (80, 443) else port)
            raise AddressRefused(
                f"{host} is not on the public internet, so no request was sent. "
                f"An operator can allow it by adding {str(named)!r} to the internal hosts: "
                "internal_hosts, under [network] in settings.toml."
            )


def guard_for(url: str) -> Guard:
    """A guard that also lets through the host of a URL which the operator has set."""
    parts = urlsplit(url)
    return Guard([NamedHost((parts.hostname or "").removesuffix("."), parts.port)])


def is_public(address: Address) -> bool:
    """Whether an address is one of the open internet's, as is any IPv4 address that it stands for."""
    address = _unwrapped(address)
    if address.version == 6 and address not in _GLOBAL_V6:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in (*_SPECIAL, *_METADATA))


async def resolve(host: str, port: int) -> list[str]:
    """What the system's resolver says. Tests put a fake in its place."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(info[4][0]) for info in found]


async def _resolved(host: str, port: int) -> list[Address]:
    try:
        found = list(dict.fromkeys(map(ip_address, await resolve(host, port))))
    except (OSError, ValueError):  # A label that is too long is a UnicodeError.
        found = []
    if not found:
        raise HttpError(f"There is no host {host}, or DNS did not answer. Check its spelling.")
    return found


def _as_literal(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        pass
    try:
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))  # As in 2130706433, 0x7f.1 or 0177.0.0.1.
    except (OSError, ValueError):
        return None


def _is_metadata(address: Address) -> bool:
    return any(_unwrapped(address) in network for network in _METADATA)


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one leads to, if it is mapped, 6to4 or NAT64."""
    if isinstance(address, IPv4Address):
        return address
    inner = IPv4Address(int(address) & 0xFFFF_FFFF) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    return address if inner is None else inner
