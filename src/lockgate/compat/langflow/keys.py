"""Finds the keys that were typed into an export, so that none reaches the flow or the report."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lockgate.compat.langflow.export import text_of
from lockgate.core.redaction.redactor import marker

REMOVED = marker("key")

_SECRET = re.compile(
    r"((api|access|secret|private|service|account|admin|app|auth).?key(.id)?|-key|token|secret|password|passwd"
    r"|credentials?|authorization|auth|cookie|connection.string|(database|server|cluster|redis).ur[il])$",
    re.IGNORECASE,
)
_WORD = r"(?:[A-Z]{1,16}|[A-Z]?[a-z]{1,15}(?:[A-Z]{1,3}[a-z]{0,12})?)\d{0,2}"
_VARIABLE = re.compile(rf"{_WORD}(?:[_ .-](?:{_WORD}|\d{{1,4}})){{0,7}}")
_SHOUTED = re.compile(r"[A-Z]+(_[A-Z0-9]+)+")
_SHORTEST, _MOST = 8, 50


def is_secret(name: str, spec: dict[str, Any] | None = None) -> bool:
    """Whether a field, a header or a variable holds a key."""
    return bool((spec or {}).get("password")) or bool(_SECRET.search(name[-40:]))


def variable_in(spec: dict[str, Any]) -> str:
    """The global variable that a field names, as a secret's name. A field marked so may hold the key itself."""
    value = text_of(spec.get("value"))
    if len(value) <= 64 and _VARIABLE.fullmatch(value) and (spec.get("load_from_db") or _SHOUTED.fullmatch(value)):
        return value.replace(" ", "_")
    return ""


def keys_in(fields: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    """The keys that were typed into fields, or into their headers and variables."""
    for name, spec in fields:
        if not variable_in(spec):
            yield from _within(spec.get("value"), is_secret(name, spec))


def without(value: Any, keys: Iterable[str]) -> Any:
    """JSON values with these keys taken out of all their texts, since people paste a key into notes and code too."""
    wanted = sorted({part for key in keys for part in (key, *key.split()[-1:]) if _is_telling(part)}, key=len)
    pattern = re.compile("|".join(map(re.escape, reversed(wanted[-_MOST:]))))

    def cleaned(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: cleaned(item) for name, item in part.items()}
        if isinstance(part, list):
            return [cleaned(item) for item in part]
        return pattern.sub(REMOVED, part) if isinstance(part, str) else part

    return cleaned(value) if wanted else value


def masked(value: Any, is_hidden: bool = False) -> Any:
    """A field's value without what its headers and variables name as keys, however short that is."""
    if isinstance(value, dict):
        return {name: masked(item, is_hidden or _hides(value, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [masked(item, is_hidden) for item in value]
    return REMOVED if is_hidden and value else value


def _within(value: Any, is_hidden: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _within(item, is_hidden or _hides(value, name))
    elif isinstance(value, list):
        for item in value:
            yield from _within(item, is_hidden)
    elif is_hidden and isinstance(value, str) and value.strip():
        yield value.strip()


def _hides(holder: dict[str, Any], name: str) -> bool:
    """Langflow writes a table of headers as rows with `key` and `value`."""
    label = text_of(holder.get("key")) if name == "value" else name
    return is_secret(label) or text_of(holder[name])[:7].lower().startswith(("bearer ", "basic "))


def _is_telling(key: str) -> bool:
    """A stand-in such as "password" or "api_key" is also a word or a field's name, which other texts need."""
    return _SHORTEST <= len(key) <= 10_000 and not (len(key) < 24 and re.fullmatch(r"[A-Z]?[a-z_]+", key))
