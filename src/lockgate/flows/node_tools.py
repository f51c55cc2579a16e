"""A node as an agent's tool. The inputs that the flow gives it are fixed, and the model chooses the rest."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from lockgate.core.messages import ToolCall
from lockgate.core.model import ToolSpec
from lockgate.flows import values
from lockgate.flows.component import Action, Component, Offer
from lockgate.flows.ports import Port, Tools
from lockgate.gate.operation import Operation
from lockgate.gate.scope import SubScope
from lockgate.gate.tools import Tool, with_callees
from lockgate.gate.traits import COMPUTING, Views
from lockgate.isolation.drivers import Driver, is_async_callable

_SCHEMAS: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "message": {"type": "string"},
    "data": {"type": "object"},
    "table": {"type": "array", "items": {"type": "object"}},
    "any": {},
}
_made: ContextVar[dict[str, tuple[Offer, Tools]]] = ContextVar("lockgate_offered_tools")


class Preset(Tool[..., Any]):
    """Another tool, less some arguments. They are put back before the gate, so an approver sees the whole call."""

    def __init__(self, tool: Tool[..., Any], fixed: Mapping[str, Any]) -> None:
        vars(self).update(vars(tool))
        self.whole, self.fixed, self.spec = tool, fixed, _without(tool.spec, fixed)

    def spec_without(self, hidden: Collection[str]) -> ToolSpec:
        return _without(self.whole.spec_without(hidden), self.fixed)

    def operation(self, call: ToolCall) -> Operation:
        try:
            whole = replace(call, arguments=json.dumps(call.parse() | dict(self.fixed), ensure_ascii=False))
        except ValueError:  # The gate tells the model what is wrong with them.
            whole = call
        return self.whole.operation(whole)


def with_presets(tool: Tool[..., Any], inputs: Mapping[str, Any]) -> Tool[..., Any]:
    """A tool, with those of its arguments fixed that are named in `inputs`."""
    known = tool.parameters.schema.get("properties", {})
    fixed = {name: as_argument(value, known[name]) for name, value in inputs.items() if name in known}
    return Preset(tool, fixed) if fixed else tool


def as_body(action: Action) -> Tool[..., Any]:
    """The tool whose body is an action's `run`. A model is told what each input is for, and each output's name."""

    def named(**arguments: Any) -> Any:
        return _by_name(action.run(**arguments))

    async def anamed(**arguments: Any) -> Any:
        return _by_name(await action.run(**arguments))

    views = Views(for_model=anamed if is_async_callable(action.run) else named)
    options: dict[str, Any] = {"effect": action.effect, "trusted": action.trusted, "private": action.private}
    options |= {"views": views} if action.signature().many_outputs else {}
    tool = Tool(action.run, name=action.id, description=action.summary(), **options)
    for port in (port for port in action.ports.inputs.values() if port.form.about):
        tool.parameters.schema["properties"][port.name]["description"] = port.form.about
    return tool


def through_run(component: Component, inputs: Mapping[str, Any]) -> Tool[..., Any]:
    """A tool that runs the component. That is no effect in itself: whatever it does passes the gate on its own."""
    chosen = [p for p in component.ports.inputs.values() if p.name not in inputs and p.kind in _SCHEMAS]
    chosen = [port for port in chosen if port.is_required or port.name == "input"]
    schema = schema_of(chosen)

    async def native(arguments: Mapping[str, Any], body: SubScope, driver: Driver) -> Any:
        from lockgate.flows.step import Step, fire

        given = {name: list(v) if type(v) is tuple else [v] for name, v in {**arguments, **inputs}.items()}
        return _said(await fire(component, given, Step(component.id, body, driver, is_tool=True)))

    def direct(**arguments: Any) -> Any:
        return component(**arguments, **inputs)

    about = getattr(component, "description", "") or component.summary()
    options: dict[str, Any] = {"effect": "read", "trusted": True, "private": False, "traits": COMPUTING}
    tool = Tool(direct, name=component.id, description=about, schema=schema, **options)
    tool.native, tool.plan = native, component.outline(tools_in(inputs))
    tool.callees = () if tool.plan else tools_in(inputs)
    return tool


def schema_of(ports: Collection[Port]) -> dict[str, Any]:
    """The JSON Schema of a tool whose arguments are these inputs."""
    properties = {p.name: _SCHEMAS[p.kind] | ({"description": p.form.about} if p.form.about else {}) for p in ports}
    required = [port.name for port in ports if port.is_required]
    return {"properties": properties, "required": required, "additionalProperties": False}


def tools_in(inputs: Mapping[str, Any]) -> Tools:
    """The tools that other nodes offer among a node's inputs.

    A node that is also given to one of these is the same tool in both places, since one name cannot have two.
    """
    parts = (part for value in inputs.values() for part in (value if isinstance(value, list | tuple) else ()))
    offers = (part.given() if isinstance(part, Component) else part for part in parts)
    token = _made.set(made := _made.get({}))
    try:
        return [tool for offer in offers for tool in _tools_of(offer, made)]
    finally:
        _made.reset(token)


def _tools_of(offer: Any, made: dict[str, tuple[Offer, Tools]]) -> Tools:
    if not isinstance(offer, Offer):
        return [offer] if isinstance(offer, Tool) else []
    if (id := offer.component.id) not in made or made[id][0] != offer:
        made[id] = offer, offer.component.as_tools(**offer.inputs)
    return made[id][1]


def reachable(tools: Tools) -> Iterator[Tool[..., Any]]:
    """The tools, and all that can be called through them or by the agents and flows among them."""
    for tool in with_callees(tools):
        yield tool
        yield from tool.plan.all_tools() if tool.plan else ()


def _without(spec: ToolSpec, fixed: Collection[str]) -> ToolSpec:
    schema = dict(spec.parameters)
    schema["properties"] = {name: part for name, part in schema["properties"].items() if name not in fixed}
    schema["required"] = [name for name in schema.get("required", ()) if name not in fixed]
    return replace(spec, parameters=schema)


def as_argument(value: Any, schema: Mapping[str, Any]) -> Any:
    """What an edge carries, as an argument with this JSON Schema."""
    is_text = schema.get("type") == "string" or not isinstance(value, dict | list | int | float)
    return values.as_text(value) if is_text else value


def _by_name(outputs: Any) -> Any:
    return outputs._asdict() if hasattr(outputs, "_asdict") else outputs


def _said(result: Any) -> Any:
    """What a model is told of a component's result: its first output that has a value."""
    if isinstance(result, tuple):
        result = next((part for part in result if part is not None), None)
    return result if isinstance(result, dict | list) and not values.is_files(result) else values.as_text(result)
