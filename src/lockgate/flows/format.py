"""A flow as data, and its file. Nothing here knows what a component does, so any flow opens and saves whole."""

from __future__ import annotations

import json
import os
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Final, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StrictFloat, StrictInt, StringConstraints, ValidationError

from lockgate.core.errors import WrongType, did_you_mean
from lockgate.core.files import output_file
from lockgate.flows.errors import InvalidFlow, hint
from lockgate.flows.reading import check_json, read_file, read_json

VERSION: Final = 1
VERSION_KEY: Final = "lockgate_flow"
MAX_NODES, MAX_EDGES = 5_000, 20_000
ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}"
"""An id also names the node's tools, whose names may add a word to it."""

_WIDTH = 120
_ADVICE = {
    "name": "A name is one line, with no tab or other control character",
    "id": "An id is up to 48 letters, digits, '_' or '-', and starts with a letter or a digit",
    "from": 'Write a node\'s id and one of its outputs, as in "question.message"',
    "to": 'Write a node\'s id and one of its inputs, as in "agent.input"',
}

Id = Annotated[str, StringConstraints(pattern=f"^{ID}$")]
End = Annotated[str, StringConstraints(pattern=rf"^{ID}\.[^\x00-\x1f]{{1,100}}$")]
Line = Annotated[str, StringConstraints(max_length=200)]
Number = StrictInt | StrictFloat
Pair = tuple[Number, Number]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_by_name=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed, checked."""
        return self.model_validate(dict(self) | changes)


class Node(_Part):
    """One use of a component. `values` has its settings, and what is typed into inputs that are not connected."""

    id: Id
    type: Line
    title: Line = ""
    values: dict[str, JsonValue] = Field(default_factory=dict)
    at: Pair | None = None
    size: Pair | None = None
    group: Id | None = None


class Edge(_Part):
    """A connection from an output to an input, as in `Edge("question.message", "agent.input")`."""

    start: End = Field(alias="from")
    end: End = Field(alias="to")

    def __init__(self, start: str | None = None, end: str | None = None, /, **fields: Any) -> None:
        super().__init__(**(fields if start is None else {"from": start, "to": end}))

    def __str__(self) -> str:
        return f"{self.start} → {self.end}"

    @property
    def source(self) -> str:
        """The node that it leaves."""
        return self.start.partition(".")[0]

    @property
    def output(self) -> str:
        """The port that it leaves."""
        return self.start.partition(".")[2]

    @property
    def target(self) -> str:
        """The node that it enters."""
        return self.end.partition(".")[0]

    @property
    def input(self) -> str:
        """The port that it enters."""
        return self.end.partition(".")[2]


class Group(_Part):
    """A frame around nodes on the canvas, perhaps inside another `group`. It has no bearing on a run."""

    id: Id
    title: Line = ""
    at: Pair | None = None
    group: Id | None = None


class Flow(_Part):
    """Nodes and the edges between them. `limits` names fields of `Limits` for each of its runs."""

    name: Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
    description: str = ""
    limits: dict[str, Number] = Field(default_factory=dict)
    nodes: tuple[Node, ...] = Field((), max_length=MAX_NODES)
    edges: tuple[Edge, ...] = Field((), max_length=MAX_EDGES)
    groups: tuple[Group, ...] = Field((), max_length=MAX_NODES)

    def model_post_init(self, context: Any, /) -> None:
        for kind, parts in (("nodes", self.nodes), ("groups", self.groups)):
            for id, count in Counter(part.id for part in parts).most_common(1):
                if count > 1:
                    raise ValueError(f"{count} {kind} have the id {id!r}. Give each its own")
        try:
            TopologicalSorter({group.id: [group.group] for group in self.groups if group.group}).prepare()
        except CycleError as error:
            raise ValueError(f"The group {error.args[1][0]!r} is inside itself. Take out its `group`") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Flow:
        """Open a file. Nothing in it runs."""
        return cls.from_data(read_file(path), name=os.fspath(path))

    @classmethod
    def from_json(cls, text: str | bytes, *, name: str = "The flow") -> Flow:
        """Read a file's text or bytes. `name` stands for it in errors."""
        return cls.from_data(read_json(text, name), name=name)

    @classmethod
    def from_data(cls, data: Any, *, name: str = "The flow") -> Flow:
        """The flow that `to_data` described."""
        _check_version(data, name)
        check_json(data, name)
        for key, most in (("nodes", MAX_NODES), ("edges", MAX_EDGES)):
            if isinstance(parts := data.get(key), list) and len(parts) > most:
                raise InvalidFlow(f"{name} has {len(parts):,} {key}, over the limit of {most:,}. Use sub-flows.")
        try:
            flow = cls.model_validate({key: value for key, value in data.items() if key != VERSION_KEY})
        except ValidationError as error:
            raise InvalidFlow(f"{name} is not a valid flow. {_first_fault(error, data)}") from None
        if any(edge.keys() != {"from", "to"} for edge in data.get("edges", ())):  # `start` and `end` are Python's.
            raise InvalidFlow(f'{name} is not a valid flow. Write the ends of each edge as "from" and "to".')
        return flow

    def to_data(self) -> dict[str, Any]:
        """The flow as JSON values, less what is at its default."""
        return {VERSION_KEY: VERSION, **self.model_dump(mode="json", by_alias=True, exclude_defaults=True)}

    def to_json(self) -> str:
        """The text of its file, in which a change to one value or one edge is a change to one line."""
        return _written(self.to_data(), "") + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write its file, whole or not at all."""
        with output_file(Path(path), private=False) as file:
            file.write(self.to_json().encode())

    def node(self, id: str) -> Node:
        """The node with this id."""
        for node in self.nodes:
            if node.id == id:
                return node
        known = hint(id, [node.id for node in self.nodes])
        raise InvalidFlow(f"The flow {self.name!r} has no node {id[:100]!r}.{known}")


def require_flow(given: object) -> None:
    """Refuse a path, or a flow's data, in the place of a `Flow`."""
    if not isinstance(given, Flow):
        raise WrongType(f"A {type(given).__name__} is not a Flow. Give Flow.load(path) or Flow.from_data(data).")


def _check_version(data: Any, name: str) -> None:
    version = data.get(VERSION_KEY) if isinstance(data, dict) else None
    if version is None:
        first = data[0] if isinstance(data, list) and data else data
        if isinstance(first, dict) and ("data" in first or "flows" in first):
            raise InvalidFlow(f"{name} looks like a Langflow export. Convert it with `lockgate flows import`.")
        raise InvalidFlow(f'{name} is not a flow. A flow is a JSON object that starts with "{VERSION_KEY}": {VERSION}.')
    if type(version) is not int or version < 1:
        raise InvalidFlow(f'{name} has no valid format version. Write "{VERSION_KEY}": {VERSION}.')
    if version > VERSION:
        raise InvalidFlow(
            f"{name} is from a later version of Lockgate: its format is {version}, and this one reads up to "
            f"{VERSION}. Upgrade Lockgate."
        )


def _first_fault(error: ValidationError, data: Any) -> str:
    fault = error.errors(include_url=False, include_input=False)[0]
    path = fault["loc"]
    if not path:
        return f"{fault['msg'].removeprefix('Value error, ')}."
    where, owner = ".".join(str(part)[:60] for part in path[:4]), Flow
    if len(path) > 2 and isinstance(path[1], int):
        owner, part = {"nodes": Node, "edges": Edge}.get(str(path[0]), Group), data[path[0]][path[1]]  # type: ignore[assignment]
        label = repr(part["id"][:60]) if isinstance(part.get("id"), str) else path[1] + 1
        where = f"{str(path[2])[:60]!r} of {str(path[0])[:-1]} {label}"
    if fault["type"] == "extra_forbidden":
        known = [field.alias or key for key, field in owner.model_fields.items()]
        return f"{where} is not a field. The fields are {', '.join(known)}.{did_you_mean(path[-1], known)}"
    if fault["type"] in ("int_type", "float_type"):
        return f"{where.removesuffix('.int')}: Write a number, with no quotes."
    advice = _ADVICE.get(str(path[-1])) if fault["type"] == "string_pattern_mismatch" else None
    return f"{where}: {advice or fault['msg']}."


def _written(value: Any, indent: str, is_part: bool = False) -> str:
    """JSON with an item on each line, but for an edge, a position or another small part that holds nothing deeper."""
    if not isinstance(value, dict | list) or not value:
        return json.dumps(value, ensure_ascii=False)
    items = list(value.values()) if isinstance(value, dict) else value
    is_flat = not any(isinstance(item, dict | list) for item in items)
    if is_flat and (is_part or all(type(item) in (int, float) for item in items)):
        line = json.dumps(value, ensure_ascii=False)
        if len(line) <= _WIDTH * 2:
            return line
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _written(item, inner, True) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{_written(key, '')}: {_written(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
