"""Interrupts application code on a thread, and nothing else that the thread may be doing.

CPython can raise an exception in another thread, wherever that thread happens to be. Four rules make that safe:

1. It is sent only while the thread's stack, from its top down to an `Errand`, is all the application's.
2. That check and the sending are one act under the GIL, so the thread cannot have moved on in between.
3. A thread that was in a system call gets it a moment later. If it leaves the application's code first, the
   errand takes delivery on the way out, so nothing is pending once an errand has returned.
4. It is not sent into a finalizer, which cannot pass an exception on. Not every finalizer can be told from other
   code, so an interruption that Python had to drop is kept from `sys.unraisablehook`, and another follows.
"""

from __future__ import annotations

import gc
import operator
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import compress, starmap
from threading import Lock, get_ident
from types import FrameType
from typing import Any

from lockgate.isolation import workers
from lockgate.isolation.halt import Halt, Halted

_GRACE_SECONDS = 0.05  # Code that is about to return, perhaps from having stopped its own run, may do so.
_LOOK_SECONDS = 0.01
_REPEAT_SECONDS = 1.0  # Time for `finally` blocks. Code that catches the interruption gets another.
_COLLECTOR = Lock()

# Functions of ours that only pass a call on to the application, and hold nothing while it runs.
_WRAPPERS = {
    ("lockgate.compat.langchain.direct_calls", "_run"),
    ("lockgate.compat.langchain.wrapping", "method"),
    ("lockgate.gate.model_calls", "<lambda>"),
    ("lockgate.gate.parameters", "invoke"),
    ("lockgate.graph.attempts", "_last_of"),
    ("lockgate.graph.functional", "run"),
    ("lockgate.graph.functional", "spread"),
}

# An exception at the edge of one of these would leave a lock taken, such as that of a shared logging handler.
_LOCKING = {
    "__enter__",
    "__exit__",
    "_acquireLock",
    "_acquire_restore",
    "_releaseLock",
    "_release_save",
    "acquire",
    "release",
}


class Interrupted(Halted):
    """Raised within application code that nobody waits for any longer."""

    def __init__(self) -> None:
        super().__init__("cancelled")


class Errand:
    """One call of sync code, which `interrupt` cuts short from any thread. So does `halt`, if there is one."""

    __slots__ = ("_fn", "_halt", "_thread", "_unwanted")

    def __init__(self, fn: Callable[[], Any], halt: Halt | None = None) -> None:
        self._fn, self._halt, self._unwanted = fn, halt, False
        self._thread: int | None = None

    def run(self) -> Any:
        """Make the call on this thread."""
        halt, interrupt = self._halt, self.interrupt
        self._thread = get_ident()
        try:
            if halt is not None:
                halt.watchers.add(interrupt)
                if halt.reason is not None:
                    raise Interrupted
            if self._unwanted:
                raise Interrupted
            try:
                return self._fn()
            finally:
                if self._unwanted:
                    _take_delivery()
        except Interrupted:
            if halt is None or halt.reason is None:
                raise
            raise Halted(halt.reason) from None
        finally:
            self._thread = None
            if halt is not None:
                halt.watchers.discard(interrupt)

    def interrupt(self) -> None:
        """Have the call interrupted as soon as that is safe. This does not wait."""
        was_wanted, self._unwanted = not self._unwanted, True
        if was_wanted and self._thread is not None:
            workers.later(_GRACE_SECONDS, self._pursue)

    def _pursue(self) -> None:
        _pursued[self] = time.monotonic()
        try:
            while (thread := self._thread) is not None:
                with _no_collection():
                    top = sys._current_frames().get(thread)
                # Asked again, since `top` is this errand's only if the errand was still running after it was taken.
                sent = self._thread is not None and _is_applications(top) and _send(thread, top)
                del top
                time.sleep(_REPEAT_SECONDS if sent else _LOOK_SECONDS)
        finally:
            del _pursued[self]


_pursued: dict[Errand, float] = {}


def longest_defiance() -> float:
    """For how many seconds some code that nobody waits for has gone on, in spite of being interrupted."""
    now = time.monotonic()
    return now - min(_pursued.copy().values(), default=now)


def _is_applications(top: FrameType | None) -> bool:
    """Whether the code at `top` was called by an errand, with none of Lockgate's own in between."""
    if top is None or top.f_code.co_name in _LOCKING or _module_of(top).startswith(("lockgate.", "importlib.")):
        return False
    frame: FrameType | None = top
    callbacks = _callbacks()
    while frame is not None and frame.f_code is not Errand.run.__code__:
        module, name = _module_of(frame), frame.f_code.co_name
        if module.startswith("lockgate.") and (module, name) not in _WRAPPERS:
            return False
        if name == "__del__" or module in ("weakref", "_weakrefset") or frame.f_code in callbacks:
            return False
        frame = frame.f_back
    return frame is not None


def _callbacks() -> list[object]:
    """The code that Python itself calls around a collection, or with an exception that it cannot raise."""
    hook: Any = sys.unraisablehook
    known = (*gc.callbacks, hook.usual if isinstance(hook, _Unraisable) else hook)
    return [getattr(fn.func if isinstance(fn, partial) else fn, "__code__", None) for fn in known]


class _Unraisable:
    """Passes on all reports but those of an interruption. As code of ours, it shields the hook that it calls."""

    def __init__(self, usual: Callable[[Any], object]) -> None:
        self.usual = usual

    def __call__(self, report: Any) -> None:
        if report.exc_type is not Interrupted:
            self.usual(report)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _send(thread: int, top: FrameType | None) -> bool:
    """Raise `Interrupted` in a thread, if `top` is still the frame that it is running."""
    import ctypes

    if not isinstance(sys.unraisablehook, _Unraisable):
        sys.unraisablehook = _Unraisable(sys.unraisablehook)
    send, signal = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.py_object(Interrupted)
    # A chain of built-in iterators runs no bytecode, so the GIL cannot pass to the thread halfway through it.
    now = map(operator.methodcaller("get", thread), starmap(sys._current_frames, [()]))
    with _no_collection():
        is_sent = any(starmap(send, compress([(ctypes.c_ulong(thread), signal)], map(operator.is_, now, [top]))))
    # Until some thread takes such an exception, Python 3.11 slows all threads, and stalls those under a debugger.
    with suppress(Interrupted):
        send(ctypes.c_ulong(get_ident()), signal)
        _take_delivery()
    return is_sent


@contextmanager
def _no_collection() -> Iterator[None]:
    """Python 3.11 may collect garbage at any allocation, and a finalizer or callback then lets other threads run."""
    with _COLLECTOR:
        was_on = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_on:
                gc.enable()


def _take_delivery() -> None:
    """Entering a Python function is what makes a thread raise the exception that waits for it."""
