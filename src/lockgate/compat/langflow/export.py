"""Reads an export into a flat list of nodes and links, whatever its version and however its groups are nested."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from lockgate.flows.errors import InvalidFlow
from lockgate.flows.format import MAX_EDGES, MAX_NODES, VERSION_KEY, Group
from lockgate.flows.reading import read_json
from lockgate.flows.values import Kind

LOOP_BACK = "loop back"
"""Stands for the field of an edge that returns to a loop, which names none."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("Message", "Text", "str"), "text"),
    **dict.fromkeys(("Data", "JSON", "Record"), "data"),
    **dict.fromkeys(("DataFrame", "Table"), "table"),
    **dict.fromkeys(("LanguageModel", "BaseLanguageModel"), "model"),
    **dict.fromkeys(("Tool", "BaseTool", "StructuredTool"), "tools"),
    "Embeddings": "embeddings",
}
_FARTHEST = 10**7


@dataclass(eq=False)
class Original:
    """One of Langflow's nodes. `id` is already one of ours. `fed` and `used` are its connected fields and outputs."""

    id: str
    type: str
    title: str
    body: dict[str, Any]
    fields: dict[str, dict[str, Any]]
    code: str
    at: tuple[int, int] | None
    size: tuple[int, int] | None
    group: str | None
    is_note: bool
    fed: dict[str, None] = field(default_factory=dict)
    used: dict[str, Kind] = field(default_factory=dict)

    @cached_property
    def outputs(self) -> dict[str, dict[str, Any]]:
        """Its outputs, by name. The earliest exports list none."""
        return {text_of(each.get("name")): each for each in objects_in(self.body.get("outputs"))}

    @cached_property
    def is_tool(self) -> bool:
        """Whether it is given to an agent."""
        return "tools" in self.used.values()


class Link(NamedTuple):
    """One of Langflow's edges, between the ids of nodes that are not groups."""

    source: str
    output: str
    target: str
    field: str


class Ids:
    """Gives out ids that are valid here, each as close to the wanted one as it can be."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        """An id that nothing has yet."""
        id = valid_id(wanted)
        stem = id[:40]
        while id in self._taken:
            self._tries[stem] += 1
            id = f"{stem}-{self._tries[stem] + 1}"
        self._taken.add(id)
        return id


class _Member(NamedTuple):
    """A node, with the nodes in it by their own ids if it is a group."""

    node: Original
    inner: dict[str, _Member] | None = None
    last: str = ""


class Export:
    """The contents of one exported flow.

    `renamed` has, by our id, each of theirs that could not be kept. `saved` has every field as it is in the file.
    """

    def __init__(self, data: Any, name: str) -> None:
        self._file = name
        self.nodes: dict[str, Original] = {}
        self.links: list[Link] = []
        self.groups: list[Group] = []
        self.renamed: dict[str, str] = {}
        self.ids = Ids()
        self.saved: list[tuple[str, dict[str, Any]]] = []
        if is_collection(data):
            raise InvalidFlow(f"{name} holds several flows. Import it as a project, or export one flow.")
        if not isinstance(data, dict):
            self._refuse("it is not a JSON object")
        if VERSION_KEY in data:
            raise InvalidFlow(f"{name} is already one of Lockgate's flows. Open it as it is.")
        self.name, self.description = line_of(data.get("name")), text_of(data.get("description"))
        self.endpoint_name = line_of(data.get("endpoint_name")) or None
        self.id, self.version = line_of(data.get("id")) or None, line_of(data.get("last_tested_version")) or None
        self._read(data.get("data", data), None)
        for link in self.links:
            if link.target in self.nodes:
                self.nodes[link.target].fed[link.field] = None

    def _read(self, graph: Any, group: Original | None) -> tuple[dict[str, _Member], str]:
        """Add a graph's parts. Gives its members, and the one that feeds no other."""
        nodes, edges = self._parts(graph, "nodes", MAX_NODES), self._parts(graph, "edges", MAX_EDGES)
        places = [place for node in nodes if (place := _pair(node.get("position"), "x", "y"))]
        shift = (0, 0)
        if group and group.at and places:
            shift = group.at[0] - min(x for x, _ in places), group.at[1] - min(y for _, y in places)
        members: dict[str, _Member] = {}
        for raw in nodes:
            id, node = self._node(raw, group, shift)
            if id in members:
                self._refuse(f"two nodes have the id {id[:60]!r}")
            members[id] = self._member(node)
        for edge in edges:
            self._link(edge, members)
        sources = {edge["source"] for edge in edges}
        return members, next((id for id, m in members.items() if id not in sources and not m.node.is_note), "")

    def _parts(self, graph: Any, key: str, most: int) -> list[dict[str, Any]]:
        parts = graph.get(key, [] if key == "edges" else None) if isinstance(graph, dict) else None
        if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
            self._refuse(f"it has no list of {key} under `data`")
        if len(parts) + (len(self.links) if key == "edges" else len(self.nodes) + len(self.groups)) > most:
            raise InvalidFlow(f"{self._file} has more than the limit of {most:,} {key}. Split it into several flows.")
        return parts

    def _node(self, raw: dict[str, Any], group: Original | None, shift: tuple[int, int]) -> tuple[str, Original]:
        data = object_of(raw.get("data"))
        if not (id := text_of(raw.get("id")) or text_of(data.get("id"))):
            self._refuse("a node has no id")
        if not isinstance(body := data.get("node"), dict):
            self._refuse(f"the node {id[:60]!r} has no `data.node`")
        template = object_of(body.get("template"))
        fields = {name: dict(spec) for name, spec in template.items() if isinstance(spec, dict) and "type" in spec}
        self.saved += [(name, template[name]) for name in fields]
        at = _pair(raw.get("position"), "x", "y")
        node = Original(
            id=self.ids.claim(id),
            type=line_of(data.get("type")),
            title=line_of(body.get("display_name")) or line_of(data.get("display_name")),
            body=body,
            fields=fields,
            code=text_of(fields.pop("code", {}).get("value")),
            at=at and (at[0] + shift[0], at[1] + shift[1]),
            size=_pair(raw, "width", "height") or _pair(raw.get("measured") or raw.get("style"), "width", "height"),
            group=group.id if group else None,
            is_note=raw.get("type") == "noteNode",
        )
        if node.id != id:
            self.renamed[node.id] = line_of(id)
        return id, node

    def _member(self, node: Original) -> _Member:
        if not (flow := object_of(node.body.get("flow"))):
            self.nodes[node.id] = node
            return _Member(node)
        self.groups.append(Group(id=node.id, title=node.title, at=node.at, group=node.group))
        member = _Member(node, *self._read(flow.get("data"), node))
        for name, spec in node.fields.items():  # What is typed into a group's field wins over its member's own.
            inner, own = self._field(member, name, {})
            if own == "code":
                inner.code = text_of(spec.get("value")) or inner.code
            elif own in inner.fields:
                inner.fields[own] |= {key: spec[key] for key in ("value", "load_from_db", "file_path") if key in spec}
        return member

    def _link(self, edge: dict[str, Any], members: dict[str, _Member]) -> None:
        source, target = text_of(edge.get("source")), text_of(edge.get("target"))
        if not (source and target):
            self._refuse("an edge lacks its source or its target")
        start, end = _handle(edge, "sourceHandle"), _handle(edge, "targetHandle")
        output = text_of(start.get("name"))
        name = text_of(end.get("fieldName")) or (LOOP_BACK if end.get("name") else "input")
        if source in members:
            node, output = self._output(members[source], output)
            kind = kind_of(start.get("output_types") or node.outputs.get(output, {}).get("types"))
            if not output:  # The earliest nodes have one output, whose kind is what its reader asks for.
                output = kind = kind_of(end.get("inputTypes") or [end.get("type")])
            source, node.used[output] = node.id, "tools" if output == "component_as_tool" else kind
        else:
            source = self.ids.claim(source)
        if target in members:
            node, name = self._field(members[target], name, object_of(end.get("proxy")))
            target = node.id
        else:
            target = self.ids.claim(target)
        self.links.append(Link(source, output, target, name))

    def _field(self, member: _Member, name: str, proxy: dict[str, Any]) -> tuple[Original, str]:
        """The node and the field that a group's field stands for."""
        proxy = object_of(member.node.fields.get(name, {}).get("proxy")) or proxy
        if member.inner and (inner := member.inner.get(text_of(proxy.get("id")))):
            return self._field(inner, text_of(proxy.get("field")), {})
        return member.node, name

    def _output(self, member: _Member, name: str) -> tuple[Original, str]:
        """The node and the output that a group's output stands for."""
        if member.inner:
            proxy = object_of(member.node.outputs.get(name, {}).get("proxy"))
            if inner := member.inner.get(text_of(proxy.get("id")) or member.last):
                return self._output(inner, text_of(proxy.get("name")) or name)
        return member.node, name

    def _refuse(self, why: str) -> NoReturn:
        raise InvalidFlow(f"{self._file} is not a Langflow export: {why}. Export the flow from Langflow again.")


def is_collection(data: Any) -> bool:
    """Whether an export holds a project's flows, and not one flow."""
    return isinstance(data, list) or (isinstance(data, dict) and "flows" in data and not data.get("data"))


def valid_id(wanted: str) -> str:
    """An id of Langflow's as one of ours. Its end is what tells it from others of its type."""
    id = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).lstrip("_-") or "node"
    return id if len(id) <= 48 else f"{id[:32]}-{id[-15:]}"


def kind_of(types: Any) -> Kind:
    """Our kind for a list of Langflow's types."""
    names = types if isinstance(types, list) else ()
    return next((_KINDS[name] for name in names if isinstance(name, str) and name in _KINDS), "any")


def text_of(value: Any) -> str:
    """A value if it is text, and else none."""
    return value if isinstance(value, str) else ""


def line_of(value: Any) -> str:
    """Text as one short line that is safe to print."""
    return " ".join("".join(c if c.isprintable() else " " for c in text_of(value)[:200]).split())


def object_of(value: Any) -> dict[str, Any]:
    """A value if it is a JSON object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[dict[str, Any]]:
    """The JSON objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _pair(holder: Any, *keys: str) -> tuple[int, int] | None:
    with suppress(TypeError, ValueError, OverflowError):
        first, second = (round(float(object_of(holder).get(key, ""))) for key in keys)
        return (first, second) if max(abs(first), abs(second)) < _FARTHEST else None
    return None


def _handle(edge: dict[str, Any], side: str) -> dict[str, Any]:
    """One end of an edge. Files that programs wrote may have only its id, which is JSON with œ for quotes."""
    if handle := object_of(object_of(edge.get("data")).get(side)) or object_of(edge.get(side)):
        return handle
    with suppress(InvalidFlow):
        return object_of(read_json(text_of(edge.get(side)).replace("œ", '"')))
    return {}
