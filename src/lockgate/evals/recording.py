"""Stands in for a case's models, at the gate, to record their calls or to replay them.

A recording is a JSON file for each case and repeat. A reply is replayed only to the very request that got it.
"""

from __future__ import annotations

import difflib
import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, TypeAlias

from lockgate.core.errors import LockgateError, ModelError, describe
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest
from lockgate.core.redaction.data import map_text, redact_data
from lockgate.core.text import visible
from lockgate.gate.reveal import reveal

Mode: TypeAlias = Literal["live", "record", "replay"]
Data: TypeAlias = dict[str, Any]

MODES = ("live", "record", "replay")

_FORMAT = 1
_IGNORED = "<ignored>"
_RECORD_AGAIN = "If that is as it should be, record it again with --record."
_MOST_DIFF_LINES = 40


class StaleRecording(LockgateError):
    """A recording is missing or unreadable, or is not of the calls that are now made."""


@dataclass(frozen=True)
class _Call:
    """`request` has who called, the model, its tools and its messages. `answer` has a `reply`, or an `error`."""

    request: Data
    answer: Data


class Tape:
    """The model calls of one conversation. `tools` gathers the schemas of the tools that the agent was offered."""

    def __init__(
        self, mode: Mode, path: Path | None, ignore: Sequence[re.Pattern[str]], tools: dict[str, Mapping[str, Any]]
    ) -> None:
        self._mode, self._path, self._ignore, self._tools = mode, path, ignore, tools
        self._calls: list[_Call] = []
        self._unplayed: dict[int, _Call] = {}
        self._lock = threading.Lock()
        self.staleness: StaleRecording | None = None
        """Kept, since the application may catch what is raised."""

    def open(self) -> None:
        """Read the recording, if it is to be replayed."""
        if self._mode != "replay" or (path := self._path) is None:
            return
        try:
            document = json.loads(path.read_bytes())
            if document["format"] != _FORMAT:
                raise ValueError(f"its format is {document['format']}, not {_FORMAT}")
            for stored in document["calls"]:
                self._calls.append(self._expanded(stored))
                _as_reply(self._calls[-1].answer.get("reply", {"text": ""}), 0)
        except FileNotFoundError:
            raise StaleRecording(f"There is no recording {path}. Make it with --record.") from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise StaleRecording(f"Cannot read {path} ({describe(error)}). Record it again with --record.") from None
        self._unplayed = dict(enumerate(self._calls))

    def stand_in(self, by: str) -> Callable[[Model], Model]:
        """What to call in place of the models of the agent, the user or the judge."""
        if self._mode == "replay":
            return lambda model: _Replayed(self, by, model)
        return lambda model: (_AsyncRecorded if isinstance(model, AsyncModel) else _Recorded)(self, by, model)

    def close(self) -> None:
        """After a whole conversation: write the recording, or see that all of it was replayed."""
        if self.staleness:
            raise self.staleness
        if self._unplayed:
            number, call = next(iter(self._unplayed.items()))
            what = f"Call {number + 1} of {self._path}, to the {call.request['by']}'s model, is no longer made."
            raise StaleRecording(f"{what} {_RECORD_AGAIN}")
        if self._mode == "record" and self._path:
            stored = [self._shortened(number, call) for number, call in enumerate(self._calls)]
            write_whole(
                self._path, json.dumps({"format": _FORMAT, "calls": stored}, indent=1, ensure_ascii=False) + "\n"
            )

    @contextmanager
    def recording(self, by: str, model: str, request: ModelRequest) -> Iterator[Callable[[ModelReply], ModelReply]]:
        """Around a real call, whose reply is to be passed through the function that this gives."""
        asked = self._request(by, model, request)

        def keep(reply: ModelReply) -> ModelReply:
            if isinstance(reply, ModelReply) and isinstance(reply.message, Message):  # Else the gate refuses it.
                self._calls.append(_Call(asked, {"reply": _reply_data(reply)}))
            return reply

        try:
            yield keep
        except Exception as error:
            self._calls.append(_Call(asked, {"error": describe(error)}))
            raise

    def replay(self, by: str, model: str, request: ModelRequest) -> ModelReply:
        """The recorded reply to a request."""
        asked = self._request(by, model, request)
        with self._lock:
            number = next((n for n, call in self._unplayed.items() if _is_same(call.request, asked)), None)
            if number is None:
                self.staleness = self.staleness or StaleRecording(self._difference(asked))
                raise StaleRecording(str(self.staleness))
            answer = self._unplayed.pop(number).answer
        if "error" in answer:
            raise ModelError(answer["error"])
        return _as_reply(answer["reply"], number)

    def _request(self, by: str, model: str, request: ModelRequest) -> Data:
        self._tools.update((tool.name, tool.parameters) for tool in request.tools)
        if self._mode == "live":
            return {}
        tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
        data = {"by": by, "model": model, "must_call": request.must_call, "tools": reveal(tools)}
        data["messages"] = [_message_data(message) for message in request.messages]
        return self._masked(redact_data(data))

    def _masked(self, data: Data) -> Data:
        def mask(text: str) -> str:
            for regex in self._ignore:
                text = _IGNORED.join(regex.sub(_IGNORED, part) for part in text.split(_IGNORED))
            return text

        return {key: value if key == "by" else map_text(value, mask) for key, value in data.items()}

    def _history(self, call: _Call) -> list[Data]:
        """The messages that a call's conversation has after it."""
        reply = {key: value for key, value in call.answer.get("reply", {}).items() if key != "usage"}
        return [*call.request["messages"], self._masked({"role": "assistant", **reply})]

    def _shortened(self, number: int, call: _Call) -> Data:
        """A call as it is stored: without what it repeats of an earlier one, so that a change shows once."""
        stored = {key: value for key, value in call.request.items() if value}
        for earlier in reversed(range(number)):
            history, request = self._history(self._calls[earlier]), self._calls[earlier].request
            if request | {"messages": history} == call.request | {"messages": stored["messages"][: len(history)]}:
                stored = {"continues": earlier + 1, "messages": stored["messages"][len(history) :]}
                break
        stored["messages"] = list(map(_in_lines, stored["messages"]))
        answer = {"reply": _in_lines(call.answer["reply"])} if "reply" in call.answer else call.answer
        return {"call": number + 1, **stored, **answer}

    def _expanded(self, stored: Data) -> _Call:
        answer = {"error": str(stored["error"])} if "error" in stored else {"reply": _joined(stored["reply"])}
        messages = [self._masked(_joined(message)) for message in stored["messages"]]
        if "continues" in stored:
            earlier = self._calls[stored["continues"] - 1]
            return _Call(earlier.request | {"messages": self._history(earlier) + messages}, answer)
        request = {"by": stored["by"], "model": stored["model"], "must_call": stored.get("must_call", False)}
        return _Call(self._masked(request | {"tools": stored.get("tools", [])}) | {"messages": messages}, answer)

    def _difference(self, asked: Data) -> str:
        now, by = _as_lines(asked), asked["by"]
        others = {n: _as_lines(call.request) for n, call in self._unplayed.items() if call.request["by"] == by}
        if not others:
            last = "\n".join(f"+{line}" for line in _as_lines({"messages": asked["messages"][-1:]})[:_MOST_DIFF_LINES])
            return f"The {by}'s model is called more often than in {self._path}. {_RECORD_AGAIN}\n{last}"
        number = min(others, key=lambda n: len(set(others[n]) ^ set(now)))
        diff = [line for line in difflib.unified_diff(others[number], now, lineterm="", n=1) if line[:2] != "@@"][2:]
        shown = "\n".join(diff[:_MOST_DIFF_LINES] + ["..."] * (len(diff) > _MOST_DIFF_LINES))
        what = f"The request to the {by}'s model (+) is no longer that of call {number + 1} (-) in {self._path}."
        return f"{what} {_RECORD_AGAIN}\n{shown}"


class _Replayed(Model):
    def __init__(self, tape: Tape, by: str, model: Model) -> None:
        self._tape, self._by, self.name = tape, by, model.name

    def complete(self, request: ModelRequest) -> ModelReply:
        reply = self._tape.replay(self._by, self.name, request)
        if request.on_text and reply.message.content:
            request.on_text(reply.message.content)
        return reply


class _Recorded(Model):
    def __init__(self, tape: Tape, by: str, model: Any) -> None:
        self._tape, self._by, self._model, self.name = tape, by, model, model.name

    @property
    def is_loaded(self) -> bool:
        return bool(self._model.is_loaded)

    def load(self) -> None:
        self._model.load()

    def complete(self, request: ModelRequest) -> ModelReply:
        with self._tape.recording(self._by, self.name, request) as keep:
            return keep(self._model.complete(request))


class _AsyncRecorded(_Recorded, AsyncModel):
    async def acomplete(self, request: ModelRequest) -> ModelReply:
        with self._tape.recording(self._by, self.name, request) as keep:
            return keep(await self._model.acomplete(request))


def file_name(case: str, repeat: int) -> str:
    """A name that every file system takes, and that no other case has."""
    slug = re.sub(r"[^a-z0-9]+", "-", case.lower()).strip("-")[:60]
    if slug.replace("-", " ") != case or re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", slug):
        slug += "_" + hashlib.sha256(case.encode()).hexdigest()[:8]
    return f"{slug}.json" if repeat == 1 else f"{slug}.{repeat}.json"


def write_whole(path: Path, text: str) -> None:
    """Write a file so that it is never half there."""
    data, real = text.encode(errors="backslashreplace"), path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(data)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LockgateError(f"Cannot write {path}: {error.strerror}. Fix that, or name another place.") from None


def _message_data(message: Message) -> Data:
    """What a model reads. Ids and the provider's own fields differ from one run to the next, and are left out."""
    data = {
        "role": message.role,
        "name": message.name,
        "text": message.content,
        "calls": [{"tool": call.name, "arguments": call.arguments} for call in message.tool_calls],
        "attachments": [hashlib.sha256(one.data).hexdigest() for one in message.attachments],
        "error": message.error,
        "incomplete": message.incomplete,
    }
    return {key: value for key, value in data.items() if value}


def _reply_data(reply: ModelReply) -> Data:
    data = {key: value for key, value in _message_data(reply.message).items() if key != "role"}
    usage = [reply.input_tokens, reply.output_tokens, None if reply.cost is None else str(reply.cost)]
    return redact_data(data) | {"usage": dict(zip(("input_tokens", "output_tokens", "cost"), usage, strict=True))}


def _as_reply(data: Data, number: int) -> ModelReply:
    calls = [ToolCall(c["tool"], c["arguments"], f"call_{number}_{n}") for n, c in enumerate(data.get("calls", ()))]
    message = Message(
        "assistant", data.get("text", ""), tuple(calls), name=data.get("name"), incomplete="incomplete" in data
    )
    usage = data.get("usage", {})
    cost = None if usage.get("cost") is None else Decimal(usage["cost"])
    return ModelReply(message, usage.get("input_tokens", 0), usage.get("output_tokens", 0), cost)


def _in_lines(message: Data) -> Data:
    return message | {"text": message["text"].split("\n")} if "\n" in message.get("text", "") else message


def _joined(message: Data) -> Data:
    return message | {"text": "\n".join(message["text"])} if isinstance(message.get("text"), list) else message


def _is_same(recorded: Data, asked: Data) -> bool:
    if recorded["by"] == asked["by"] == "judge":  # Sub-agents that work side by side come in any order.
        return sorted(_as_lines(recorded)) == sorted(_as_lines(asked))
    return recorded == asked


def _as_lines(request: Data) -> list[str]:
    """A request as a person reads it in a diff."""
    lines = [f"{key}: {request[key]}" for key in ("model", "must_call") if request.get(key)]
    for tool in request.get("tools", ()):
        lines += [f"tool {tool['name']}: {line}" for line in tool["description"].split("\n")]
        lines.append(f"tool {tool['name']} takes: {json.dumps(tool['parameters'], ensure_ascii=False)}")
    for message in request["messages"]:
        who = " ".join(
            [message["role"], *(f"[{k}: {v}]" for k, v in message.items() if k not in ("role", "text", "calls"))]
        )
        lines += [f"{who}: {line}" for line in message["text"].split("\n")] if "text" in message else []
        lines += [f"{who} calls {call['tool']}: {call['arguments']}" for call in message.get("calls", ())]
    return [visible(line) for line in lines]
