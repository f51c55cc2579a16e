"""`Step`: a node's way to the gate and to the run that it is in, and `fire`, which runs a component with one."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from lockgate.agent.agent import Agent
from lockgate.core.errors import (
    ApprovalNeeded,
    JournalError,
    LimitReached,
    LockgateError,
    ModelError,
    OutsideRun,
    ToolError,
    describe,
    did_you_mean,
)
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.core.users import User
from lockgate.flows import values
from lockgate.flows.component import Component, Offer
from lockgate.flows.documents import converted
from lockgate.flows.errors import NodeFailed
from lockgate.flows.models import find_model
from lockgate.flows.node_tools import tools_in
from lockgate.flows.ports import Port, Tools
from lockgate.flows.stage import Entrance, Stage, stage_of
from lockgate.gate.calls import DirectCall
from lockgate.gate.gate import perform
from lockgate.gate.scope import Scope, SubScope, current
from lockgate.gate.stand_ins import journal_for
from lockgate.gate.tools import Tool, with_callees
from lockgate.gate.toolsets import as_tools
from lockgate.graph.frame import task_of
from lockgate.graph.loop import run_all
from lockgate.graph.plan import Plan
from lockgate.isolation.drivers import SYNC, Driver, finish
from lockgate.journal.journal import Journal
from lockgate.journal.records import APART

if TYPE_CHECKING:
    from lockgate.flows.host import FlowHost

T = TypeVar("T")
R = TypeVar("R")

_QUICK = 4_000
"""The size of inputs and settings below which no node can hold up an event loop, and so needs no thread."""


@dataclass(frozen=True, slots=True)
class Step:
    """What a component's `run` gets. After a pause or a crash `run` starts again, and its calls of this replay."""

    node: str
    """The id of its node."""
    scope: Scope
    """Its place in the run.

    :meta private:
    """
    driver: Driver
    """How it waits.

    :meta private:
    """
    is_tool: bool = False
    """Whether an agent has called the node."""

    @property
    def stage(self) -> Stage:
        """The flow, as it stands in this run.

        :meta private:
        """
        return stage_of(self.scope)

    @property
    def host(self) -> FlowHost:
        """The flow's surroundings.

        :meta private:
        """
        if self.scope.place.ns == APART:  # An undoing, or a call that waited for staff, is outside any inner flow.
            plan, caller = task_of(self.scope).frame.plan, self.scope.account.actor.name.partition(":")[2]
            for agent, tool, host in _hosts_of_tools(plan, plan.name, None):
                if host and (agent, tool) == (caller, self.node):
                    return host
        return self.stage.host

    @property
    def user(self) -> User:
        """Whom the run acts for."""
        return self.scope.run.user

    @property
    def journal(self) -> Journal:
        """Where the run is recorded.

        :meta private:
        """
        return self.scope.run.journal or journal_for(None)

    async def call(self, tool: Tool[..., Any], /, **arguments: Any) -> Any:
        """Call a tool through the gate. A dry run gives None for one that is not a `read`."""
        return await perform(DirectCall(tool, arguments), self.scope, self.driver)

    async def ask(
        self,
        model: Model,
        messages: Sequence[Message],
        *,
        instructions: str = "",
        tools: Tools = (),
        output: Any = None,
    ) -> str:
        """A model's answer, after any calls of `tools`. With `output`, it is the JSON of a value of that type."""
        agent = Agent(model, tools=tools, instructions=instructions, name=self.node, output=output)
        added = await agent.answer(list(messages), self.scope, self.driver)
        return added[-1].content if added else ""

    async def each(self, work: Callable[[Step, T], Awaitable[R]], items: Sequence[T]) -> list[R]:
        """Do some work for each item, side by side. None is decided on what another has read."""
        results: list[Any] = [None] * len(items)
        scopes = [SubScope(self.scope, self.scope.next_key()) for _ in items]

        async def one(index: int, driver: Driver) -> None:
            token = current.set(scopes[index])
            try:
                results[index] = await work(replace(self, scope=scopes[index], driver=driver), items[index])
            finally:
                current.reset(token)

        width = int(self.scope.account.cap("concurrency"))
        await run_all([partial(one, index) for index in range(len(items))], self.driver, width)
        return results

    async def compute(self, fn: Callable[..., T], /, *args: Any) -> T:
        """Call a function that takes a while and has no effect, where it holds up no other run."""
        result: T = await self.driver.call(partial(fn, *args), False)
        return result

    async def as_json(self, value: Any) -> Any:
        """What an input of any kind carries, as JSON values: a message as its text, and files as their table.

        :meta private:
        """
        if values.is_files(value):
            return await _as_kind(value, Port("input", "table"), self)
        return value.content if isinstance(value, Message) else value

    def model(self, name: str = "", **options: Any) -> Model:
        """The model that "provider:name" stands for, with this user's key. The default if `name` is empty."""
        return find_model(name, self.host, self.journal, self.user, **options)

    def tuned(self, model: Model | str, **options: Any) -> Model:
        """A model with such settings as `temperature`. One that the application gave as an object stays as it is.

        :meta private:
        """
        if isinstance(model, str):
            return self.model(model, **options)
        is_changed = model is not self.host.model and any(value is not None for value in options.values())
        return self.model(model.name, **options) if is_changed else model


async def fire(component: Component, given: Mapping[str, Sequence[Any]], step: Step) -> Any:
    """Run a component on all that reaches each of its inputs. An error says which node it is from."""
    try:
        inputs = await accept(component, given, step)
        if component.signature().is_async or _is_small([inputs, vars(component)]):
            result = component.start(step, inputs)
            return await result if inspect.isawaitable(result) else result
        return await step.compute(component.start, step, inputs)
    except (NodeFailed, JournalError, LimitReached, ApprovalNeeded):
        raise
    except ModelError as error:
        raise ModelError(f"{component.id}: {error}") from error
    except Exception as error:
        said = describe(error).removeprefix(f"{component.id}: ")
        raise NodeFailed(f"{component.id}: {said}") from (None if isinstance(error, LockgateError) else error)


async def accept(component: Component, given: Mapping[str, Sequence[Any]], step: Step) -> dict[str, Any]:
    """The arguments for `run`: what was given, as the kinds that the inputs want."""
    ports, inputs = component.ports.inputs, dict[str, Any]()
    for name in given.keys() - ports.keys():
        raise ToolError(f"It has no input {name!r}.{did_you_mean(name, ports)}")
    for name, port in ports.items():
        if name in given and port.kind == "tools":
            inputs[name] = tools_in({name: await _ready(list(given[name]), step)})
        elif name in given:
            parts = [await _as_kind(part, port, step) for part in given[name]]
            merged = partial(values.merge, parts, port.kind)
            inputs[name] = merged() if len(parts) == 1 or _is_small(parts) else await step.compute(merged)
        elif port.is_required:
            raise ToolError(f"Its input {name!r} has no value. Connect it, or type one in.")
        elif port.kind == "model":
            inputs[name] = step.model()
    return inputs


def step_here(node: str) -> Step:
    """A step for code that is given none, such as a tool's body, to find the flow's files, user and journal."""
    if (scope := current.get()) is None:
        raise OutsideRun(f"The node {node!r} was called outside a run. Run its flow, or call it under @flow.")
    return Step(node, scope, SYNC)


def call_here(component: Component, inputs: Mapping[str, Any]) -> Any:
    """Run a component for the Python code that calls it. An input that is None has no value, and a tuple several."""
    given = {name: list(v) if type(v) is tuple else [v] for name, v in inputs.items()}
    given = {name: parts for name, all in given.items() if (parts := [part for part in all if part is not None])}
    return finish(fire(component, given, step_here(component.id)))


def _is_small(value: Any) -> bool:
    return values.size_of(value, _QUICK) <= _QUICK


async def _as_kind(value: Any, port: Port, step: Step) -> Any:
    if port.kind in values.OFFERED:
        return _use(value, port, step)
    if port.kind == "files" and not values.is_files(value):
        raise ToolError(f"Its input {port.name!r} takes files. Connect a file node to it.")
    if values.is_files(value) or (isinstance(value, list | dict) and not _is_small(value)):
        return await step.compute(converted, value, port.kind, step)
    return values.convert(value, port.kind)


async def _ready(value: Any, step: Step) -> list[Any]:
    """The offers of tools in a value, each in this flow's surroundings and with inputs of the kinds that it wants."""
    if type(value) in (list, tuple):
        return [offer for each in value for offer in await _ready(each, step)]
    offer = value.given() if isinstance(value, Component) else value
    if not isinstance(offer, Offer):
        return [] if value is None else list(as_tools([value], None).values())
    component, inputs = offer.component.hosted(step.host), dict(offer.inputs)
    for name, port in component.ports.inputs.items():
        if name in inputs and port.kind == "tools":
            inputs[name] = await _ready(inputs[name], step)
        elif values.is_files(inputs.get(name)) and port.kind != "files" and component.tools:  # They are no argument.
            inputs[name] = await step.as_json(await _as_kind(inputs[name], port, step))
        elif inputs.get(name) is not None and port.kind in ("data", "table") and type(inputs[name]) is not tuple:
            inputs[name] = await _as_kind(inputs[name], port, step)
    return [Offer(component, inputs)]


def _use(value: Any, port: Port, step: Step) -> Any:
    """A model or an embedder, from what a node offers or from a name."""
    offer = value.given() if isinstance(value, Component) else value
    if not isinstance(offer, Offer):
        return step.model(value) if port.kind == "model" and isinstance(value, str) else value
    component, inputs = offer
    return (component.as_model if port.kind == "model" else component.as_embeddings)(step, **inputs)


def _hosts_of_tools(plan: Plan, agent: str, host: FlowHost | None) -> Iterator[tuple[str, str, FlowHost | None]]:
    """The names of each agent or flow within a plan and of its tools, with the surroundings that they have there."""
    agent, entrance = plan.name if plan.rules.is_agent else agent, plan.nodes[plan.entry].body
    host = entrance.host if isinstance(entrance, Entrance) else host
    for node in plan.nodes.values():
        tools = list(with_callees(node.tools))
        yield from ((agent, tool.name, host) for tool in tools)
        for inner in filter(None, (node.subgraph, *(tool.plan for tool in tools))):
            yield from _hosts_of_tools(inner, agent, host)
