"""Tells what a journal's URL names, and how it may be shown."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote

from lockgate.core.errors import UsageError

_POSTGRES = re.compile(r"(\w+://)(?:([^:@/?]*)(?::[^@/]*)?@)?([^@?]*)(?:\?([^@]*))?")
_SECRET = re.compile(r"password|secret|scram_.*_key")

MALFORMED = (
    "The journal's Postgres URL cannot be read. Write postgresql://user:password@host:port/database?name=value, "
    "with libpq's names, and percent-encode any @ / & % or blank in its parts, as in %40."
)


def is_postgres(url: object) -> bool:
    """Whether `url` names a Postgres database."""
    return isinstance(url, str) and url.startswith(("postgresql://", "postgres://"))


def shown(url: str) -> str:
    """`url` without its passwords. One in which they cannot be told from the rest is refused."""
    if not is_postgres(url):
        return url
    if not (parts := _POSTGRES.fullmatch(url)):
        raise UsageError(MALFORMED)
    scheme, user, place, query = parts.groups("")
    pairs = (pair.partition("=") for pair in query.split("&"))
    kept = "&".join(f"{name}={value}" for name, _, value in pairs if value and not _SECRET.search(unquote(name)))
    return f"{scheme}{user and f'{user}@'}{place}{kept and f'?{kept}'}"


def path_of(url: object) -> Path | None:
    """The file of a SQLite journal, or None for one in memory."""
    if url in ("memory://", "sqlite:///:memory:"):
        return None
    if isinstance(url, str) and url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return Path(path).expanduser().absolute()
    start = re.sub(r"(://|=).*", r"\1...", str(url), flags=re.DOTALL)  # The rest may hold a password.
    raise UsageError(
        f"Cannot open a journal at {start!r}. Use 'sqlite:///path/to/file.db', 'postgresql://...' or 'memory://'."
    )
