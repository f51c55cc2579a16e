"""Holds a run, and each sub-agent within it, to its limits."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from lockgate.core.limits import Limits
from lockgate.isolation.halt import Halted
from lockgate.journal.records import Actor, Category
from lockgate.journal.state import RunState

DEFAULTS: Mapping[str, float] = asdict(Limits())

_NEVER = float("inf")

ROOT_CAPS = {name: value for name, value in DEFAULTS.items() if name != "tool_timeout"}
"""The caps of a run that names no limits. A tool may declare a longer timeout than the default."""


class OverLimit(Halted):
    """An account has used up the limit named in `reason`."""

    def __init__(self, limit: str, cap: float, account: Account) -> None:
        super().__init__(limit)
        self.cap, self.account = cap, account

    def __str__(self) -> str:
        return f"reached its limit of {self.reason}={self.cap:g}"


class Account:
    """The limits of a run, or of a sub-agent, which is also held to those of every account above it."""

    __slots__ = ("_opened", "actor", "caps", "deadline", "depth", "parent", "steps")

    def __init__(self, actor: Actor, caps: Mapping[str, float], parent: Account | None = None) -> None:
        self.actor, self.caps, self.parent = actor, caps, parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.steps = 0
        self._opened = time.monotonic()
        self.deadline = self._opened + caps.get("seconds", _NEVER)

    def chain(self) -> Iterator[Account]:
        """This account, then each one above it."""
        account: Account | None = self
        while account is not None:
            yield account
            account = account.parent

    def cap(self, limit: str) -> float:
        """The tightest value that any account in the chain gives a limit."""
        own = self.caps.get(limit, _NEVER)
        return own if self.parent is None else min(own, self.parent.cap(limit))

    def tool_timeout(self, declared: float | None) -> float:
        """How long to wait for a tool. Its own timeout replaces the default, but not a limit that was set."""
        cap = self.cap("tool_timeout")
        return min(cap, declared or (DEFAULTS["tool_timeout"] if cap == _NEVER else cap))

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
            # A reply's size is not known beforehand, so a model call needs only that something is left.
            is_model = category == "model"
            account._allow("tokens", ledger.input_tokens + ledger.output_tokens + is_model)
            if ledger.cost or is_model:
                account._allow("cost", math.nextafter(ledger.cost, _NEVER) if is_model else float(ledger.cost))
            if is_model:
                account._allow("model_calls", ledger.model_calls + 1)
            elif category == "agent":
                account._allow("depth", self.depth - account.depth + 1)
            if tool_call is not None:
                account._allow("tool_calls", ledger.tool_calls + 1)
                if category == "action":
                    account._allow("actions", ledger.actions + 1)
                account._allow("repeats", repeats + 1)

    def _allow(self, limit: str, wanted: float) -> None:
        if wanted > self.caps.get(limit, _NEVER):
            raise OverLimit(limit, self.caps[limit], self)
