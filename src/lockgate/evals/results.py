"""How each case went, and what that adds up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from lockgate.core.limits import Usage
from lockgate.core.text import show_value, visible
from lockgate.evals.transcript import Event, Said, event_data, total

Status: TypeAlias = Literal["passed", "failed", "error", "stale", "skipped"]

PARTS = ("agent", "user", "judge")

_INEXCUSABLE: dict[Status, str] = {"stale": "A recording does not fit.", "skipped": "It was interrupted."}
_MOST_OF_A_RESULT = 300


class Finding(NamedTuple):
    """What should hold and, unless it does, why not."""

    check: str
    fault: str | None


@dataclass(frozen=True, kw_only=True)
class Result:
    """How one conversation of one case went.

    It is an `error` if it could not be held or judged, `stale` if its recording does not fit, and `skipped` if
    Ctrl-C came first; `error` then says why. `usage` has that of the `agent`, the `user` and the `judge`.
    """

    suite: str
    case: str
    repeat: int = 1
    status: Status
    findings: list[Finding] = field(default_factory=list)
    score: int | None = None
    reason: str | None = None
    error: str | None = None
    transcript: list[Event] = field(default_factory=list, repr=False)
    usage: Mapping[str, Usage] = field(default_factory=lambda: dict.fromkeys(PARTS, Usage()), repr=False)
    seconds: float = 0.0

    @property
    def faults(self) -> list[str]:
        """All that kept it from passing."""
        found = [f"{check}. {fault}" for check, fault in self.findings if fault is not None]
        return [self.error, *found] if self.error else found

    def explain(self) -> str:
        """Its faults and its transcript, as text that is safe to print."""
        lines = [f"{self.case}: {self.status}", *(_indented(fault, "  - ") for fault in self.faults)]
        return "\n".join([*lines, "", *self.lines()] if self.transcript else lines)

    def lines(self) -> Iterator[str]:
        """Its transcript. What anyone wrote is indented, so that it cannot pass for another's turn.

        :meta private:
        """
        for event in self.transcript:
            if isinstance(event, Said):
                yield _indented(event.text, f"  {event.by + ':':7}")
            else:
                result = "" if event.result is None else f" -> {show_value(_cut(event.result))}"
                yield _indented(f"{event.call} [{event.fate}]{result}", "  call:  ")

    def to_data(self) -> dict[str, Any]:
        """JSON values: a line of a results file."""
        plain = ("suite", "case", "repeat", "status", "score", "reason", "error")
        return {name: getattr(self, name) for name in plain} | {
            "seconds": round(self.seconds, 3),
            "checks": [{"check": check, "passed": fault is None, "fault": fault} for check, fault in self.findings],
            "usage": {part: asdict(usage) | {"cost": str(usage.cost)} for part, usage in self.usage.items()},
            "transcript": list(map(event_data, self.transcript)),
        }


@dataclass(frozen=True)
class Report:
    """The results of an evaluation, in the order of the cases.

    `needs` has the pass rate that each suite must reach.
    `objections` are any other reasons why it does not pass, such as regressions.
    """

    results: list[Result]
    _: KW_ONLY
    needs: Mapping[str, float] = field(default_factory=dict)
    objections: Sequence[str] = ()

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether every threshold is met."""
        return not self.shortfalls()

    @property
    def counts(self) -> Counter[Status]:
        """How many results have each status."""
        return Counter(result.status for result in self.results)

    def shortfalls(self) -> list[str]:
        """Why the run as a whole did not pass. No pass rate excuses a stale recording, or a case that did not run."""
        found = [why for status, why in _INEXCUSABLE.items() if self.counts[status]]
        for suite in dict.fromkeys(result.suite for result in self.results):
            rate, need = pass_rate(r.status for r in self.results if r.suite == suite), self.needs.get(suite, 1.0)
            if rate < need:
                found.append(f"{suite} has a pass rate of {show_rate(rate)}, and needs {show_rate(need)}.")
        return [*found, *self.objections]

    def tally(self) -> str:
        """The counts, as in "5 passed, 2 errors".

        :meta private:
        """
        counts = ((self.counts[status], status) for status in get_args(Status))
        return ", ".join(f"{n} {status}{'s' * (status == 'error' and n > 1)}" for n, status in counts if n)

    def usage(self, part: str) -> Usage:
        """All that the `agent`, the `user` or the `judge` used."""
        return total(result.usage[part] for result in self.results)

    def by_case(self) -> dict[tuple[str, str], list[Result]]:
        """The results of each suite's each case.

        :meta private:
        """
        grouped: dict[tuple[str, str], list[Result]] = {}
        for result in self.results:
            grouped.setdefault((result.suite, result.case), []).append(result)
        return grouped


def pass_rate(statuses: Iterable[str]) -> float:
    """The share that passed."""
    passes = [status == "passed" for status in statuses]
    return sum(passes) / len(passes) if passes else 0.0


def show_rate(rate: float) -> str:
    """A share as a percentage, which is 100 only if it is all."""
    return f"{round(min(rate, 0.999) * 100, 1) if rate < 1 else 100:g}%"


def show_cost(usage: Usage) -> str:
    """A cost that does not pass off an unknown price as none."""
    known = f"${usage.cost:.4f}" if not 0 < usage.cost < 0.0001 else "<$0.0001"
    if usage.unpriced_calls:
        return f"{known} + {usage.unpriced_calls:,} unpriced" if usage.cost else "no price"
    return known


def _indented(text: str, head: str) -> str:
    return head + visible(text.replace("\r\n", "\n"), prose=True).replace("\n", "\n" + " " * len(head))


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_OF_A_RESULT else text[:_MOST_OF_A_RESULT] + "..."
