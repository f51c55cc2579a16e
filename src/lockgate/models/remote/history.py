"""Puts any conversation in the form that the strictest provider accepts. The thread itself is not changed.

A stop, a window, an edit or a change of model can each leave a history that some provider refuses, for good. So:

- it begins and ends with the user, or with results, and no two messages in a row have the same speaker;
- each call is followed by exactly one result, and has valid arguments and an id that is valid and unique;
- no message is empty, and only the user's have attachments.

What a message becomes depends only on those before it and on its own results, so that prompt caches keep matching.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

from lockgate.core.attachments import Attachment
from lockgate.core.messages import Message, Role, ToolCall
from lockgate.models.remote import opaque
from lockgate.models.remote.wire import is_json, mend

EMPTY, GO_ON = "(empty)", "(go on)"
NO_RESULT = "This call has no result. It may or may not have run."


@dataclass(slots=True)
class Call:
    """A call with its result. `kept` is what this model's provider put in it."""

    id: str
    name: str
    arguments: str
    kept: Any
    result: str = NO_RESULT
    failed: bool = True


@dataclass(slots=True)
class Turn:
    """What one speaker says. `files` are images and PDFs; text files are in `text`."""

    role: Role
    text: str = ""
    files: list[Attachment] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    kept: Any = None


@dataclass(slots=True)
class History:
    """The instructions, and the turns after them."""

    system: str
    turns: list[Turn]

    @property
    def has_kept(self) -> bool:
        """Whether anything opaque goes back."""
        return any(turn.kept or any(call.kept for call in turn.calls) for turn in self.turns)

    @property
    def text(self) -> str:
        """All of its words, to estimate tokens by."""
        calls = (call.name + call.arguments + call.result for turn in self.turns for call in turn.calls)
        return "".join([self.system, *(turn.text for turn in self.turns), *calls])


def arrange(messages: Sequence[Message], origin: str | None, *, ids: str, keeps_system: bool) -> History:
    """`messages` as a history, with what `origin` kept in them. `ids` is the pattern of a valid call id.

    Unless the provider `keeps_system`, a system message after the start goes as a marked part of the user's.
    """
    start = next((n for n, m in enumerate(messages) if m.role != "system" or m.attachments), len(messages))
    turns: list[Turn] = []
    for turn in _turns(messages[start:], origin, ids):
        if turn.role == "system" and not keeps_system:
            turn = Turn("user", f"<system>\n{turn.text}\n</system>")
        if turn.role == "assistant" and not turns:
            turns.append(Turn("user", GO_ON))
        if turns and (last := turns[-1]).role == turn.role and not last.calls:
            turn.text, turn.files = _joined(last.text, turn.text), turns.pop().files + turn.files
        turns.append(turn)
    if not turns or (turns[-1].role == "assistant" and not turns[-1].calls):
        turns.append(Turn("user", GO_ON))
    return History(_joined(*(message.content for message in messages[:start])), turns)


def without_old_files(messages: Sequence[Message]) -> list[Message]:
    """`messages` with a note in the place of each image and PDF that came before the user's newest message."""
    newest = max((n for n, message in enumerate(messages) if message.role == "user"), default=0)
    older = (replace(m, attachments=tuple(map(_as_note, m.attachments))) for m in messages[:newest])
    return [*older, *messages[newest:]]


def _as_note(file: Attachment) -> Attachment:
    return file if file.text is not None else Attachment(b"Left out, as the model's server refused it.", file.name)


def _turns(messages: Sequence[Message], origin: str | None, ids: str) -> Iterator[Turn]:
    anew = max((n for n, m in enumerate(messages) if origin and opaque.starts_anew(origin, m.extra)), default=0)
    waiting: dict[str | None, list[Call]] = {}
    used: set[str] = set()
    for n, message in enumerate(messages):
        text = message.content if message.content.strip() else ""
        if message.role == "assistant":
            source = origin if n >= anew else None
            calls = [_call(call, source, _new_id(call.id, ids, used)) for call in message.tool_calls]
            waiting |= {given.id: [] for given in message.tool_calls}
            for given, call in zip(message.tool_calls, calls, strict=True):
                waiting[given.id].append(call)
            if text or calls:
                yield Turn("assistant", text, calls=calls, kept=source and opaque.unpack(source, message.extra))
        elif message.role == "tool" and waiting.get(message.tool_call_id):
            call = waiting[message.tool_call_id].pop(0)
            call.result, call.failed = text or EMPTY, message.error
        elif message.role == "tool":
            yield Turn("user", f"<tool_result>\n{text}\n</tool_result>")
        elif text or (message.role == "user" and not message.attachments):
            yield Turn(message.role, text or EMPTY)
        if files := message.attachments:
            texts = (file.as_text() for file in files if file.text is not None)
            yield Turn("user", _joined(*texts), [file for file in files if file.text is None])


def _call(call: ToolCall, origin: str | None, id: str) -> Call:
    name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed"
    return Call(id, name, _arguments(call), origin and opaque.unpack(origin, call.extra))


def _new_id(id: str, pattern: str, used: set[str]) -> str:
    while id in used or not re.fullmatch(pattern, id):
        id = sha256(f"{len(used)} {id!a}".encode()).hexdigest()[:9]  # The one length that Mistral takes.
    used.add(id)
    return id


def _arguments(call: ToolCall) -> str:
    """Servers parse old arguments to render the prompt, and refuse the request if any are broken."""
    if not is_json(call.arguments):
        return "{}"
    try:
        plain = json.dumps(call.args, ensure_ascii=False, allow_nan=False)
    except ValueError:  # A number too large for a float.
        return "{}"
    return call.arguments if plain != "{}" and mend(plain) == plain else mend(plain)


def _joined(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())
