"""Loads the agent that `app.py:agent` or `package.module:agent` names."""

from __future__ import annotations

from pathlib import Path

from lockgate.agent.agent import Agent
from lockgate.cli.failures import DEBUG_OFFER
from lockgate.core.errors import UsageError
from lockgate.core.loading import load_module
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph


def load_agent(target: str) -> Agent:
    """Import the target's code, and return its agent. Every way in which that fails is a `UsageError`."""
    source, _, name = target.rpartition(":")
    if not source or not name.isidentifier():
        raise UsageError(f"{target!r} does not name an agent. Write FILE.py:NAME or MODULE:NAME, as in app.py:agent.")
    module = load_module(source, Path(), DEBUG_OFFER)
    agents = [key for key, value in vars(module).items() if isinstance(value, Agent)]
    offer = f"Its agents: {', '.join(agents)}." if agents else "Define one at its top level: agent = Agent(...)."
    if not hasattr(module, name):
        raise UsageError(f"{source} has no {name!r}. {offer}")
    found = getattr(module, name)
    if isinstance(found, StateGraph | CompiledStateGraph):
        raise UsageError(f"{target} is a graph, and must be an Agent. Run a graph from Python, with invoke(). {offer}")
    if not isinstance(found, Agent):
        raise UsageError(f"{target} is of type {type(found).__name__}, and must be an Agent. {offer}")
    return found
