"""Lockgate's values as the JSON that a server takes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from lockgate.core.adapters import adapter
from lockgate.core.attachments import Attachment
from lockgate.core.errors import InvalidAnswer, UsageError, did_you_mean
from lockgate.core.messages import Message, to_message
from lockgate.core.requests import Answer, AnyAnswer, Approve
from lockgate.gate.labels import Intake
from lockgate.gate.scope import current
from lockgate.graph.messages import is_removal
from lockgate.graph.types import Command, Durability, Send

if TYPE_CHECKING:
    from lockgate.client.shapes import RunId


class RunOptions(TypedDict, total=False):
    """The keyword arguments that all ways of starting a run share. `AsyncClient.wait` describes them."""

    thread: str | None
    config: Mapping[str, Any] | None
    context: Any
    metadata: Mapping[str, Any] | None
    checkpoint_id: str | None
    interrupt_before: Sequence[str] | Literal["*"] | None
    interrupt_after: Sequence[str] | Literal["*"] | None
    durability: Durability | None
    multitask_strategy: Literal["enqueue", "reject", "interrupt", "rollback"] | None
    after_seconds: float | None
    webhook: str | None
    untrusted: bool
    idempotency_key: str | None
    on_start: Callable[[RunId], object] | None


_KNOWN = RunOptions.__optional_keys__
_NOT_IN_BODY = ("thread", "untrusted", "idempotency_key", "on_start")


def body_for(assistant: str, input: Any, options: RunOptions) -> dict[str, Any]:
    """The body that starts a run."""
    for name in options.keys() - _KNOWN:
        raise UsageError(f"A run takes no argument {name!r}.{did_you_mean(name, _KNOWN)}")
    intake = Intake()
    given = {name: value for name, value in options.items() if value is not None and name not in _NOT_IN_BODY}
    start = {"command": _command(input)} if isinstance(input, Command) else {"input": input}
    body: dict[str, Any] = {"assistant_id": assistant, **plain(start | given, intake)}
    # Within a run, `Untrusted` leaves no wrapper to find, and no text there is known to be the user's.
    if intake.labels.tainted or options.get("untrusted", current.get() is not None):
        body["untrusted"] = True
    return body | ({"if_not_exists": "create"} if options.get("thread") is not None else {})


def plain(value: Any, intake: Intake | None = None) -> Any:
    """A value as JSON's own types. `intake` is told of each `Untrusted` wrapper that is taken off."""
    intake = intake or Intake()
    return _plain(intake.unwrap(value), intake)


def as_conversation(text: str) -> dict[str, Any]:
    """The input that is one message of the user's."""
    return {"messages": [{"role": "user", "content": text}]}


def answer_as_json(answer: AnyAnswer) -> dict[str, Any]:
    """A typed answer."""
    if not isinstance(answer, AnyAnswer):
        raise InvalidAnswer(f"{answer!r} is not an answer. Give Approve(), Reject(reason), or another of their kind.")
    if isinstance(answer, Approve) and not isinstance(answer.for_run, bool):
        raise InvalidAnswer("A Grant cannot be sent to a server. Use Approve(for_run=True), or Approve().")
    fields = {field.name: getattr(answer, field.name) for field in dataclasses.fields(answer)}
    return {"type": type(answer).__name__.lower(), **plain(fields)}


def _command(command: Command[Any]) -> dict[str, Any]:
    if command.graph is not None:
        raise UsageError("A Command that is given as input has no parent graph. Leave `graph` out.")
    resume, goto = command.resume, command.goto or ()
    resume = {id: _resumed(one) for id, one in resume.items()} if isinstance(resume, Mapping) else _bare(resume)
    targets = [goto] if isinstance(goto, str | Send) else goto
    parts = {
        "resume": resume,
        "update": command.update,
        "goto": [{"node": to.node, "input": to.arg} if isinstance(to, Send) else to for to in targets] or None,
    }
    return {name: part for name, part in parts.items() if part is not None}


def _resumed(value: Any) -> Any:
    return (
        value.value if isinstance(value, Answer) else answer_as_json(value) if isinstance(value, AnyAnswer) else value
    )


def _bare(value: Any) -> Any:
    if isinstance(value, AnyAnswer) and not isinstance(value, Answer):
        raise InvalidAnswer(f"The answer must name its request, as in Command(resume={{id: {value!r}}}).")
    return _resumed(value)


def _plain(value: Any, intake: Intake) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"JSON has no number {value}, so it cannot be sent. Send None or a string in its place.")
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        items = value.items() if type(value) is dict else intake.unwrap(dict(value)).items()
        return {key if isinstance(key, str) else str(key): _plain(item, intake) for key, item in items}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item, intake) for item in (value if type(value) is list else intake.unwrap(list(value)))]
    if is_removal(value):
        return {"type": "remove", "id": value.id, "content": ""}
    if isinstance(value, Message) or adapter("message", type(value)):
        return _message(to_message(value))
    if isinstance(value, Attachment):
        return _part(value)
    if isinstance(value, BaseModel):
        return plain(dict(value), intake)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, intake)
    try:
        return to_jsonable_python(value, bytes_mode="base64")
    except PydanticSerializationError:
        raise UsageError(f"A {type(value).__name__} cannot be sent to a server. Send plain data.") from None


def _message(m: Message) -> dict[str, Any]:
    content = [{"type": "text", "text": m.content}, *map(_part, m.attachments)] if m.attachments else m.content
    calls = [{"name": call.name, "args": call.args, "id": call.id, "type": "tool_call"} for call in m.tool_calls]
    optional = {"id": m.id, "name": m.name, "tool_call_id": m.tool_call_id, "tool_calls": calls}
    return {"role": m.role, "content": content} | {name: value for name, value in optional.items() if value}


def _part(file: Attachment) -> dict[str, Any]:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    return {"type": "file", "base64": file.base64, "mime_type": file.media_type, "filename": file.name}
