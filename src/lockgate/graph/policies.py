"""What may be said about how a node runs: when to try it again, how long to wait for it, and whether to cache it."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.counts import checked_count
from lockgate.core.errors import LockgateError, ModelError, NodeTimeoutError, UsageError
from lockgate.graph.foreign import refuse_langgraphs

Seconds: TypeAlias = float | timedelta

_MISTAKES = (
    ArithmeticError,
    ImportError,
    LockgateError,
    LookupError,
    NameError,
    OSError,
    ReferenceError,
    RuntimeError,
    StopAsyncIteration,
    StopIteration,
    SyntaxError,
    TypeError,
    ValueError,
)


def default_retry_on(error: Exception) -> bool:
    """Whether trying again could help: not after a bug, a refusal, or an HTTP status below 500."""
    if isinstance(error, ConnectionError | ModelError | NodeTimeoutError):
        return True
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status >= 500 if isinstance(status, int) else not isinstance(error, _MISTAKES)


class RetryPolicy(NamedTuple):
    """Runs a node again after an error, waiting longer each time. Its calls that succeeded replay.

    `retry_on` is an exception class, several, or a function of the error. `jitter` adds up to one more interval.
    """

    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    max_attempts: int = 3
    jitter: bool = True
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = default_retry_on

    def covers(self, error: Exception) -> bool:
        """Whether this policy is the one for `error`.

        :meta private:
        """
        if isinstance(self.retry_on, Sequence):
            return isinstance(error, tuple(self.retry_on))
        return isinstance(error, self.retry_on) if isinstance(self.retry_on, type) else self.retry_on(error)

    def delay(self, failures: int) -> float:
        """The seconds to wait after that many failed attempts.

        :meta private:
        """
        interval = min(self.max_interval, self.initial_interval * self.backoff_factor ** min(failures - 1, 64))
        return interval + (random.uniform(0, min(1, interval)) if self.jitter else 0)


@dataclass(frozen=True, kw_only=True)
class TimeoutPolicy:
    """Bounds each attempt at a node: in all, and since its last sign of life.

    `runtime.heartbeat()` is such a sign. With `refresh_on="auto"`, so is anything that it streams or starts.
    """

    run_timeout: Seconds | None = None
    idle_timeout: Seconds | None = None
    refresh_on: Literal["auto", "heartbeat"] = "auto"


class Timeout(NamedTuple):
    """A checked `TimeoutPolicy`, in seconds."""

    run: float | None
    idle: float | None
    auto: bool

    @staticmethod
    def of(given: Seconds | TimeoutPolicy | Timeout | None) -> Timeout | None:
        """What a `timeout` argument means."""
        if given is None or isinstance(given, Timeout):
            return given
        policy = given if isinstance(given, TimeoutPolicy) else TimeoutPolicy(run_timeout=given)
        if policy.refresh_on not in ("auto", "heartbeat"):
            raise UsageError(f"refresh_on must be 'auto' or 'heartbeat', not {policy.refresh_on!r}.")
        if policy.run_timeout is None and policy.idle_timeout is None:
            raise UsageError("A TimeoutPolicy bounds nothing. Set run_timeout or idle_timeout.")
        return Timeout(_seconds(policy.run_timeout), _seconds(policy.idle_timeout), policy.refresh_on == "auto")


@dataclass(frozen=True, kw_only=True)
class CachePolicy:
    """Reuses a node's result for `ttl` seconds, for the same user and input. `key_func` says what is the same."""

    key_func: Callable[..., str | bytes] | None = None
    ttl: float | None = None


@dataclass(frozen=True, slots=True)
class NodeError:
    """What an error handler is told, if it has a parameter `error`."""

    node: str
    error: BaseException


@dataclass(frozen=True, slots=True)
class Policies:
    """All the policies of one node."""

    retry: tuple[RetryPolicy, ...] | None = None
    cache: CachePolicy | None = None
    timeout: Timeout | None = None

    @staticmethod
    def of(retry: Any, cache: Any, timeout: Any) -> Policies | None:
        """The arguments that nodes, tasks and entrypoints share, checked. None if none was given."""
        if retry is not None:
            retry = tuple(retry) if isinstance(retry, list) or type(retry) is tuple else (retry,)
            refuse_langgraphs(*retry)
            if not all(isinstance(policy, RetryPolicy) for policy in retry):
                raise UsageError(f"retry_policy must be a RetryPolicy or a list of them, not {retry!r}.")
            for policy in retry:
                _check_retry(policy)
        refuse_langgraphs(cache, timeout)
        if not isinstance(cache, CachePolicy | None):
            raise UsageError(f"cache_policy must be a CachePolicy, not {cache!r}.")
        if cache is not None and cache.ttl is not None:
            _check_amount("CachePolicy's ttl", cache.ttl)
        policies = Policies(retry, cache, Timeout.of(timeout))
        return None if policies == Policies() else policies

    def over(self, defaults: Policies) -> Policies:
        """These policies, with the defaults for those that are not set."""
        retry = defaults.retry if self.retry is None else self.retry
        return Policies(retry, self.cache or defaults.cache, self.timeout or defaults.timeout)


def _check_retry(policy: RetryPolicy) -> None:
    """A mistake in one would otherwise show only once its node had failed."""
    checked_count("RetryPolicy's max_attempts", policy.max_attempts, 0)
    for name in ("initial_interval", "backoff_factor", "max_interval"):
        _check_amount(f"RetryPolicy's {name}", getattr(policy, name))
    kinds = policy.retry_on
    if not (callable(kinds) or (isinstance(kinds, Sequence) and all(isinstance(kind, type) for kind in kinds))):
        raise UsageError(f"RetryPolicy's retry_on is {kinds!r}. Give an exception class, several, or a function.")


def _check_amount(name: str, amount: object) -> None:
    if not (isinstance(amount, int | float) and amount >= 0):
        raise UsageError(f"{name} must be a number, 0 or more, not {amount!r}.")


def _seconds(given: Seconds | None) -> float | None:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise UsageError(f"A timeout must be greater than 0 seconds, not {given!r}.")
    return seconds
