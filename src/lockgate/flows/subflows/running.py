"""A flow inside another run, as a node or as a tool: on that run's thread, and under its labels and limits."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lockgate.agent.delegation import AgentLimitReached, Delegation
from lockgate.core.errors import ToolError
from lockgate.core.messages import Message
from lockgate.flows import values
from lockgate.flows.checks import check_shape
from lockgate.flows.compiler.graphs import build
from lockgate.flows.compiler.limits import limits_of
from lockgate.flows.errors import NodeFailed, hint, refuse
from lockgate.flows.format import Flow, Node
from lockgate.flows.host import FoundFlow
from lockgate.flows.node_tools import schema_of
from lockgate.flows.ports import Form, Port
from lockgate.flows.runner import CompiledFlow
from lockgate.flows.stage import flows_around
from lockgate.flows.wiring import Wiring
from lockgate.gate.authority import Authority
from lockgate.gate.gate import perform
from lockgate.gate.grants import Grant
from lockgate.gate.labels import Untrusted
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.tools import Tool
from lockgate.gate.traits import COMPUTING
from lockgate.graph.plan import Plan
from lockgate.isolation.drivers import Driver


@dataclass(frozen=True)
class Inner:
    """A flow that is ready to run inside another run. One that was written in Python has no `flow`.

    `grants` are the standing ones of a sub-flow. They hold in the place of those of the flow around it.
    """

    plan: Plan
    flow: Flow | None
    limits: Mapping[str, float] = field(default_factory=dict)
    grants: Sequence[Grant] | None = None

    @classmethod
    def of(cls, found: FoundFlow, name: str) -> Inner:
        """A sub-flow, known in the run by the `name` of its node. Raises `InvalidFlow`."""
        wiring = Wiring(found.flow, found.host)
        order, problems = check_shape(wiring)
        refuse(found.flow.name, problems)
        limits = {key: value for key, value in limits_of(found.flow)[0].named().items() if key in found.flow.limits}
        return cls(_known_as(name, build(wiring, order).plan), found.flow, limits, found.grants)

    async def run(self, message: Message | None, texts: Mapping[str, Any], scope: Scope, driver: Driver) -> str | None:
        """The text of its outputs, or None if it reached none. `texts` are for its text inputs."""
        messages = [Message("user", message.content, attachments=message.attachments)] if message else []
        input = {"messages": messages, "tweaks": tweaks_for(self.flow, texts)}
        try:
            with _Within(scope, self.grants) as within:
                frame = await perform(Delegation(self.plan, input, self.limits, "code"), within, driver)
        except NodeFailed as error:
            raise NodeFailed(f"{self.plan.name}: {error}") from error.__cause__
        except AgentLimitReached as limit:
            said = f"It reached its own limit of {limit.limit}, and may have done part of its work."
            raise NodeFailed(f"{self.plan.name}: {said} Raise that in the flow's `limits`.") from None
        if frame.scratch:
            frame.scratch.holdings.kept.pop(frame.ns, None)
        return "\n\n".join(outputs.values()) if (outputs := frame.values.get("outputs")) else None

    def as_tool(
        self, name: str, description: str, fixed: Mapping[str, Any], outside: Callable[..., Any]
    ) -> Tool[..., Any]:
        """A tool whose model gives the message and each blank text input, less what `fixed` has.

        It is no effect in itself: whatever the flow does passes the gate. `outside` is its function outside a run.
        """

        async def native(arguments: Mapping[str, Any], body: SubScope, driver: Driver) -> str:
            said = fixed.get("input", arguments.get("input"))
            message = None if said is None else values.convert(said, "message")
            return await self.run(message, {**arguments.get("values", {}), **texts}, body, driver) or ""

        texts = values.as_data(fixed.get("values", {}))
        nodes = self.flow.nodes if self.flow else ()
        takes_message = "input" not in fixed and (not nodes or any(node.type == "chat_input" for node in nodes))
        schema = schema_of([Port("input", "text", True, Form("The message for it."))] * takes_message)
        given = tweaks_for(self.flow, texts)
        blanks = [n for n in _text_inputs(self.flow) if not n.values.get("text") and n.id not in given]
        if blanks:
            ports = [Port(node.id, "text", False, Form(node.title)) for node in blanks]
            schema["properties"]["values"] = {"type": "object", **schema_of(ports)}
        about = description or (self.flow and self.flow.description) or f"Run the flow {(self.flow or self.plan).name}."
        labels: dict[str, Any] = {"trusted": True, "private": False, "traits": COMPUTING}
        tool = Tool(outside, name=name, description=about, schema=schema, effect="read", **labels)
        tool.native, tool.plan = native, self.plan
        return tool


def flow_as_tool(compiled: CompiledFlow, *, name: str | None = None, description: str | None = None) -> Tool[..., Any]:
    """A flow as a tool of any agent. As with a sub-agent, its policy and grants can only narrow its caller's."""
    flow = compiled.wiring.flow if compiled.wiring else None

    def outside(input: str | None = None, values: Mapping[str, str] | None = None) -> str:
        prompt = () if input is None else Untrusted(input, "the input")
        tweaks: Any = Untrusted(tweaks_for(flow, values), "the input") if values else None
        run = compiled.run(prompt, tweaks=tweaks, on_ask="raise")
        if run.status != "done":
            raise ToolError(f"The flow {compiled.name} was stopped ({run.reason}). Resume thread {run.thread!r}.")
        return run.output or ""

    name = name or re.sub(r"[^A-Za-z0-9_-]+", "_", compiled.name).strip("_")[:64] or "flow"
    plan = _known_as(name, compiled._plan)
    return Inner(plan, flow, compiled.limits.named()).as_tool(name, description or "", {}, outside)


def tweaks_for(flow: Flow | None, texts: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """The tweaks that give values to a flow's text inputs, which are named by id or by title."""
    nodes = _text_inputs(flow)
    ids = {node.title: node.id for node in nodes if node.title} | {node.id: node.id for node in nodes}
    for name in (name for name in texts if name not in ids):
        raise ToolError(f"Its sub-flow has no text input {name[:100]!r}.{hint(name, ids)}")
    return {ids[name]: {"text": values.as_cell(value)} for name, value in texts.items()}


def _known_as(name: str, plan: Plan) -> Plan:
    """Its calls are recorded under this name, as a sub-agent's are, and by that an undoing finds their tools."""
    return replace(plan, name=name, store=None, rules=replace(plan.rules, is_agent=True))


def _text_inputs(flow: Flow | None) -> list[Node]:
    if flow is None:
        return []
    fed = {edge.target for edge in flow.edges}
    return [node for node in flow.nodes if node.type == "text_input" and node.id not in fed]


class _Within(SubScope):
    """Where a sub-flow runs. A grant knows a node only by its id, so each flow's must hold in that flow alone."""

    def __init__(self, parent: Scope, grants: Sequence[Grant] | None) -> None:
        super().__init__(parent, parent.next_key())
        self._authority = parent.authority
        if grants is not None and _flow_sets_grants(parent):
            self._authority = replace(parent.authority, grants=tuple(grants), is_open=False)

    @property
    def authority(self) -> Authority:
        return self._authority


def _flow_sets_grants(scope: Scope) -> bool:
    """Whether the outermost flow says what is granted. Under an agent or a graph with rules, it can only narrow."""
    flows = [frame for frame, _ in flows_around(scope)]
    caller = flows[-1].caller if flows else scope
    return caller is None or (caller.authority.is_open and not caller.holds_slot)
