"""Runs trials side by side, on threads that can be left behind, so that one that hangs costs only its own result."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue

from lockgate.evals.calling import Caller
from lockgate.evals.results import Report, Result
from lockgate.evals.trial import Trial

# A signal that comes just as a thread starts to wait is only handled once that wait is over.
_LONGEST_WAIT = 0.25
_CLEAN_UP_SECONDS = 2.0


class _Lane:
    """A thread that plays one trial after another."""

    def __init__(self, finished: SimpleQueue[_Lane]) -> None:
        self._jobs, self._finished = SimpleQueue[Trial | None](), finished
        self.thread = threading.Thread(target=copy_context().run, args=[self._work], name="lockgate-eval", daemon=True)
        self.thread.start()

    def give(self, trial: Trial | None) -> None:
        """Play a trial or, with None, end."""
        self._jobs.put(trial)

    def _work(self) -> None:
        caller = Caller()
        # A task that an earlier case left on the loop may raise anything as it is cancelled.
        with suppress(BaseException), closing(caller):
            while trial := self._jobs.get():
                trial.play(caller)
                self._finished.put(self)


def run_trials(trials: Sequence[Trial], parallel: int, on_result: Callable[[Result], object]) -> None:
    """Play them all, and pass on each result as it comes, on this thread. After Ctrl-C, the rest are `skipped`."""
    waiting, finished = deque(trials), SimpleQueue[_Lane]()
    busy: dict[_Lane, tuple[Trial, float]] = {}
    lanes, idle = list[_Lane](), list[_Lane]()
    try:
        while waiting or busy:
            while waiting and len(busy) < parallel:
                if not idle:
                    lanes.append(_Lane(finished))
                    idle.append(lanes[-1])
                lane, trial = idle.pop(), waiting.popleft()
                busy[lane] = trial, time.monotonic() + trial.timeout
                lane.give(trial)
            for lane, is_free in _over(busy, finished):
                if result := busy.pop(lane)[0].result:
                    on_result(result)
                idle += [lane] if is_free else []
    finally:
        skip_the_rest(trials)
        for lane in lanes:
            lane.give(None)
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for lane in lanes:
            lane.thread.join(max(0, deadline - time.monotonic()))


def skip_the_rest(trials: Sequence[Trial]) -> None:
    """Give a result to each trial that has none."""
    for trial in trials:
        if trial.result is None:
            trial.cut_short("skipped", "The evaluation was interrupted.")


def report_on(trials: Sequence[Trial]) -> Report:
    """The results of trials that are over."""
    needs = {trial.suite.name: trial.suite.min_pass_rate for trial in trials}
    return Report([trial.result for trial in trials if trial.result], needs=needs)


def _over(busy: dict[_Lane, tuple[Trial, float]], finished: SimpleQueue[_Lane]) -> list[tuple[_Lane, bool]]:
    """Wait a moment. Gives the lanes whose trials are over, and whether each can take another."""
    soonest = min(deadline for _, deadline in busy.values())
    with suppress(Empty):
        lane = finished.get(timeout=max(0, min(soonest - time.monotonic(), _LONGEST_WAIT)))
        return [(lane, True)] if lane in busy else []
    late = [lane for lane, (_, deadline) in busy.items() if deadline <= time.monotonic()]
    for trial in (busy[lane][0] for lane in late):
        trial.cut_short(
            "error", f"It took more than {trial.timeout:g} seconds. See what it waits for, or raise `timeout`."
        )
    return [(lane, False) for lane in late]
