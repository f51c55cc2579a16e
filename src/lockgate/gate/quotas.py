"""Quotas: how much of a tool one user may have, across all their runs and threads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Literal, NamedTuple

from lockgate.core.errors import CallRefused, UsageError, did_you_mean
from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.journal.shelf import Key

_PERIODS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H", "day": "%Y-%m-%d", "week": "%G-%V", "month": "%Y-%m"}

# A process can die between a charge and its intent. So many charges are remembered, so that the retry is free.
_REMEMBERED = 16


@dataclass(frozen=True, slots=True)
class Quota:
    """At most `limit` calls of a tool, or with `of` that much in the sum of an argument, for each user.

    Args:
        of: The argument to add up. A call that gives it a negative value is refused.
        per: The `minute`, `hour`, `day`, `week` or `month`, in UTC, after which it starts afresh. None never does.
        by: An argument. Each of its values has a quota, which the tenant's users share, in place of each user.
        over: What a call past the limit gets: `deny`, or `ask` for approval.
    """

    limit: int | float | Decimal
    _: KW_ONLY
    of: str | None = None
    per: Literal["minute", "hour", "day", "week", "month"] | None = "day"
    by: str | None = None
    over: Literal["deny", "ask"] = "deny"

    def __post_init__(self) -> None:
        if isinstance(self.limit, str) or _amount(self.limit) is None:
            raise UsageError(f"A quota's limit must be a number, 0 or more, not {self.limit!r}.")
        if self.per is not None and self.per not in _PERIODS:
            raise UsageError(f"A quota cannot be per {self.per!r}. Use {', '.join(_PERIODS)} or None.")
        if self.over not in ("deny", "ask"):
            raise UsageError(f"A quota's `over` must be 'deny' or 'ask', not {self.over!r}.")

    def __str__(self) -> str:
        what = f"{self.limit} in {self.of}" if self.of else f"{self.limit} call{'s' * (self.limit != 1)}"
        return f"{what} per {self.by or 'user'}" + (f" per {self.per}" if self.per else "")


def checked_quotas(tool: str, given: object) -> tuple[Quota, ...]:
    """A tool's `quota` argument: none, one or several."""
    quotas = () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(quota, Quota) for quota in quotas):
        raise UsageError(f"The quota of tool {tool!r} is {given!r}. Write, for example, Quota(10, per='day').")
    return quotas


def check_quota_arguments(tool: str, quotas: Iterable[Quota], arguments: Iterable[str]) -> None:
    """Raise if a quota names an argument that its tool lacks."""
    known = list(arguments)
    for name in (name for quota in quotas for name in (quota.of, quota.by) if name and name not in known):
        raise UsageError(f"A quota names {name!r}, and tool {tool!r} has no such argument.{did_you_mean(name, known)}")


class Excess(NamedTuple):
    """A quota that a call does not fit into."""

    quota: Quota
    why: str


class _Use(NamedTuple):
    period: str
    total: str = "0"
    effects: Sequence[str] = ()


class Meter:
    """What one call takes from its tool's quotas. `effect` tells it from every other call in the journal."""

    def __init__(
        self, journal: Journal, user: User, tool: str, quotas: Sequence[Quota], values: Mapping[str, Any], effect: str
    ) -> None:
        self.shelf, self._clock, self._tool, self._effect = journal.shelf("quotas"), journal.clock, tool, effect
        self._demands: list[tuple[Quota, Key, Decimal]] = []
        for quota in quotas:
            if (amount := _amount(values.get(quota.of) if quota.of else 1)) is None:
                raise CallRefused(f"{quota.of} must be a number, 0 or more, since {tool} has a quota on it.")
            # A model must not get a new quota by spelling a name another way.
            whose = " ".join(str(values.get(quota.by)).casefold().split()) if quota.by else user.id
            self._demands.append((quota, (user.tenant, tool, quota.of, quota.per, quota.by, whose), amount))

    def excess(self) -> Excess | None:
        """The quota that stands in the call's way, if any. One that denies comes before one that asks."""
        found = []
        for quota, key, amount in self._demands:
            use = self._use(quota, key)
            is_charged = f"{self._effect}:{amount}" in use.effects
            if not is_charged and amount > Decimal(str(quota.limit)) - Decimal(use.total):
                found.append(Excess(quota, f"{self._tool} has a quota of {quota}, of which {use.total} is used."))
        return min(found, key=lambda excess: excess.quota.over != "deny", default=None)

    def charge(self) -> None:
        """Count the call, once. Hold the shelf alone from `excess` until this returns."""
        for quota, key, amount in self._demands:
            use = self._use(quota, key)
            if (charge := f"{self._effect}:{amount}") not in use.effects:
                effects = [*use.effects, charge][-_REMEMBERED:]
                self.shelf.put(key, _Use(use.period, str(Decimal(use.total) + amount), effects))

    def _use(self, quota: Quota, key: Key) -> _Use:
        period = datetime.fromtimestamp(self._clock(), UTC).strftime(_PERIODS[quota.per]) if quota.per else ""
        stored = _Use(*self.shelf.get(key) or [period])
        return stored if stored.period >= period else _Use(period)  # A clock that goes back gives nothing back.


def _amount(value: object) -> Decimal | None:
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        return None
    return amount if amount.is_finite() and amount >= 0 else None
