"""What callers pass: how `config` dicts combine, what the engine reads from one, and arguments' older names."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from lockgate.core.counts import checked_count
from lockgate.core.errors import UsageError, WrongType
from lockgate.graph.types import Config

F = TypeVar("F", bound=Callable[..., Any])

_OWN_KEYS = frozenset(
    [
        "callbacks",
        "configurable",
        "limits",
        "max_concurrency",
        "metadata",
        "recursion_limit",
        "run_id",
        "run_name",
        "tags",
    ]
)
# Taken for a value of the application's, one of these would leave a run with fewer bounds than its caller meant.
_RUN_OPTIONS = frozenset(["by", "dry_run", "grants", "interrupt_after", "interrupt_before", "tools", "user"])


def merge_configs(*configs: Config | None) -> Config:
    """Each config laid over those before it. A key that is none of a config's own is taken as `configurable`."""
    merged: Config = {}
    for config in filter(None, configs):
        for key, value in _dict("config", config).items():
            if key in _RUN_OPTIONS:
                raise UsageError(
                    f"{key!r} would have no effect in a config. Pass {key}= to the method that runs or reads the "
                    "graph, or if it is a value of your own, put it under 'configurable'."
                )
            if key not in _OWN_KEYS:
                key, value = "configurable", {key: value}
            if value is None:
                continue
            if key in ("configurable", "metadata"):
                value = {**merged.get(key, {}), **_dict(f"config's {key}", value)}
            elif key == "max_concurrency":
                checked_count(key, value, 0)
            elif key == "tags":
                if isinstance(value, str) or not isinstance(value, Iterable):
                    raise WrongType(f"The config's tags are {value!r}. Give a list of texts.")
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            merged[key] = value
    return merged


def _dict(name: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise WrongType(f'The {name} is {value!r}. Give a dict, as in {{"configurable": {{"thread_id": "t1"}}}}.')
    return value


def thread_in(config: Config) -> str | None:
    """The thread that a config names, if any."""
    thread = config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def required_thread(config: Config) -> str:
    """The thread that a config must name."""
    if (thread := thread_in(config)) is None:
        raise UsageError('A graph with a checkpointer needs a thread. Pass {"configurable": {"thread_id": ...}}.')
    return thread


def formerly(**renamed: str) -> Callable[[F], F]:
    """Let a function take its arguments under the names that older LangGraph programs use, given as old=new."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            for old in renamed.keys() & kwargs.keys():
                _deprecate(old, renamed[old])
                kwargs.setdefault(renamed[old], kwargs.pop(old))
            return function(*args, **kwargs)

        return cast(F, call)

    return decorate


def with_durability(options: Any) -> Any:
    """A run's options, with `durability` in place of the older `checkpoint_during`."""
    rest = dict(options)
    if (during := rest.pop("checkpoint_during")) is None:
        return rest
    if rest.get("durability"):
        raise UsageError("A run was given both `checkpoint_during` and `durability`. Keep only `durability`.")
    _deprecate("checkpoint_during", "durability")
    return rest | {"durability": "async" if during else "exit"}


def _deprecate(old: str, new: str) -> None:
    warnings.warn(f"`{old}` is deprecated. Use `{new}` instead.", DeprecationWarning, stacklevel=3)
