"""Values to and from Postgres. One that Python cannot hold exactly, such as an interval of a month, stays text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.numeric import Int4, Int8

from lockgate.toolbox.sql.session import Value

_EXACT = ("bool", "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "bytea")
_PARSERS: dict[str, Callable[[str], object]] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
}


def _loader(parse: Callable[[str], object]) -> type[Loader]:
    class Lenient(Loader):
        def load(self, data: Buffer) -> object:
            text = bytes(data).decode(errors="replace")
            try:
                return parse(text)
            except ValueError:  # Such as 'infinity', or a year BC.
                return text

    return Lenient


def _adapters() -> AdaptersMap:
    adapters, as_text = AdaptersMap(psycopg.adapters), _loader(str)
    adapters.register_loader(0, as_text)  # For the types that psycopg does not know.
    for known in adapters.types:
        if known.name not in _EXACT:
            adapters.register_loader(known.oid, _loader(_PARSERS[known.name]) if known.name in _PARSERS else as_text)
    return adapters


ADAPTERS = _adapters()


def bound(params: Sequence[Value]) -> list[object]:
    """Parameters, with the types that they would have as literals."""
    return [_typed(value) for value in params]


def _typed(value: Value) -> object:
    if type(value) is int and value.bit_length() < 64:
        return Int4(value) if value.bit_length() < 32 else Int8(value)
    return Decimal(repr(value)) if type(value) is float else value
