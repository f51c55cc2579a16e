"""Reads the tool calls that a model wrote as JSON. What cannot be read becomes a broken call, never a guess."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from lockgate.core.messages import ToolCall
from lockgate.models.prompted.turns import CALL, END_CALL, RESULT, is_broken

UNNAMED = "unnamed_tool"

_ARGUMENTS = ("arguments", "parameters", "args")
_OPENING = re.compile(r"\s*(?:```\w*\s*)?")
_SPACE = re.compile(r"\s*")
_BLOCK_END = re.compile(rf"\s*(?:```\s*)?(?:{END_CALL}|(?={CALL}|{RESULT})|\Z)", re.IGNORECASE)
_ANY_TAG = re.compile(rf"{END_CALL}|{CALL}|{RESULT}|\Z", re.IGNORECASE)
_NEXT = re.compile(rf"({CALL})|{RESULT}", re.IGNORECASE)
_NAME = re.compile(r"""["']?\bname["']?\s*:\s*["']([\w.-]{1,64})["']|\A([\w.-]{1,64})\s*[({]""", re.ASCII)

# Models put real line breaks in strings. The gate's stricter reader then says so, of the arguments alone.
_decode = json.JSONDecoder(strict=False).raw_decode


def calls_in(text: str) -> Iterator[ToolCall]:
    """The calls in a text that starts inside a block. A result that the model makes up ends them."""
    at = 0
    while True:
        try:
            calls, at = _block(text, at)
        except (ValueError, RecursionError):
            end = _match(_ANY_TAG.search(text, at)).start()
            calls, at = [_broken(text[at:end].strip())], end
        yield from calls
        if (following := _NEXT.search(text, at)) is None or not following[1]:
            return
        at = following.end()


def _block(text: str, at: int) -> tuple[list[ToolCall], int]:
    """One block's calls, in a list or one after another, and where it ends."""
    calls, at = [], _match(_OPENING.match(text, at)).end()
    is_list = text.startswith("[", at)
    at = _skip(text, at + is_list)
    while text.startswith("{", at):
        members, end = _members(text, at)
        calls.append(_call(members, text[at:end]))
        at = _skip(text, end)
        at = _skip(text, at + text.startswith(",", at))
    if is_list:
        at = _past(text, at, "]")
    if (closing := _BLOCK_END.match(text, at)) is None or not (calls or is_list):
        raise ValueError
    return calls, closing.end()


def _members(text: str, at: int) -> tuple[dict[str, str], int]:
    """An object's values as they were written, so that no number is rounded, and where the object ends."""
    _, end = _decode(text, at)
    members, at = {}, _skip(text, at + 1)
    while at < end - 1:
        key, at = _decode(text, at)
        start = _past(text, _skip(text, at), ":")
        _, at = _decode(text, start)
        if key in members:
            raise ValueError
        members[key] = text[start:at]
        at = _skip(text, at)
        at = _skip(text, at + text.startswith(",", at))
    return members, end


def _call(members: dict[str, str], written: str) -> ToolCall:
    name = _decode(members.get("name", "null"))[0]
    rest = [key for key in members if key != "name"]
    if not isinstance(name, str) or not name:
        return _broken(written)
    if not rest:
        return ToolCall(name)
    if len(rest) > 1 or rest[0] not in _ARGUMENTS:
        return _broken(written, name)
    arguments = _decode(spelled := members[rest[0]])[0]
    return ToolCall(name, "{}" if arguments is None else arguments if isinstance(arguments, str) else spelled)


def _broken(written: str, name: str | None = None) -> ToolCall:
    """A call whose arguments are all that was written, in a form that cannot pass for valid ones."""
    if name is None:
        name = found[1] or found[2] if (found := _NAME.search(written)) else UNNAMED
    call = ToolCall(name, written)
    return call if is_broken(call) else ToolCall(name, f"[{written}]")


def _skip(text: str, at: int) -> int:
    return _match(_SPACE.match(text, at)).end()


def _past(text: str, at: int, mark: str) -> int:
    if not text.startswith(mark, at):
        raise ValueError
    return _skip(text, at + 1)


def _match(found: re.Match[str] | None) -> re.Match[str]:
    assert found is not None  # The pattern also matches nothing.
    return found
