"""Compiles a flow to a plan for the engine."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, TypedDict

from lockgate.flows.compiler.nodes import ComponentNode, LoopEnd, LoopNode, count_key, key_of, results_key
from lockgate.flows.compiler.order import Block
from lockgate.flows.components.logic import Loop
from lockgate.flows.stage import Entrance, FlowInput, FlowOutput, FlowState, InputView
from lockgate.flows.tweaks import check_tweaks
from lockgate.flows.wiring import Wiring
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.types import END, START, Overwrite


class _Nothing(TypedDict):
    """A node reads what it needs from its frame, so that its turn does not cost more in a larger flow."""


def build(wiring: Wiring, order: Block) -> CompiledStateGraph[Any]:
    """The graph of a flow that has no errors."""
    loops = [id for id, part in wiring.active.items() if isinstance(part.component, Loop)]
    keys: dict[str, Any] = {key_of(id): Any for id in wiring.active}
    keys |= {count_key(id): int for id in loops} | {results_key(id): Annotated[list, operator.add] for id in loops}
    fresh = {count_key(id): 0 for id in loops} | {results_key(id): Overwrite([]) for id in loops}
    graph = new_graph(keys)
    for first in _add(graph, wiring, order) or [END]:
        graph.add_edge(START, first)
    return entered(graph, Entrance(wiring.host, partial(check_tweaks, wiring), fresh, wiring))


def new_graph(keys: Mapping[str, Any]) -> StateGraph[Any]:
    """A graph with the state of a flow, and these keys besides."""
    state = TypedDict("State", {**FlowState.__annotations__, **keys}, total=False)  # type: ignore[misc]
    return StateGraph(state, input_schema=FlowInput, output_schema=FlowOutput)


def entered(builder: StateGraph[Any], entrance: Entrance) -> CompiledStateGraph[Any]:
    """A flow's graph, compiled, with its input going through `entrance`."""
    graph = builder.compile()
    nodes = graph.plan.nodes
    nodes = {**nodes, START: replace(nodes[START], body=entrance)}
    graph.plan = replace(graph.plan, nodes=nodes, input=InputView(graph.plan.input.keys))
    return graph


def _add(graph: StateGraph[Any], wiring: Wiring, block: Block) -> list[str]:
    """Add the nodes of a block, and give those that wait for none."""
    firsts = []
    for id, after in block.after.items():
        name = id
        if isinstance(wiring.parts[id].component, Loop):
            name, body = f"{id}.next", block.bodies.get(id, Block())
            starts = _add(graph, wiring, body)
            graph.add_node(id, LoopEnd(wiring, id), input_schema=_Nothing)
            graph.add_node(name, LoopNode(wiring, id, starts), input_schema=_Nothing, destinations=[*starts, id])
            _wait(graph, name, body.last)
        else:
            graph.add_node(id, ComponentNode(wiring, id), input_schema=_Nothing)
        _wait(graph, name, after)
        firsts += [] if after else [name]
    return firsts


def _wait(graph: StateGraph[Any], name: str, after: list[str]) -> None:
    if after:
        graph.add_edge(after if len(after) > 1 else after[0], name)
