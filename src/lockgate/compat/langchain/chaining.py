"""Makes a compiled graph a runnable, so that it can be a link in a chain, a fallback or a tool."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.runnables import Runnable

from lockgate.gate.scope import current
from lockgate.graph.compiled import CompiledStateGraph


def _needs_order(graph: Any, inputs: Sequence[Any], config: Any) -> bool:
    """Whether inputs must take turns on a thread, or keep their places in a run. LangChain's pool does neither."""
    configs = config if isinstance(config, Sequence) else [config] * len(inputs)
    return current.get() is not None or len(graph._queues(configs)) < len(configs)


def _as_completed(graph: Any, inputs: Sequence[Any], config: Any = None, **options: Any) -> Iterator[Any]:
    """`batch`, giving each result with its index as it ends. Inside a run, or on one thread, they come in order."""
    if _needs_order(graph, inputs, config):
        yield from enumerate(graph.batch(inputs, config, **options))
    else:
        yield from Runnable.batch_as_completed(graph, inputs, config, **options)


async def _aas_completed(graph: Any, inputs: Sequence[Any], config: Any = None, **options: Any) -> AsyncIterator[Any]:
    """`batch_as_completed`, on the running event loop."""
    if _needs_order(graph, inputs, config):
        for pair in enumerate(await graph.abatch(inputs, config, **options)):
            yield pair
    else:
        async for pair in Runnable.abatch_as_completed(graph, inputs, config, **options):
            yield pair


def install() -> None:
    """Give graphs the base class of runnables. Their own methods come first."""
    graph: Any = CompiledStateGraph
    graph.__bases__ = (graph.__base__, Runnable)
    graph.batch_as_completed, graph.abatch_as_completed = _as_completed, _aas_completed
