"""Runs a program to its end under a driver, and words the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic_monty import ExternalSettledResult

from lockgate.core.errors import ToolError
from lockgate.gate.isolated import hiding
from lockgate.gate.scope import SubScope
from lockgate.isolation import workers as threads
from lockgate.isolation.drivers import Driver, Overdue
from lockgate.isolation.halt import Halt
from lockgate.isolation.sandbox import Sandbox
from lockgate.journal.records import Noted
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.code.calling import Caller
from lockgate.toolbox.code.functions import Function
from lockgate.toolbox.code.interpreter import Call, Ended, Event, Interpreter
from lockgate.toolbox.code.workers import Kind

_NOTHING = "The program ran, but printed nothing and ended in no value. Use print(), or end with an expression."
_UNREADABLE = "{}() ran, but its result was changed on the way and is no longer whole. Tell the user."


class Program:
    """One call of the tool. Outside a run it has no `body`, and no functions."""

    def __init__(
        self,
        bounds: Bounds,
        functions: Mapping[str, Function],
        sandbox: Sandbox | None,
        body: SubScope | None,
        driver: Driver,
    ) -> None:
        self._functions, self._body, self._driver = functions, body, driver
        self._halt = body.run.halt if body else Halt()
        self._bounds = bounds._replace(seconds=body.account.tool_timeout(bounds.seconds)) if body else bounds
        self._caller = Caller(body, driver) if body and functions else None
        kind, seed = _kind(sandbox, bounds, body), self._caller.seed if self._caller else None
        self._interpreter = Interpreter(kind, self._bounds, {name: f.parameters for name, f in functions.items()}, seed)

    async def run(self, code: str, variables: Mapping[str, Any]) -> str:
        """The text for the model. Raises `ToolError` with that if the program fails."""
        return self._report(await self._run(partial(self._interpreter.start, code, variables, False))) or _NOTHING

    async def evaluate(self, code: str, variables: Mapping[str, Any]) -> tuple[str, Any]:
        """What the program prints, and its last value whole. Raises as `run` does."""
        ended = await self._run(partial(self._interpreter.start, code, variables, True))
        return self._report(ended), ended.value

    async def _run(self, start: Callable[[], Event]) -> Ended:
        interpreter = self._interpreter
        self._halt.watchers.add(interpreter.kill)
        try:
            ended = await self._to_end(start)
        except Overdue:
            assert self._body is not None
            self._body.account.seconds_left()
            ended = Ended(self._bounds.reached("seconds"), True)
        finally:
            self._halt.watchers.discard(interpreter.kill)
            if not interpreter.is_over:
                threads.submit(self._close)  # That waits for the worker, so not on an event loop.
        self._halt.check()  # That may be what killed it.
        if ended.has_failed:
            raise ToolError(self._report(ended))
        return ended

    def _close(self) -> Callable[[], None]:
        self._interpreter.close()
        return lambda: None

    async def _to_end(self, start: Callable[[], Event]) -> Ended:
        interpreter, caller = self._interpreter, self._caller
        try:
            event = await self._turn(start)
        finally:
            if interpreter.unconfined and self._body:
                self._body.record(Noted("worker unconfined", {"why": interpreter.unconfined}))
        while not isinstance(event, Ended):
            assert caller is not None
            if not isinstance(event, Call):
                event = await self._turn(partial(interpreter.tell_time, await caller.now()))
            elif caller.count >= self._bounds.calls:
                return Ended(self._bounds.reached("calls"), True)
            else:
                answer = await self._answer(event, caller)
                if caller.taken_bytes > self._bounds.results_mb * 2**20:
                    return Ended(self._bounds.reached("results_mb"), True)
                event = await self._turn(partial(interpreter.answer, answer))
        return event

    async def _turn(self, step: Callable[[], Event]) -> Event:
        left = self._body.account.seconds_left() if self._body else math.inf
        try:
            event: Event = await self._driver.bounded(step, False, left, self._halt)
        except BaseException:
            self._interpreter.kill()
            raise
        return event

    async def _answer(self, call: Call, caller: Caller) -> ExternalSettledResult:
        function = self._functions[call.function]
        result, is_refusal = await caller.call(function.tool, call.arguments)
        if not result.error:
            try:
                return {"return_value": function.value(result.content)}
            except ValueError:
                return {"exc_type": "RuntimeError", "message": _UNREADABLE.format(function.name)}
        message = result.content.encode(errors="replace").decode()
        return {"exc_type": "PermissionError" if is_refusal else "RuntimeError", "message": message}

    def _report(self, ended: Ended) -> str:
        printed, length = self._interpreter.printed
        parts = [printed.removesuffix("\n")]
        if length > len(printed):
            parts.append(f"[Cut off after {len(printed):,} of {length:,} printed characters. Print less at once.]")
        parts += [ended.text, *(self._caller.notes(ended.has_failed) if self._caller else ())]
        return "\n".join(filter(None, parts))


def _kind(sandbox: Sandbox | None, bounds: Bounds, body: SubScope | None) -> Kind:
    if body is None:
        return Kind((), sandbox, bounds.memory_mb, ())
    journal, user = body.run.journal, body.run.user
    assert journal is not None
    return Kind((user.tenant, user.id), sandbox, bounds.memory_mb, hiding.places(journal.url, journal.witness))
