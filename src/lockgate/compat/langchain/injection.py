"""The arguments of a tool that the run fills in, and that a model neither sees nor can set."""

from __future__ import annotations

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import GenericAlias, UnionType
from typing import Annotated, Any, NamedTuple

from langchain_core.tools import InjectedToolArg
from langchain_core.tools.base import _DirectlyInjectedToolArg
from pydantic_core import core_schema

from lockgate.compat.langchain.runnables import run_config
from lockgate.core.errors import UsageError
from lockgate.gate.parameters import Injector
from lockgate.gate.scope import Scope, SubScope
from lockgate.graph.frame import task_of
from lockgate.graph.runtime import get_runtime, get_store


class InjectedState(InjectedToolArg):
    """`Annotated[T, InjectedState]` gives a tool the graph's state, and `InjectedState("key")` one key of it."""

    def __init__(self, field: str | None = None) -> None:
        self.field = field


class InjectedStore(InjectedToolArg):
    """`Annotated[BaseStore, InjectedStore]` gives a tool the graph's store."""


@dataclass
class ToolRuntime(_DirectlyInjectedToolArg):
    """A tool's parameter of this type gets all that the run knows."""

    state: Any
    context: Any
    config: Any
    stream_writer: Callable[[Any], None]
    tool_call_id: str | None
    store: Any
    tools: list[Any] = field(default_factory=list)
    execution_info: Any = None
    server_info: Any = None

    def __class_getitem__(cls, arguments: Any) -> GenericAlias:
        return GenericAlias(cls, arguments)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        # LangChain validates and dumps all of a tool's arguments, which for this one would be the whole state.
        return core_schema.any_schema(serialization=core_schema.plain_serializer_function_ser_schema(lambda _: None))


class Site(NamedTuple):
    """Where a tool is called: on which state, as which of a model's calls, and among which tools."""

    state: Any
    call_id: str | None = None
    tools: tuple[Any, ...] = ()


class CallScope(SubScope):
    """The scope of one of a tool node's calls."""

    def __init__(self, parent: Scope, key: str, site: Site) -> None:
        super().__init__(parent, key)
        self.site = site


def site_of(scope: Scope) -> Site:
    """The site of the call that a scope is in. Outside a tool node, that is the task's input."""
    while isinstance(scope, SubScope):
        if isinstance(scope, CallScope):
            return scope.site
        scope = scope.parent
    return Site(task_of(scope).input())


def filler(hint: Any) -> Callable[[Site], Any] | None:
    """How to fill a parameter with this annotation. Markers go by name, so LangGraph's own work too."""
    origin = typing.get_origin(hint)
    if isinstance(cls := origin or hint, type) and cls.__name__ == "ToolRuntime":
        return lambda site: _runtime(cls, site)
    for note in hint.__metadata__ if origin is Annotated else ():
        match (note if isinstance(note, type) else type(note)).__name__:
            case "InjectedState":
                return partial(_state, getattr(note, "field", None))
            case "InjectedStore":
                return _store
            case "InjectedToolCallId":
                return lambda site: site.call_id
    if origin in (Annotated, typing.Union, UnionType):
        return next(filter(None, map(filler, typing.get_args(hint)[: 1 if origin is Annotated else None])), None)
    return None


def is_marked(hint: Any) -> bool:
    """Whether LangChain hides a parameter with this annotation from models."""
    notes = hint.__metadata__ if typing.get_origin(hint) is Annotated else ()
    return any(issubclass(note if isinstance(note, type) else type(note), InjectedToolArg) for note in notes)


def find_injector(name: str, hint: Any) -> Injector | None:
    """`filler`, for the parameters of Lockgate's own tools."""
    fill = filler(hint)
    return (lambda scope: None if (value := fill(site_of(scope))) is ABSENT else value) if fill else None


ABSENT: Any = object()
"""Stands for a key that the state does not have. The parameter's default applies."""


def _state(key: str | None, site: Site) -> Any:
    if key is None:
        return site.state
    return site.state.get(key, ABSENT) if isinstance(site.state, Mapping) else getattr(site.state, key, ABSENT)


def _store(site: Site) -> Any:
    if (store := get_store()) is None:
        raise UsageError(
            "Cannot inject store into tools with InjectedStore annotations. Compile the graph with store=."
        )
    return store


def _runtime(cls: type, site: Site) -> Any:
    run: Any = get_runtime()
    fields = (run.stream_writer, site.call_id, run.store, list(site.tools), run.execution_info)
    return cls(site.state, run.context, run_config(), *fields)
