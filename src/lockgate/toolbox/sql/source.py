"""Where a tool's database is: the same for everyone, in the vault, or worked out from the run's user."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from lockgate.core.errors import ToolError, UsageError
from lockgate.core.extras import needs_extra
from lockgate.core.redaction.known import PROCESS, secrets_in
from lockgate.core.users import User
from lockgate.gate.isolated.hiding import file_of
from lockgate.gate.scope import current
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.secrets.shield import current_shield
from lockgate.journal import urls
from lockgate.toolbox.calls import calling_user
from lockgate.toolbox.sql.session import Session, Terms
from lockgate.toolbox.systems import require_posix

Url: TypeAlias = str | os.PathLike[str] | Secret | Callable[[User], str | os.PathLike[str]]
"""A database's URL or a SQLite file, a secret that holds a URL, or a function from the run's user to either."""

_PASSWORD = "database-password"
# It never quotes the URL, in which a password may be anywhere if it is malformed.
_MALFORMED = (
    "The database's URL cannot be read. Write sqlite:///path/to/file.db or postgresql://user:password@host/database, "
    "and percent-encode any @ / & % or blank in the parts of the latter, as in %40."
)


class Source:
    """Opens sessions on a tool's database. A fixed URL is checked at once, without connecting."""

    def __init__(self, url: Url, terms: Terms) -> None:
        require_posix("A SQL tool")
        self._url, self.terms, self.is_secret = url, terms, isinstance(url, Secret)
        self.dialect: str | None = None
        if not (isinstance(url, Secret) or callable(url)):
            self._url = _place(url, PROCESS.learn)
            self.dialect = _session(self._url, terms).dialect
            if isinstance(self._url, Path) and not self._url.is_file():
                raise UsageError(f"There is no database at {str(self._url)!r}. Create it, or name another.")

    def giving_url(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        """`fn`, with its parameter `url` out of a model's sight. The gate fills it in if it is a secret."""
        if not isinstance(self._url, Secret):
            return partial(fn, url="")
        fn.__annotations__["url"] = Annotated[str, self._url]
        return fn

    def session(self, secret: str, terms: Terms | None = None) -> Session:
        """A session for the call in hand, yet to be opened. `secret` is what the gate filled in."""
        url = secret if isinstance(self._url, Secret) else self._url
        if self.is_secret and self.terms.writes and _is_relative(secret):
            raise ToolError(
                "The secret names a SQLite file by a relative path, so the approver cannot know which file it is. "
                "Tell the user to store an absolute one, as in sqlite:////path/to/file.db."
            )
        learn = current_shield().learn if current.get() else PROCESS.learn
        return _session(_place(url(calling_user()) if callable(url) else url, learn), terms or self.terms)


def _is_relative(url: str) -> bool:
    return file_of(url) is not None and not os.path.isabs(os.path.expanduser(url.partition(":///")[2]))


def _place(url: object, learn: Callable[[str, str], None]) -> Path | str:
    """A SQLite file or a Postgres URL, whose passwords are redacted from now on."""
    if isinstance(url, os.PathLike):
        return Path(url).expanduser().absolute()
    if isinstance(url, str) and (file := file_of(url)):
        return Path(file)
    if isinstance(url, str) and urls.is_postgres(url):
        for password in secrets_in("url", url):
            learn(password, _PASSWORD)
        return url
    raise UsageError(_MALFORMED)


def _session(place: Path | str, terms: Terms) -> Session:
    if isinstance(place, Path):
        from lockgate.toolbox.sql.sqlite import SqliteSession

        if terms.row_security:
            raise UsageError("SQLite has no row-level security. Drop row_security, and give each user a file.")
        return SqliteSession(place, terms)
    with needs_extra("postgres", "A SQL tool on Postgres"):
        from lockgate.toolbox.sql.postgres import PostgresSession
    return PostgresSession(postgres_parameters(place), terms, calling_user)


def postgres_parameters(url: str) -> dict[str, Any]:
    """What libpq reads in a URL."""
    from lockgate.journal.postgres_connection import parameters

    given = None
    with suppress(UsageError):  # Its words are about a journal.
        given = urls.shown(url) and parameters(url)
    if not isinstance(given, dict):
        raise UsageError(_MALFORMED)
    return given
