"""Checks what an operator declares that a server may have, and works out where it may connect."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.core.hosts import NamedHost, named_hosts
from lockgate.core.redaction.known import redact, secrets_in
from lockgate.gate.isolated import hiding
from lockgate.isolation.confinement import is_within
from lockgate.isolation.http import Guard
from lockgate.isolation.sandbox.paths import absolute, check_readable
from lockgate.journal.vault import checked_secret_name
from lockgate.toolbox.mcp.entries import Entry, Permissions, Source

_VARIABLE, _HEADER = re.compile(r"[A-Za-z_]\w*", re.ASCII), re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_FRAMING = ("host", "content-length", "content-type", "transfer-encoding", "connection", "accept", "accept-encoding")


def declared(
    source: Source,
    *,
    read: Sequence[str] = (),
    write: Sequence[str] = (),
    hosts: Sequence[str] = (),
    internal_hosts: Sequence[str] = (),
    env: Sequence[str] = (),
    headers: Sequence[str] = (),
    secrets: Sequence[str] = (),
    memory_mb: int | None = None,
) -> Permissions:
    """Permissions from the options of `add`. The last three lists hold `KEY=VALUE`."""
    is_http = source.kind == "http"
    if is_http and (read or write or hosts or env or memory_mb):
        raise UsageError("An HTTP server runs elsewhere, so --read, --write, --host, --env and --memory do not apply.")
    if headers and not is_http:
        raise UsageError("--header is for an HTTP server. Give this one variables, with --env.")
    permissions = Permissions(
        read=tuple(sorted({shareable(path, is_whole=False) for path in read})),
        write=tuple(sorted({shareable(path, is_whole=True) for path in write})),
        hosts=tuple(sorted(set(map(str, named_hosts(hosts))))),
        internal_hosts=tuple(sorted(set(map(str, named_hosts(internal_hosts))))),
        values=_plain_values(_pairs([*env, *headers], is_http)),
        secrets={key: checked_secret_name(name) for key, name in _pairs(secrets, is_http, key_alone=True).items()},
        memory_mb=memory_mb or Permissions().memory_mb,
    )
    _check_together(source, permissions)
    return permissions


def shareable(path: str, *, is_whole: bool) -> str:
    """A path with its links followed, if a sandbox may have it. It `is_whole` if no part of it could be covered."""
    real, hidden = os.path.realpath(absolute(path)), hiding.places(settings.journal_url(), settings.current().witness)
    check_readable(real, hidden)
    if any(is_within(real, place) or (is_whole and is_within(place, real)) for place in hidden):
        raise UsageError(
            f"An extension cannot be given {path}, which overlaps Lockgate's own state. Name another path."
        )
    return real


def stray_paths(source: Source, permissions: Permissions) -> dict[str, str]:
    """Each argument or value that leads into a declared path only outside the sandbox, with its real path."""
    given, found = (*permissions.read, *permissions.write), {}
    for word in (*(word.rpartition("=")[2] for word in source.command), *permissions.values.values()):
        path = os.path.realpath(os.path.expanduser(word))
        is_path = bool(word) and os.path.exists(os.path.dirname(path) if "/" in word else path)
        # A local folder's server starts in that folder.
        there = os.path.normpath(os.path.join(source.where if source.kind == "local" else "/", word))
        is_its_own = source.kind == "local" and is_within(there, source.where) and os.path.exists(there)
        if is_path and not is_its_own and any(is_within(path, top) and not is_within(there, top) for top in given):
            found[word] = path
    return found


def reachable(entry: Entry) -> tuple[NamedHost, ...]:
    """The hosts that a sandboxed server may connect to."""
    return named_hosts([*entry.permissions.hosts, *entry.permissions.internal_hosts])


def guard_for(source: Source, permissions: Permissions) -> Guard:
    """A name may lead to an internal address only if it was declared as one, since its owner decides where it leads."""
    hosts = [_host_of(source.where)] if source.kind == "http" else named_hosts(permissions.hosts)
    return Guard([*permissions.internal_hosts, *(host for host in hosts if _speaks_for_itself(host.name))])


def _host_of(url: str) -> NamedHost:
    parts = urlsplit(url)
    return NamedHost(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))


def _speaks_for_itself(name: str) -> bool:
    try:
        return name == "localhost" or bool(ip_address(name))
    except ValueError:
        return False


def _pairs(given: Iterable[str], is_http: bool, *, key_alone: bool = False) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for key, sign, value in (pair.partition("=") for pair in given):
        if not (_HEADER if is_http else _VARIABLE).fullmatch(key) or not (sign or key_alone):
            form = "--secret {}=SECRET_NAME" if key_alone else "--header {}=VALUE" if is_http else "--env {}=VALUE"
            raise UsageError(f"Write {form.format('HEADER' if is_http else 'VARIABLE')}, with a plain name.")
        if is_http and (key.lower() in _FRAMING or not (value.isascii() and value.isprintable())):
            raise UsageError(f"The header {key} is the client's own, or its value is not a line of ASCII. Remove it.")
        if key in pairs:
            raise UsageError(f"{key} is given twice. Keep one.")
        if key_alone and redact(value) != value:
            raise UsageError(
                f"--secret takes a secret's name, and {key} was given what looks like its value. "
                "Store that with `lockgate secrets set NAME`, and replace the one that was typed here."
            )
        pairs[key] = value if sign else key
    return pairs


def _plain_values(values: dict[str, str]) -> dict[str, str]:
    for key, value in values.items():
        if redact(value) != value or any(secrets_in(key, value)) or key.lower() in ("authorization", "cookie"):
            raise UsageError(
                f"{key} looks like a secret, which the lock would store in the clear. "
                f"Store it with `lockgate secrets set NAME`, and pass --secret {key}=NAME."
            )
    return values


def _check_together(source: Source, permissions: Permissions) -> None:
    if both := permissions.values.keys() & permissions.secrets.keys() or {*permissions.read} & {*permissions.write}:
        raise UsageError(f"{min(both)} is given twice. Keep one.")
    if source.kind == "local":
        for path in permissions.write:
            if is_within(source.where, path) or is_within(path, source.where):
                raise UsageError(f"With --write {path}, the server could change its own code. Keep its data elsewhere.")
    if source.where.startswith("http:") and permissions.secrets:
        host = _host_of(source.where)
        if not guard_for(source, permissions).names(host.name, host.port or 80):
            raise UsageError("A secret would cross the internet unencrypted. Use the server's https:// URL.")
