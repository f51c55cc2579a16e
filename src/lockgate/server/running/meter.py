"""Charges a run's use of models to its owner's day, as the run goes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lockgate.core.errors import ThreadNotFound
from lockgate.core.limits import Usage
from lockgate.core.users import User
from lockgate.gate.ledger import DEFAULTS
from lockgate.graph.session import Invocation
from lockgate.graph.types import Command
from lockgate.journal.annex import Place
from lockgate.journal.records import Result
from lockgate.journal.state import Ledger, ThreadState
from lockgate.server.access.accounts import Account
from lockgate.server.site import Site


class Meter:
    """Reads the ledger of a thread's latest run, and charges what is new in it."""

    def __init__(self, site: Site, owner: User) -> None:
        self._site, self._owner = site, owner
        self._read: tuple[str | None, Usage] | None = None

    def begin(self, account: Account, call: Invocation, state: ThreadState) -> dict[str, float]:
        """The call's limits, lowered to what is left of the day. Raises `TooMany` if that is nothing."""
        left, limits = self._site.spend.left(account), dict(call.limits)
        self._read = self._read or _reading(state)
        begins = call.is_fork or not (call.input is None or isinstance(call.input, Command))
        goes_on = not begins and state.run and state.run.status != "done"
        spent = _reading(state)[1] if goes_on else Usage()
        room = {"cost": float(spent.cost) + left.cost, "tokens": spent.input_tokens + spent.output_tokens + left.tokens}
        for name, most in room.items():
            usual = limits.get(name, DEFAULTS[name])
            if most < usual or (goes_on and state.run and name in state.run.limits):  # Yesterday's may be lower.
                limits[name] = min(most, usual)
        return limits

    def charge_so_far(self, state: ThreadState, *, is_capped: bool = True) -> None:
        """Charge what is new. Raises `TooMany` if the owner's runs have, together, used up the day."""
        before, now = self._since(state)
        if (before.input_tokens, before.output_tokens) != (now[1].input_tokens, now[1].output_tokens):
            self._site.spend.add(self._owner, before, now[1])
            self._read = now
            if is_capped and (account := self._site.accounts.find(self._owner)):
                self._site.spend.left(account)

    def charge_rest(self, state: ThreadState, *, has_ended: bool) -> None:
        """Charge what is new, as a part of the transaction that ends the turn."""
        before, now = self._since(state)
        self._site.spend.add(self._owner, before, now[1], runs=int(has_ended))

    def _since(self, state: ThreadState) -> tuple[Usage, tuple[str | None, Usage]]:
        now = _reading(state)
        run, before = self._read or now
        return before if run == now[0] else Usage(), now


def _reading(state: ThreadState) -> tuple[str | None, Usage]:
    return (state.run.id, state.run.usage) if state.run else (None, Usage())


@contextmanager
def charging_edit(site: Site, account: Account, place: Place) -> Iterator[None]:
    """Charge what models use on a thread within the block. Raises `TooMany` at once if the day is used up."""
    site.spend.left(account)
    first = site.annex.length(place.number) + 1
    try:
        yield
    finally:
        used = Ledger()
        with suppress(ThreadNotFound):
            for record, _ in site.journal.read(place.name, place.owner)[0].replay_from(first):
                if isinstance(record.body, Result) and record.body.usage:
                    used.spend(*record.body.usage)
        usage = Usage(input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost=used.cost)
        site.spend.add(account.user, Usage(), usage)
