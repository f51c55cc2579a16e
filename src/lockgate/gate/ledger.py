"""Holds a run, and each sub-agent within it, to its limits."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import asdict

from lockgate.core import settings
from lockgate.core.limits import Limits
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.slots import Slots
from lockgate.journal.records import Actor, Category
from lockgate.journal.state import RunState

DEFAULTS: Mapping[str, float] = asdict(Limits())

_NEVER = float("inf")
_NO_CEILINGS: Mapping[str, float] = {}

ROOT_CAPS = {name: value for name, value in DEFAULTS.items() if name != "tool_timeout"}
"""The caps of a run that names no limits. A tool may declare a longer timeout than the default."""


class OverLimit(Halted):
    """An account has used up the limit named in `reason`."""

    def __init__(self, limit: str, cap: float, account: Account) -> None:
        super().__init__(limit)
        self.cap, self.account = cap, account

    def __str__(self) -> str:
        whose = "the operator's ceiling" if self.account.is_at_ceiling(self.reason) else "its limit"
        return f"reached {whose} of {self.reason}={self.cap:g}"

    @property
    def advice(self) -> str:
        """How to allow more, as a sentence."""
        if self.account.is_at_ceiling(self.reason):
            return ceiling_advice(self.reason)
        return f"Pass limits=Limits({self.reason}=...) to allow more."


def ceiling_advice(limit: str) -> str:
    """Where a ceiling is raised, as a sentence."""
    return f"No `limits=` can exceed it; raise it in {settings.file()}, or in LOCKGATE_CEILINGS_{limit.upper()}."


class _InnerSlots:
    """A sub-agent's own slots. Each holder also takes one of those above."""

    def __init__(self, count: int, above: Slots | _InnerSlots) -> None:
        self._own, self._above = Slots(count), above

    async def acquire(self, driver: Driver, halt: Halt) -> None:
        await self._own.acquire(driver, halt)
        try:
            await self._above.acquire(driver, halt)
        except BaseException:
            self._own.release()
            raise

    def release(self) -> None:
        self._above.release()
        self._own.release()


class Account:
    """The limits of a run, or of a sub-agent, which is also held to those of every account above it.

    A run's own account takes the operator's `ceilings`, and so they bind all that is under it.
    """

    __slots__ = ("_opened", "actor", "caps", "ceilings", "deadline", "depth", "parent", "slots", "steps")

    def __init__(
        self,
        actor: Actor,
        caps: Mapping[str, float],
        parent: Account | None = None,
        ceilings: Mapping[str, float] = _NO_CEILINGS,
    ) -> None:
        if ceilings:
            caps = {name: min(cap, ceilings.get(name, _NEVER)) for name, cap in caps.items()}
        self.actor, self.caps, self.parent = actor, caps, parent
        self.ceilings: Mapping[str, float] = parent.ceilings if parent else ceilings
        self.depth: int = parent.depth + 1 if parent else 0
        self.steps = 0
        self._opened = time.monotonic()
        self.deadline = self._opened + caps.get("seconds", _NEVER)
        self.slots: Slots | _InnerSlots = self._slots()

    def _slots(self) -> Slots | _InnerSlots:
        if self.parent is None:
            return Slots(int(self.caps.get("concurrency", DEFAULTS["concurrency"])))
        own = self.caps.get("concurrency")
        return self.parent.slots if own is None else _InnerSlots(int(own), self.parent.slots)

    @property
    def agent(self) -> str:
        """The name of the agent or graph whose account this is."""
        return self.actor.name.partition(":")[2]

    def is_at_ceiling(self, limit: str) -> bool:
        """Whether asking for a higher limit would not help."""
        return limit in self.ceilings and self.caps.get(limit, _NEVER) >= self.ceilings[limit]

    def chain(self) -> list[Account]:
        """This account, then each one above it."""
        return [self, *self.parent.chain()] if self.parent else [self]

    def cap(self, limit: str) -> float:
        """The tightest value that any account in the chain gives a limit."""
        own = self.caps.get(limit, _NEVER)
        return own if self.parent is None else min(own, self.parent.cap(limit))

    def tool_timeout(self, declared: float | None) -> float:
        """How long to wait for a tool. Its own timeout replaces the default, but not a limit that was set."""
        cap = self.cap("tool_timeout")
        wanted = declared or (DEFAULTS["tool_timeout"] if cap == _NEVER else cap)
        return min(wanted, cap, self.ceilings.get("tool_timeout", _NEVER))

    def seconds_left(self) -> float:
        """The time until the nearest deadline. Raises `OverLimit` if that has passed."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OverLimit("seconds", self.caps["seconds"], self)
        return left if self.parent is None else min(left, self.parent.seconds_left())

    def carry_over(self, steps: int, seconds: float) -> None:
        """Start from what was spent before a pause."""
        self.steps = steps
        self._opened -= seconds
        self.deadline -= seconds

    @property
    def seconds(self) -> float:
        """The active time spent so far."""
        return time.monotonic() - self._opened

    def take_step(self) -> None:
        """Count a step, or raise `OverLimit`."""
        if self.steps >= self.caps.get("steps", _NEVER):
            raise OverLimit("steps", self.caps["steps"], self)
        if time.monotonic() >= self.deadline:
            raise OverLimit("seconds", self.caps["seconds"], self)
        if self.parent is not None:
            self.parent.take_step()
        self.steps += 1

    def return_step(self) -> None:
        """Take back a step that did not finish, and will be counted when it is taken again."""
        for account in self.chain():
            account.steps -= 1

    def reserve(self, run: RunState, category: Category, tool_call: bytes | None) -> None:
        """Raise `OverLimit` unless there is room for one more effect.

        Recording the intent is what spends, so hold the log's lock over both. `tool_call` is the
        fingerprint of a tool call that has not been counted yet.
        """
        repeats = 0
        for account, ledger in zip(self.chain(), run.accounts(self.actor), strict=True):
            if account is self and ledger.last_call == tool_call:
                repeats = ledger.repeats
            tokens = ledger.input_tokens + ledger.output_tokens
            if category == "model":
                # A reply's size is not known beforehand. So each call under way holds as much as the largest so
                # far, and one more needs only that something is left.
                awaited = len(ledger.awaited)
                account.allow("tokens", tokens + awaited * ledger.most_tokens + 1)
                account.allow("cost", math.nextafter(float(ledger.cost) + awaited * ledger.most_cost, _NEVER))
                account.allow("model_calls", ledger.model_calls + 1)
            else:
                account.allow("tokens", tokens)
                if ledger.cost:
                    account.allow("cost", float(ledger.cost))
            if category == "agent":
                account.allow("depth", self.depth - account.depth + 1)
            if tool_call is not None:
                account.allow("tool_calls", ledger.tool_calls + 1)
                if category == "action":
                    account.allow("actions", ledger.actions + 1)
                account.allow("repeats", repeats + 1)

    def reserve_preview(self, run: RunState) -> None:
        """`reserve`, for a preview. Those are counted apart from the calls, against the same limit."""
        for account, ledger in zip(self.chain(), run.accounts(self.actor), strict=True):
            account.allow("tool_calls", ledger.previews + 1)

    def allow(self, limit: str, wanted: float) -> None:
        """Raise `OverLimit` unless this account may come to `wanted`, as it is about to."""
        if wanted > self.caps.get(limit, _NEVER):
            raise OverLimit(limit, self.caps[limit], self)
