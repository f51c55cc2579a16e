"""Lets a runnable that a node calls inherit the node's config, without the node passing it on.

LangChain reads the config to inherit from a context variable. Setting that for each task would tax every step of
every graph, so it is set once for a graph, to a mapping that works the config out when it is read.
"""

from __future__ import annotations

import sys
from collections.abc import ItemsView, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import config as configs

from lockgate.compat.langchain.runnables import run_config
from lockgate.compat.langchain.wrapping import wrap
from lockgate.core import adapters
from lockgate.gate.scope import current
from lockgate.graph.frame import task_of

_DISPATCHERS = (dispatch_custom_event.__code__, adispatch_custom_event.__code__)


class _NodesConfig(Mapping[str, Any]):
    """The config of whichever node reads it."""

    def __getitem__(self, key: str) -> Any:
        return self.copy()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def items(self) -> ItemsView[str, Any]:
        return self.copy().items()

    def copy(self) -> dict[str, Any]:
        return {} if current.get() is None else dict(run_config())


@contextmanager
def _inheriting() -> Iterator[None]:
    variable: Any = configs.var_child_runnable_config
    token = variable.set(_NodesConfig())
    try:
        yield
    finally:
        with suppress(ValueError):  # A stream that is dropped is closed from another context.
            variable.reset(token)


def _manager(start: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A custom event needs a run to belong to, and takes the node's task. A tracer must not be given that parent."""
    manager, scope = start(*args, **kwargs), current.get()
    if scope is not None and manager.parent_run_id is None and sys._getframe(2).f_code in _DISPATCHERS:
        manager.parent_run_id = UUID(task_of(scope).id)
    return manager


def install() -> None:
    """Have each graph offer its nodes' configs."""
    adapters.around_graphs = _inheriting
    wrap(configs, get_callback_manager_for_config=_manager, get_async_callback_manager_for_config=_manager)
