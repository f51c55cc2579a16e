"""A graph in the middle of a run: its frame, and the tasks of its present step."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from lockgate.core.errors import OutsideRun, UsageError, did_you_mean
from lockgate.core.labels import CLEAN, Labels
from lockgate.gate.authority import OPEN, Authority
from lockgate.gate.scope import Place, Scope, current
from lockgate.gate.stand_ins import store_for
from lockgate.graph.plan import Node, Plan
from lockgate.graph.policies import NodeError
from lockgate.graph.scheduler import Target, Writes, interpret, merge, reopen_joins
from lockgate.graph.types import Config, Durability, RunControl, Send
from lockgate.journal.codec import Codec
from lockgate.journal.state import ThreadState

if TYPE_CHECKING:
    from lockgate.core.store import BaseStore
    from lockgate.gate.ledger import Account
    from lockgate.gate.run import RunContext
    from lockgate.graph.cache import BaseCache
    from lockgate.graph.calls import Calls
    from lockgate.graph.reporter import Reporter
    from lockgate.graph.saver import Saver


@dataclass(slots=True)
class Settings:
    """What the caller chose for one invocation of one graph."""

    config: Config = field(default_factory=dict)
    context: Any = None
    durability: Durability = "sync"
    interrupt_before: frozenset[str] = frozenset()
    interrupt_after: frozenset[str] = frozenset()
    control: RunControl | None = None
    step_timeout: float | None = None


class Frame:
    """One invocation of one graph.

    `ns` is its namespace, and `caller` the scope that invoked it, if it is a subgraph. `tick` counts its
    checkpoints. It has a `saver` only if it stores them, and a `reporter` only if someone is listening.
    """

    run: RunContext
    state: ThreadState
    account: Account
    authority: Authority = OPEN
    caller: Scope | None = None
    saver: Saver | None = None
    reporter: Reporter | None = None
    ran: Sequence[str] = ()
    """The nodes that last ran, as far as the checkpoint that the frame started from says."""
    given: Mapping[str, Writes] = MappingProxyType({})
    """By a task's key, the writes that a caller gave in place of running its node."""
    was_written = False
    scratch: Any = None
    """What the plan's own nodes share while this frame lasts. It is never stored."""
    prefix = ""
    """Sets this frame's effects apart from its caller's, when it has no checkpoints to hold them."""

    def __init__(self, plan: Plan, settings: Settings, thread: str, ns: str = "") -> None:
        self.plan, self.settings, self.thread, self.ns = plan, settings, thread, ns
        self.values = plan.empty_state()
        self.tasks: list[Task] = []
        self.waiting: set[str] = set()
        self.labels: Labels = CLEAN
        self.tick, self.step = 0, -2
        self.steps_taken = 0

    def assign(self, targets: Iterable[Target]) -> None:
        """Make `targets` the tasks of the next step. `Send`s come first."""
        nodes = self.plan.nodes
        try:
            self.tasks = [
                Task(self, nodes[target]) if isinstance(target, str) else Task(self, nodes[target.node], target, index)
                for index, target in enumerate(targets)
            ]
        except KeyError as error:
            raise UsageError(
                f"Thread {self.thread!r} waits at the node {error}, which this graph does not have. "
                f"Bring the node back to finish the run.{did_you_mean(error.args[0], nodes)}"
            ) from None

    @property
    def targets(self) -> list[Target]:
        """The present tasks, as `assign` takes them."""
        return [task.send or task.node.name for task in self.tasks]

    @property
    def parent(self) -> Frame | None:
        """The frame of the graph that called this one."""
        return None if self.caller is None else task_of(self.caller).frame

    def lineage(self) -> Iterator[Frame]:
        """This frame, then each one above it."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    @property
    def store(self) -> BaseStore | None:
        """The store of the nearest graph that has one."""
        own = next((frame.plan.store for frame in self.lineage() if frame.plan.store is not None), None)
        return store_for(own, self.run.journal if hasattr(self, "run") else None)

    @property
    def cache(self) -> BaseCache | None:
        """The cache of the nearest graph that has one."""
        return next((frame.plan.cache for frame in self.lineage() if frame.plan.cache is not None), None)

    def steps_left(self) -> int:
        """How many steps may follow the present one."""
        left = [account.caps["steps"] - account.steps for account in self.account.chain() if "steps" in account.caps]
        if (most := self.settings.config.get("recursion_limit")) is not None:
            left.append(most - self.steps_taken)
        return int(min(left))

    @property
    def may_share_commits(self) -> bool:
        """Whether records that follow one another at once can be committed together, with nobody the wiser."""
        return len(self.tasks) == 1 and self.reporter is None and self.saver is not None and not self.saver.is_lazy

    def reopen_joins(self) -> None:
        """The present tasks are over, or dropped, so the joins that set them off start afresh."""
        reopen_joins((task.node for task in self.tasks if task.send is None), self.waiting)

    def with_finished_tasks(self) -> dict[str, Any]:
        """The state, with the writes of those tasks of an unfinished step that are done."""
        writes = [write for task in in_merge_order(self.tasks) if task.done for write in task.writes]
        return self.values | merge(self.plan, self.values, writes, trial=True)

    def ticks(self) -> dict[str, int]:
        """The present tick of this frame and each one above it, by namespace."""
        return {**(self.parent.ticks() if self.parent else {}), self.ns: self.tick}

    def checkpoint_map(self) -> dict[str, str]:
        """`ticks`, as public ids."""
        return {ns: checkpoint_id(self.thread, ns, tick) for ns, tick in self.ticks().items()}

    def checkpoint_id(self, tick: int | None = None) -> str:
        """A checkpoint's public id. Ids sort by age."""
        return checkpoint_id(self.thread, self.ns, self.tick if tick is None else tick)


class Task(Scope):
    """One run of one node. Once it is `done`, `writes` and `goto` hold what it came to."""

    done = streamed = handled = cached = is_call = False
    writes: Writes
    goto: Sequence[Target]
    updated: dict[str, Any] | None = None
    """The merged writes, if the task is alone in its step and its edges needed them early."""
    calls: Calls | None = None
    returned: dict[str, Any] | None = None
    """What the `@task` calls of its earlier attempts gave, by their keys."""
    attempt, first_attempt_at = 1, 0.0
    last_heartbeat = last_progress = 0.0
    failure: NodeError | None = None
    """In an error handler's task, the error that it handles."""

    def __init__(self, frame: Frame, node: Node, send: Send | None = None, index: int = 0) -> None:
        self.frame, self.node, self.send, self.index = frame, node, send, index

    def enter(self) -> None:
        """Make this the scope of a fresh attempt."""
        frame = self.frame
        self.run, self.account, self.labels = frame.run, frame.account, frame.labels
        if frame.caller is not None:
            self.parent, self.holds_slot = frame.caller, frame.caller.holds_slot

    def again(self) -> Task:
        """A fresh task for the same work."""
        return Task(self.frame, self.node, self.send, self.index)

    def input(self) -> Any:
        """What the node is called with."""
        return self.node.view.of(self.frame.values, self.frame.steps_left) if self.send is None else self.send.arg

    def arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        """`input`, as the arguments of a call."""
        return (self.input(),), {}

    def take(self, result: Any) -> None:
        """Read what the node returned."""
        self.writes, self.goto = interpret(self.frame.plan, self.node.name, result)

    def save(self, saver: Saver) -> None:
        """Store the result. One that is alone in its step is stored with the step."""
        if len(self.frame.tasks) > 1:
            saver.save_task(self)

    def progress(self) -> None:
        """Note a sign of life, here and in the tasks that wait for this one."""
        self.last_progress = time.monotonic()
        if self.parent is not None:
            task_of(self.parent).progress()

    @property
    def outcome_of(self) -> Node:
        """The node whose writes these are, and whose edges are followed."""
        return self.node.handler if self.handled and self.node.handler else self.node

    @property
    def index_if_sent(self) -> int | None:
        """The task's place among the `Send`s of its step. Input is carried by one, but does not show as one."""
        return None if self.send is None or self.node.name == self.frame.plan.entry else self.index

    @property
    def key(self) -> str:
        """Names the task among all that its namespace ever has."""
        return self.key_at(self.frame.tick)

    def key_at(self, tick: int) -> str:
        """The key of the same work at another checkpoint."""
        return task_key(tick, self.node.name if self.send is None else self.index)

    @property
    def id(self) -> str:
        """The task's public id."""
        return task_id(self.frame.thread, self.frame.ns, self.key)

    @property
    def ns(self) -> str:
        """The namespace of the first subgraph that the task calls."""
        own = f"{self.node.name}:{self.id}"
        return f"{self.frame.ns}|{own}" if self.frame.ns else own

    @property
    def place(self) -> Place:
        frame = self.frame
        outer = None if frame.caller is None else frame.caller.place
        if frame.saver is not None and frame.saver.is_lazy:
            frame.saver.catch_up()  # Whoever asks is about to record something here.
        key = self.key
        if outer is None:
            return Place(frame.ns, key, ((frame.ns, key),))
        if frame.saver is None:
            return outer._replace(key=f"{outer.key}|{frame.prefix}{key}")
        return Place(frame.ns, key, (*outer.path, (frame.ns, key)))

    @property
    def authority(self) -> Authority:
        return self.frame.authority

    @property
    def store(self) -> BaseStore | None:
        """What `get_store()` gives it."""
        return self.frame.store

    @property
    def codec(self) -> Codec:
        return self.frame.plan.codec

    @property
    def deps(self) -> Any:
        return self.frame.settings.context


def in_merge_order(tasks: Sequence[Task]) -> list[Task]:
    """Nodes by name, then `Send`s in the order sent."""
    return [task for task in tasks if task.send is None] + [task for task in tasks if task.send is not None]


def task_of(scope: Scope) -> Task:
    """The task that a scope is, or is part of."""
    while not isinstance(scope, Task):
        assert scope.parent is not None
        scope = scope.parent
    return scope


def current_task(needed_by: str) -> Task:
    """The task that the calling code runs in."""
    if (scope := current.get()) is None:
        raise OutsideRun(f"{needed_by} was called outside a run. Call it from a node or a tool.")
    return task_of(scope)


def shared_ns(address: str) -> str:
    """The namespace of a subgraph that keeps its state from call to call: its address, without the tasks' ids."""
    return "|".join(part.partition(":")[0] for part in address.split("|"))


def task_key(tick: int, which: str | int) -> str:
    """The key of a node's task, by its name, or of a `Send`'s, by its index."""
    return f"{tick}:{which}" if isinstance(which, str) else f"{tick}::{which}"


def task_id(thread: str, ns: str, key: str) -> str:
    """A task's public id, in the form of a UUID."""
    h = _digest(thread, ns, key)
    return f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}"


def checkpoint_id(thread: str, ns: str, tick: int) -> str:
    """A checkpoint's public id, in the form of a UUID that starts with its tick."""
    h = _digest(thread, ns)
    return f"{tick:08x}-{h[:4]}-8{h[4:7]}-8{h[7:10]}-{h[10:22]}"


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()
