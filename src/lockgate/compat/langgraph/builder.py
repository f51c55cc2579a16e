"""`StateGraph` with the older spellings that LangGraph still accepts, and `MessageGraph`."""

from __future__ import annotations

from typing import Annotated, Any, Self

from lockgate.compat.extras import has_langchain
from lockgate.compat.langgraph.savers import BaseCheckpointSaver
from lockgate.graph import builder
from lockgate.graph.compiled import CompiledStateGraph

if has_langchain():
    from lockgate.compat.langchain.messages import add_messages
else:
    from lockgate.graph.messages import add_messages  # type: ignore[assignment]


class StateGraph(builder.StateGraph[Any]):
    """A graph of nodes that read and update a shared state. See `lockgate.StateGraph`."""

    def __init__(self, state_schema: Any, context_schema: Any = None, **options: Any) -> None:
        options = _renamed(options, input="input_schema", output="output_schema")
        older = options.pop("config_schema", None)
        super().__init__(state_schema, context_schema or older, **options)

    def add_node(self, node: Any, action: Any = None, *, trace_policy: Any = None, **options: Any) -> Self:
        """Add a function, a runnable, a compiled graph or an agent. No node is traced, under any `trace_policy`."""
        return super().add_node(node, action, **_renamed(options, input="input_schema", retry="retry_policy"))

    def compile(self, checkpointer: Any = None, **options: Any) -> CompiledStateGraph[Any]:
        """Check the graph and freeze it."""
        graph = super().compile(checkpointer, **options)
        if isinstance(checkpointer, BaseCheckpointSaver):
            checkpointer.codec |= graph.plan.codec
        return graph


class MessageGraph(StateGraph):
    """A graph whose whole state is a list of messages."""

    def __init__(self) -> None:
        super().__init__(Annotated[list[Any], add_messages])


def _renamed(options: dict[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in options.items()}
