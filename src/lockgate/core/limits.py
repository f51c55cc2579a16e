"""How much a run may do, and how much it has done."""

from __future__ import annotations

from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, Self

from lockgate.core.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The budget that a run shares with everything it starts, across pauses and crashes.

    Only the fields that you name take effect: limits given to a run adjust the agent's, and limits
    given to `resume` adjust the run's.
    """

    steps: int = 1_000
    model_calls: int = 50
    tool_calls: int = 200
    actions: int = 25
    tokens: int = 1_000_000
    cost: float | Decimal = 5.0
    seconds: float = 600
    model_timeout: float = 120
    tool_timeout: float = 60
    depth: int = 5
    concurrency: int = 16
    repeats: int = 5
    output_retries: int = 3

    def __new__(cls, **given: Any) -> Self:
        self = super().__new__(cls)
        self.__dict__["_named"] = tuple(given)
        return self

    def __post_init__(self) -> None:
        for name in self.__dict__["_named"]:
            value = getattr(self, name)
            is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
            least = 1 if name in ("concurrency", "repeats") else 0
            if not is_number or not Decimal(value).is_finite() or not least <= value < 10**15:
                raise UsageError(f"Limits.{name} must be a finite number, {least} or more, not {value!r}.")
            if name.endswith("_timeout") and not value:  # The call would start, and be given up at once.
                raise UsageError(f"Limits.{name} must be seconds above 0.")

    def named(self) -> dict[str, float]:
        """The fields that were given, as plain numbers.

        :meta private:
        """
        given = ((f.name, getattr(self, f.name)) for f in fields(self) if f.name in self.__dict__["_named"])
        return {name: float(value) if isinstance(value, Decimal) else value for name, value in given}


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run and its sub-agents have used. `cost` is in US dollars, and omits `unpriced_calls`."""

    steps: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    actions: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)
    unpriced_calls: int = 0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens
