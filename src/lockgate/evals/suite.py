"""A suite: what is tested, its cases, and the models that play the user and the judge."""

from __future__ import annotations

import inspect
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from lockgate.core.adapters import Foreign
from lockgate.core.counts import check_counts
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.model import Model
from lockgate.core.users import User
from lockgate.evals.cases import Case, check_list, check_name, check_person, check_seconds
from lockgate.evals.checks import Check
from lockgate.evals.matching import compiled
from lockgate.evals.recording import MODES, Mode
from lockgate.evals.results import Report, Result
from lockgate.evals.runner import report_on, run_trials
from lockgate.evals.targets import check_target
from lockgate.evals.transcript import Conversation
from lockgate.evals.trial import Trial
from lockgate.models import resolve_model

MODE_OPTION = "--lockgate-evals"
"""The pytest option that overrides the mode of each suite's tests."""


@dataclass(frozen=True)
class Suite:
    """Cases, and the agent, graph or function that they test.

    Args:
        target: An `Agent`, a compiled graph, or a function, sync or async, from the user's message to a reply.
            A function may also name `thread`, `user`, `context`, `limits`, `history` and `journal` as parameters.
        cases: The cases.
        name: Its name in reports. For a suite that is loaded from a file, the default is that file's.
        context: Makes each conversation's `context`, from the case's `given` and, if it names them, `journal` and
            `user`. A generator yields it, and then cleans up.
        checks: What must hold in every case.
        user: Whom the agent acts for: a `User` or an id.
        user_model: The model that plays the user, in cases with a `user_context`.
        judge: The model that rates the cases with an `expected_outcome`.
        min_score: The least that the judge must give, from 1 to 5.
        min_pass_rate: The share of conversations that must pass, from 0 to 1.
        limits: Adjusts the limits of the target's runs.
        player_limits: The budget of the user's model in one conversation, and likewise of the judge's.
        timeout: The most seconds that one conversation may take.
        recording: The folder of its recorded model calls. For a suite that is loaded from a file, the default is
            NAME.recording beside that.
        ignore: Regular expressions for text that may differ between a recording and its replay, such as dates.
        resume: If the target is a function, one that goes on with the thread of a request that has been answered.
    """

    target: Any
    cases: Sequence[Case]
    _: KW_ONLY
    name: str = "evals"
    context: Callable[..., Any] | None = None
    checks: Sequence[Check | Callable[[Conversation], Any]] = ()
    user: User | str = "user"
    user_model: Model | str | Foreign | None = None
    judge: Model | str | Foreign | None = None
    min_score: int = 4
    min_pass_rate: float = 1.0
    limits: Limits | None = None
    player_limits: Limits = field(default_factory=lambda: Limits(cost=1))
    timeout: float = 300
    recording: str | os.PathLike[str] | None = None
    ignore: Sequence[str | re.Pattern[str]] = ()
    resume: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        check_target(self.target)
        check_name(self.name)
        check_list("cases", self.cases, "Case(...)", lambda case: isinstance(case, Case))
        check_list("checks", self.checks, "checks or functions", lambda one: isinstance(one, Check) or callable(one))
        check_list("ignore", self.ignore, "regular expressions", lambda one: not compiled(one).match(""))
        check_person("user", self.user or "")
        check_seconds(self.timeout)
        self._check_thresholds()
        if not self.cases:
            raise UsageError("The suite has no cases. Add one.")
        for name, count in Counter(case.name for case in self.cases).items():
            if count > 1:
                raise UsageError(f"{count} cases are called {name!r}. Give each a name of its own.")
        for name in ("context", "resume"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise UsageError(f"{name} must be a function, which is called afresh for each conversation.")
        if not isinstance(self.limits, Limits | None) or not isinstance(self.player_limits, Limits):
            raise UsageError("limits and player_limits must be Limits. Write, for example, Limits(model_calls=20).")
        for name in ("user_model", "judge"):
            if (model := getattr(self, name)) is not None:
                object.__setattr__(self, name, resolve_model(model))

    def run(
        self,
        *,
        mode: Mode = "live",
        repeats: int = 1,
        parallel: int = 1,
        only: str | Sequence[str] = (),
        on_result: Callable[[Result], object] | None = None,
    ) -> Report:
        """Run each case `repeats` times, `parallel` at once. `mode` is "live", "record" or "replay".

        `only` keeps the cases whose name holds it, or that have it as a tag. `on_result` gets each result as it comes.
        """
        check_counts(parallel=parallel)
        only = [only] if isinstance(only, str) else only
        if not (cases := self.select(only)):
            raise no_case_matches(only, [self])
        trials = self.trials(cases, mode, repeats)
        run_trials(trials, parallel, on_result or (lambda result: None))
        return report_on(trials)

    def as_test(self, *, mode: Mode = "live", repeats: int = 1) -> Callable[..., None]:
        """A pytest test for each case. Assign it to a name that starts with `test_`."""
        import pytest

        @pytest.mark.parametrize("case", self.cases, ids=[case.name for case in self.cases])
        def test(case: Case, pytestconfig: pytest.Config) -> None:
            trials = self.trials([case], pytestconfig.getoption(MODE_OPTION, None) or mode, repeats)
            run_trials(trials, 1, lambda result: None)
            if not (report := report_on(trials)).passed:
                failures = [result.explain() for result in report.results if result.status != "passed"]
                pytest.fail("\n\n".join(failures + (report.shortfalls() if repeats > 1 else [])), pytrace=False)

        return test

    def select(self, only: Sequence[str]) -> list[Case]:
        """The cases that any of these finds, by part of its name, a pattern with `*`, or a tag. With none, all.

        :meta private:
        """

        def finds(word: str, case: Case) -> bool:
            name, folded = case.name.casefold(), word.casefold()
            return word in case.tags or folded in name or fnmatchcase(name, folded)

        return [case for case in self.cases if not only or any(finds(word, case) for word in only)]

    def trials(self, cases: Sequence[Case], mode: Mode, repeats: int, *, has_person: bool = False) -> list[Trial]:
        """The conversations to hold. Whatever they would lack is an error now, before any model is paid.

        :meta private:
        """
        check_counts(repeats=repeats)
        if mode not in MODES:
            raise UsageError(f"{mode!r} is not a mode. Use {', '.join(MODES)}.{did_you_mean(mode, MODES)}")
        if mode != "live" and self.recording is None:
            raise UsageError(f"The suite {self.name!r} has nowhere to {mode} from or to. Give it recording=FOLDER.")
        for case in cases:
            if case.user_context and self.user_model is None and not has_person:
                raise UsageError(
                    f"The case {case.name!r} needs a model to play the user. Give the suite a `user_model`."
                )
            if case.expected_outcome and self.judge is None:
                raise UsageError(f"The case {case.name!r} has an expected outcome. Give the suite a `judge` model.")
            self._check_given(case)
        return [Trial(self, case, repeat, mode) for case in cases for repeat in range(1, repeats + 1)]

    def _check_thresholds(self) -> None:
        if type(self.min_score) is not int or not 1 <= self.min_score <= 5:
            raise UsageError(f"min_score must be a whole number from 1 to 5, not {self.min_score!r}.")
        if type(self.min_pass_rate) not in (int, float) or not 0 <= self.min_pass_rate <= 1:
            raise UsageError(f"min_pass_rate must be from 0 to 1, not {self.min_pass_rate!r}. For 90%, write 0.9.")

    def _check_given(self, case: Case) -> None:
        if self.context is not None and case.given:
            try:
                inspect.signature(self.context).bind_partial(**case.given)
            except TypeError as error:
                raise UsageError(f"The `given` of {case.name!r} does not fit the context function: {error}.") from None


def no_case_matches(only: Sequence[str], suites: Sequence[Suite]) -> UsageError:
    """The error for a filter that finds nothing, since a run of no cases must not pass."""
    known = [name for suite in suites for case in suite.cases for name in (case.name, *case.tags)]
    return UsageError(f"No case's name or tag matches {' or '.join(map(repr, only))}.{did_you_mean(only[0], known)}")
