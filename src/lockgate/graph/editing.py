"""`update_state`: adds a checkpoint to a thread, as if a node had run and written what the caller gives."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Final

from lockgate.core.errors import InvalidUpdateError, UsageError, did_you_mean
from lockgate.core.requests import Reject
from lockgate.gate.scope import Pause, current
from lockgate.graph import entry, forks
from lockgate.graph.frame import Frame, Task, task_key
from lockgate.graph.history import plan_at
from lockgate.graph.loop import commit, route
from lockgate.graph.plan import Node
from lockgate.graph.saver import Saver
from lockgate.graph.session import Invocation, note_intake, open_log, root_frame
from lockgate.graph.types import END, START, StateUpdate
from lockgate.isolation.drivers import Driver
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN

COPY: Final = "__copy__"
INPUT: Final = "__input__"


class _Edit(Task):
    """Stands for a node. The calls that its edges make are not that node's, nor those of another edit."""

    def __init__(self, frame: Frame, node: Node, index: int) -> None:
        super().__init__(frame, node)
        assert frame.run.log.thread is not None
        self._name = f"{node.name}:edit:{frame.run.log.thread.seq}:{index}"

    def key_at(self, tick: int) -> str:
        return task_key(tick, self._name)


async def edit(call: Invocation, steps: Sequence[Sequence[StateUpdate]], driver: Driver) -> tuple[str, int]:
    """Apply each group of updates as one step. Gives the namespace and the tick of the last."""
    if not steps or not all(steps):
        raise UsageError("There are no updates to apply. Give a list of steps, each a list of StateUpdates.")
    with closing(await open_log(call, driver, create=True)) as log:
        root = root_frame(call, log)
        position = forks.locate(root)
        frame, parent = _frame_to_edit(root, position.levels)
        # All is checked before anything is recorded, so that a mistake leaves the thread as it was.
        checked = [[_check(call, frame, update, len(updates)) for update in updates] for updates in steps]
        if log.state.run is None or log.state.run.status == "done":
            root.run.start(call.plan.name, call.limits)
        else:
            root.run.resume({}, call.user)
        frame.account = root.run.account
        try:
            note_intake(call, frame)
            if frame is root and position.levels and (position.is_past or checked[0][0].as_node != END):
                forks.rewind_subgraphs(root, position)
            for updates in checked:
                before = frame.tick
                await _apply(call, frame, updates, parent, driver)
                parent = before
        finally:
            if log.is_open:
                point = log.state.checkpoints.get("")
                root.run.end("paused" if point and point.tasks else "done")
        return frame.ns, frame.tick


def _frame_to_edit(root: Frame, levels: Sequence[forks.Level]) -> tuple[Frame, int]:
    """The frame of the checkpoint that the config names, and the tick of that checkpoint's parent."""
    if not levels:
        root.step, root.ran = -1, [root.plan.entry]
        return root, 0
    frame, level = root, levels[-1]
    if level.ns:
        frame = Frame(plan_at(root.plan, level.ns), root.settings, root.thread, level.ns)
        frame.run, frame.state = root.run, root.state
        place = {
            key: value for key, value in level.point.origin.items() if key in ("caller", "owner", "parents", "keep")
        }
        frame.saver = Saver(frame, root.run.log, entry.origin_of(root.settings.config) | place)
    forks.enter(frame, level, known_tasks_only=True)
    return frame, level.point.parent


def _check(call: Invocation, frame: Frame, update: StateUpdate, company: int) -> StateUpdate:
    plan, (values, name, task_id) = frame.plan, StateUpdate(*update)
    if name in (END, COPY, INPUT):
        if company > 1 or (name != INPUT and values is not None):
            raise InvalidUpdateError(f"An update as {name} stands alone in its step, and only {INPUT} has values.")
        return StateUpdate(entry.admit(frame, values, call.intake) if name == INPUT else None, name)
    if name is None:
        ran = frame.ran or [plan.entry]
        if company > 1 or len(ran) > 1:
            raise InvalidUpdateError("Ambiguous update: several nodes could have made it. Name one, with as_node.")
        name = ran[0]
    if name not in plan.nodes:
        raise InvalidUpdateError(f"Node {name!r} does not exist.{did_you_mean(name, plan.nodes)}")
    return StateUpdate(entry.admit_command(frame, entry.as_returned(plan, values), call.intake)[1], name, task_id)


async def _apply(call: Invocation, frame: Frame, updates: Sequence[StateUpdate], parent: int, driver: Driver) -> None:
    assert frame.saver is not None
    values, name, _ = updates[0]
    due = frame.tasks
    lasting = [task.node.name for task in due if name != END and _has_waited(task)]
    if name == END:
        frame.reopen_joins()
        frame.tasks = [task for task in frame.tasks if task.done]
    elif name not in (COPY, INPUT):
        nodes = [frame.plan.nodes[update.as_node or START] for update in updates]
        frame.tasks = [_Edit(frame, node, index) for index, node in enumerate(nodes)]
        for task, update in zip(frame.tasks, updates, strict=True):
            task.writes, task.goto = update.values
            await _follow_edges(call, task, driver)
            if old := next((old for old in due if old.node is task.node and update.task_id in (None, old.id)), None):
                due.remove(old)
                frame.saver.stand_in(task, old)
    _reject_approvals(call, frame)
    if name == INPUT:
        frame.step -= frame.tick == 0  # A thread's first input is its step -1.
        entry.begin(frame, values)
    elif name == COPY:
        frame.saver.follow(parent)
        frame.assign(frame.targets)
        entry.new_checkpoint(frame, "fork")
    else:
        commit(frame, "update", lasting)


def _has_waited(task: Task) -> bool:
    """Whether a task is due because of steps before the last, which an edit does not take the place of."""
    node = task.node
    return task.send is None and (node.defer or any(join.is_complete(task.frame.waiting) for join in node.awaits))


async def _follow_edges(call: Invocation, task: Task, driver: Driver) -> None:
    frame, saver = task.frame, task.frame.saver
    if frame.tick == 0:  # There is no checkpoint yet under which a graph that an edge calls could store its own.
        frame.saver = None
    task.enter()
    token = current.set(task)
    try:
        await route(task, driver)
    except Pause as pause:
        _reject(call, frame, [request.id for request in pause.requests], "an edit cannot wait")
        raise InvalidUpdateError(
            f"An edge from {task.node.name!r} waits for an answer, which an edit cannot."
        ) from None
    finally:
        current.reset(token)
        frame.saver = saver


def _reject_approvals(call: Invocation, frame: Frame) -> None:
    """What was asked about the old state is withdrawn. A task that runs again asks again."""
    asks = [ask for ask, _ in frame.run.log.state.waiting() if any(ns == frame.ns for ns, _ in ask.path)]
    _reject(call, frame, [ask.id for ask in asks if ask.precedes_call], "the state was edited")


def _reject(call: Invocation, frame: Frame, requests: Sequence[str], reason: str) -> None:
    log = frame.run.log
    assert log.thread is not None
    for id in requests:
        inbox.post(log.thread, id, Reject(reason), f"user:{call.user.id}", PLAIN)
    log.collect()
