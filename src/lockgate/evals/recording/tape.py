"""Stands in for a case's models, at the gate, to record their calls or to replay them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias

from lockgate.core.errors import ModelError, describe
from lockgate.core.messages import Message
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest
from lockgate.evals.recording.calls import (
    Call,
    Data,
    Patterns,
    StaleRecording,
    as_reply,
    masked,
    reply_data,
    request_data,
)
from lockgate.evals.recording.diff import difference, is_same, left_over
from lockgate.evals.recording.stored import read_calls, write_calls

Mode: TypeAlias = Literal["live", "record", "replay"]

MODES = ("live", "record", "replay")


class Tape:
    """The model calls of one conversation. `tools` gathers the schemas of the tools that the agent was offered."""

    def __init__(self, mode: Mode, path: Path | None, ignore: Patterns, tools: dict[str, Mapping[str, Any]]) -> None:
        self._mode, self._path, self._ignore, self._tools = mode, path, ignore, tools
        self._calls: list[Call] = []
        self._unplayed: dict[int, Call] = {}
        self._lock = threading.Lock()
        self.staleness: StaleRecording | None = None
        """Kept, since the application may catch what is raised."""

    def open(self) -> None:
        """Read the recording, if it is to be replayed."""
        if self._mode == "replay" and self._path:
            self._unplayed = dict(enumerate(read_calls(self._path, self._ignore)))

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
            raise StaleRecording(left_over(self._unplayed, self._path))
        if self._mode == "record" and self._path:
            write_calls(self._path, self._calls, self._ignore)

    @contextmanager
    def recording(self, by: str, model: str, request: ModelRequest) -> Iterator[Callable[[ModelReply], ModelReply]]:
        """Around a real call, whose reply is to be passed through the function that this gives."""
        asked = self._request(by, model, request)

        def keep(reply: ModelReply) -> ModelReply:
            if isinstance(reply, ModelReply) and isinstance(reply.message, Message):  # Else the gate refuses it.
                self._calls.append(Call(asked, {"reply": reply_data(reply)}))
            return reply

        try:
            yield keep
        except Exception as error:
            self._calls.append(Call(asked, {"error": describe(error)}))
            raise

    def replay(self, by: str, model: str, request: ModelRequest) -> ModelReply:
        """The recorded reply to a request."""
        asked = self._request(by, model, request)
        with self._lock:
            number = next((n for n, call in self._unplayed.items() if is_same(call.request, asked)), None)
            if number is None:
                self.staleness = self.staleness or StaleRecording(difference(asked, self._unplayed, self._path))
                raise StaleRecording(str(self.staleness))
            answer = self._unplayed.pop(number).answer
        if "error" in answer:
            raise ModelError(answer["error"])
        return as_reply(answer["reply"], number)

    def _request(self, by: str, model: str, request: ModelRequest) -> Data:
        self._tools.update((tool.name, tool.parameters) for tool in request.tools)
        return {} if self._mode == "live" else masked(request_data(by, model, request), self._ignore)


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
