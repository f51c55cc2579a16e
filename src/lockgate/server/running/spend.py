"""What each user has spent each day, and how much they may."""

from __future__ import annotations

import secrets
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from lockgate.core.limits import Usage
from lockgate.core.users import User
from lockgate.journal.annex import Annex
from lockgate.server.access.accounts import Account
from lockgate.server.refusals import TooMany
from lockgate.server.settings import ServerSettings

_DAY = 86_400
_PER_DOLLAR = 10**9

_ADD = """INSERT INTO lockgate_spend VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (tenant, owner, day) DO UPDATE
          SET runs = lockgate_spend.runs + ?4, input_tokens = lockgate_spend.input_tokens + ?5,
              output_tokens = lockgate_spend.output_tokens + ?6, cost = lockgate_spend.cost + ?7"""


class Day(NamedTuple):
    """One user's day in UTC. `cost` is in US dollars, and omits the calls of models that have no known price."""

    day: date
    runs: int
    input_tokens: int
    output_tokens: int
    cost: Decimal


class Allowance(NamedTuple):
    """An amount of each thing that is capped."""

    cost: float
    tokens: int


class Spend:
    """The ledger of days."""

    def __init__(self, annex: Annex, settings: ServerSettings) -> None:
        self._annex, self._settings = annex, settings

    def add(self, user: User, before: Usage, after: Usage, *, runs: int = 0) -> None:
        """Charge a user for what a run has used between two readings. In a transaction, do it last."""
        tokens = after.input_tokens - before.input_tokens, after.output_tokens - before.output_tokens
        cost = int(after.cost * _PER_DOLLAR) - int(before.cost * _PER_DOLLAR)
        if runs or cost or any(tokens):
            # All of a user's runs write this row. A frozen worker's connections would stay in the queue for the
            # row's own lock, and each sit on it in turn. They leave the queue for a subject.
            with self._annex.transaction(f"spend\n{user.tenant}\n{user.id}"):
                self._annex.run(_ADD, user.tenant, user.id, self._today(), runs, *tokens, cost)

    def disown(self, user: User) -> None:
        """Take an erased user's name off their days, which still count for their tenant."""
        query = "UPDATE lockgate_spend SET owner = ? WHERE tenant = ? AND owner = ?"
        self._annex.run(query, f"(erased {secrets.token_hex(4)})", user.tenant, user.id)

    def days(self, user: User, count: int) -> list[Day]:
        """Those of the last days on which a user ran anything, the latest first."""
        query = """SELECT day, runs, input_tokens, output_tokens, cost FROM lockgate_spend
                   WHERE tenant = ? AND owner = ? AND day > ? ORDER BY day DESC"""
        return [_day(*row) for row in self._annex.all(query, user.tenant, user.id, self._today() - count)]

    def days_in(self, tenant: str, count: int, most: int) -> list[tuple[str, Day]]:
        """The same for all of a tenant's users, each day with its user's id."""
        query = """SELECT owner, day, runs, input_tokens, output_tokens, cost FROM lockgate_spend
                   WHERE tenant = ? AND day > ? ORDER BY day DESC, owner LIMIT ?"""
        return [(owner, _day(*row)) for owner, *row in self._annex.all(query, tenant, self._today() - count, most)]

    def totals(self) -> tuple[int, int, float]:
        """The runs, tokens and cost of all users on all days."""
        query = "SELECT sum(runs), sum(input_tokens + output_tokens), sum(cost) FROM lockgate_spend"
        runs, tokens, cost = (int(total or 0) for total in self._annex.all(query)[0])
        return runs, tokens, cost / _PER_DOLLAR

    def caps(self, account: Account) -> Allowance:
        """What a user may spend in a day."""
        return Allowance(
            self._settings.daily_cost if account.daily_cost is None else account.daily_cost,
            self._settings.daily_tokens if account.daily_tokens is None else account.daily_tokens,
        )

    def left(self, account: Account) -> Allowance:
        """What a user may yet spend today. Raises `TooMany` if that is nothing."""
        caps, days = self.caps(account), self.days(account.user, 1)
        cost, tokens = sum(day.cost for day in days), sum(day.input_tokens + day.output_tokens for day in days)
        left = Allowance(caps.cost - float(cost), caps.tokens - tokens)
        if min(left) > 0:
            return left
        cap = f"daily_cost of ${caps.cost:g}" if left.cost <= 0 else f"daily_tokens of {caps.tokens:,}"
        raise TooMany(
            f"{account.user.id!r} has reached their {cap}. Wait for midnight in UTC, or have an admin raise it.",
            _DAY - self._annex.now() % _DAY,
        )

    def _today(self) -> int:
        return int(self._annex.now() // _DAY)


def _day(day: int, runs: int, read: int, written: int, cost: int) -> Day:
    return Day(date(1970, 1, 1) + timedelta(day), runs, read, written, Decimal(cost) / _PER_DOLLAR)
