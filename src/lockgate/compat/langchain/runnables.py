"""LangChain's runnables as nodes and as conditional edges, and the config that a run hands them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool, Tool

from lockgate.gate.scope import current
from lockgate.graph.frame import Task, task_of
from lockgate.graph.functions import hints_of, named_in
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.runtime import get_config
from lockgate.isolation.drivers import Driver, SyncDriver


def run_config() -> RunnableConfig:
    """The calling node's config, for a runnable."""
    scope = current.get()
    assert scope is not None
    config = {key: value for key, value in get_config().items() if key not in ("run_id", "run_name")}
    # LangChain would fill in its own 25, and a graph that it passes the config on to would stop there.
    config.setdefault("recursion_limit", max(1, int(task_of(scope).run.account.caps["steps"])))
    return cast(RunnableConfig, config)


def with_handlers(callbacks: Any, more: Iterable[BaseCallbackHandler] = ()) -> Any:
    """A call's callbacks, with `more` and with those that the graph's caller gave. A node need not pass them on."""
    outer = get_config().get("callbacks")
    handlers = [*(outer.handlers if isinstance(outer, BaseCallbackManager) else outer or ()), *more]
    if not isinstance(callbacks, BaseCallbackManager):
        return [*(callbacks or ()), *(handler for handler in handlers if handler not in (callbacks or ()))]
    callbacks = callbacks.copy()
    for handler in handlers:
        callbacks.add_handler(handler, inherit=False)
    return callbacks


async def call(runnable: Any, input: Any, driver: Driver) -> Any:
    """Invoke a runnable in the way that suits the driver, or in the only way that it has."""
    is_async = not isinstance(driver, SyncDriver) or is_async_only(runnable)
    return await driver.call(partial(runnable.ainvoke if is_async else runnable.invoke, input, run_config()), is_async)


def is_async_only(runnable: Any) -> bool:
    """Whether a part of `runnable` was made from an async function alone."""
    for part in _parts(runnable):
        if isinstance(part, RunnableLambda | StructuredTool | Tool) and getattr(part, "func", None) is None:
            return True
    return False


def types_in(runnable: Any) -> list[object]:
    """Type hints for what the application's functions within a runnable may return."""
    hints: list[object] = []
    for part in _parts(runnable):
        if isinstance(part, NativeNode):
            hints += part.stored_types()
            continue
        hints += _classes_of(part)
        for fn in _functions_of(part):
            named = named_in(fn)
            hints += [*hints_of(fn).all, *named.classes, *(t for graph in named.graphs for t in graph.stored_types())]
    return hints


def contents_of(runnable: Any) -> list[Any]:
    """The functions within a runnable, and the classes that it parses into."""
    return [found for part in _parts(runnable) for found in (*_functions_of(part), *_classes_of(part))]


def _classes_of(part: Any) -> list[type]:
    fields = getattr(part, "__dict__", {})
    tools = fields["tools"] if isinstance(fields.get("tools"), list) else ()
    bound = fields["kwargs"].values() if isinstance(fields.get("kwargs"), dict) else ()
    named = (fields.get("pydantic_object"), fields.get("args_schema"), *tools, *bound)
    return [cls for cls in named if isinstance(cls, type)]


def _functions_of(part: Any) -> Iterator[Callable[..., Any]]:
    functions = [getattr(part, "__dict__", {}).get(name) for name in ("func", "afunc", "coroutine")]
    return filter(callable, [*functions, part._run if isinstance(part, BaseTool) else None])


def _parts(runnable: Any) -> Iterator[Any]:
    yield runnable
    fields = getattr(runnable, "__dict__", {})
    inner = [fields.get(name) for name in ("bound", "runnable", "first", "last", "mapper")]
    for part in (*inner, *(fields.get("middle") or ()), *(fields.get("steps__") or {}).values()):
        if isinstance(part, Runnable):
            yield from _parts(part)


class RunnableNode(NativeNode):
    """A node that invokes a runnable with the state."""

    def __init__(self, runnable: Runnable[Any, Any]) -> None:
        self.name, self._runnable = runnable.get_name(), runnable

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        return await call(self._runnable, input, driver)

    def stored_types(self) -> Iterable[object]:
        return types_in(self._runnable)

    def gated_tools(self) -> Iterable[Any]:
        return [tool for part in _parts(self._runnable) if isinstance(part, NativeNode) for tool in part.gated_tools()]

    def settle(self, task: Task) -> Any:
        """That of a tool node that has been given fallbacks, retries or a config."""
        inner: Any = self._runnable
        while not isinstance(inner, NativeNode | None):
            inner = vars(inner).get("runnable") or vars(inner).get("bound")
        return inner.settle(task) if inner else None

    def subgraph(self) -> Plan | None:
        functions = (fn for part in _parts(self._runnable) for fn in _functions_of(part))
        return next((graph.subgraph() for fn in functions for graph in named_in(fn).graphs), None)


def as_plain_function(runnable: Runnable[Any, Any]) -> Callable[[Any], Any]:
    """A runnable as a function of the state."""

    def invoke(state: Any) -> Any:
        return runnable.invoke(state, run_config())

    async def ainvoke(state: Any) -> Any:
        return await runnable.ainvoke(state, run_config())

    return ainvoke if is_async_only(runnable) else invoke
