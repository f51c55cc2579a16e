"""Turns the bytes of a flow file, ours or another program's, into JSON values, or refuses them quickly."""

from __future__ import annotations

import json
import math
import os
import re
import stat
from typing import Any, NoReturn

from lockgate.core.errors import WrongType
from lockgate.core.settings_file import decode
from lockgate.flows.errors import InvalidFlow

MAX_BYTES = 20_000_000
MAX_DEPTH = 100

_STRAYS = {"```": "a Markdown fence", "//": "a comment", "/*": "a comment", "#": "a comment", "<": "HTML or XML"}
_LAST_WORD = re.compile(r"[\w\\.+-]{0,6}[\s\0]*")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def read_file(path: str | os.PathLike[str]) -> Any:
    """The JSON in a file."""
    name = os.fspath(path)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InvalidFlow(f"{name} is not a file. Name the flow's .json file.")
        with open(path, "rb") as file:
            return read_json(file.read(MAX_BYTES + 1), name)
    except OSError as error:
        raise InvalidFlow(f"Cannot read {name}: {error.strerror}. Check the path.") from None


def read_json(raw: bytes | str, name: str = "The flow") -> Any:
    """The JSON in a file's bytes, in whichever encoding they were saved. `name` stands for the file in errors."""
    if not isinstance(raw, bytes | bytearray | str):
        raise WrongType(f"A {type(raw).__name__} is not the text of a file. Use Flow.load or Flow.from_data.")
    if len(raw) > MAX_BYTES:
        raise InvalidFlow(f"{name} is over the limit of {MAX_BYTES:,} bytes. Keep documents in files of their own.")
    if raw[:4] == b"PK\x03\x04":
        raise InvalidFlow(f"{name} is a ZIP archive. Unpack it, and open one flow's .json file.")
    if isinstance(raw, bytes) and b"\0" in raw[:4]:  # UTF-16 that stops within a character would be read as bytes.
        raw = raw[: len(raw) // 2 * 2]
    text = (raw if isinstance(raw, str) else decode(raw)).lstrip("\ufeff").rstrip("\x1a")
    if not text.strip():
        raise InvalidFlow(f"{name} is empty. Save or export it again.")
    try:
        data = json.loads(text, object_pairs_hook=_unique, parse_constant=_not_a_number, parse_float=_finite)
    except json.JSONDecodeError as error:
        is_at_end = error.pos and error.msg != "Extra data" and _LAST_WORD.fullmatch(text, error.pos)
        if is_at_end or error.msg.startswith("Unterminated"):
            raise InvalidFlow(f"{name} is truncated: its JSON stops halfway. Copy or export it again.") from None
        where = f"line {error.lineno}, column {error.colno}"
        strays = (stray for start, stray in _STRAYS.items() if text.startswith(start, error.pos))
        raise InvalidFlow(
            f"{name} is not valid JSON: {next(strays, error.msg)} at {where}. Correct it there."
        ) from None
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InvalidFlow(f"{name} cannot be read: {str(error).partition(';')[0]}. Correct it.") from None
    check_json(data, name)
    return data


def check_json(data: Any, name: str) -> None:
    """Refuse values that are nested too deeply, and text that could be neither stored nor shown."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                inner += [*value, *value.values()]
            elif isinstance(value, list | tuple):
                inner += value
            elif isinstance(value, str) and not value.isascii() and _HALF_A_CHARACTER.search(value):
                raise InvalidFlow(f"{name} holds half of an escaped character, in {value[:40]!a}. Retype that text.")
        if not (level := inner):
            return
    raise _too_deep(name)


def _too_deep(name: str) -> InvalidFlow:
    return InvalidFlow(f"{name} is nested more than {MAX_DEPTH} levels deep. No flow needs that; check its source.")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reviewer would read the first of two equal keys, and a parser keep the last."""
    if len(merged := dict(pairs)) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"one object has the key {key[:60]!r} twice")
            seen.add(key)
    return merged


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _not_a_number(text[:20])


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a number that JSON can hold")
