"""A component's ports, and how they are read from the annotations of its `run`."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.flows.values import Data, Files, Kind, Table
from lockgate.gate.parameters import To, is_injected
from lockgate.gate.tools import Tool
from lockgate.journal.catalog import is_named_tuple
from lockgate.models.embedder import Embedder

Tools: TypeAlias = Sequence[Tool[..., Any]]
"""The annotation of an input that takes the tools of other nodes."""
Widget: TypeAlias = Literal["line", "text", "template", "code", "secret", "markdown", "file", "flow", "json"]

_DESTINATION = typing.get_args(To[str])[1]
_KINDS: list[tuple[Any, Kind]] = [
    (str, "text"),
    (Message, "message"),
    (Data, "data"),
    (Table, "table"),
    (Files, "files"),
    (Any, "any"),
    (Model, "model"),
    (Embedder, "embeddings"),
    (Tools, "tools"),
]


@dataclass(frozen=True, slots=True)
class Form:
    """How a setting or a port is shown, as in `query: Annotated[str, Form("What to look for.")]`.

    `tweakable` overrules whether a caller may change it for one run. Code, secrets and destinations never are.
    """

    about: str = ""
    widget: Widget | None = None
    advanced: bool = False
    tweakable: bool | None = None


class Port(NamedTuple):
    """An input or an output. An input that is not connected has the value that is typed into it."""

    name: str
    kind: Kind
    is_required: bool = False
    form: Form = Form()
    is_destination: bool = False
    default: Any = None


class Ports(NamedTuple):
    """All of a node's ports, by name."""

    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]


class Signature(NamedTuple):
    """What a `run` declares. If it has `many_outputs`, it returns a named tuple or a dict of them."""

    ports: Ports
    takes_step: bool
    is_async: bool
    many_outputs: bool


def read_signature(run: Callable[..., Any], owner: str, output: str | None) -> Signature:
    """The ports of `run`. `output` names its result, if that is one value and is not to be named for its kind."""
    hints = typing.get_type_hints(run, include_extras=True)
    parameters = [p for p in list(inspect.signature(run).parameters.values())[1:] if p.kind is not p.VAR_KEYWORD]
    parameters = [p for p in parameters if not is_injected(p.name, hints.get(p.name))]
    inputs = {p.name: _port(owner, p.name, hints.get(p.name), p.default) for p in parameters if p.name != "step"}
    returns = hints.get("return", type(None))
    outputs: dict[str, Port] = {}
    is_named = isinstance(returns, type) and is_named_tuple(returns)
    if is_named:
        fields = typing.get_type_hints(returns, include_extras=True)
        outputs = {name: _port(owner, name, hint) for name, hint in fields.items()}
    elif returns not in (type(None), Mapping[str, Any]):
        only = _port(owner, "its result", returns)
        outputs = {output or only.kind: only._replace(name=output or only.kind)}
    many = is_named or returns == Mapping[str, Any]
    return Signature(Ports(inputs, outputs), len(inputs) < len(parameters), inspect.iscoroutinefunction(run), many)


def form_in(marks: Sequence[Any]) -> Form:
    """What the `Form`s among an annotation's marks say together."""
    forms = (asdict(mark) for mark in marks if isinstance(mark, Form))
    return Form(**{name: value for form in forms for name, value in form.items() if value not in ("", None)})


def is_destination(marks: Sequence[Any]) -> bool:
    """Whether `To` is among an annotation's marks."""
    return any(mark is _DESTINATION for mark in marks)


def _port(owner: str, name: str, hint: Any, default: Any = None) -> Port:
    marks: list[Any] = []
    while (origin := typing.get_origin(hint)) in (Annotated, typing.Union, UnionType):
        first, *rest = typing.get_args(hint)
        if origin is not Annotated and rest != [type(None)]:
            break
        hint, marks = first, marks + rest
    if (kind := next((kind for known, kind in _KINDS if hint == known), None)) is None:
        raise UsageError(
            f"{owner}.run gives {name} the type {hint!r}, which no edge can carry. Annotate it with str, Message, "
            "Data, Table, Files, Any, Model, Embedder or Tools, or make it a setting."
        )
    lacks_default = default is inspect.Parameter.empty
    is_required = lacks_default and kind != "model"
    return Port(name, kind, is_required, form_in(marks), is_destination(marks), None if lacks_default else default)
