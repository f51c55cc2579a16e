"""Statements whose values have names, as in `WHERE id = :id`. A name becomes a number, and its value stays apart."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias, cast

from lockgate.core.errors import did_you_mean
from lockgate.gate.previews import Preview
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Views
from lockgate.toolbox.sql.results import as_plain
from lockgate.toolbox.sql.session import BadStatement, Statement, Value

Values: TypeAlias = dict[str, Any] | None

# What is left open runs to the end, so that no part of a text is read twice.
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)
    | [eE]'(?>(?:[^'\\]++|\\.|'')*)'?|'[^']*+'?|"[^"]*+"?|`[^`]*+`?
    | (?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?:(?P=tag)|\Z)
    | (?P<numbered>\$\d+)
    | (?<![\w:]):(?P<name>[^\W\d]\w*+)
    | (?P<word>\w[\w$]*+)""",
    re.DOTALL | re.VERBOSE,
)
_CHANGES = {"insert", "update", "delete", "merge"}


def by_name(tool: Tool[..., Any], description: str) -> Tool[..., Any]:
    """A tool of `sql` or `sql_write` on a secret URL, that takes `query` and `parameters` and gives plain JSON."""

    def renamed(fn: Callable[..., Any]) -> Callable[..., Any]:
        def call(query: str, parameters: Values = None, *, url: str) -> Any:
            return as_plain(fn(*numbered(query, parameters or {}), url=url))

        call.__annotations__ |= {name: fn.__annotations__[name] for name in ("url", "return")}
        return call

    def preview(query: str, parameters: Values = None) -> Preview:
        text, fact = cast(Any, tool.preview)(*numbered(query, parameters or {}))
        return Preview(f"The database is the one in the secret {tool.parameters.secrets['url'].name}.\n{text}", fact)

    same = {name: getattr(tool, name) for name in ("name", "effect", "approvers", "timeout", "traits")}
    views = Views(for_model=renamed(tool.views.for_model)) if tool.views else None
    return Tool(renamed(tool.fn), description=description, preview=tool.preview and preview, views=views, **same)


def names_in(text: str) -> list[str]:
    """The names of a statement's values."""
    return list(dict.fromkeys(_all(text, "name")))


def changes_rows(text: str) -> bool:
    """Whether a statement looks like a change. That only chooses a tool, and each refuses the other's statements."""
    words = (word.lower() for word in _all(text, "word"))
    first = next(words, "")
    return not _CHANGES.isdisjoint(words) if first == "with" else first in (*_CHANGES, "replace")


def numbered(text: str, values: Mapping[str, Any]) -> Statement:
    """A statement with $1, $2 and so on for its names. Values that it does not name are left out."""
    for mark in _all(text, "numbered"):
        raise BadStatement(f"Write each value by its name, as in :id, and not as {mark[:10]}.")
    numbers = {name: number for number, name in enumerate(names_in(text), 1)}
    for name in (name for name in numbers if name not in values):
        raise BadStatement(f"There is no value for :{name}. Give it in `parameters`.{did_you_mean(name, values)}")
    statement = _TOKEN.sub(lambda found: f"${numbers[found['name']]}" if found["name"] else found[0], text)
    return Statement(statement, [_bindable(values[name]) for name in numbers])


def _all(text: str, kind: str) -> Iterator[str]:
    return (found[kind] for found in _TOKEN.finditer(text) if found[kind])


def _bindable(value: Any) -> Value:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
