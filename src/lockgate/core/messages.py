"""Immutable chat messages, and the loose forms that are accepted in their place."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NoReturn, TypeAlias

from lockgate.core.adapters import adapter
from lockgate.core.attachments import PART_TYPES, Attachment, from_part
from lockgate.core.errors import UsageError

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "tool": "tool",
}
_TEXT_TYPES = ("text", "input_text", "output_text")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool.

    `arguments` is the JSON text just as the model wrote it, so it may be broken. `extra` is a JSON
    object of provider fields, such as signatures, that go back to the provider unchanged.
    """

    name: str
    arguments: str = "{}"
    id: str = ""
    extra: str | None = None

    def parse(self) -> dict[str, Any]:
        """The arguments as a new dict. Raises `ValueError` if they are not a JSON object."""
        try:
            args = _read_json(self.arguments.strip() or "{}")
        except RecursionError:
            raise ValueError("they are nested too deeply") from None
        if not isinstance(args, dict):
            raise ValueError("they are not an object")
        return args

    @property
    def args(self) -> dict[str, Any]:
        """The arguments as a new dict, which is empty if they are broken."""
        try:
            return self.parse()
        except ValueError:
            return {}

    def __getitem__(self, key: Literal["name", "args", "id"]) -> Any:
        if key not in ("name", "args", "id"):
            raise KeyError(key)
        return getattr(self, key)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_read_json = json.JSONDecoder(parse_constant=_no_constant).decode


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a conversation.

    A tool's result names the call that it answers in `tool_call_id`, and sets `error` if the call
    failed or did not run. `incomplete` marks a reply that was cut off. `extra` is as on `ToolCall`.
    `reasoning` is what the model showed of its thinking. It is for people: what goes back is in `extra`.
    """

    role: Role
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    id: str | None = None
    error: bool = False
    incomplete: bool = False
    extra: str | None = None
    attachments: tuple[Attachment, ...] = ()
    reasoning: str = ""

    def __post_init__(self) -> None:
        if type(self.tool_calls) is not tuple:
            object.__setattr__(self, "tool_calls", tuple(self.tool_calls))
        if self.attachments != ():
            object.__setattr__(self, "attachments", _checked_attachments(self.attachments))

    def __repr__(self) -> str:
        optional = (name for name in self.__slots__[2:] if name != "id" and getattr(self, name))
        rest = "".join(f", {name}={getattr(self, name)!r}" for name in optional)
        return f"Message({self.role!r}, {self.content!r}{rest})"


def _checked_attachments(given: object) -> tuple[Attachment, ...]:
    if isinstance(given, list | tuple) and all(type(item) is Attachment for item in given):
        return tuple(given)
    raise UsageError("A message's attachments must be a list of Attachment objects. See Attachment.from_path.")


MessageLike: TypeAlias = Message | str | Attachment | tuple[str, Any] | Mapping[str, Any]


def to_message(value: object) -> Message:
    """Read a message from a string (the user's), a `(role, text)` pair or an OpenAI-style dict."""
    if isinstance(value, Message):
        return value
    if isinstance(value, str):
        return Message("user", value)
    if _is_attached(value):
        return to_message(("user", [value]))
    if isinstance(value, tuple | list) and len(value) == 2:
        role, (text, attachments) = _role(value[0]), _content(value[1])
        return Message(role, text, attachments=attachments)
    if isinstance(value, Mapping):
        role, (text, attachments) = _role(value.get("role", value.get("type"))), _content(value.get("content"))
        if "content" not in value and role != "assistant":
            raise UsageError(f"A message with the keys {list(value)} has no text. Put that under 'content'.")
        return Message(
            role,
            text,
            _tool_calls(value.get("tool_calls") or ()),
            _text_at(value, "tool_call_id"),
            _text_at(value, "name"),
            _text_at(value, "id"),
            attachments=attachments,
        )
    if convert := adapter("message", type(value)):
        message: Message = convert(value)
        return message
    _refuse_bare_file(value)
    raise UsageError(
        f"A {type(value).__name__} is not a message. "
        "Give a string, a (role, text) pair, a dict with 'role' and 'content', or a Message."
    )


def to_messages(value: object) -> list[Message]:
    """Read one message, or a list of them. Attachments and the text beside them are one message of the user's."""
    if isinstance(value, list | tuple) and not _is_pair(value):
        return [to_message(item) for item in with_parts_joined(value)]
    return [to_message(value)]


def with_parts_joined(items: Sequence[Any]) -> Sequence[Any]:
    """`items`, with each run of content parts, or of attachments and strings, as one message."""
    if not any(map(_is_part, items)):
        return items
    joined: list[Any] = []
    for _, group in groupby(items, lambda item: isinstance(item, str) or _is_part(item)):
        if any(map(_is_part, run := list(group))):
            texts = [text for part in run if (text := _text_in(part))]
            joined.append(to_message(("user", ["\n\n".join(texts), *(p for p in run if _text_in(p) is None)])))
        else:
            joined += run
    return joined


def _is_pair(value: object) -> bool:
    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str)):
        return False
    return isinstance(value[1], str) or (value[0] in _ROLES and isinstance(value[1], list | Attachment))


def _role(name: object) -> Role:
    if isinstance(name, str) and name in _ROLES:
        return _ROLES[name]
    raise UsageError(f"{name!r} is not a message role. Use 'system', 'user', 'assistant' or 'tool'.")


def _content(content: object) -> tuple[str, tuple[Attachment, ...]]:
    if content is None or isinstance(content, str):
        return content or "", ()
    text, attachments = "", []
    parts: list[Any] = content if isinstance(content, list) else [content]
    for part in parts:
        if (words := _text_in(part)) is not None:
            text += words
        elif _is_attached(part):
            attachments.append(part if isinstance(part, Attachment) else from_part(part))
        else:
            _refuse_bare_file(part)
            raise UsageError(
                "A message's content must be text, images or files. "
                "Give a string, or a list of strings, Attachment objects and content parts."
            )
    return text, tuple(attachments)


def _refuse_bare_file(value: object) -> None:
    if isinstance(value, os.PathLike):
        raise UsageError("A path is not a message. To send its file, give Attachment.from_path(path).")
    if isinstance(value, bytes | bytearray | memoryview | io.IOBase):
        raise UsageError("Bytes and open files are not messages. Give Attachment(data) or Attachment.from_path(path).")


def _text_in(part: object) -> str | None:
    text = part.get("text") if isinstance(part, Mapping) and part.get("type") in _TEXT_TYPES else part
    return text if isinstance(text, str) else None


def _is_attached(part: object) -> bool:
    return isinstance(part, Attachment) or (isinstance(part, dict) and part.get("type") in PART_TYPES)


def _is_part(item: object) -> bool:
    return _is_attached(item) or (isinstance(item, dict) and item.get("type") in _TEXT_TYPES)


def _text_at(fields: Mapping[str, Any], key: str) -> str | None:
    if isinstance(text := fields.get(key), str | None):
        return text
    raise UsageError(f"The {key} in a message must be a string, not a {type(text).__name__}. Convert it with str().")


def _tool_calls(calls: object) -> tuple[ToolCall, ...]:
    if isinstance(calls, list | tuple):
        return tuple(map(_tool_call, calls))
    raise UsageError(f"A message's tool_calls must be a list, not a {type(calls).__name__}. Put each call in one.")


def _tool_call(value: object) -> ToolCall:
    if isinstance(value, ToolCall):
        return value
    call = value.get("function", value) if isinstance(value, Mapping) else None
    if not isinstance(value, Mapping) or not isinstance(call, Mapping) or (name := _text_at(call, "name")) is None:
        raise UsageError("A tool call needs a name. Give {'id': ..., 'function': {'name': ..., 'arguments': ...}}.")
    args, id = call.get("arguments", call.get("args", {})), _text_at(value, "id") or ""
    try:
        return ToolCall(name, args if isinstance(args, str) else json.dumps(args), id)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"The arguments of the call of {name!r} are not JSON ({error}). Give plain data.") from None
