"""Ends a run that was told to stop, even if the thread that drives it cannot."""

from __future__ import annotations

import sys
from contextlib import closing, suppress
from typing import Self

from lockgate.core.errors import JournalError
from lockgate.gate.scope import Pause
from lockgate.graph.frame import Frame
from lockgate.isolation import workers
from lockgate.isolation.halt import GRACE_SECONDS, Halted, present


class Watch:
    """Stands by while a run is driven, and makes its halt the present one.

    A run unwinds by itself, unless its own thread is blocked in a node or its stream is not being read. Then
    the watch records the stop and frees the thread, and the run learns of that when it next moves.
    """

    def __init__(self, frame: Frame) -> None:
        self._frame, self._run = frame, frame.run
        self._stands_by, self.has_ended_run = True, False

    def __enter__(self) -> Self:
        halt = self._run.halt
        self._batch, self._token = present.get(None), present.set(halt)
        halt.watchers.add(self._on_halt)
        if self._batch is not None:
            self._batch.watchers.add(self._on_batch_halt)
            self._on_batch_halt()
        return self

    def __exit__(self, *_: object) -> None:
        if self._batch is not None:
            self._batch.watchers.discard(self._on_batch_halt)
        self._run.halt.set("ended")  # Whatever was left running may start nothing more.
        present.reset(self._token)

    def take_over(self) -> None:
        """Leave the ending to the run's own thread. Raises `Halted` if it is too late for that."""
        run = self._run
        run.halt.watchers.discard(self._on_halt)
        with run.log.lock:
            self._stands_by = False
        if self.has_ended_run and isinstance(sys.exception(), Exception | Pause | None):
            raise Halted(run.halt.reason or "stopped") from None

    def _on_batch_halt(self) -> None:
        if self._batch is not None and self._batch.reason == "cancelled":
            self._run.halt.set("cancelled")

    def _on_halt(self) -> None:
        workers.later(2 * GRACE_SECONDS, self._end_run)

    def _end_run(self) -> None:
        run, saver = self._run, self._frame.saver
        with run.log.lock:
            if self._stands_by and run.log.is_open:
                self.has_ended_run = True
                with suppress(JournalError), closing(run.log):
                    if saver:
                        saver.catch_up()
                    run.end("stopped", run.halt.reason)
