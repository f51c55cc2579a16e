"""The small changes of which an edit is made. Their docstrings are what a model is told."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lockgate.core.errors import LockgateError, ToolError, did_you_mean
from lockgate.flows.catalog import Catalog
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.format import Edge, End, Flow, Id, Line, Node
from lockgate.flows.layout import laid_out
from lockgate.flows.leaks import without_secrets

Values: TypeAlias = dict[str, Any]


class _Operation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AddNode(_Operation):
    """Add a node. `values` has its settings, and what is typed into inputs that will not be connected."""

    op: Literal["add_node"]
    id: Id
    type: Line
    title: Line = ""
    values: Values = {}

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        _check_free(flow, self.id)
        return flow.but(nodes=[*flow.nodes, Node.model_validate(self.model_dump(exclude={"op"}))])


class RemoveNode(_Operation):
    """Remove a node, and its edges."""

    op: Literal["remove_node"]
    id: Id

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        gone = flow.node(self.id)
        edges = [edge for edge in flow.edges if self.id not in (edge.source, edge.target)]
        return flow.but(nodes=[node for node in flow.nodes if node is not gone], edges=edges)


class SetValues(_Operation):
    """Change these values of a node, and keep its others. A null takes a value out."""

    op: Literal["set_values"]
    id: Id
    values: Values = {}
    title: Line | None = None

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        node = flow.node(self.id)
        values = {k: v for k, v in (node.values | self.values).items() if v is not None or k not in self.values}
        return _with(flow, node, values=values, title=node.title if self.title is None else self.title)


class ReplaceText(_Operation):
    """Change a part of a long text or of code. `old` must be in it exactly once."""

    op: Literal["replace_text"]
    id: Id
    field: str
    old: str = Field(min_length=1)
    new: str

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        node = flow.node(self.id)
        if not isinstance(text := node.values.get(self.field), str):
            raise ToolError(f"{self.id} has no text in {self.field[:100]!r}. Use set_values.")
        # Whether `old` is found would tell a model the credential, a character at a time.
        _, leaks = without_secrets(flow.but(nodes=[node], edges=()), catalog=catalog)
        if any((leak.node, leak.field) == (self.id, self.field) for leak in leaks):
            raise ToolError(f"There is a credential in {self.id}.{self.field}. Write it anew with set_values.")
        if (count := text.count(self.old)) != 1:
            raise ToolError(f"`old` is in {self.id}.{self.field} {count} times. Give a part that is there once.")
        return _with(flow, node, values=node.values | {self.field: text.replace(self.old, self.new)})


class Rename(_Operation):
    """Give a node another id. Its edges follow, and its tools are named after the new one."""

    op: Literal["rename"]
    id: Id
    to: Id

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        def end(node: str, port: str) -> str:
            return f"{self.to if node == self.id else node}.{port}"

        _check_free(flow, self.to)
        edges = [Edge(end(edge.source, edge.output), end(edge.target, edge.input)) for edge in flow.edges]
        return _with(flow, flow.node(self.id), id=self.to).but(edges=edges)


class _OnEdge(_Operation):
    output: End = Field(description='As in "question.message".')
    input: End = Field(description='As in "agent.input".')

    @property
    def edge(self) -> Edge:
        return Edge(self.output, self.input)


class Connect(_OnEdge):
    """Add an edge from one node's output to another's input."""

    op: Literal["connect"]

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        return flow if self.edge in flow.edges else flow.but(edges=[*flow.edges, self.edge])


class Disconnect(_OnEdge):
    """Remove an edge."""

    op: Literal["disconnect"]

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        if (gone := self.edge) not in flow.edges:
            near = [str(edge) for edge in flow.edges if edge.target == gone.target][:50]
            raise ToolError(f"There is no edge {gone}.{did_you_mean(str(gone), near)}")
        return flow.but(edges=[edge for edge in flow.edges if edge != gone])


class SetFlow(_Operation):
    """Change the flow's name, its description, or all its limits, as in {"model_calls": 200}."""

    op: Literal["set_flow"]
    name: Annotated[Line, Field(pattern=r"^[^\x00-\x1f]+$")] | None = None
    description: str | None = None
    limits: dict[str, int | float] | None = None

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        return flow.but(**self.model_dump(exclude={"op"}, exclude_none=True))


class Tidy(_Operation):
    """Lay the whole canvas out anew. New nodes are placed without this, so use it only when asked to."""

    op: Literal["tidy"]

    def apply(self, flow: Flow, catalog: Catalog) -> Flow:
        return laid_out(flow, afresh=True)


Operation: TypeAlias = Annotated[
    AddNode | RemoveNode | SetValues | ReplaceText | Rename | Connect | Disconnect | SetFlow | Tidy,
    Field(discriminator="op"),
]


def applied(flow: Flow, operations: Iterable[Operation], catalog: Catalog) -> Flow:
    """The flow after all of them, as it would be read from its file. Raises `ToolError` at one that cannot be done."""
    for number, operation in enumerate(operations, 1):
        try:
            flow = operation.apply(flow, catalog)
        except (LockgateError, ValidationError) as error:
            said = error.errors()[0]["msg"] + "." if isinstance(error, ValidationError) else error
            raise ToolError(f"Nothing was changed. Operation {number} ({operation.op}) failed: {said}") from None
    try:
        return Flow.from_json(laid_out(flow).to_json())
    except InvalidFlow as error:
        raise ToolError(f"Nothing was changed. {error}") from None


def only_renamed(flow: Flow, operations: Iterable[Operation], catalog: Catalog) -> Flow:
    """The flow with the ids that the operations give its nodes, so that what it had before can be recognised."""
    for operation in (each for each in operations if isinstance(each, Rename)):
        with suppress(LockgateError):  # It renames a node that is new.
            flow = operation.apply(flow, catalog)
    return flow


def _with(flow: Flow, node: Node, /, **changes: object) -> Flow:
    return flow.but(nodes=[each.but(**changes) if each is node else each for each in flow.nodes])


def _check_free(flow: Flow, id: str) -> None:
    if any(node.id == id for node in flow.nodes):
        raise ToolError(f"There is already a node {id!r}. Choose another id, or change that one with set_values.")
