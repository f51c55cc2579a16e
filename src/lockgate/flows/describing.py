"""Components as JSON, from which an editor draws its palette, a node's ports and its form. Nothing here runs one."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from lockgate.core.errors import LockgateError, did_you_mean
from lockgate.flows.catalog import Catalog
from lockgate.flows.component import Component, secret_settings
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.ports import Form, Port, Ports, form_in, is_destination
from lockgate.flows.tweaks import why_guarded
from lockgate.flows.wiring import Misfit, configure

_ACRONYMS = {"api", "mcp", "sql", "url"}
_BY_SCHEMA = {"string": "line", "boolean": "switch", "integer": "number", "number": "number"}
_BY_KIND = {"text": "line", "message": "text", "any": "text", "data": "json", "table": "json", "model": "model"}


def describe(catalog: Catalog) -> list[dict[str, Any]]:
    """Each component as a new node of it would be, by category and title."""
    described = (_described(_blank(cls)) for cls in catalog.values())
    return sorted(described, key=lambda each: (each["category"], each["title"].lower()))


def describe_node(type: str, values: Mapping[str, Any], catalog: Catalog) -> dict[str, Any]:
    """A component with the ports and effects that these values give it.

    If they do not suit it, `problem` has the `field` and the `message`, and the rest is as for a new node.
    """
    if (cls := catalog.get(type)) is None:
        raise InvalidFlow(f"There is no component {type[:100]!r}.{did_you_mean(type, catalog)}")
    try:
        return _described(configure(cls, "node", values)[0]) | {"problem": None}
    except Misfit as misfit:
        return _described(_blank(cls)) | {"problem": {"field": misfit.field, "message": str(misfit)}}


def _blank(cls: type[Component]) -> Component:
    """A component with its defaults. It goes without the ports and tools that need a setting which has none."""
    secrets: dict[str, Any] = {name: name for name in secret_settings(cls)}
    blank = cls.model_construct(**secrets)
    blank._id = "node"
    if not hasattr(blank, "ports"):
        vars(blank)["more_ports"] = lambda: Ports({}, {})
    return blank


def _described(component: Component) -> dict[str, Any]:
    cls, ports = component.__class__, component.ports
    return {
        "type": cls.type,
        "title": _title(cls.type.rpartition(".")[2]),
        "category": cls.category,
        "summary": cls.summary(),
        "effects": _effects(component),
        "is_tool": cls.is_tool,
        "ports_vary": cls.more_ports is not Component.more_ports,
        "settings": [_setting(component, name, field) for name, field in cls.model_fields.items()],
        "inputs": [_input(component, port) for port in ports.inputs.values()],
        "outputs": [
            {"name": port.name, "title": _title(port.name), "kind": port.kind, "help": port.form.about}
            for port in ports.outputs.values()
        ],
    }


def _effects(component: Component) -> list[str]:
    try:
        return sorted({tool.effect or "irreversible" for tool in getattr(component, "tools", ())})
    except LockgateError:  # The checks say what is wrong with it.
        return []


def _setting(component: Component, name: str, field: FieldInfo) -> dict[str, Any]:
    schema, form = deepcopy(_schema(component.__class__, name)), form_in(field.metadata)
    return _field(component, name, form, field.description) | {
        "schema": schema,
        "widget": form.widget or _widget(schema),
        "required": field.is_required(),
        "default": None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True)),
        "destination": is_destination(field.metadata),
    }


@cache
def _schema(cls: type[Component], setting: str) -> dict[str, Any]:
    return TypeAdapter(cls.model_fields[setting].rebuild_annotation()).json_schema()


def _input(component: Component, port: Port) -> dict[str, Any]:
    """An input with no widget can only be connected."""
    return _field(component, port.name, port.form) | {
        "kind": port.kind,
        "widget": port.form.widget or _BY_KIND.get(port.kind),
        "required": port.is_required,
        "default": to_jsonable_python(port.default, fallback=lambda _: None),
        "destination": port.is_destination,
    }


def _field(component: Component, name: str, form: Form, about: str | None = None) -> dict[str, Any]:
    return {
        "name": name,
        "title": _title(name),
        "help": form.about or about or "",
        "advanced": form.advanced,
        "tweakable": not why_guarded(component, name),
    }


def _widget(schema: Mapping[str, Any]) -> str:
    first, *others = (each for each in schema.get("anyOf", [schema]) if each.get("type") != "null")
    if others:
        return "json"
    if "enum" in first:
        return "choice"
    if first.get("items", {}).get("type") == "string":
        return "list"
    return _BY_SCHEMA.get(first.get("type"), "json")


def _title(name: str) -> str:
    title = " ".join(word.upper() if word in _ACRONYMS else word for word in name.split("_"))
    return title[:1].upper() + title[1:]
