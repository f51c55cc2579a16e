"""Keeps a database's URL that a user of a server chose away from the server's own files, network and credentials."""

from __future__ import annotations

import os
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from lockgate.core import settings
from lockgate.core.errors import ToolError
from lockgate.core.extras import needs_extra
from lockgate.gate.isolated.hiding import file_of
from lockgate.isolation.confinement import is_within
from lockgate.isolation.drivers import SYNC, finish
from lockgate.isolation.http import Guard
from lockgate.journal import urls

_NEEDED = ("host", "user", "password", "dbname")  # libpq would take a missing one from the server's environment.
_ALLOWED = (*_NEEDED, "port", "sslmode", "channel_binding", "application_name", "options")
_NO_OWN_CREDENTIALS = {"sslcertmode": "disable", "gssencmode": "disable", "require_auth": "!gss,!sspi"}
_OR = "or have an admin store the secret for the whole tenant"


def check_confined(url: str) -> None:
    """Raise `ToolError` if a URL is out of bounds, as far as can be told without DNS."""
    if file := file_of(url):
        real, folders = os.path.realpath(file), settings.current().flows.folders
        if not any(is_within(real, os.path.realpath(folder)) for folder in folders):
            raise ToolError(f"On a server, a SQLite file must be under one of flows.folders. Move it there, {_OR}.")
    elif urls.is_postgres(url):
        _parameters(url)


def confined(url: str) -> str:
    """A URL that is within bounds, and that leads to the very addresses which were checked. Raises `ToolError`."""
    if not urls.is_postgres(url):
        check_confined(url)
        return url
    given = _parameters(url)
    addresses = finish(SYNC.call(partial(Guard().addresses, given["host"], int(given["port"])), True))
    pinned = {"host": ",".join([given["host"]] * len(addresses)), "hostaddr": ",".join(map(str, addresses))}
    return f"postgresql://?{urlencode(given | pinned | _NO_OWN_CREDENTIALS, quote_via=quote)}"


def _parameters(url: str) -> dict[str, Any]:
    with needs_extra("postgres", "A SQL tool on Postgres"):
        from lockgate.toolbox.sql.source import postgres_parameters

        given = {"port": "5432", **postgres_parameters(url)}
    for name in (name for name in given if name not in _ALLOWED and (name, given[name]) != ("sslrootcert", "system")):
        raise ToolError(f"On a server, a database's URL cannot set {name}. Take it out, {_OR}.")
    is_one_host = not any(mark in given.get("host", "") for mark in ",/@") and given["port"].isdecimal()
    if not (is_one_host and all(map(given.get, _NEEDED))):
        raise ToolError(f"On a server, write a database's URL as postgresql://user:password@host/database, {_OR}.")
    return given
