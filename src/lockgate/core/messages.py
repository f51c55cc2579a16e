"""Immutable chat messages, and the loose forms that are accepted in their place."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeAlias

from lockgate.core.adapters import adapter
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

    def __post_init__(self) -> None:
        if type(self.tool_calls) is not tuple:
            object.__setattr__(self, "tool_calls", tuple(self.tool_calls))

    def __repr__(self) -> str:
        optional = (name for name in self.__slots__[2:] if name != "id" and getattr(self, name))
        rest = "".join(f", {name}={getattr(self, name)!r}" for name in optional)
        return f"Message({self.role!r}, {self.content!r}{rest})"


MessageLike: TypeAlias = Message | str | tuple[str, str] | Mapping[str, Any]


def to_message(value: object) -> Message:
    """Read a message from a string (the user's), a `(role, text)` pair or an OpenAI-style dict."""
    if isinstance(value, Message):
        return value
    if isinstance(value, str):
        return Message("user", value)
    if isinstance(value, tuple | list) and len(value) == 2:
        return Message(_role(value[0]), _text(value[1]))
    if isinstance(value, Mapping):
        return Message(
            _role(value.get("role", value.get("type"))),
            _text(value.get("content")),
            tuple(map(_tool_call, value.get("tool_calls") or ())),
            value.get("tool_call_id"),
            value.get("name"),
            value.get("id"),
        )
    if convert := adapter("message", type(value)):
        message: Message = convert(value)
        return message
    raise UsageError(
        f"A {type(value).__name__} is not a message. "
        "Give a string, a (role, text) pair, a dict with 'role' and 'content', or a Message."
    )


def to_messages(value: object) -> list[Message]:
    """Read one message, or a list of them."""
    is_pair = isinstance(value, tuple) and len(value) == 2 and all(isinstance(v, str) for v in value)
    if isinstance(value, list | tuple) and not is_pair:
        return [to_message(item) for item in value]
    return [to_message(value)]


def _role(name: object) -> Role:
    if isinstance(name, str) and name in _ROLES:
        return _ROLES[name]
    raise UsageError(f"{name!r} is not a message role. Use 'system', 'user', 'assistant' or 'tool'.")


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(map(_is_text_part, content)):
        return "".join(part["text"] for part in content)
    raise UsageError("A message's content must be text. Give a string, or a list of text parts.")


def _is_text_part(part: object) -> bool:
    return isinstance(part, Mapping) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _tool_call(value: object) -> ToolCall:
    if isinstance(value, ToolCall):
        return value
    if isinstance(value, Mapping) and isinstance(call := value.get("function", value), Mapping) and "name" in call:
        args = call.get("arguments", call.get("args", {}))
        return ToolCall(call["name"], args if isinstance(args, str) else json.dumps(args), value.get("id") or "")
    raise UsageError("A tool call needs a name. Give {'id': ..., 'function': {'name': ..., 'arguments': ...}}.")
