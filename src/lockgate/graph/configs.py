"""The `config` dict that callers pass: how several combine, and what the engine reads from one."""

from __future__ import annotations

from lockgate.core.errors import UsageError
from lockgate.graph.types import Config

_OWN_KEYS = frozenset(
    ["callbacks", "configurable", "max_concurrency", "metadata", "recursion_limit", "run_id", "run_name", "tags"]
)


def merge_configs(*configs: Config | None) -> Config:
    """Each config laid over those before it. A key that is none of a config's own is taken as `configurable`."""
    merged: Config = {}
    for config in filter(None, configs):
        for key, value in config.items():
            if key not in _OWN_KEYS:
                key, value = "configurable", {key: value}
            if value is None:
                continue
            if key in ("configurable", "metadata"):
                value = {**merged.get(key, {}), **value}
            elif key == "tags":
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            merged[key] = value
    return merged


def thread_in(config: Config) -> str | None:
    """The thread that a config names, if any."""
    thread = config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def required_thread(config: Config) -> str:
    """The thread that a config must name."""
    if (thread := thread_in(config)) is None:
        raise UsageError('A graph with a checkpointer needs a thread. Pass {"configurable": {"thread_id": ...}}.')
    return thread
