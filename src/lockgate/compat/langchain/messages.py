"""LangChain's messages: to and from Lockgate's, and as the state of a graph."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    BaseMessageChunk,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
    message_chunk_to_message,
)
from typing_extensions import TypedDict  # Before Python 3.12, Pydantic refuses the standard one.

from lockgate.compat.langchain.text import with_text
from lockgate.core.attachments import Attachment
from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, ToolCall, to_message, with_parts_joined
from lockgate.gate.reveal import reveal
from lockgate.graph import messages as native

_EXTRA = "langchain"


def from_langchain(message: BaseMessage) -> Message:
    """A message as Lockgate's. A reply keeps what is not text, such as thinking blocks, in `extra`."""
    if isinstance(message, AIMessage):
        calls = [ToolCall(c["name"], json.dumps(reveal(c["args"])), c["id"] or "") for c in message.tool_calls]
        calls += [ToolCall(c["name"] or "", c["args"] or "", c["id"] or "") for c in message.invalid_tool_calls]
        opaque = {"content": message.content} if isinstance(message.content, list) else {}
        more = {key: value for key, value in message.additional_kwargs.items() if value is not None}
        kept = opaque | ({"additional_kwargs": more} if more else {})
        extra = json.dumps({_EXTRA: reveal(kept)}) if kept else None
        text, reasoning = str(message.text), reasoning_in(message) if kept else ""
        return Message(
            "assistant", text, tuple(calls), None, message.name, message.id, extra=extra, reasoning=reasoning
        )
    role = getattr(message, "role", None) or message.type.removesuffix("MessageChunk").lower()
    plain = to_message(("tool" if role == "function" else role, message.content))
    failed = isinstance(message, ToolMessage) and message.status == "error"
    call_id = getattr(message, "tool_call_id", None)
    return replace(plain, tool_call_id=call_id, name=message.name, id=message.id, error=failed)


def reasoning_in(message: BaseMessage) -> str:
    """What a reply, or a chunk of one, shows of the model's thinking."""
    thoughts = (block.get("reasoning") for block in message.content_blocks if block["type"] == "reasoning")
    return "\n\n".join(thought for thought in thoughts if thought and isinstance(thought, str))


def _block(file: Attachment) -> dict[str, Any]:
    if file.text is not None:
        return {"type": "text", "text": file.as_text()}
    if file.is_image:
        return {"type": "image", "base64": file.base64, "mime_type": file.media_type}
    return {"type": "file", "base64": file.base64, "mime_type": file.media_type, "filename": file.pdf_name}


def to_langchain(message: Message) -> BaseMessage:
    """The reverse of `from_langchain`."""
    fields: dict[str, Any] = {"content": message.content, "name": message.name, "id": message.id}
    if message.attachments and message.role != "assistant":
        words = [{"type": "text", "text": message.content}] if message.content else []
        fields["content"] = [*words, *map(_block, message.attachments)]
    if message.role == "tool":
        status = "error" if message.error else "success"
        return ToolMessage(tool_call_id=message.tool_call_id or "", status=status, **fields)
    if message.role != "assistant":
        return HumanMessage(**fields) if message.role == "user" else SystemMessage(**fields)
    valid, invalid = [], []
    for call in message.tool_calls:
        try:
            valid.append({"name": call.name, "args": call.parse(), "id": call.id})
        except ValueError as error:
            invalid.append({"name": call.name, "args": call.arguments, "id": call.id, "error": str(error)})
    with suppress(ValueError, KeyError, TypeError):
        fields |= json.loads(message.extra or "")[_EXTRA]
    fields["content"] = with_text(fields["content"], message.content)  # The gate may have changed it since.
    return AIMessage(tool_calls=valid, invalid_tool_calls=invalid, **fields)


def as_langchain(item: Any) -> BaseMessage:
    """Any form of a message as a whole LangChain one. One that is that already is not copied."""
    if isinstance(item, Message):
        return to_langchain(item)
    if isinstance(item, native.RemoveMessage):
        return RemoveMessage(id=item.id)
    message = item if isinstance(item, BaseMessage) else convert_to_messages([_with_blocks(item)])[0]
    return message_chunk_to_message(message) if isinstance(message, BaseMessageChunk) else message


def _with_blocks(item: Any) -> Any:
    """A message that is spelt as a dict or a pair, with LangChain's blocks in the place of its attachments."""

    def content(parts: Any) -> Any:
        return [_block(p) if isinstance(p, Attachment) else p for p in parts] if isinstance(parts, list) else parts

    if isinstance(item, dict) and "content" in item:
        return item | {"content": content(item["content"])}
    return (item[0], content(item[1])) if isinstance(item, tuple | list) and len(item) == 2 else item


def with_id(message: BaseMessage) -> BaseMessage:
    """`message` itself, given an id if it had none."""
    if message.id is None:
        message.id = str(uuid4())
    return message


def add_messages(left: Any = None, right: Any = None, *, format: Literal["langchain-openai"] | None = None) -> Any:
    """The reducer for LangChain's messages: it appends new ones, gives them ids, and replaces those whose id it has.

    With only `format`, it gives a reducer that also brings their content into OpenAI's form.
    """
    if format not in (None, "langchain-openai"):
        raise UsageError(f"Unrecognized format={format!r}. Use 'langchain-openai', or leave it out.")
    if left is None and right is None:
        return partial(add_messages, format=format)
    merged = merge_messages(_listed(left), right)
    if format is None:
        return merged
    return list(map(with_id, convert_to_messages(convert_to_openai_messages(merged, include_id=True))))


def merge_messages(left: list[BaseMessage], right: Any) -> list[BaseMessage]:
    """`add_messages` for a `left` that it produced itself."""
    items = _listed(right)
    for index in reversed(range(len(items))):
        if isinstance(items[index], RemoveMessage) and items[index].id == native.REMOVE_ALL_MESSAGES:
            left, items = [], items[index + 1 :]
            break
    if left and not isinstance(left[-1], BaseMessage):  # The thread was stored with Lockgate's own messages.
        left = _listed(left)
    merged, removed = left.copy(), set[str | None]()
    wanted = {item.id for item in items}
    places = {message.id: index for index, message in enumerate(left) if message.id in wanted}
    for item in items:
        if isinstance(item, RemoveMessage):
            if item.id not in places:
                raise UsageError(f"Attempting to delete a message with an ID that doesn't exist ({item.id!r}).")
            removed.add(item.id)
        elif item.id in places:
            merged[places[item.id]] = item
            removed.discard(item.id)
        else:
            places[item.id] = len(merged)
            merged.append(item)
    return [message for message in merged if message.id not in removed] if removed else merged


def _listed(messages: Any) -> list[BaseMessage]:
    if messages is None:
        raise UsageError("Must specify non-null arguments for both 'left' and 'right'. Give [] for no messages.")
    items = with_parts_joined(messages if isinstance(messages, list) else [messages])
    return [with_id(as_langchain(item)) for item in items]


class MessagesState(TypedDict):
    """The state of a graph that only holds a conversation, in LangChain's messages."""

    messages: Annotated[list[AnyMessage], add_messages]
