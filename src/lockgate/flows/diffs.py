"""What differs between two flows, as data and as text. No text in a flow can hide in it, or pass for a line of it."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from lockgate.core.text import show_name, show_value, visible
from lockgate.flows.format import Edge, Flow, Group, Node

_ONE_LINE = 80
_MOST_COMPARED = 300
"""Matching lines can take cubic time, so a longer stretch is shown as replaced whole."""
_CONTEXT = 2


class Change(NamedTuple):
    """One field, before and after. None stands for no value."""

    field: str
    old: Any
    new: Any

    @property
    def lines(self) -> list[str]:
        """For a long value, its lines that start with '-', '+' or ' ', with '…' for a gap. Else none."""
        if not any(_is_long(value) for value in (self.old, self.new)):
            return []
        is_text = all(value is None or isinstance(value, str) for value in (self.old, self.new))
        return list(_compared(_lines(self.old, is_text), _lines(self.new, is_text)))

    def to_data(self) -> dict[str, Any]:
        """The values as they are, and `lines` with nothing hidden."""
        return {**self._asdict(), "lines": self.lines}


@dataclass(frozen=True)
class Diff:
    """`str` gives it as text, and it is false if the flows are the same.

    `about` has the changes to the name, the description and the limits. A change's field in `changed` is `type`,
    `title` or `values.NAME`. Nodes and groups that only look different on the canvas are in `moved` and `groups`.
    """

    about: tuple[Change, ...]
    added: tuple[Node, ...]
    removed: tuple[Node, ...]
    changed: Mapping[str, tuple[Change, ...]]
    connected: tuple[Edge, ...]
    disconnected: tuple[Edge, ...]
    moved: tuple[str, ...]
    groups: tuple[str, ...]

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        return "\n".join(self._text()) or "No changes."

    def to_data(self) -> dict[str, Any]:
        """The same as JSON values, with the whole `text`."""

        def dumped(parts: tuple[Node, ...] | tuple[Edge, ...]) -> list[dict[str, Any]]:
            return [part.model_dump(mode="json", by_alias=True, exclude_defaults=True) for part in parts]

        return {
            "about": [change.to_data() for change in self.about],
            "added": dumped(self.added),
            "removed": dumped(self.removed),
            "changed": [{"id": id, "fields": [c.to_data() for c in changes]} for id, changes in self.changed.items()],
            "connected": dumped(self.connected),
            "disconnected": dumped(self.disconnected),
            "moved": list(self.moved),
            "groups": list(self.groups),
            "text": str(self),
        }

    def _text(self) -> Iterator[str]:
        for change in self.about:
            yield from _shown(change, "~ ", "    ")
        for sign, nodes in (("+", self.added), ("-", self.removed)):
            for node in nodes:
                yield f"{sign} node {node.id} ({show_name(node.type)})"
                for name, value in _fields(node).items():
                    if name != "type":
                        yield from _listed(name, value, sign)
        for id, changes in self.changed.items():
            yield f"~ node {id}"
            for change in changes:
                yield from _shown(change, "    ", "      ")
        for sign, edges in (("+", self.connected), ("-", self.disconnected)):
            yield from (f"{sign} edge {show_name(edge.start)} → {show_name(edge.end)}" for edge in edges)
        for count, thing, how in ((len(self.moved), "node", "moved"), (len(self.groups), "group", "changed")):
            if count:
                yield f"{count:,} {thing}{'s' * (count > 1)} {how} on the canvas."


def diff(old: Flow, new: Flow) -> Diff:
    """What makes `new` of `old`. Nodes are matched by id."""
    before, after = ({node.id: node for node in flow.nodes} for flow in (old, new))
    kept = [id for id in after if id in before]
    return Diff(
        about=_changes(_about(old), _about(new)),
        added=tuple(node for node in new.nodes if node.id not in before),
        removed=tuple(node for node in old.nodes if node.id not in after),
        changed={id: changes for id in kept if (changes := _changes(_fields(before[id]), _fields(after[id])))},
        connected=_only_in(new, old),
        disconnected=_only_in(old, new),
        moved=tuple(id for id in kept if _place(before[id]) != _place(after[id])),
        groups=_regrouped(old.groups, new.groups),
    )


def _about(flow: Flow) -> dict[str, Any]:
    limits = {f"limits.{name}": value for name, value in flow.limits.items()}
    return {"name": flow.name, "description": flow.description or None, **limits}


def _fields(node: Node) -> dict[str, Any]:
    title = {"title": node.title} if node.title else {}
    return {"type": node.type, **title, **{f"values.{name}": value for name, value in node.values.items()}}


def _place(node: Node) -> tuple[object, ...]:
    return node.at, node.size, node.group


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[Change, ...]:
    """Values are compared as JSON, since Python takes `true` for 1."""
    changes = (Change(name, old.get(name), new.get(name)) for name in {**old, **new})
    return tuple(c for c in changes if (c.field in old, json.dumps(c.old)) != (c.field in new, json.dumps(c.new)))


def _only_in(flow: Flow, other: Flow) -> tuple[Edge, ...]:
    """An input merges its edges in order, so those that have changed places count as taken out and put back."""
    shared = {*flow.edges} & {*other.edges}
    ours, theirs = (_by_input(edge for edge in dict.fromkeys(each.edges) if edge in shared) for each in (flow, other))
    reordered = {end for end, starts in ours.items() if starts != theirs[end]}
    return tuple(edge for edge in dict.fromkeys(flow.edges) if edge not in shared or edge.end in reordered)


def _by_input(edges: Iterable[Edge]) -> dict[str, list[str]]:
    starts: dict[str, list[str]] = {}
    for edge in edges:
        starts.setdefault(edge.end, []).append(edge.start)
    return starts


def _regrouped(old: tuple[Group, ...], new: tuple[Group, ...]) -> tuple[str, ...]:
    return tuple(sorted({group.id for group in {*old} ^ {*new}}))


def _shown(change: Change, first: str, indent: str) -> Iterator[str]:
    if lines := change.lines:
        yield f"{first}{_label(change.field)}:"
        yield from (indent + line for line in lines)
    else:
        old, new = ("(none)" if value is None else show_value(value) for value in (change.old, change.new))
        yield f"{first}{_label(change.field)}: {old} → {new}"


def _listed(field: str, value: Any, sign: str) -> Iterator[str]:
    if _is_long(value):
        yield f"    {_label(field)}:"
        yield from (f"      {sign} {line}" for line in _lines(value, isinstance(value, str)))
    else:
        yield f"    {_label(field)}: {show_value(value)}"


def _label(field: str) -> str:
    """A value's own name will do, unless it could be taken for another field."""
    name = field.removeprefix("values.")
    return show_name(field if name in ("type", "title") else name)


def _is_long(value: Any) -> bool:
    return (isinstance(value, str) and "\n" in value) or len(show_value(value)) > _ONE_LINE


def _lines(value: Any, is_text: bool) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list) and value:
        return [show_value(item) + "," for item in value]
    return visible(value if is_text else json.dumps(value, ensure_ascii=False, indent=2)).split("\n")


def _compared(old: list[str], new: list[str]) -> Iterator[str]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    start, spare = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[start : len(old) - spare], new[start : len(new) - spare]
    yield from ["…"] * bool(start)
    if max(len(old), len(new)) > _MOST_COMPARED or old == new:
        yield from (f"{sign} {line}" for sign, lines in (("-", old), ("+", new)) for line in lines)
    else:
        for at, hunk in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)):
            yield from ["…"] * bool(at)
            for tag, a, b, c, d in hunk:
                yield from (f"{' ' if tag == 'equal' else '-'} {line}" for line in old[a:b])
                yield from (f"+ {line}" for line in new[c:d] if tag != "equal")
    yield from ["…"] * bool(spare)


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines both start with."""
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
