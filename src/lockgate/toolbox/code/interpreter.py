"""One program in one worker. It runs until it ends or wants something, and each method here blocks until then."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

import pydantic_monty as monty

from lockgate.core.errors import ToolError
from lockgate.toolbox.code import workers
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.code.values import as_json, shown, whole

_MOST_SUSPENSIONS = 10_000
_TRACEBACK_CHARS = 4000
_CLOCKS = ("time.time", "date.today", "datetime.now")


class Call(NamedTuple):
    """The program calls one of the functions that it was given. `arguments` is a JSON object."""

    function: str
    arguments: str


class WantsTime(NamedTuple):
    """The program reads the clock, for the first time since its last call."""


class Ended(NamedTuple):
    """The program is over. `text` is its last value, or if it `has_failed` says why. `value` is that whole."""

    text: str
    has_failed: bool = False
    value: Any = None


Event: TypeAlias = Call | WantsTime | Ended


class Interpreter:
    """`functions` gives the parameters of each that the program may call.

    With a `seed`, the program takes no time or chance from its worker, so the same answers give the same run.
    """

    def __init__(
        self, kind: workers.Kind, bounds: Bounds, functions: Mapping[str, Sequence[str]], seed: bytes | None
    ) -> None:
        self._kind, self._bounds, self._seed = kind, bounds, seed
        self._parameters, self._functions = functions, {name: _named(name) for name in functions}
        self._printed: list[str] = []
        self._printed_chars, self._host_seconds = 0, 0.0
        self._now: float | None = None
        self._worker: workers.Worker | None = None
        self._waiting: monty.FunctionSnapshot | None = None
        self._busy, self._is_killed = threading.Lock(), False
        self.unconfined, self.is_over, self._wants_value = "", False, False

    @property
    def printed(self) -> tuple[str, int]:
        """The start of what it has printed, and the length of it all."""
        return "".join(self._printed), self._printed_chars

    def start(self, code: str, variables: Mapping[str, Any], wants_value: bool) -> Event:
        """Run the program, with these variables set. If its caller `wants_value`, its last must be JSON."""
        inputs, self._wants_value = {**self._functions, **variables}, wants_value
        return self._turn(lambda: self._session().feed_start(code, inputs=inputs, print_callback=self._print))

    def answer(self, result: monty.ExternalSettledResult) -> Event:
        """Go on from a `Call`."""
        self._now = None
        return self._turn(lambda: self._resume(result))

    def tell_time(self, now: float) -> Event:
        """Go on from `WantsTime`."""
        self._now = now
        return self._turn(lambda: self._waiting)

    def kill(self) -> None:
        """End the worker, from any thread. A turn that is under way then ends too."""
        self._is_killed = True
        if (worker := self._worker) is not None:
            worker.kill()

    def close(self) -> None:
        """Give up the worker, once no turn is under way."""
        with self._busy:
            self._let_go()
            self._is_killed = True

    def _let_go(self) -> None:
        worker, self._worker, self._waiting = self._worker, None, None
        if worker is not None:
            workers.dismiss(worker)

    def _session(self) -> monty.MontySession:
        bounds = self._bounds
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": bounds.seconds,
            "max_memory": int(bounds.memory_mb * (1 << 20)),
            "max_recursion_depth": bounds.recursion,
            "max_suspensions": _MOST_SUSPENSIONS + 2 * bounds.calls,
        }
        policy: monty.OSPolicy = {"sleep": "zero"}
        if self._seed is not None:
            policy |= {"datetime": "call_host", "random_start": {"seed": self._seed}}
        while True:
            worker = self._worker = workers.hire(self._kind, bounds.seconds)
            self.unconfined = worker.unconfined
            if self._is_killed:
                worker.kill()
            try:
                return worker.begin(limits, policy)
            except (monty.MontyError, OSError, RuntimeError) as error:
                worker.kill()
                self._let_go()
                if worker.uses == 1 or self._is_killed:  # Any other has died while it was idle.
                    raise ToolError(f"Nothing ran, because Python's worker did not start ({error}).") from None

    def _turn(self, step: Callable[[], Any]) -> Event:
        with self._busy:
            try:
                event = Ended("", True) if self._is_killed else self._until_wanted(step())
            except monty.MontyError as error:
                event = Ended(self._explain(error), True)
            except (ValueError, RecursionError) as error:
                event = Ended(f"A value could not be passed to or from the program ({error}).", True)
            if self._printed_chars > self._bounds.output:
                event = Ended(self._bounds.reached("output"), True)
            if isinstance(event, Ended):
                self._let_go()
                self.is_over = True
            return event

    def _until_wanted(self, at: Any) -> Event:
        while not isinstance(at, monty.MontyComplete):
            if self._host_seconds > self._bounds.seconds:
                return Ended(self._bounds.reached("seconds"), True)
            began = time.thread_time()
            at = self._serve(at)
            # Monty's clock stands still meanwhile, and a program can make this take long by what it passes.
            self._host_seconds += time.thread_time() - began
            if isinstance(at, Call | WantsTime):
                return at
        value = at.output
        if not self._wants_value:
            return Ended("" if value is None else shown(value, self._bounds.chars))
        try:
            return Ended("", value=whole(value, int(self._bounds.results_mb * 2**20)))
        except TypeError as misfit:
            return Ended(str(misfit), True)

    def _serve(self, at: Any) -> Any:
        """What the program wants of its caller, or else where it gets to once it is answered here."""
        if isinstance(at, monty.NameLookupSnapshot):
            return at.resume()
        if not isinstance(at, monty.FunctionSnapshot):
            raise ValueError("it awaits what nothing will give")
        self._waiting, name = at, at.function_name
        if at.is_os_function:
            if name not in _CLOCKS:
                return at.resume_not_handled()
            return WantsTime() if self._now is None else at.resume({"return_value": _reading(name, self._now, at.args)})
        if name not in self._parameters:
            return at.resume({"exc_type": "NameError", "message": f"name {name!r} is not defined"})
        try:
            return Call(name, as_json(self._parameters[name], at.args, at.kwargs))
        except TypeError as misfit:
            return at.resume({"exc_type": "TypeError", "message": f"{name}() {misfit}"})

    def _resume(self, result: monty.ExternalSettledResult) -> Any:
        waiting = self._waiting
        assert waiting is not None
        if not waiting.allow_eager_await:
            return waiting.resume(result)
        # Models write `await` out of habit, and by now the call has been made.
        call_id, at = waiting.call_id, waiting.resume({"future": ...})
        return at.resume({call_id: result}) if isinstance(at, monty.FutureSnapshot) else at

    def _print(self, stream: str, text: str) -> None:
        if (room := self._bounds.chars - self._printed_chars) > 0:
            self._printed.append(text[:room])
        self._printed_chars += len(text)
        if self._printed_chars > self._bounds.output:
            self.kill()  # An exception from here would not end the program.

    def _explain(self, error: monty.MontyError) -> str:
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            self.kill()
            if isinstance(error, monty.MontyCrashedError) and error.timed_out:
                return self._bounds.reached("seconds")
            return "The interpreter died, perhaps for lack of memory. Try again, with less data or less nesting."
        trace = error.display().replace('File "<python-input-0>", line', "Line")
        if len(trace) > _TRACEBACK_CHARS:
            trace = f"{trace[: _TRACEBACK_CHARS // 2]}\n[...]\n{trace[-_TRACEBACK_CHARS // 2 :]}"
        if (limit := _limit_in(error.display("type-msg"))) is None:
            return trace
        self.kill()  # Monty promises nothing about a heap that it left halfway through an operation.
        where = trace.rpartition("\n")[0]
        return f"{where}\n{self._bounds.reached(limit)}".lstrip()


def _reading(clock: str, now: float, args: Sequence[Any]) -> Any:
    if clock == "datetime.now":
        return datetime.fromtimestamp(now, args[0] or UTC).replace(tzinfo=args[0])
    return datetime.fromtimestamp(now, UTC).date() if clock == "date.today" else now


def _limit_in(message: str) -> str | None:
    if message.startswith("TimeoutError: feed time limit"):
        return "seconds"
    is_memory = message.startswith(("MemoryError: memory limit", "MemoryError: the worker exceeded"))
    return "memory_mb" if is_memory else None


def _named(name: str) -> Callable[[], None]:
    """What stands for a function in the program. Monty takes only its name."""

    def function() -> None: ...

    function.__name__ = function.__qualname__ = name
    return function
