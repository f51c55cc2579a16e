"""A node as a graph shows it: one that can be invoked alone, as in a unit test, in a run of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

from lockgate.core.errors import Unsupported, UsageError, did_you_mean
from lockgate.graph.attempts import bind
from lockgate.graph.frame import Task
from lockgate.graph.invoking import Invocable, RunOptions
from lockgate.graph.plan import Function, NativeNode, Node, Plan
from lockgate.graph.types import START, Config
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish


class NotOffered(Unsupported, AttributeError):
    """An attribute that is not there, such as one of LangGraph's internals."""

    def __init__(self, owner: str, name: str, known: Iterable[str], advice: str) -> None:
        public = [other for other in known if not other.startswith("_")]
        super().__init__(f"{owner} has no attribute {name!r}.{did_you_mean(name, public)} {advice}")


class NodeHandle:
    """A node's settings, to read, and its function, to call through the gate under its graph's rules."""

    def __init__(self, node: Node, plan: Callable[[], Plan]) -> None:
        self._node, self._plan = node, plan

    def __getattr__(self, name: str) -> Any:
        if name in Node.__slots__:
            return getattr(self._node, name)
        raise NotOffered("A node", name, Node.__slots__, "Call it with invoke(state), or add another in its place.")

    @property
    def runnable(self) -> Self:
        """What to call `invoke` on."""
        return self

    bound = runnable

    def invoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """What the node returns for this state. Its edges, retries, cache and error handler play no part."""
        return finish(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """`invoke`, on the running event loop."""
        return await self._invoke(input, config, options, ASYNC)

    async def _invoke(self, input: Any, config: Config | None, options: RunOptions, driver: Driver) -> Any:
        plan, node, body = self._plan(), self._node, _Watched(self._node.body)
        if plan.entry != START or node.name == START:
            raise UsageError(f"{node.name!r} is where {plan.name!r} begins. Invoke the graph itself.")
        nodes = {
            START: Node(START, plan.nodes[START].body, plan.nodes[START].view, edges=(node.name,)),
            node.name: Node(node.name, body, node.view, metadata=node.metadata, inner=node.inner, tools=node.tools),
        }
        plan = replace(plan, nodes=nodes, input=plan.state, checkpointer=None)
        plan = replace(plan, interrupt_before=frozenset(), interrupt_after=frozenset())
        paused = await Invocable(plan)._invoke(input, config, options, driver)
        return body.returned[-1] if body.returned else paused


class NodeHandles(Mapping[str, NodeHandle]):
    """A graph's nodes by name, to read."""

    def __init__(self, nodes: Mapping[str, Node], plan: Callable[[], Plan]) -> None:
        self._nodes, self._plan = nodes, plan

    def __getitem__(self, name: str) -> NodeHandle:
        return NodeHandle(self._nodes[name], self._plan)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __repr__(self) -> str:
        return repr(dict(self))


class _Watched(NativeNode):
    """Keeps what a node returns from the state, where it might lead to nodes that are not there."""

    def __init__(self, body: Function | NativeNode) -> None:
        self._body, self.returned = body, list[Any]()

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> None:
        if isinstance(body := self._body, NativeNode):
            self.returned.append(await body.run_as_node(input, task, driver))
        else:
            self.returned.append(await driver.result_of(bind(body, input, task), body.is_async))
