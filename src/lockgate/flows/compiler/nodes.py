"""A flow's nodes as the engine runs them.

Each has a turn in every run, and writes its outputs under its own key. One that lacks an input writes none, so that
a branch which is not taken needs nothing of the scheduler. A large output that can be worked out again is not stored.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lockgate.core.errors import ToolError, UsageError
from lockgate.core.messages import Message
from lockgate.flows import values
from lockgate.flows.component import Offer
from lockgate.flows.components.logic import DONE, ITEM, RETURN, Loop
from lockgate.flows.documents import converted
from lockgate.flows.errors import NodeFailed
from lockgate.flows.format import Edge
from lockgate.flows.holdings import MOST_IN_MEMORY
from lockgate.flows.risk.narrowing import narrowed
from lockgate.flows.stage import flows_around, stage_of
from lockgate.flows.step import Step, accept, fire
from lockgate.flows.tweaks import changed_by, tweaked
from lockgate.flows.wiring import Part, Wiring
from lockgate.gate.tools import Tool
from lockgate.graph.frame import Task
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.types import Command, Overwrite
from lockgate.isolation.drivers import Driver

MOST_STORED = 64_000
PREVIEW_CHARS = 2_000


@dataclass(frozen=True, slots=True)
class Large:
    """Stands in the state for an output that is not stored. `size` is about its characters."""

    size: int
    preview: str


def key_of(node: str) -> str:
    """The key of the state that holds a node's outputs. It is None if the node was skipped."""
    return f"node:{node}"


class Turn:
    """What one task needs to know of the flow around it."""

    def __init__(self, wiring: Wiring, task: Task, driver: Driver) -> None:
        self._wiring, self._task, self._driver = wiring, task, driver
        self.state, self.stage = task.frame.values, stage_of(task)
        if not self.stage.is_vetted:
            self._vet()

    def part(self, id: str) -> Part:
        """A node as it is in this run."""
        tweak = (self.state.get("tweaks") or {}).get(id)
        return tweaked(self._wiring, id, tweak) if tweak else self._wiring.parts[id]

    def step(self, id: str) -> Step:
        """The way to the gate for a node's component."""
        return Step(id, self._task, self._driver)

    async def inputs(self, part: Part, but: str = "") -> dict[str, list[Any]] | None:
        """All that reaches each input of a node, or None if one that is connected gets nothing."""
        given = {name: [value] for name, value in part.typed.items()}
        for name, edges in part.sources.items():
            if name != but:
                read = self._offer if part.component.ports.inputs[name].kind in values.OFFERED else self.read
                given[name] = [value for edge in edges if (value := await read(edge)) is not None]
                if not given[name] and part.component.ports.inputs[name].kind != "tools":
                    return None
        return given

    async def outputs(self, id: str) -> dict[str, Any] | None:
        """Run a node, and give those of its outputs that have a value."""
        part = self.part(id)
        if (given := await self.inputs(part)) is None:
            return None
        component = part.component
        result = await fire(component, given, self.step(id))
        if result is None:
            return {}
        if not component.signature().many_outputs:
            return dict.fromkeys(component.signature().ports.outputs, result)
        named = result if isinstance(result, Mapping) else result._asdict()
        return {name: value for name, value in named.items() if value is not None}

    async def read(self, edge: Edge) -> Any:
        """The value that an edge carries now."""
        value = self._stored(edge)
        if isinstance(value, Large):
            await self._recall(edge.source)
            return self.stage.large[edge.source][0].get(edge.output)
        return value

    async def computed(self, id: str) -> dict[str, Any] | None:
        """`outputs`, of a node that only computes. The large ones are kept in memory instead."""
        holdings = self.stage.holdings
        await holdings.computing.acquire(self._driver, self._task.run.halt)
        try:
            holdings.check()
            return await self._set_apart(id, await self.outputs(id))
        finally:
            holdings.computing.release()

    async def count(self, id: str, stored: Any) -> None:
        """Raise unless the run has room to store a value."""
        self.stage.holdings.store(await self._size(id, stored))

    def _vet(self) -> None:
        """Before any node goes on: it must be the flow that the run began with, under the grants that fit this run."""
        wiring, frame = self._wiring, self._task.frame
        if self.state.get("digest") not in (None, wiring.digest):
            # An approval binds to a call's arguments, and not to such settings as a request's method.
            said = "has changed since this run began. Put it back as it was and resume, or run it again."
            raise UsageError(f"The flow {wiring.flow.name!r} {said}")
        if any(grant.given_by for grant in frame.authority.grants):
            *_, outermost = (entrance.wiring for _, entrance in flows_around(self._task) if entrance.wiring)
            changed = changed_by(wiring, self.state.get("tweaks") or {}) if outermost is wiring else ()
            left = narrowed(frame.authority.grants, outermost, changed, self.step("").journal, frame.run.user)
            frame.authority = replace(frame.authority, grants=tuple(left))
        self.stage.is_vetted = True

    async def _size(self, id: str, value: Any) -> int:
        if values.is_files(value):  # They are only references.
            return 0
        if (size := values.size_of(value, MOST_STORED)) <= MOST_STORED or isinstance(value, str):
            return size
        return await self.step(id).compute(values.size_of, value, MOST_IN_MEMORY)

    async def _set_apart(self, id: str, outputs: dict[str, Any] | None) -> dict[str, Any] | None:
        if not outputs:
            return outputs
        sizes = {name: await self._size(id, value) for name, value in outputs.items()}
        if large := {name: size for name, size in sizes.items() if size > MOST_STORED}:
            self.stage.large[id] = outputs, sum(large.values())
            self.stage.holdings.check()
        compute = self.step(id).compute
        return outputs | {name: Large(size, await compute(preview, outputs[name])) for name, size in large.items()}

    def _stored(self, edge: Edge) -> Any:
        return (self.state.get(key_of(edge.source)) or {}).get(edge.output)

    async def _recall(self, id: str) -> None:
        """Work out again, after a pause or a crash, a node's large outputs and those that they are made from."""
        todo = [id]
        while todo:
            if todo[-1] in self.stage.large:
                todo.pop()
                continue
            edges = self.part(todo[-1]).edges
            if lost := [
                e.source for e in edges if isinstance(self._stored(e), Large) and e.source not in self.stage.large
            ]:
                todo += lost
                continue
            node = todo.pop()
            outputs = await self.outputs(node) or {}
            await self._set_apart(node, outputs)
            self.stage.large.setdefault(node, (outputs, 0))

    async def _offer(self, edge: Edge) -> Offer | None:
        part = self.part(edge.source)
        needed = part if part.is_tool else _with_offers_only(part)
        if (given := await self.inputs(needed)) is None:
            return None
        ports, inputs = part.component.ports.inputs, {}
        for name, parts in given.items():
            kind = ports[name].kind
            if kind not in values.OFFERED and len(parts) > 1:
                parts = [await self._merged(edge.source, parts, kind)]
            inputs[name] = parts if kind == "tools" else parts[0]
        return Offer(part.component, inputs)

    async def _merged(self, id: str, parts: list[Any], kind: values.Kind) -> Any:
        step = self.step(id)
        with _blaming(id):
            return await step.compute(lambda: values.merge([converted(part, kind, step) for part in parts], kind))


class _FlowNode(NativeNode):
    def __init__(self, wiring: Wiring, id: str) -> None:
        self._wiring, self.name, self._key = wiring, id, key_of(id)

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        with _blaming(self.name):
            return await self._take(Turn(self._wiring, task, driver), task)

    async def _take(self, turn: Turn, task: Task) -> Any:
        """Take its turn, and give the update."""

    def stored_types(self) -> Iterable[object]:
        return Large, values.File, Message


class ComponentNode(_FlowNode):
    """Runs a component."""

    def __init__(self, wiring: Wiring, id: str) -> None:
        super().__init__(wiring, id)
        component, given = wiring.parts[id].component, wiring.given_tools(id)
        self._plan = component.outline(given)
        self._tools = (*component.tools, *(() if self._plan else given))

    async def _take(self, turn: Turn, task: Task) -> Any:
        turn.stage.take_shown(task)
        is_repeatable = self._wiring.parts[self.name].component.is_repeatable
        outputs = await (turn.computed if is_repeatable else turn.outputs)(self.name)
        for value in (outputs or {}).values():
            await turn.count(self.name, value)
        return {self._key: outputs, **turn.stage.take_shown(task)}

    def gated_tools(self) -> Iterable[Tool[..., Any]]:
        return self._tools

    def subgraph(self) -> Plan | None:
        return self._plan


class LoopNode(_FlowNode):
    """Runs before each item and after the last. `body` names the nodes that start on an item."""

    def __init__(self, wiring: Wiring, id: str, body: Sequence[str]) -> None:
        super().__init__(wiring, id)
        self._body, self._count, self._results = list(body), count_key(id), results_key(id)

    async def _take(self, turn: Turn, task: Task) -> Any:
        part, done = turn.part(self.name), turn.state.get(self._count) or 0
        if not done:
            turn.stage.large.pop(self._count, None)
        if (items := await self._items(turn, part)) is None:
            return Command(update={self._key: None}, goto=self.name)
        rows: values.Table = []
        if done:
            results = [await turn.read(edge) for edge in part.sources.get(RETURN, ())]
            rows = Loop.rows([result for result in results if result is not None])
        if not self._body and RETURN in part.sources:  # Its item comes straight back.
            rows = items
        await turn.count(self.name, [*rows, *items[done : done + 1]])
        if self._body and done < len(items):
            update = {self._key: {ITEM: items[done]}, self._count: done + 1, self._results: rows}
            return Command(update=update, goto=self._body)
        ending = {self._key: {DONE: [*turn.state[self._results], *rows]}}
        return Command(update={**ending, self._count: 0, self._results: Overwrite([])}, goto=self.name)

    async def _items(self, turn: Turn, part: Part) -> values.Table | None:
        if self._count not in turn.stage.large:
            if (given := await turn.inputs(part, but=RETURN)) is None:
                return None
            turn.stage.large[self._count] = (await accept(part.component, given, turn.step(self.name)))["items"], 0
        items: values.Table = turn.stage.large[self._count][0]
        return items


class LoopEnd(_FlowNode):
    """What the nodes after a loop wait for."""


def count_key(loop: str) -> str:
    """The key that holds how many of a loop's items have been begun."""
    return f"count:{loop}"


def results_key(loop: str) -> str:
    """The key that holds its results so far."""
    return f"results:{loop}"


def preview(value: Any) -> str:
    """The start of a value, as text."""
    start = value[:20] if isinstance(value, list) else value
    return values.as_text(start)[:PREVIEW_CHARS]


@contextmanager
def _blaming(node: str) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        if type(error) is not ToolError:  # It says where it is from, or means something to the engine.
            raise
        raise NodeFailed(f"{node}: {error}") from None


def _with_offers_only(part: Part) -> Part:
    """A model or an embedder, without the inputs that it has only for its own turn."""
    ports = part.component.ports.inputs
    return Part(part.component, part.typed, {n: e for n, e in part.sources.items() if ports[n].kind in values.OFFERED})
