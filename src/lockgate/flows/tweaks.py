"""Tweaks: values that a caller gives a node for one run. They cannot change what the node can reach."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.flows.component import Component
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.ports import Form, form_in, is_destination
from lockgate.flows.wiring import Misfit, Part, Wiring, configure

_GUARDED = {"code": "is code", "secret": "names a secret", "flow": "names a flow"}


def check_tweaks(wiring: Wiring, tweaks: Any) -> None:
    """Raise unless each tweak names a node and a value of it that may be changed."""
    if not isinstance(tweaks, Mapping) or not all(isinstance(each, Mapping) for each in tweaks.values()):
        raise UsageError('Tweaks are values by node and field, as in {"agent": {"instructions": "Be brief."}}.')
    for id, given in tweaks.items():
        tweaked(wiring, str(id), given)


def tweaked(wiring: Wiring, id: str, given: Mapping[str, Any]) -> Part:
    """A part as it is under a tweak."""
    node = wiring.flow.node(id)
    part = wiring.parts[id]
    changes = {name: value for name, value in given.items() if name not in node.values or node.values[name] != value}
    for name in changes:
        if why := "is connected" if name in part.sources else why_guarded(part.component, name):
            raise UsageError(f"{id}.{name} {why}, so a tweak cannot change it. Leave it out, or edit the flow.")
    try:
        component, typed = configure(part.component.__class__, id, node.values | changes)
    except Misfit as misfit:
        raise InvalidFlow(f"The tweak of {id} is not valid. {misfit}") from None
    old, new = part.component.ports, component.ports
    for name in {*old.outputs} - {*new.outputs}:
        raise UsageError(f"The tweak of {id} would take away its output {name!r}. Edit the flow instead.")
    for name, port in new.inputs.items():
        if port.is_required and not part.is_offered and name not in typed and name not in part.sources:
            raise UsageError(f"With the tweak, the input {name!r} of {id} would have no value. Give it one too.")
    is_same = changes.keys().isdisjoint(component.__class__.model_fields)
    return replace(
        part,
        component=part.component if is_same else component,
        typed={name: value for name, value in typed.items() if name not in part.sources},
        sources={name: edges for name, edges in part.sources.items() if name in new.inputs},
    )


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
