"""Decides what each of Langflow's nodes becomes: a component that takes its values, or a placeholder."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from lockgate.compat.langflow import keys
from lockgate.compat.langflow.draft import Draft, Rule, Unmappable
from lockgate.compat.langflow.export import Ids, Original, kind_of, line_of, object_of, text_of
from lockgate.compat.langflow.rules import RULES, key_of
from lockgate.compat.langflow.stock import fingerprint, stock
from lockgate.flows.catalog import Catalog
from lockgate.flows.component import Component
from lockgate.flows.components.canvas import Placeholder
from lockgate.flows.values import OFFERED, Kind, as_cell
from lockgate.flows.wiring import Misfit, configure

_TYPED: dict[Kind, tuple[type, ...]] = {"model": (str,), "data": (dict,), "any": (str, dict, list)}
_MAKE_THEIR_FIELDS = ("prompt", "mcp_tools", "sub_flow", "human_input")


def drafted(node: Original, ids: Ids, catalog: Catalog, arriving: Mapping[str, Kind]) -> Draft:
    """What a node becomes. `arriving` has the kind that reaches each of its connected fields."""
    if node.is_note:
        color = text_of(object_of(node.body.get("template")).get("backgroundColor"))
        draft = Draft(node, Rule("note", values={"text": text_of(node.body.get("description")), "color": color}), ids)
    else:
        try:
            rule, is_stock = _rule_for(node)
            draft = Draft(node, rule, ids)
            _settle(draft, catalog)
            if not is_stock:
                draft.say("Its code was not recognised. It has the usual fields, so it was taken for the usual node.")
        except Unmappable as why:
            draft = Draft(node, Rule("placeholder", adapt=partial(_hold, why=str(why), arriving=arriving)), ids)
    for name, spec in node.fields.items():
        if name not in draft.keyed and any(keys.keys_in([(name, spec)])):
            draft.say(f"The key in its {line_of(name)} was taken out.")
    return draft


def port_name(name: str) -> str:
    """A name of theirs as one that an edge can have, and that is not one of a placeholder's settings."""
    name = line_of(name)[:90] or "value"
    return f"{name}_" if name in Placeholder.model_fields else name


def _rule_for(node: Original) -> tuple[Rule, bool]:
    """A node's rule, and whether its code is known. That code tells its type, whatever the node is called."""
    if rule := RULES.get(stock().types.get(fingerprint(node.code), "")):
        return rule, True
    if (rule := RULES.get(key_of(node.type))) is None:
        raise Unmappable("No component here does its work.")
    if node.body.get("edited"):
        raise Unmappable("Its code was edited.")
    strange = [name for name in (*node.fields, *node.outputs) if name not in stock().names and name[:1] != "_"]
    if strange and rule.type not in _MAKE_THEIR_FIELDS:
        raise Unmappable(f"Its code was not recognised, nor was its {line_of(strange[0])!r}.")
    return rule, False


def _settle(draft: Draft, catalog: Catalog) -> None:
    """Leave the draft with the values that its component takes, less those that are its defaults."""
    if (cls := catalog.get(draft.type)) is None:
        raise Unmappable(f"The component {draft.type!r} is not installed.")
    given = {name: value for name, value in draft.values.items() if value is not None}
    settings = {name: value for name, value in given.items() if name in cls.model_fields}
    component = _configured(draft, cls, settings)
    dumped = component.model_dump(mode="json", exclude_defaults=True)
    draft.values = {name: dumped[name] for name in settings if name in dumped}
    for name, port in component.ports.inputs.items():
        value = given.get(name)
        if port.kind in ("text", "message") and value is not None:
            draft.values[name] = as_cell(value)
        elif isinstance(value, _TYPED.get(port.kind, ())):
            draft.values[name] = value


def _configured(draft: Draft, cls: type[Component], settings: dict[str, Any]) -> Component:
    while True:
        try:
            return configure(cls, draft.id, settings)[0]
        except Misfit as misfit:
            if misfit.field not in settings:
                raise Unmappable(str(misfit)) from None
            del settings[misfit.field]
            draft.say(f"{misfit} It has the default.")


def _hold(draft: Draft, why: str, arriving: Mapping[str, Kind]) -> None:
    """Keep all of a node that someone needs to rebuild it."""
    node = draft.original
    outputs = {name: kind_of(spec.get("types")) for name, spec in node.outputs.items()} | node.used
    settings = {
        name: keys.variable_in(spec) or keys.masked(spec["value"], keys.is_secret(name, spec))
        for name, spec in node.fields.items()
        if spec.get("value") not in (None, "", [], {}) and name != "tools_metadata" and name[:1] != "_"
    }
    draft.skip(*node.fields)
    draft.outputs = {name: port_name(name) for name in outputs}
    draft.values = {
        "original": node.type or node.title,
        "reason": why,
        "source": node.code,
        "settings": settings,
        "inputs": {port_name(name): kind if kind in OFFERED else "any" for name, kind in arriving.items()},
        "outputs": {port_name(name): kind if kind in OFFERED else "any" for name, kind in outputs.items()},
    }
