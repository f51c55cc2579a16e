"""Finds the texts to embed in a value, by paths such as `title`, `chapters[*].text` or `{name,address.city}`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lockgate.core.errors import UsageError

_STEP = re.compile(r"\{[^{}]*\}|\[(?:\*|-?\d+)\]|[^.\[\]{}]+")


def check_paths(paths: object) -> None:
    """Refuse anything but a list of well-formed paths."""
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise UsageError(f"The fields to index cannot be {paths!r}. Give a list of paths, as in ['text'].")
    for path in paths:
        if _STEP.sub("", path).strip("."):
            raise UsageError(
                f"The field path {path!r} is malformed. Write it like 'a.b', 'a[0]', 'a[*].b' or '{{a,b}}'."
            )


def texts_at(value: Any, path: str) -> list[str]:
    """The text of each part of `value` that `path` reaches. `$` is the whole value."""
    found = _follow(value, [] if path == "$" else _STEP.findall(path))
    return [_as_text(part) for part in found if part is not None]


def _follow(value: Any, steps: Sequence[str]) -> Iterator[Any]:
    if not steps:
        yield value
        return
    for part in _step(value, steps[0]):
        yield from _follow(part, steps[1:])


def _step(value: Any, step: str) -> Iterator[Any]:
    if step.startswith("{"):
        for path in step[1:-1].split(","):
            yield from _follow(value, _STEP.findall(path.strip()))
    elif isinstance(value, Mapping):
        yield from value.values() if step == "*" else [value.get(step)]
    elif isinstance(value, list | tuple):
        if step in ("*", "[*]"):
            yield from value
        elif step.startswith("[") and -len(value) <= (position := int(step[1:-1])) < len(value):
            yield value[position]


def _as_text(part: Any) -> str:
    if not isinstance(part, dict | list | tuple):
        return str(part)
    try:
        return json.dumps(part, sort_keys=True, ensure_ascii=False, default=str)
    except (TypeError, ValueError) as error:
        raise UsageError(f"A value cannot be indexed ({error}). Use string keys, or pass index=False.") from None
