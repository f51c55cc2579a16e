"""Results as one HTML page. It has no script, loads nothing, and escapes every value."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from statistics import fmean

from lockgate.core.extras import needs_extra
from lockgate.core.text import visible
from lockgate.evals.comparison import Change
from lockgate.evals.results import PARTS, Report, Result, pass_rate, show_cost, show_rate
from lockgate.evals.transcript import Said, total

with needs_extra("evals", "An HTML report"):
    import jinja2

_WORST_FIRST = ("error", "stale", "failed", "skipped", "passed")


def to_html(report: Report, changes: Sequence[Change] = (), mode: str = "live") -> str:
    """The page, with the cases that did not pass first. `changes` are those since an earlier run."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cost": show_cost, "rate": show_rate, "worst": _worst, "score": _mean_score, "total": total}
    environment.tests["said"] = lambda event: isinstance(event, Said)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        report=report,
        suites=list(dict.fromkeys(result.suite for result in report.results)),
        cases=sorted(report.by_case().values(), key=lambda results: _WORST_FIRST.index(_worst(results))),
        rate=pass_rate(result.status for result in report.results),
        statuses=_WORST_FIRST[::-1],
        parts=PARTS,
        changes=changes,
        mode=mode,
        now=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )


def _shown(value: object) -> object:
    """Nor can text hide, or turn the text around it backwards."""
    return visible(value.replace("\r\n", "\n"), prose=True) if type(value) is str else value


def _worst(results: Sequence[Result]) -> str:
    return min((result.status for result in results), key=_WORST_FIRST.index)


def _mean_score(results: Sequence[Result]) -> str:
    scores = [result.score for result in results if result.score is not None]
    return f"{fmean(scores):.1f}" if scores else ""
