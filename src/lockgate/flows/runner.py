"""`CompiledFlow`: a flow that is ready to run, in all the ways that an agent is."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

from lockgate.agent.options import ResumeOptions, RunOptions, check_options, expect
from lockgate.agent.results import Event, Run
from lockgate.agent.runner import Prompt, Runner
from lockgate.agent.runs import Answers, Approver
from lockgate.core.errors import UsageError
from lockgate.core.limits import Limits
from lockgate.core.messages import to_messages
from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.flows.checks import check_needs, check_shape
from lockgate.flows.compiler.graphs import build
from lockgate.flows.compiler.limits import limits_of
from lockgate.flows.errors import refuse
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.stage import Entrance, FlowRun, Tweaks
from lockgate.flows.tweaks import tweaked
from lockgate.flows.wiring import Wiring
from lockgate.gate.grants import Grant
from lockgate.gate.labels import Intake
from lockgate.gate.policy import Policy
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool
from lockgate.graph.compiled import CompiledStateGraph, govern
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Task
from lockgate.isolation.drivers import Driver
from lockgate.journal.journal import Journal
from lockgate.memory import JournalStore


class FlowOptions(RunOptions, total=False):
    """The keyword arguments of `CompiledFlow.run`: those of `Agent.run`, and these."""

    payload: Any
    tweaks: Tweaks | None


class CompileOptions(TypedDict, total=False):
    """The keyword arguments of `compile_flow`."""

    name: str | None
    journal: Journal | None
    store: BaseStore | None
    policy: Policy | None
    grants: Iterable[Grant]
    limits: Limits | None
    approver: Approver | None
    trusted_hosts: Iterable[str] | None


class CompiledFlow(Runner[str]):
    """A flow that is ready to run, with an agent's methods. `open_flow` and `compile_flow` make one."""

    def __init__(
        self, graph: CompiledStateGraph[Any], limits: Limits, options: CompileOptions, wiring: Wiring | None = None
    ) -> None:
        """:meta private:"""
        check_options(options, CompileOptions.__optional_keys__)
        for name, kind in (("journal", Journal), ("store", BaseStore)):
            expect(name, options.get(name), kind)
        self.name = options.get("name") or "flow"
        self.approver, self._journal, self._wiring = options.get("approver"), options.get("journal"), wiring
        self.limits = Limits(**cast(Any, limits.named() | (options.get("limits") or Limits()).named()))
        self._store = options.get("store")
        graph.plan = replace(graph.plan, name=self.name, store=self._store or JournalStore(self._journal))
        govern(graph, options.get("policy"), options.get("grants", ()), self.limits, options.get("trusted_hosts"))
        self._graph, self._plan = graph, graph.plan

    def __repr__(self) -> str:
        return f"<flow {self.name}>"

    @property
    def wiring(self) -> Wiring | None:
        """Its nodes and edges, unless it is written in Python.

        :meta private:
        """
        return self._wiring

    @property
    def graph(self) -> CompiledStateGraph[Any]:
        """The flow as a graph on its journal. It takes `messages`, `payload` and `tweaks`."""
        graph = self._graph.copy()
        graph.plan = replace(self._plan, checkpointer=self.journal)
        return graph

    def on(self, journal: Journal, store: BaseStore) -> CompiledFlow:
        """The same flow on another journal. Unless it was given a store, it gets this one.

        :meta private:
        """
        moved = copy(self)
        moved._journal, moved._graph = journal, self._graph.copy()
        moved._plan = moved._graph.plan = replace(self._plan, store=self._store or store)
        return moved

    def run(self, prompt: Prompt = (), **options: Unpack[FlowOptions]) -> FlowRun:
        """Run the flow, on a message if it takes one. It is checked first, and raises `InvalidFlow` if it cannot run.

        Args:
            payload: What its webhook nodes give. It is untrusted.
            tweaks: By a node's id, values that stand in for its own in this run.
        """
        return cast(FlowRun, super().run(prompt, **cast(RunOptions, options)))

    async def arun(self, prompt: Prompt = (), **options: Unpack[FlowOptions]) -> FlowRun:
        """`run`, on the running event loop."""
        return cast(FlowRun, await super().arun(prompt, **cast(RunOptions, options)))

    def stream(self, prompt: Prompt = (), **options: Unpack[FlowOptions]) -> Iterator[Event]:
        """`run`, yielding the events of its agents and models as they come. Each names its node as `agent`."""
        return super().stream(prompt, **cast(RunOptions, options))

    def astream(self, prompt: Prompt = (), **options: Unpack[FlowOptions]) -> AsyncIterator[Event]:
        """`stream`, on the running event loop."""
        return super().astream(prompt, **cast(RunOptions, options))

    if TYPE_CHECKING:

        def resume(self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]) -> FlowRun: ...
        async def aresume(
            self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
        ) -> FlowRun: ...
        def get(self, thread: str, *, user: User | str | None = None) -> FlowRun: ...
        async def aget(self, thread: str, *, user: User | str | None = None) -> FlowRun: ...

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> Tool[..., str]:
        """This flow as an agent's tool. It runs on the agent's thread, and its grants only narrow the agent's."""
        from lockgate.flows.subflows.running import flow_as_tool

        return flow_as_tool(self, name=name, description=description)

    def check_run(self, user: User, tweaks: Tweaks | None = None) -> None:
        """Raise unless these tweaks are allowed, and the user has the models, secrets and files that the run needs.

        :meta private:
        """
        entrance = self._plan.nodes[self._plan.entry].body
        assert isinstance(entrance, Entrance)
        entrance.check_tweaks(tweaks or {})
        if (wiring := self.wiring) is not None:
            changed = {id: tweaked(wiring, id, given) for id, given in (tweaks or {}).items()}
            refuse(wiring.flow.name, check_needs(wiring, self.journal, user, changed))

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        return await self._graph.run_as_node(input, task, driver)

    def stored_types(self) -> Iterable[object]:
        return self._graph.stored_types()

    async def _start(self, prompt: Prompt, options: RunOptions, feed: Feed | None, driver: Driver) -> Run[str]:
        check_options(options, FlowOptions.__optional_keys__)
        if current.get() is not None:
            raise UsageError(f"The flow {self.name!r} was run inside a run. Add it as a node, or as a sub-flow.")
        given, intake = cast(Mapping[str, Any], options), Intake()
        tweaks, messages = intake.unwrap(given.get("tweaks")), intake.unwrap(prompt)
        self.check_run(self.journal.user(options.get("user")), tweaks)
        input = {"messages": to_messages(messages) if messages else [], "tweaks": tweaks or {}}
        return await self._begin(input | {"payload": given.get("payload")}, intake, options, feed, driver)


def compile_flow(flow: Flow, *, host: FlowHost | None = None, **options: Unpack[CompileOptions]) -> CompiledFlow:
    """Make a flow ready to run, or raise `InvalidFlow` with each node that is wrong and its fix.

    The options are as for `Agent`, and `name` is what its threads record.
    """
    wiring = Wiring(flow, host or FlowHost())
    order, problems = check_shape(wiring)
    refuse(flow.name, problems)
    options["name"] = options.get("name") or flow.name
    return CompiledFlow(build(wiring, order), limits_of(flow)[0], options, wiring)
