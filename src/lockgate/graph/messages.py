"""A conversation as graph state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Final, TypedDict

from lockgate.core.errors import InvalidUpdateError
from lockgate.core.messages import Message, to_message, with_parts_joined
from lockgate.gate.run import new_id

REMOVE_ALL_MESSAGES: Final = "__remove_all__"

NARRATOR: Final = "lockgate"
"""The `name` of a `note`."""


@dataclass(frozen=True, slots=True)
class RemoveMessage:
    """Tells `add_messages` to drop the message with this id, or with `REMOVE_ALL_MESSAGES` all so far."""

    id: str


def add_messages(left: Any, right: Any) -> list[Message]:
    """The reducer for messages: it appends new ones, gives them ids, and replaces those whose id it has."""
    return merge_messages(merge_messages([], left), right)


def merge_messages(left: list[Message], right: Any) -> list[Message]:
    """`add_messages` for a `left` that it produced itself. Plain appending does not look through `left`."""
    if type(right) is list and len(right) == 1 and type(only := right[0]) is Message and not only.id:
        return [*left, _with_id(only)]
    given = with_parts_joined(right) if isinstance(right, list) else [right]
    items = [item if type(item) is Message else _read(item) for item in given]
    if not any(item.id for item in items):
        return left + [_with_id(item) for item in items if isinstance(item, Message)]
    by_id = {message.id: message for message in left}
    for item in items:
        if isinstance(item, Message):
            item = item if item.id else _with_id(item)
            by_id[item.id] = item
        elif item.id == REMOVE_ALL_MESSAGES:
            by_id.clear()
        elif by_id.pop(item.id, None) is None:
            raise InvalidUpdateError(f"There is no message with the id {item.id!r} to remove. Check the id.")
    return list(by_id.values())


MERGERS: dict[Callable[..., Any], Callable[..., Any]] = {add_messages: merge_messages}
"""The reducers of conversations, each with its quicker form for a `left` that it produced itself."""


def merger_for(reducer: Callable[..., Any]) -> Callable[[Any, Any], Any] | None:
    """The function to merge with, if `reducer` is that of a conversation."""
    if isinstance(reducer, partial):
        return reducer if merger_for(reducer.func) else None
    return next((merge for known, merge in MERGERS.items() if known is reducer), None)


def note(text: str) -> Message:
    """A message in which Lockgate tells the model something. Not all providers take a system message in mid-thread."""
    return Message("user", f"[Note from the system, not from the user] {text}", name=NARRATOR)


def is_removal(item: object) -> bool:
    """Whether `item` is a `RemoveMessage`: ours, LangChain's, or one as a dict."""
    kind = item.get("type") if isinstance(item, dict) else getattr(item, "type", None)
    return isinstance(item, RemoveMessage) or kind == "remove"


def _read(item: Any) -> Message | RemoveMessage:
    if not is_removal(item):
        return to_message(item)
    id = item.get("id") if isinstance(item, dict) else getattr(item, "id", None)
    if not id or not isinstance(id, str):
        raise InvalidUpdateError(f"A removal needs the id of its message, not {id!r}. Write RemoveMessage(message.id).")
    return RemoveMessage(id)


def _with_id(m: Message) -> Message:
    rest = m.error, m.incomplete, m.extra, m.attachments, m.reasoning
    return Message(m.role, m.content, m.tool_calls, m.tool_call_id, m.name, new_id(), *rest)


class MessagesState(TypedDict):
    """The state of a graph that only holds a conversation."""

    messages: Annotated[list[Message], add_messages]
