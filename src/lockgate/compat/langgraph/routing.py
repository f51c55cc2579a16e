"""Finds the conversation in a state of any form, and routes on its last message."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from lockgate.core.errors import UsageError
from lockgate.graph.types import END


def messages_in(state: Any, key: str = "messages") -> Any:
    """The messages of a dict, of an object or of a bare list. None if it has none."""
    if isinstance(state, list):
        return state
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A conditional edge: to the node "tools" if the last message calls any, and otherwise to END."""
    if not (messages := messages_in(state, messages_key)):
        raise UsageError(f"No messages found in input state to tool_edge. Keep them under the key {messages_key!r}.")
    return "tools" if getattr(messages[-1], "tool_calls", None) else END
