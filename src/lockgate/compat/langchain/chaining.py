"""Lets a compiled graph be a link in a chain, as in `prompt | graph | parser`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSequence

from lockgate.compat.langchain.wrapping import wrap
from lockgate.graph.compiled import CompiledStateGraph

_BORROWED = ("__or__", "__ror__", "pipe", "pick", "assign", "map", "with_retry", "with_fallbacks")


def _as_runnable(graph: CompiledStateGraph[Any]) -> Runnable[Any, Any]:
    def invoke(input: Any, config: RunnableConfig) -> Any:
        return graph.invoke(input, dict(config))

    async def ainvoke(input: Any, config: RunnableConfig) -> Any:
        return await graph.ainvoke(input, dict(config))

    return RunnableLambda(invoke, ainvoke, name=graph.name)


def _borrowed(name: str) -> Callable[..., Any]:
    return lambda graph, *args, **kwargs: getattr(_as_runnable(graph), name)(*args, **kwargs)


def _then(start: Any, runnable: Any, other: Any) -> Any:
    return start(runnable, _as_runnable(other) if isinstance(other, CompiledStateGraph) else other)


def install() -> None:
    """Give graphs the methods that compose runnables."""
    for cls in (RunnableSequence, Runnable):
        wrap(cls, __or__=_then)
    for name in _BORROWED:
        setattr(CompiledStateGraph, name, _borrowed(name))
