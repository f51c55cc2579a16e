"""How a run compares, case by case, with the results file of an earlier one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, get_args

from lockgate.core.errors import UsageError
from lockgate.evals.results import Report

Key = tuple[str, str]
Kind = Literal["regressed", "improved", "new", "same", "not run"]


@dataclass(frozen=True)
class Standing:
    """One case over its repeats. The score, the agent's tokens and its cost are means; an unknown cost is None."""

    passes: int
    runs: int
    score: float | None
    tokens: float
    cost: Decimal | None

    @property
    def rate(self) -> float:
        """The share that passed."""
        return self.passes / self.runs


@dataclass(frozen=True)
class Change:
    """A case then and now. One of the two is None if that run did not have it."""

    suite: str
    case: str
    before: Standing | None
    after: Standing | None

    @property
    def kind(self) -> Kind:
        """What became of its pass rate."""
        if self.before is None or self.after is None:
            return "new" if self.after else "not run"
        before, after = self.before.rate, self.after.rate
        return "regressed" if after < before else "improved" if after > before else "same"

    def cells(self) -> list[str]:
        """Its passes, score, tokens and cost, each as "then -> now", or as one value if they are the same."""
        then, now = (_cells(standing) for standing in (self.before or self.after, self.after or self.before))
        return [a if a == b else f"{a} -> {b}" for a, b in zip(then, now, strict=True)]


def read_baseline(path: Path) -> dict[Key, Standing]:
    """The standings in a results file. A last line that a crash cut off is left out."""
    fix = "Give a file that `lockgate eval --jsonl` wrote."
    try:
        data = path.read_bytes()
        lines = data.decode(json.detect_encoding(data)).split("\n")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 'it is not text')}. {fix}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            _standings([row := json.loads(line)])
            rows.append(row)
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
            if line.strip() and not (rows and number == len(lines)):
                raise UsageError(f"{path}, line {number}: this is not a result. {fix}") from None
    if not (standings := _standings(rows)):
        raise UsageError(f"{path} holds no results. {fix}")
    return standings


def compare(before: Mapping[Key, Standing], report: Report) -> list[Change]:
    """Each case of either run, with the regressions first."""
    after = _standings(result.to_data() for result in report.results)
    changes = [Change(*key, before.get(key), after.get(key)) for key in {**after, **before}]
    return sorted(changes, key=lambda change: get_args(Kind).index(change.kind))


def _standings(rows: Iterable[Mapping[str, Any]]) -> dict[Key, Standing]:
    grouped: dict[Key, list[Mapping[str, Any]]] = {}
    for row in rows:
        if row["status"] != "skipped":
            grouped.setdefault((str(row["suite"]), str(row["case"])), []).append(row)
    return {key: _standing(some) for key, some in grouped.items()}


def _standing(rows: list[Mapping[str, Any]]) -> Standing:
    scores, spent = [row["score"] for row in rows if row["score"] is not None], [row["usage"]["agent"] for row in rows]
    cost = sum((Decimal(usage["cost"]) for usage in spent), Decimal(0)) / len(rows)
    return Standing(
        sum(row["status"] == "passed" for row in rows),
        len(rows),
        fmean(scores) if scores else None,
        fmean(usage["input_tokens"] + usage["output_tokens"] for usage in spent),
        None if any(usage["unpriced_calls"] for usage in spent) else cost,
    )


def _cells(standing: Standing | None) -> list[str]:
    assert standing is not None
    score = "-" if standing.score is None else f"{standing.score:.2g}"
    cost = "no price" if standing.cost is None else f"${standing.cost:.4f}"
    return [f"{standing.passes}/{standing.runs}", score, f"{standing.tokens:,.0f}", cost]
