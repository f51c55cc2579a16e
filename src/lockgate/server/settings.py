"""The server's limits and addresses. Each field is set by the variable of its name, as `LOCKGATE_BODY_BYTES`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, fields
from typing import Any, Self
from urllib.parse import urlsplit

from lockgate.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class ServerSettings:
    """docs/server.md says what each is for. Rates and streams are counted by each server, the rest by all."""

    body_bytes: int = 30_000_000
    file_bytes: int = 100_000_000
    nesting: int = 64
    requests_per_second: float = 500
    streams_per_user: int = 1_000
    open_runs_per_user: int = 1_000
    open_runs: int = 20_000
    runs_per_worker: int = 100
    daily_cost: float = 50
    daily_tokens: int = 20_000_000
    event_seconds: float = 3600
    drain_seconds: float = 60
    login_hours: float = 12
    public_url: str = ""
    allowed_origins: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls) -> Self:
        """The defaults, and what the environment says in their place."""
        given = {field: text for field in fields(cls) if (text := os.environ.get(variable(field.name), "").strip())}
        return cls(**{field.name: _PARSERS[str(field.type)](field.name, text) for field, text in given.items()})

    def limit(self, name: str) -> str:
        """A limit as a refusal names it."""
        return f"{variable(name)}={getattr(self, name):.15g}"


def variable(name: str) -> str:
    """The environment variable that sets a field."""
    return f"LOCKGATE_{name.upper()}"


def _number(name: str, text: str, kind: Any = float) -> Any:
    try:
        if 0 < (number := kind(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise UsageError(f"{variable(name)} must be a {'whole ' * (kind is int)}number above 0, not {text!r}.")


def _origin(name: str, text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/") or parts.query:
        raise UsageError(f"{variable(name)} takes an address such as https://agents.example.com, not {text!r}.")
    return f"{parts.scheme}://{parts.netloc}".lower()


_PARSERS: dict[str, Any] = {
    "int": lambda name, text: _number(name, text, int),
    "float": _number,
    "str": _origin,
    "tuple[str, ...]": lambda name, text: tuple(_origin(name, one) for one in text.replace(",", " ").split()),
}
