"""Lets a runnable that a node calls inherit the node's config, without the node passing it on.

LangChain reads the config to inherit from a context variable. Setting that for each task would tax every step of
every graph, so the variable is replaced with one that works the config out when it is asked.
"""

from __future__ import annotations

from contextvars import ContextVar, Token
from typing import Any

from langchain_core.runnables import config as configs

from lockgate.compat.langchain.runnables import run_config
from lockgate.gate.scope import current
from lockgate.graph.frame import Task, task_of


class _Inherited:
    def __init__(self, variable: ContextVar[Any]) -> None:
        self._variable, self.reset = variable, variable.reset
        self._last_set: ContextVar[tuple[Any, Task | None]] = ContextVar("lockgate_config", default=(None, None))

    def get(self, *default: Any) -> Any:
        config, task = self._variable.get(*default), _task()
        known, setter = self._last_set.get()
        # A config that was set on the way to this task is its caller's, and names the caller's node.
        return run_config() if task and (config is None or (config is known and setter is not task)) else config

    def set(self, config: Any) -> Token[Any]:
        self._last_set.set((config, _task()))
        return self._variable.set(config)


def _task() -> Task | None:
    return None if (scope := current.get()) is None else task_of(scope)


def install() -> None:
    """Replace the variable."""
    configs.var_child_runnable_config = _Inherited(configs.var_child_runnable_config)  # type: ignore[assignment]
