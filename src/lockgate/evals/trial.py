"""One conversation of one case, from its throwaway journal to its result."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lockgate.core.errors import LockgateError
from lockgate.core.limits import Usage
from lockgate.core.redaction.data import redact_data
from lockgate.core.tracebacks import locate
from lockgate.evals.calling import Caller, wanted_by
from lockgate.evals.cases import Case, as_user
from lockgate.evals.checks import Check, as_check, misspelt
from lockgate.evals.dialogue import Dialogue
from lockgate.evals.judging import Verdict, judge
from lockgate.evals.matching import compiled
from lockgate.evals.observing import Observer
from lockgate.evals.players import Player, SimulatedUser, Voice
from lockgate.evals.recording import Mode, StaleRecording, Tape, file_name
from lockgate.evals.results import Finding, Result, Status
from lockgate.evals.targets import Stage, on_stage
from lockgate.evals.transcript import Conversation
from lockgate.gate.stand_ins import standing_in
from lockgate.isolation.halt import Halt, present
from lockgate.journal.journal import Journal
from lockgate.models import resolve_model

if TYPE_CHECKING:
    from lockgate.evals.suite import Suite


class Trial:
    """`result` is set once: by `play`, or from another thread by `cut_short`."""

    def __init__(self, suite: Suite, case: Case, repeat: int, mode: Mode) -> None:
        self.suite, self.case, self.repeat = suite, case, repeat
        self.timeout = case.timeout or suite.timeout
        self.result: Result | None = None
        self._seen, self._halt, self._lock = Conversation(), Halt(), threading.Lock()
        path = None if suite.recording is None else Path(suite.recording, file_name(case.name, repeat)).absolute()
        self._tape = Tape(mode, path, list(map(compiled, suite.ignore)), self._seen._tools)
        self._observer: Observer | None = None
        self._voices: dict[str, Voice] = {}
        self._findings: list[Finding] = []
        self._verdict: Verdict | None = None
        self._began: float | None = None

    def play(self, call: Caller, person: Player | None = None) -> None:
        """Hold the conversation, and check it. Only Ctrl-C is raised. A `person` takes the user's place."""
        self._began = time.monotonic()
        user = as_user(self.case.user or self.suite.user)
        with Journal("memory://", default_user=user) as journal, Journal("memory://") as backstage:
            self._observer = Observer(journal, self._seen)
            token = present.set(self._halt)
            try:
                with standing_in(model=self._tape.stand_in("agent"), journal=journal), ExitStack() as stack:
                    stage = Stage(call, journal, user, self.suite.limits, self._seen)
                    self._tape.open()
                    self._seen.context = self._context(stage, stack)
                    self._hold(stage, backstage, person)
                self._halt.check()
                self._tape.close()
                self._settle("failed" if any(fault is not None for _, fault in self._findings) else "passed")
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                    self.cut_short("skipped", "It was interrupted.")
                    raise
                cause = self._tape.staleness or error
                self.cut_short("stale" if isinstance(cause, StaleRecording) else "error", _told(cause))
            finally:
                present.reset(token)
                self._halt.set("cancelled")  # Whatever it left running may start nothing more.

    def cut_short(self, status: Status, why: str) -> None:
        """End it with what has happened so far, unless it is over."""
        if self.result is None and self._observer:
            with suppress(LockgateError):  # It has just ended, and its journal is gone.
                self._observer.look()
        self._settle(status, why)
        self._halt.set("cancelled")

    def _context(self, stage: Stage, stack: ExitStack) -> Any:
        given, make = copy.deepcopy(dict(self.case.given)), self.suite.context
        if make is None:
            return given or None
        return stage.call.enter(make, wanted_by(make, {"journal": stage.journal, "user": stage.user}) | given, stack)

    def _hold(self, stage: Stage, backstage: Journal, person: Player | None) -> None:
        case, suite, observer = self.case, self.suite, self._observer
        assert observer is not None
        voice = partial(self._voice, stage.call, backstage)
        player = person or (SimulatedUser(voice("user", suite.user_model), case) if case.user_context else None)
        dialogue = Dialogue(case, stage, on_stage(suite.target, suite.resume, stage), observer, player)
        dialogue.hold(*(([], float("inf")) if person else (list(case.turns), case.max_turns)))
        if self._tape.staleness:
            raise self._tape.staleness
        self._check([as_check(check, stage.call) for check in (*suite.checks, *case.checks)], dialogue.loose_ends)
        if case.expected_outcome:
            verdict = self._verdict = judge(voice("judge", suite.judge), case.expected_outcome, self._seen.events)
            fault = f"It gave {verdict.score}: {verdict.reason}" if verdict.score < suite.min_score else None
            self._findings.append(Finding(f"the judge gives at least {suite.min_score} of 5", fault))

    def _check(self, checks: list[Check], loose_ends: Callable[[], list[str]]) -> None:
        if not any(check.is_about_status for check in checks) and (loose := loose_ends()):
            advice = "If that is expected, say how it `ends`."
            self._findings.append(Finding("nothing is left unfinished", " ".join([*loose, advice])))
        for rule in self.case.approvals:
            if typo := misspelt(rule.tool, rule.args or {}, self._seen):
                self._findings.append(Finding(f"the approval of {rule.tool} can apply", typo))
        for check in checks:
            self._findings.append(Finding(check.name, check.fault(self._seen)))

    def _voice(self, call: Caller, backstage: Journal, part: str, model: object) -> Voice:
        aside = partial(standing_in, model=self._tape.stand_in(part), journal=backstage)
        voice = self._voices[part] = Voice(part, resolve_model(model), self.suite.player_limits, call, aside)
        return voice

    def _settle(self, status: Status, error: str | None = None) -> None:
        spent = {part: self._voices[part].usage if part in self._voices else Usage() for part in ("user", "judge")}
        result = Result(
            suite=self.suite.name,
            case=self.case.name,
            repeat=self.repeat,
            status=status,
            findings=list(self._findings),
            score=self._verdict.score if self._verdict else None,
            reason=self._verdict.reason if self._verdict else None,
            error=error,
            transcript=[copy.copy(event) for event in self._seen.events],
            usage={"agent": self._seen.usage, **spent},
            seconds=0.0 if self._began is None else time.monotonic() - self._began,
        )
        with self._lock:
            self.result = self.result or redact_data(result)


def _told(error: BaseException) -> str:
    return str(error) if isinstance(error, LockgateError) else locate(error)
