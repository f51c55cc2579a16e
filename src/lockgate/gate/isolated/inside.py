"""The worker's half of an isolated call."""

from __future__ import annotations

import asyncio
import inspect
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, cast

from lockgate.core.errors import CallRefused, CodecError, ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.gate import scope
from lockgate.gate.calls import as_text
from lockgate.gate.isolated.replies import Reply, Writer
from lockgate.gate.labels import Intake
from lockgate.gate.uncertainty import is_uncertain
from lockgate.isolation.processes import MOST_REPLY_BYTES
from lockgate.journal.codec import pack

_MOST_ERROR_CHARACTERS = 20_000
_ENVELOPE_BYTES = 4096


class OutOfReach:
    """Stands in for a tool, an agent or anything else that works only in the application's process."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise CallRefused(scope.BEYOND_THE_GATE.format(self._what))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self()


class _Outpost(OutOfReach):
    """The current scope, in a worker. All that it can do is note labels."""

    def __init__(self) -> None:
        super().__init__("The run (its agents, graphs, store and questions)")
        self.marks = CLEAN

    def mark(self, labels: Labels) -> None:
        self.marks = self.marks.union(labels)


def serve(name: str, call: bytes, wants_text: bool) -> bytes:
    """Make a pickled call of the tool `name`. If `wants_text`, a result that is not data is sent as text."""
    scope.is_worker = True
    outpost = _Outpost()
    scope.current.set(cast(scope.Scope, outpost))
    try:
        value = (intake := Intake()).unwrap(_result(_loaded(name, call)))
        reply = Reply("ok", _encoded(name, value, wants_text), outpost.marks.union(intake.labels))
    except BaseException as error:
        # One that exits, or is cancelled, has not said whether it did its work.
        is_lost = is_uncertain(error) or not isinstance(error, Exception)
        reply = Reply("lost" if is_lost else "error", describe(error)[:_MOST_ERROR_CHARACTERS], outpost.marks)
    return pack(reply)


def _loaded(name: str, call: bytes) -> Any:
    try:
        return pickle.loads(call)
    except Exception as error:
        cause = describe(error)
    raise ToolError(
        f"{name} did not run, because its worker could not load it ({cause}). A module that it uses must be "
        "importable there, with only the variables that the tool names in env=."
    )


def _result(call: Any) -> Any:
    value = call()
    if inspect.iscoroutine(value):
        value = _loop().run_until_complete(value)
    return list(value) if isinstance(value, Iterator) else value


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """There is one for all calls, since async clients bind to their loop."""
    return asyncio.new_event_loop()


def _encoded(name: str, value: Any, wants_text: bool) -> bytes:
    try:
        encoded = Writer().encode(value, "its result")
    except CodecError as error:
        if not wants_text:
            raise ToolError(f"{name} ran, but its result cannot leave its worker. {error}") from None
        encoded = Writer().encode(as_text(value), "its result")
    if len(encoded) > MOST_REPLY_BYTES - _ENVELOPE_BYTES:
        raise ToolError(
            f"{name} ran, but its result of {len(encoded):,} bytes is over the {MOST_REPLY_BYTES >> 20} MiB that "
            "can leave a worker. Return less, or write a file and return its name."
        )
    return encoded


def look_around(places: Sequence[str]) -> bytes:
    """For a trial of confinement: the places that have something to read, and the worker's process namespace."""
    seen = []
    for place in map(Path, places):
        with suppress(OSError):
            if any(place.iterdir()) if place.is_dir() else place.is_socket() or place.stat().st_size:
                seen.append(str(place))
    return pack([seen, os.readlink("/proc/self/ns/pid")])
