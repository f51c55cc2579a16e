"""Outputs that a person gives in place of a node's own, to see what the rest of the flow makes of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.flows.compiler.nodes import key_of
from lockgate.flows.components.logic import Loop
from lockgate.flows.excerpts import reached
from lockgate.flows.reading import check_json
from lockgate.flows.tweaks import guarded_edges
from lockgate.flows.wiring import TYPED, Wiring

_TYPED = TYPED | {"any": (str | dict | list, "text, a JSON object or a list of those")}


def override(wiring: Wiring, id: str, outputs: Mapping[str, Any]) -> dict[str, Any]:
    """The update of a flow's state that gives a node just these outputs. Raises unless a caller may choose them."""
    if why := why_fixed(wiring, id):
        raise UsageError(why)
    check_json(outputs, "An output")
    ports = wiring.active[id].component.ports.outputs
    for name, value in outputs.items():
        if name not in ports:
            raise UsageError(f"{id} has no output {name[:100]!r}. It has {', '.join(ports) or 'none'}.")
        if ports[name].kind not in _TYPED:
            raise UsageError(f"{id}.{name} gives {ports[name].kind}, which cannot be typed in. Edit another node.")
        kind, said = _TYPED[ports[name].kind]
        if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(v, dict) for v in value)):
            raise UsageError(f"{id}.{name} gives {said}. Correct it.")
    return {key_of(id): dict(outputs)}


def why_fixed(wiring: Wiring, id: str) -> str:
    """Why a node's outputs cannot be given by hand. Empty if they can."""
    if (part := wiring.active.get(id)) is None:
        return f"The flow has no node {id[:100]!r} that runs.{did_you_mean(id[:100], wiring.active)}"
    if part.is_offered or isinstance(part.component, Loop):
        return f"{id} is a loop, a model or a tool, and has no outputs of its own to edit. Edit another node."
    if part.component.category == "input":  # Those are for the flow's caller, as with tweaks.
        return ""
    fed = reached([id], ((edge.source, edge.target) for edge in wiring.flow.edges))
    for edge, why in guarded_edges(wiring).items():
        if edge.source in fed:
            return f"{id} feeds {edge.end}, which {why}, so its outputs cannot be edited. Edit the flow instead."
    return ""
