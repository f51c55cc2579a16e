"""A recording's file: its name, and JSON that says each message once, a line at a time, to read well in a review."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from lockgate.core.errors import describe
from lockgate.core.text import visible
from lockgate.evals.recording.calls import Call, Data, Patterns, StaleRecording, masked
from lockgate.evals.saving import write_whole

_FORMAT = 1


class _Part(BaseModel):
    """These only check a file, which people merge and edit. A field that is misspelt must not read as left out."""

    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


class _ToolCall(_Part):
    tool: str
    arguments: str


class _Content(_Part):
    name: str = ""
    text: str | list[str] = ""
    calls: list[_ToolCall] = []
    attachments: list[str] = []
    error: bool = False
    incomplete: bool = False


class _Message(_Content):
    role: str


class _Usage(_Part):
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cost: str | None = Field(default=None, pattern=r"^[0-9]+(\.[0-9]+)?([eE][-+][0-9]{1,3})?$")


class _Reply(_Content):
    usage: _Usage = Field(default_factory=_Usage)


class _Tool(_Part):
    name: str
    description: str
    parameters: dict[str, Any]


class _Call(_Part):
    call: int = 0
    continues: PositiveInt = 1
    by: str = ""
    model: str = ""
    must_call: bool = False
    tools: list[_Tool] = []
    messages: list[_Message]
    reply: _Reply = Field(default_factory=_Reply)
    error: str = ""


class _File(_Part):
    format: int
    calls: list[_Call]


def file_name(case: str, repeat: int) -> str:
    """A name that every file system takes, and that no other case has."""
    slug = re.sub(r"[^a-z0-9]+", "-", case.lower()).strip("-")[:60]
    if slug.replace("-", " ") != case or re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", slug):
        slug += "_" + hashlib.sha256(case.encode()).hexdigest()[:8]
    return f"{slug}.json" if repeat == 1 else f"{slug}.{repeat}.json"


def read_calls(path: Path, ignore: Patterns) -> list[Call]:
    """The calls in a file. Raises `StaleRecording` unless each can be replayed."""
    calls: list[Call] = []
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != _FORMAT:
            raise ValueError(f"its format is {document['format']}, not {_FORMAT}")
        _File.model_validate(document)
        for stored in document["calls"]:
            calls.append(_expanded(stored, calls, ignore))
    except FileNotFoundError:
        raise StaleRecording(f"There is no recording {path}. Make it with --record.") from None
    except ValidationError as error:
        place = visible(".".join(map(str, error.errors()[0]["loc"])))
        raise StaleRecording(f"Cannot read {path} (it is damaged at {place}). Record it again with --record.") from None
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise StaleRecording(f"Cannot read {path} ({describe(error)}). Record it again with --record.") from None
    return calls


def write_calls(path: Path, calls: Sequence[Call], ignore: Patterns) -> None:
    """Write the file of a conversation's calls."""
    stored = [_shortened(call, calls[:number], ignore) for number, call in enumerate(calls)]
    write_whole(path, json.dumps({"format": _FORMAT, "calls": stored}, indent=1, ensure_ascii=False) + "\n")


def _history(call: Call, ignore: Patterns) -> list[Data]:
    """The messages that a call's conversation has after it."""
    reply = {key: value for key, value in call.answer.get("reply", {}).items() if key != "usage"}
    return [*call.request["messages"], masked({"role": "assistant", **reply}, ignore)]


def _shortened(call: Call, before: Sequence[Call], ignore: Patterns) -> Data:
    """A call as it is stored: without what it repeats of an earlier one, so that a change shows once."""
    stored = {key: value for key, value in call.request.items() if value}
    for earlier in reversed(range(len(before))):
        history, request = _history(before[earlier], ignore), before[earlier].request
        if request | {"messages": history} == call.request | {"messages": stored["messages"][: len(history)]}:
            stored = {"continues": earlier + 1, "messages": stored["messages"][len(history) :]}
            break
    stored["messages"] = list(map(_in_lines, stored["messages"]))
    answer = {"reply": _in_lines(call.answer["reply"])} if "reply" in call.answer else call.answer
    return {"call": len(before) + 1, **stored, **answer}


def _expanded(stored: Data, before: Sequence[Call], ignore: Patterns) -> Call:
    answer = {"error": stored["error"]} if "error" in stored else {"reply": _joined(stored["reply"])}
    messages = [masked(_joined(message), ignore) for message in stored["messages"]]
    if "continues" in stored:
        earlier = before[stored["continues"] - 1]
        return Call(earlier.request | {"messages": _history(earlier, ignore) + messages}, answer)
    request = {"by": stored["by"], "model": stored["model"], "must_call": stored.get("must_call", False)}
    return Call(masked(request | {"tools": stored.get("tools", [])}, ignore) | {"messages": messages}, answer)


def _in_lines(message: Data) -> Data:
    return message | {"text": message["text"].split("\n")} if "\n" in message.get("text", "") else message


def _joined(message: Data) -> Data:
    return message | {"text": "\n".join(message["text"])} if isinstance(message.get("text"), list) else message
