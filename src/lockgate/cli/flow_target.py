"""A flow as the target of a command: opened on the command's journal, and with its outputs as its words."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, cast

from lockgate.agent.results import Event, Finished, Text, ToolCalled
from lockgate.agent.tool_node import ToolNode
from lockgate.cli.options import Options
from lockgate.flows import CompiledFlow, Component, FlowHost, FlowRun
from lockgate.flows.components import Agent, LanguageModel, Loop
from lockgate.flows.folder import Folder
from lockgate.flows.host import FoundFlow
from lockgate.flows.local import open_flow
from lockgate.flows.node_tools import Preset
from lockgate.flows.program import Program
from lockgate.flows.stage import Entrance, Tweaks
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.journal.journal import Journal
from lockgate.memory import JournalStore


def opened(path: str, journal: Journal, options: Options, tweaks: Tweaks | None) -> CompiledFlow:
    """A flow's file, as the options would have it."""
    flow = open_flow(path, model=options.model, journal=journal, tenant=options.who(journal).tenant, tweaks=tweaks)
    for file in options.files:
        cast(Folder, _entrance(flow).host.files).add(file)
    return flow


def overridden(flow: CompiledFlow, journal: Journal, model: str | None) -> CompiledFlow:
    """A flow with a journal and a default model in place of those that it was made with."""
    if model:
        host = _entrance(flow).host = _with_model(_entrance(flow).host, model)
        if flow.wiring:
            flow.wiring.host = host
    return flow if journal is flow.journal else flow.on(journal, JournalStore(journal))


def for_audit(flow: CompiledFlow) -> CompiledStateGraph[Any]:
    """Its graph, in which a node has its agent's tools as its own, with no argument fixed. An audit runs no node."""
    graph, nodes = flow.graph, {}
    for name, node in graph.plan.nodes.items():
        if (plan := node.subgraph) and plan.rules.is_agent:
            tools = [*node.tools, *(tool for inner in plan.nodes.values() for tool in inner.tools)]
            nodes[name] = replace(
                node, body=ToolNode([tool.whole if isinstance(tool, Preset) else tool for tool in tools])
            )
    graph.plan = replace(graph.plan, nodes={**graph.plan.nodes, **nodes})
    return graph


def components_of(flow: CompiledFlow) -> list[Component]:
    """Those that its runs use."""
    if flow.wiring:
        return [part.component for part in flow.wiring.active.values()]
    programs = (node.body for node in flow.subgraph().nodes.values() if isinstance(node.body, Program))
    return [component for program in programs for component in program.components]


class Narrator:
    """Makes a flow's outputs the words of its stream, each once. A model's answer that is the only one is streamed."""

    def __init__(self, flow: CompiledFlow) -> None:
        self._voice = _voice_of(flow)
        self._told: set[tuple[str, str, str]] = set()

    def __call__(self, events: Iterator[Event]) -> Iterator[Event]:
        said = ""
        with closing(cast(Generator[Event, None, None], events)):
            for event in events:
                match event:
                    case Text(text, agent, 1) if agent == self._voice:
                        said += text
                        event = Text(text, agent)
                    case ToolCalled(agent=agent, depth=1) if agent == self._voice:
                        said = ""
                    case Finished(FlowRun() as run):
                        yield from self._rest(run, said)
                yield event

    def _rest(self, run: FlowRun, said: str) -> Iterator[Event]:
        for node, text in run.outputs.items():
            if (run.id, node, text) not in self._told and text != said:
                yield Text(f"\n\n{text}" if said else text, node)
                said = text
            self._told.add((run.id, node, text))


def _voice_of(flow: CompiledFlow) -> str | None:
    if (wiring := flow.wiring) is None or any(isinstance(each, Loop) for each in components_of(flow)):
        return None
    outputs = (part for part in wiring.active.values() if part.component.category == "output")
    match [edge for part in outputs for edges in part.sources.values() for edge in edges]:
        case [edge] if edge.output == "text" and isinstance(wiring.parts[edge.source].component, Agent | LanguageModel):
            return edge.source
    return None


def _entrance(flow: CompiledFlow) -> Entrance:
    plan = flow.subgraph()
    return cast(Entrance, plan.nodes[plan.entry].body)


def _with_model(host: FlowHost, model: str) -> FlowHost:
    def flows(ref: str) -> FoundFlow:
        found = host.flows(ref)
        return found._replace(host=_with_model(found.host, model))

    return replace(host, model=model, flows=flows)
