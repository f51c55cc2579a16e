"""Reads an application's function, once, when its graph is built: its parameters, its types, and what it names."""

from __future__ import annotations

import dis
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from lockgate.core import adapters
from lockgate.core.errors import UsageError, WrongType
from lockgate.gate.tools import Tool
from lockgate.graph.plan import Function, NativeNode
from lockgate.graph.runtime import EXTRAS
from lockgate.isolation.drivers import is_async_callable
from lockgate.journal.catalog import field_hints, is_storable

_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")


def as_function(fn: object, what: str, *, handles_errors: bool = False) -> Function:
    """A node's or an edge's function, with its parameters worked out."""
    adapters.load()  # The function may call another library's models and tools, which must then pass the gate.
    if convert := adapters.adapter("function", type(fn)):
        fn = convert(fn)
    if not callable(fn):
        raise WrongType(f"{what} must be a function, a compiled graph or an agent, not {fn!r}.")
    try:
        signature = inspect.signature(fn)
    except ValueError:  # Some built-ins have none.
        return Function(fn, False)
    offered = EXTRAS | ({"error": lambda task: task.failure} if handles_errors else {})
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    names = [name for name in list(signature.parameters)[1:] if name in offered and name not in bound]
    names = [name for name in names if not is_own(signature.parameters[name])]
    try:
        signature.bind(None, **dict.fromkeys(names))
    except TypeError as error:
        raise UsageError(
            f"{what} cannot be called ({error}). It takes the state, and then any of {', '.join(offered)}."
        ) from None
    return Function(fn, is_async_callable(fn), tuple((name, offered[name]) for name in names))


def is_own(parameter: inspect.Parameter) -> bool:
    """Whether a parameter only shares its name with one that the engine fills: it has a default, and another type."""
    if parameter.empty is parameter.default or parameter.empty is parameter.annotation:
        return False
    words = {"config": "config|dict|mapping", "writer": "writer|callable", "previous": ""}.get(
        parameter.name, parameter.name
    )
    return not re.search(f"{words}|any$", str(parameter.annotation).lower())


class Hints(NamedTuple):
    """The annotations of a function's first parameter, of its result, and all of them."""

    first: Any = None
    result: Any = None
    all: tuple[Any, ...] = ()


def hints_of(fn: Any) -> Hints:
    """A function's annotations."""
    hints = field_hints(fn if inspect.isroutine(fn) else type(fn).__call__)
    try:
        first = next(iter(inspect.signature(fn).parameters), "")
    except ValueError:
        first = ""
    return Hints(hints.get(first), hints.get("return"), tuple(hints.values()))


@dataclass(slots=True)
class Named:
    """The graphs, data classes and tools that a function's code names."""

    graphs: list[NativeNode] = field(default_factory=list)
    classes: list[type] = field(default_factory=list)
    tools: list[Tool[..., Any]] = field(default_factory=list)


def named_in(fn: Any, further: Callable[[Any], Iterable[Any]] | None = None) -> Named:
    """What a function names, itself or through functions of its own module. Nothing is called to find out.

    `further` is given each value that is met, and says what else to look at within it.
    """
    named, seen = Named(), set[int]()
    module = getattr(getattr(fn, "func", fn), "__module__", None)
    todo = [fn]
    for value in todo:
        if id(value) in seen:
            continue
        seen.add(id(value))
        kind = type(value)
        if further:
            todo += further(value)
        if issubclass(kind, Tool):
            named.tools.append(value)
        if issubclass(kind, NativeNode):
            if value.subgraph() is not None:
                named.graphs.append(value)
            elif value.is_gated_call:
                named.tools += value.gated_tools()
        elif issubclass(kind, type):
            if is_storable(value):
                named.classes.append(value)
        elif kind is functools.partial:
            todo += [value.func, *value.args, *value.keywords.values()]
        elif inspect.ismethod(value):
            todo += [value.__self__, *values_named_by(value.__func__, value.__self__)]
        elif kind is FunctionType and value.__module__ == module:
            todo += values_named_by(value)
        elif contents := adapters.adapter("contents", kind):
            todo += contents(value)
        elif value is fn:
            todo += values_named_by(kind.__call__, value)
        elif (wrapped := inspect.getattr_static(value, "__wrapped__", None)) is not None:
            todo.append(wrapped)
    return named


def values_named_by(fn: Any, instance: object = None) -> Iterator[Any]:
    """The values of the variables and attributes that a function's own code names. `instance` is its `self`."""
    if not isinstance(fn, FunctionType):
        return
    code = fn.__code__
    local = {code.co_varnames[0]: instance} if instance is not None and code.co_argcount else {}
    for name, cell in zip(code.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            local[name] = cell.cell_contents
    yield from fn.__defaults__ or ()
    for is_global, first, *attributes in _dotted_names(code):
        value = (fn.__globals__ if is_global else local).get(first)
        for attribute in attributes:
            yield value
            value = inspect.getattr_static(value, attribute, None)
        yield value


@functools.lru_cache(maxsize=1024)
def _dotted_names(code: CodeType) -> list[list[Any]]:
    """Each `a.b.c` in the code, as a list that starts with whether `a` is a global."""
    names: list[list[Any]] = []
    open_ended = False
    for op in dis.get_instructions(code):
        if op.opname.startswith(_LOADS):
            # Some instructions load two variables at once. An attribute that follows belongs to the second.
            loaded = op.argval if isinstance(op.argval, tuple) else (op.argval,)
            names += [[op.opname == "LOAD_GLOBAL", name] for name in loaded]
            open_ended = True
        elif open_ended and op.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            names[-1].append(op.argval)
        else:
            open_ended = False
    return names + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _dotted_names(inner)]
