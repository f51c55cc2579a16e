"""Loads the agent or the flow that `app.py:agent` or `package.module:agent` names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from lockgate.agent.runner import Runner
from lockgate.cli.failures import DEBUG_OFFER
from lockgate.core.errors import UsageError
from lockgate.core.loading import load_module
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph


def is_flow_file(target: str) -> bool:
    """Whether a target is a flow's data, and not code."""
    return target.lower().endswith(".json") or (os.path.isfile(target) and not target.endswith(".py"))


def load_agent(target: str) -> Runner[Any]:
    """Open the target's file, or import its code. Every way in which that fails is a `UsageError`."""
    if is_flow_file(target):
        from lockgate.flows.local import open_flow

        return open_flow(target)
    source, _, name = target.rpartition(":")
    if not source or not name.isidentifier():
        raise UsageError(f"{target!r} does not name an agent. Write FILE.py:NAME or MODULE:NAME, as in app.py:agent.")
    module = load_module(source, Path(), DEBUG_OFFER)
    agents = [key for key, value in vars(module).items() if isinstance(value, Runner)]
    offer = f"Its agents: {', '.join(agents)}." if agents else "Define one at its top level: agent = Agent(...)."
    if not hasattr(module, name):
        raise UsageError(f"{source} has no {name!r}. {offer}")
    found = getattr(module, name)
    if isinstance(found, StateGraph | CompiledStateGraph):
        raise UsageError(f"{target} is a graph, and must be an Agent. Run a graph from Python, with invoke(). {offer}")
    if not isinstance(found, Runner):
        raise UsageError(f"{target} is of type {type(found).__name__}, and must be an Agent. {offer}")
    return found
