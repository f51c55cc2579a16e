"""Tweaks: values that a caller gives a node for one run. They cannot change what the node can reach."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from lockgate.core.errors import LockgateError, UsageError
from lockgate.flows import values
from lockgate.flows.component import Component
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.format import Edge
from lockgate.flows.ports import Form, form_in, is_destination
from lockgate.flows.reading import check_json
from lockgate.flows.risk.guards import Call, tools_of
from lockgate.flows.wiring import Misfit, Part, Wiring, configure

_GUARDED = {"code": "is code", "secret": "names a secret", "flow": "names a flow"}


def check_tweaks(wiring: Wiring, tweaks: Any) -> None:
    """Raise unless each tweak names a node and a value of it that may be changed."""
    if not isinstance(tweaks, Mapping) or not all(isinstance(each, Mapping) for each in tweaks.values()):
        raise UsageError('Tweaks are values by node and field, as in {"agent": {"instructions": "Be brief."}}.')
    check_json(tweaks, "A tweak")
    shaping = _shaping(wiring) if tweaks else {}
    for id, given in tweaks.items():
        if not all(isinstance(name, str) for name in (id, *given)):
            raise UsageError(f"The tweak of {id!r} has a name that is not text. Name nodes and fields by strings.")
        part = tweaked(wiring, id, given)
        if not (changed := ", ".join(_changes(wiring, id, given))):
            continue
        if id in shaping:
            raise UsageError(
                f"{id} makes {shaping[id]}, so a tweak cannot change it. Tweak a text input that feeds it."
            )
        try:
            fault = part.component.fault()
            is_same = list(_powers(part)) == list(_powers(wiring.parts[id]))
        except LockgateError as error:
            fault = str(error)
        if fault:
            raise InvalidFlow(f"The tweak of {id} is not valid. {fault}")
        if not is_same:
            raise UsageError(f"The tweak of {changed} would change what {id} may do, or where. Edit the flow instead.")


def tweaked(wiring: Wiring, id: str, given: Mapping[str, Any]) -> Part:
    """A part as it is under a tweak."""
    node = wiring.nodes.get(id) or wiring.flow.node(id)
    part, changes = wiring.parts[id], _changes(wiring, id, given)
    _refuse_guarded(part.component, part, changes)
    try:
        component, typed = configure(part.component.__class__, id, _kept(part, node.values, changes) | changes)
    except Misfit as misfit:
        raise InvalidFlow(f"The tweak of {id} is not valid. {misfit}") from None
    _refuse_guarded(component, part, changes)
    old, new = part.component.ports, component.ports
    for name in (name for name, port in old.outputs.items() if getattr(new.outputs.get(name), "kind", "") != port.kind):
        raise UsageError(f"The tweak of {id} would take away its output {name!r}. Edit the flow instead.")
    for name, port in new.inputs.items():
        if port.is_required and not part.is_offered and name not in typed and name not in part.sources:
            raise UsageError(f"With the tweak, the input {name!r} of {id} would have no value. Give it one too.")
    is_same = changes.keys().isdisjoint(component.__class__.model_fields)
    return replace(
        part,
        component=part.component if is_same else component.hosted(wiring.host),
        typed=part.filled(typed),
        sources={name: edges for name, edges in part.sources.items() if name in new.inputs},
    )


def changed_by(wiring: Wiring, tweaks: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """The nodes that some tweaks change."""
    return {id for id, given in tweaks.items() if _changes(wiring, id, given)}


def why_guarded(component: Component, name: str) -> str:
    """Why a caller may not change a setting or an input, as a phrase. Empty if they may."""
    cls = component.__class__
    form, is_place, is_closed = Form(), False, False
    if setting := cls.model_fields.get(name):
        form, is_place = form_in(setting.metadata), is_destination(setting.metadata)
        is_closed = cls.make_tools is not Component.make_tools
    elif port := component.ports.inputs.get(name):
        form, is_place = port.form, port.is_destination
    if is_place:
        return "is a destination"
    if form.widget in _GUARDED:
        return _GUARDED[form.widget]
    return "bears on what the node may do" if form.tweakable is False or (is_closed and not form.tweakable) else ""


def _changes(wiring: Wiring, id: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Clients send back all of a node's values, so one that is the same is no tweak."""
    own = wiring.nodes[id].values
    return {name: value for name, value in given.items() if name not in own or own[name] != value}


def _kept(part: Part, own: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A node's values, less those of the inputs that its changed settings no longer add."""
    cls = part.component.__class__
    settings = {name: value for name, value in {**own, **changes}.items() if name in cls.model_fields}
    inputs = configure(cls, part.component.id, settings)[0].ports.inputs
    return {name: value for name, value in own.items() if name in settings or name in inputs}


def _refuse_guarded(component: Component, part: Part, changes: Mapping[str, Any]) -> None:
    for name in changes:
        if why := "is connected" if name in part.sources else why_guarded(component, name):
            said = f"{component.id}.{name} {why}, so a tweak cannot change it."
            raise UsageError(f"{said} Leave it out, or edit the flow.")


def _powers(part: Part) -> Iterator[Any]:
    """What the gate is told of a node's tools, and their destinations. An input that holds data can hide one."""
    for tool in tools_of(part):
        fixed = Call(part, tool, ()).fixed
        yield tool.name, tool.effect, tool.trusted, tool.private, tool.approvers, tool.parameters.secrets
        yield [fixed.get(name) for name in tool.parameters.destinations]


def guarded_edges(wiring: Wiring) -> dict[Edge, str]:
    """The edges into the inputs that a caller may not change, each with why not."""
    return {
        edge: why
        for part in wiring.active.values()
        for name, edges in part.sources.items()
        if part.component.ports.inputs[name].kind not in values.OFFERED and (why := why_guarded(part.component, name))
        for edge in edges
    }


def _shaping(wiring: Wiring) -> dict[str, str]:
    """The nodes that compute a guarded input, as a URL's template does. A flow's own inputs are for its caller."""
    guarded = guarded_edges(wiring)
    return {id: f"{edge.end}, which {guarded[edge]}" for id, edge in wiring.makers(guarded).items()}
