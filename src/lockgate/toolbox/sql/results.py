"""Gathers a query's rows within the caps, and gives them to a program as values or to a model as text."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

from lockgate.core.errors import ToolError, did_you_mean
from lockgate.core.redaction.data import redact_data
from lockgate.gate.cells import redact_json
from lockgate.toolbox.caps import clipped
from lockgate.toolbox.sql.session import Oversized

_VALUE_BYTES = 8
_NARROW = "Aggregate or filter in SQL, or page with ORDER BY, LIMIT and OFFSET."
_KINDS: dict[str, Callable[[str], object]] = {
    "Decimal": Decimal,
    "bytes": lambda text: bytes(text, "latin-1"),
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": datetime.fromisoformat,
}


class Table(NamedTuple):
    """A query's rows. If there are more, `cap` says what kept them out."""

    columns: list[str]
    rows: list[Sequence[Any]]
    cap: str | None


def gather(answer: Iterator[Sequence[Any]], max_rows: int, max_bytes: int) -> Table:
    """Read a session's answer, which must have been asked for one row more than `max_rows`."""
    columns, left = _distinct(next(answer)), max_bytes
    rows: list[Sequence[Any]] = []
    try:
        for row in answer:
            if len(rows) == max_rows:
                return Table(columns, rows, f"{max_rows:,} rows")
            if (left := left - _size(row)) < 0:
                raise Oversized(max_bytes)
            rows.append(row)
    except Oversized:
        if not rows:
            raise
        return Table(columns, rows, f"{max_bytes:,} bytes")
    return Table(columns, rows, None)


def as_dicts(table: Table) -> list[dict[str, Any]]:
    """All the rows or an error, since code would take a part for the whole."""
    if table.cap:
        raise ToolError(f"The result is over the cap of {table.cap}. {_NARROW}")
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def as_json(rows: list[dict[str, Any]]) -> str:
    """Text from which `from_json` gets the very same values: their count, the columns, and each row."""
    parts = [len(rows), list(rows[0]) if rows else [], *(list(row.values()) for row in rows)]
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"), default=_tagged)


def from_json(text: str) -> list[dict[str, Any]]:
    """The rows in `as_json`'s text. Raises `ValueError` if a hook has made something else of it."""
    try:
        count, columns, *rows = json.loads(text, object_pairs_hook=lambda pairs: _KINDS[pairs[0][0]](pairs[0][1]))
        if count != len(rows):
            raise ValueError("rows were lost or added")
        return as_dicts(Table(columns, rows, None))
    except (LookupError, TypeError, ArithmeticError) as error:
        raise ValueError(error) from None


def as_plain(value: Any) -> Any:
    """Rows or a value with only JSON's types. A number that a float would change becomes text."""
    if isinstance(value, dict):
        return {name: as_plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(part) for part in value]
    if isinstance(value, Decimal | float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Decimal):
        number = int(value) if value == value.to_integral_value() else float(value)
        return number if Decimal(repr(number)) == value else f"{value:f}"
    return value.hex() if isinstance(value, bytes) else value.isoformat() if isinstance(value, date | time) else value


def as_lines(table: Table, max_chars: int) -> str:
    """A line of names, a line for each row that fits, and one that says whether those are all."""
    lines = [clipped(_spell(table.columns), max_chars, "Select fewer columns.")]
    left = max_chars - len(lines[0])
    for row in table.rows:
        if (left := left - len(line := _spell(redact_data(row))) - 1) < 0:
            if len(lines) == 1:
                lines.append(clipped(line, max(left + len(line), 0), "Read long values in parts, with substr()."))
            break
        lines.append(line)
    shown = len(lines) - 1
    if table.cap or shown < len(table.rows):
        return redact_json("\n".join(lines)) + f"\n[Cut off after {counted(shown)}; there are more. {_NARROW}]"
    return redact_json("\n".join(lines)) + f"\n({counted(shown)})"


def outline(dialect: str, definitions: Mapping[str, str], table: str | None, max_chars: int) -> str:
    """One table's definition, or all of them, or only their names if that is too long."""
    if table:
        name = table if table in definitions else next((n for n in definitions if n.lower() == table.lower()), None)
        if name is None:
            raise ToolError(f"There is no table {table!r}.{did_you_mean(table, definitions)} Omit it to see them all.")
        return clipped(f"-- {dialect}\n{definitions[name]}", max_chars)
    whole = "\n".join([f"-- {dialect}", *(definitions.values() or ["-- There is no table that you may use."])])
    if len(whole) <= max_chars:
        return whole
    names = f"-- {dialect}. Too long to show whole: pass one of these as `table`.\n{', '.join(definitions)}"
    return clipped(names, max_chars, "Query the database's catalog for the rest.")


def counted(rows: int) -> str:
    """A number of rows, in words."""
    return "1 row" if rows == 1 else f"{rows:,} rows"


def _tagged(value: object) -> dict[str, str]:
    """No value is a dict, so one can stand for each kind that JSON lacks. Bytes stay legible, for redaction."""
    return {type(value).__name__: value.decode("latin-1") if isinstance(value, bytes) else str(value)}


def _distinct(names: Sequence[str]) -> list[str]:
    """A join often gives two columns one name. The second becomes `name_2`."""
    taken, columns = set(names), dict[str, None]()
    for name in names:
        if name in columns:
            name = next(other for n in count(2) if (other := f"{name}_{n}") not in taken)
            taken.add(name)
        columns[name] = None
    return list(columns)


def _size(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_size, value)) or _VALUE_BYTES
    if isinstance(value, str | Decimal):
        value = str(value).encode()
    return max(len(value), _VALUE_BYTES) if isinstance(value, bytes) else _VALUE_BYTES


def _spell(value: object) -> str:
    """JSON, but that a decimal keeps its digits and bytes are written as in SQL."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spell, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return json.dumps(value.isoformat() if isinstance(value, date | time) else value, ensure_ascii=False)
