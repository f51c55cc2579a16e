"""What `lockgate eval` prints: a line for each result as it comes, and at the end what they add up to."""

from __future__ import annotations

from collections.abc import Sequence

from lockgate.cli.screen import Channel, count
from lockgate.evals.comparison import Change
from lockgate.evals.results import PARTS, Report, Result, Status, show_cost

_STYLES: dict[Status, str] = {
    "passed": "green",
    "failed": "bold red",
    "error": "bold yellow",
    "stale": "bold yellow",
    "skipped": "dim",
}


def show_result(out: Channel, result: Result, *, with_suite: bool, with_repeat: bool) -> None:
    """One line, and under it whatever went wrong."""
    name = f"{result.suite}: " * with_suite + result.case + f" [{result.repeat}]" * with_repeat
    facts = [f"score {result.score}"] * (result.score is not None) + [f"{result.seconds:.1f} s"]
    out.line((f"{result.status:8}", _STYLES[result.status]), name, (f"  ({', '.join(facts)})", "dim"))
    for fault in result.faults:
        out.block(fault, 10)


def summarise(out: Channel, report: Report, changes: Sequence[Change]) -> None:
    """The first failure of each case in full, the changes since an earlier run, the cost, and the verdict."""
    for results in report.by_case().values():
        if failure := next((r for r in results if r.status in ("failed", "error") and r.transcript), None):
            out.line()
            out.line((failure.case, "bold"))
            out.block("\n".join(failure.lines()), 0)
    if changes:
        out.line()
        rows = [[change.case, change.kind, *change.cells()] for change in changes]
        out.table(["case", "change", "passes", "score", "tokens", "cost"], rows)
    out.line()
    for part in PARTS:
        if (usage := report.usage(part)).model_calls:
            spent = f"{count(usage.model_calls, 'model call')}, {count(usage.tokens, 'token')}, {show_cost(usage)}"
            out.line((f"{part + ':':7}{spent}", "dim"))
    shortfalls = report.shortfalls()
    verdict = ("Did not pass. ", "bold red") if shortfalls else ("Passed. ", "bold green")
    out.line(verdict, " ".join([f"{report.tally()}.", *shortfalls]))
