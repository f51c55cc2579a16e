"""Lists of hosts that an operator or an application has named."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from ipaddress import IPv6Address
from typing import NamedTuple

from lockgate.core.errors import UsageError

_ENTRY = re.compile(
    r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>(?:\*\.)?(?:[\w-]+\.)*[\w-]+)\.?)(?::(?P<port>\d{1,5}))?", re.A
)
_USUAL_PORTS = (80, 443)


class NamedHost(NamedTuple):
    """A host, or with `*.` those under it. With no `port` it stands for 80 and 443."""

    name: str
    port: int | None = None

    def __str__(self) -> str:
        return (f"[{self.name}]" if ":" in self.name else self.name) + (f":{self.port}" if self.port else "")

    def covers(self, host: str, port: int) -> bool:
        """Whether this names `host`, which is in ASCII and has no brackets. An address matches only as it is spelt."""
        host = host.lower().removesuffix(".")
        is_named = host.endswith(self.name[1:]) if self.name.startswith("*.") else host == self.name
        return is_named and (port == self.port if self.port else port in _USUAL_PORTS)


def named_hosts(entries: object) -> tuple[NamedHost, ...]:
    """A list such as `["wiki.corp", "*.lab.corp:8443"]`, checked."""
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise UsageError(f"Hosts are given as a list, as in ['wiki.corp.example'], not as {entries!r}.")
    return tuple(entry if isinstance(entry, NamedHost) else _parsed(entry) for entry in entries)


def _parsed(entry: object) -> NamedHost:
    found = _ENTRY.fullmatch(entry.strip().lower()) if isinstance(entry, str) else None
    try:
        # A wildcard over digits would name a range of addresses by their last part.
        if found and 0 < int(found["port"] or 1) < 2**16 and not re.fullmatch(r"\*[\d.]+", found["name"] or ""):
            return NamedHost(found["name"] or str(IPv6Address(found["v6"])), int(found["port"] or 0) or None)
    except ValueError:
        pass
    raise UsageError(
        f"{entry!r} does not name a host. Write it in ASCII with no scheme or path, "
        "as in 'wiki.corp.example', '*.corp.example' or 'localhost:8080'."
    )
