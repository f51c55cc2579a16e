"""Runs suites for `lockgate eval`, and sees that each result is written whatever happens to the others."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from lockgate.agent.agent import Agent
from lockgate.cli.evaluate_person import Person
from lockgate.cli.evaluate_summary import show_result, summarise
from lockgate.cli.failures import Exit
from lockgate.cli.screen import Channel, Screen
from lockgate.core.errors import LockgateError, UsageError
from lockgate.core.progress import Bar, progress
from lockgate.evals.calling import Caller
from lockgate.evals.comparison import Change, compare, read_baseline
from lockgate.evals.files import load_suites
from lockgate.evals.recording import Mode
from lockgate.evals.reports.junit import to_junit
from lockgate.evals.results import Report, Result
from lockgate.evals.runner import report_on, run_trials, skip_the_rest
from lockgate.evals.saving import write_whole
from lockgate.evals.suite import Suite, no_case_matches
from lockgate.evals.trial import Trial

Render = Callable[[Report, Sequence[Change]], str]


@dataclass(frozen=True)
class Choices:
    """The command's options."""

    only: Sequence[str]
    repeats: int
    parallel: int
    record: bool
    replay: bool
    interactive: bool
    model: str | None
    user_model: str | None
    judge: str | None
    timeout: float | None
    min_pass_rate: float | None
    min_score: int | None
    compare: Path | None
    no_regressions: bool
    jsonl: Path | None
    junit: Path | None
    html: Path | None
    as_json: bool

    @property
    def mode(self) -> Mode:
        """What stands in for the models."""
        return "record" if self.record else "replay" if self.replay else "live"


class _Results:
    """Shows each result, and adds it to the JSON Lines file. A file that fails stops nothing, and is told of later."""

    def __init__(self, screen: Screen, choices: Choices, trials: Sequence[Trial]) -> None:
        self._screen, self._choices, self._taken = screen, choices, set[int]()
        self._has_suites = len({trial.suite.name for trial in trials}) > 1
        self.faults: list[str] = []
        self._write("", "w")

    def take(self, result: Result, bar: Bar | None = None) -> None:
        if id(result) in self._taken:
            return
        self._write(json.dumps(data := result.to_data()) + "\n", "a")
        self._taken.add(id(result))
        if bar:
            bar.advance()
        if self._choices.as_json:
            self._screen.out.json(data)
        elif result.status != "skipped":
            # While the bar is drawn, `sys.stderr` is what writes above it, and not through it.
            out = Channel(sys.stderr) if self._screen.out.isatty() and self._screen.err.isatty() else self._screen.out
            show_result(out, result, with_suite=self._has_suites, with_repeat=self._choices.repeats > 1)

    def _write(self, text: str, mode: str) -> None:
        if (path := self._choices.jsonl) and not self.faults:
            try:
                with path.open(mode, encoding="utf-8", newline="\n") as file:
                    file.write(text)
            except OSError as error:
                self.faults.append(f"Cannot write {path}: {error.strerror}. Fix that, or name another file.")


def run_suites(screen: Screen, sources: Sequence[str], choices: Choices) -> Exit:
    """Check all that can be checked beforehand, run, and report."""
    screen.reserve_stdout()
    baseline = read_baseline(choices.compare) if choices.compare else None
    suites = [_adjusted(suite, choices) for source in sources for suite in load_suites(source)]
    trials, renderers = _trials(suites, choices), _renderers(choices)
    with ExitStack() as stack:
        for suite in suites if choices.model else ():
            if not isinstance(suite.target, Agent):
                raise UsageError(f"--model replaces an Agent's model, and the target of {suite.name} is not an Agent.")
            stack.enter_context(suite.target.override(model=choices.model))
        _prepare_files(sources, choices)
        results = _Results(screen, choices, trials)
        is_whole = _run(screen, trials, choices, results)
    report = report_on(trials)
    for result in report.results:
        results.take(result)
    changes = compare(baseline, report) if baseline else []
    report = replace(report, objections=_regressions(changes) if choices.no_regressions else ())
    for path, render in renderers.items():
        try:
            write_whole(path, render(report, changes))
        except LockgateError as error:
            results.faults.append(str(error))
    summarise(screen.err if choices.as_json else screen.out, report, changes)
    for fault in results.faults:
        screen.error(fault)
    return Exit.INTERRUPTED if not is_whole else Exit.ERROR if results.faults or not report.passed else Exit.OK


def _run(screen: Screen, trials: Sequence[Trial], choices: Choices, results: _Results) -> bool:
    """False if Ctrl-C ended it."""
    try:
        if choices.interactive:
            with closing(Caller()) as call, closing(Person(screen)) as person:
                for trial in trials:
                    person.begin(trial.case)
                    trial.play(call, person)
                    results.take(report_on([trial]).results[0])
        else:
            with progress("Evaluating", len(trials)) as bar:
                run_trials(trials, choices.parallel, partial(results.take, bar=bar))
    except KeyboardInterrupt:
        skip_the_rest(trials)
        return False
    return True


def _adjusted(suite: Suite, choices: Choices) -> Suite:
    names = ("user_model", "judge", "timeout", "min_pass_rate", "min_score")
    try:
        return replace(suite, **{name: value for name in names if (value := getattr(choices, name)) is not None})
    except UsageError as error:
        raise click.UsageError(str(error)) from None


def _trials(suites: Sequence[Suite], choices: Choices) -> list[Trial]:
    for name, count in Counter(suite.name for suite in suites).items():
        if count > 1:
            raise UsageError(f"{count} suites are called {name!r}. Give each a `name` of its own.")
    trials = [
        trial
        for suite in suites
        for trial in suite.trials(
            suite.select(choices.only), choices.mode, choices.repeats, has_person=choices.interactive
        )
    ]
    if not trials:
        raise no_case_matches(choices.only, suites)
    return trials


def _renderers(choices: Choices) -> dict[Path, Render]:
    renderers: dict[Path, Render] = {}
    if choices.junit:
        renderers[choices.junit] = lambda report, changes: to_junit(report)
    if choices.html:
        from lockgate.evals.reports.page import to_html

        renderers[choices.html] = lambda report, changes: to_html(report, changes, choices.mode)
    return renderers


def _prepare_files(sources: Sequence[str], choices: Choices) -> None:
    """Refuse to write over an input, or where nothing can be written, before any model is paid."""
    taken = {Path(source).resolve() for source in sources} | ({choices.compare.resolve()} if choices.compare else set())
    for path in filter(None, (choices.jsonl, choices.junit, choices.html)):
        if path.resolve() in taken or path.suffix.lower() in (".py", ".yaml", ".yml"):
            raise click.UsageError(
                f"Writing to {path} would overwrite a suite, a baseline or a report. Name another file."
            )
        taken.add(path.resolve())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("a").close()
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Fix that, or name another file.") from None


def _regressions(changes: Sequence[Change]) -> list[str]:
    if not any(change.before and change.after for change in changes):
        return ["The earlier run has none of these cases, so nothing was compared."]
    regressed = sum(change.kind == "regressed" for change in changes)
    return [f"{regressed} regressed."] if regressed else []
