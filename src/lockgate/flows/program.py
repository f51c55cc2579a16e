"""A flow that is written in Python: a function that calls components. An exported flow is one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any, Unpack

from lockgate.core.errors import OutsideRun, UsageError
from lockgate.core.limits import Limits
from lockgate.core.messages import Message
from lockgate.flows import values
from lockgate.flows.compiler.graphs import entered, new_graph
from lockgate.flows.component import Component, Offer
from lockgate.flows.components.canvas import Placeholder
from lockgate.flows.host import FlowHost
from lockgate.flows.runner import CompiledFlow, CompileOptions
from lockgate.flows.stage import Entrance, stage_of
from lockgate.flows.step import Step, accept
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool
from lockgate.graph.frame import Task
from lockgate.graph.functions import values_named_by
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.types import START
from lockgate.isolation.drivers import SYNC, Driver, finish

__all__ = ["flow", "merged", "rows"]


def flow(
    *, host: FlowHost | None = None, **options: Unpack[CompileOptions]
) -> Callable[[Callable[[], Any]], CompiledFlow]:
    """Make a flow of a function that takes no arguments. The options are those of `compile_flow`.

    After a pause or a crash the function starts again from its top, and the calls that it had made replay. So all
    that it does to the world must go through components, tools or agents, which it declares above it.
    """
    surroundings = host or FlowHost()

    def decorate(function: Callable[[], Any]) -> CompiledFlow:
        if inspect.iscoroutinefunction(function):
            raise UsageError(f"The flow {function.__name__} is async, and components are plain calls. Drop `async`.")
        graph = new_graph({})
        graph.add_node("program", Program(function, surroundings))
        graph.add_edge(START, "program")
        options["name"] = options.get("name") or function.__name__
        return CompiledFlow(entered(graph, Entrance(surroundings, _refuse_tweaks, {})), Limits(), options)

    return decorate


def rows(items: Any) -> values.Table:
    """The rows of a value, or of a tuple of values, as a loop node takes them."""
    table: values.Table = _taken("table", items if type(items) is tuple else [items])
    return table


def merged(kind: values.Kind, *parts: Any) -> Any:
    """Those of several values that are not None as one, for an input that is fixed with `given`."""
    given = [part for part in parts if part is not None]
    return given[0] if len(given) == 1 else _taken(kind, given)


def _taken(kind: values.Kind, parts: Iterable[Any]) -> Any:
    """What an input of this kind would make of these values."""
    if (scope := current.get()) is None:
        raise OutsideRun("Values were gathered outside a run. Call rows() and merged() in a function under @flow.")
    taker = Placeholder("input", inputs={"input": kind})  # type: ignore[call-arg]
    given = {"input": [part for part in parts if part is not None]}
    return finish(accept(taker, given, Step(taker.id, scope, SYNC)))["input"]


class Program(NativeNode):
    """Calls the function. Its tools are those of the components and the tools that it names."""

    name = "program"

    def __init__(self, function: Callable[[], Any], host: FlowHost) -> None:
        self._function, named = function, list(_named_by(function, set()))
        self.components = list({id(c): c.hosted(host) for c in named if isinstance(c, Component)}.values())
        tools = [*(t for t in named if isinstance(t, Tool)), *(t for each in self.components for t in each.tools)]
        self._tools = list({tool.name: tool for tool in tools}.values())

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        stage = stage_of(task)
        stage.take_shown(task)
        await driver.call(self._function, False)
        return stage.take_shown(task)

    def stored_types(self) -> Iterable[object]:
        return values.File, Message

    def gated_tools(self) -> Iterable[Tool[..., Any]]:
        return self._tools

    def subgraph(self) -> Plan | None:
        """Its agents and sub-flows, so that their calls can be undone or approved later. An agent may get any tool."""
        graph = new_graph({})
        plans = (each.outline(self._tools if "tools" in each.ports.inputs else ()) for each in self.components)
        for number, plan in enumerate(filter(None, plans)):
            graph.add_node(f"part {number}", _Outline(plan))
            graph.add_edge(START, f"part {number}")
        return graph.compile().plan if graph.nodes else None


class _Outline(NativeNode):
    def __init__(self, plan: Plan) -> None:
        self.name, self._plan = plan.name, plan

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        raise AssertionError("An outline is never run.")

    def subgraph(self) -> Plan:
        return self._plan


def _named_by(function: Any, seen: set[CodeType]) -> Iterator[Any]:
    """What a function names, and what the functions of its module do that it names."""
    if not isinstance(function, FunctionType) or function.__code__ in seen:
        return
    seen.add(function.__code__)
    for value in values_named_by(function):
        for each in value if type(value) in (list, tuple) else [value]:
            yield each.component if isinstance(each, Offer) else each
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            yield from _named_by(value, seen)


def _refuse_tweaks(tweaks: Any) -> None:
    if tweaks:
        raise UsageError("A flow that is written in Python takes no tweaks. Change the value in its code.")
