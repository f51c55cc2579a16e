"""The ways into a frame: new input, and a `Command`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lockgate.core.errors import InvalidAnswer, InvalidUpdateError
from lockgate.core.requests import Answer, AnyAnswer
from lockgate.gate.labels import Intake
from lockgate.graph import scheduler
from lockgate.graph.foreign import refuse_langgraphs
from lockgate.graph.frame import Frame
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.runtime import PREVIOUS
from lockgate.graph.schema import items_of
from lockgate.graph.types import END, START, Command, Config, Send
from lockgate.journal.state import ThreadState

_REQUEST_ID = re.compile(r"[0-9a-f]{12}|[0-9a-f]{32}")  # The longer are LangGraph's, and must not pass for an answer.
_ADDRESS_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map")


class Amendment(NamedTuple):
    """What a caller's command changes in the checkpoint that it resumes."""

    writes: scheduler.Writes
    goto: list[scheduler.Target]


def origin_of(config: Config) -> dict[str, Any]:
    """What a checkpoint keeps of its caller's config: the plain values, as metadata to filter history by."""
    given = {**config.get("configurable", {}), **(config.get("metadata") or {})}
    plain = {
        key: value
        for key, value in given.items()
        if type(value) in (str, float, bool) or (type(value) is int and value.bit_length() < 64)
        if isinstance(key, str) and key not in _ADDRESS_KEYS and not key.startswith(("__", "langgraph_"))
    }
    return {"metadata": plain} if plain else {}


def admit(frame: Frame, input: Any, intake: Intake | None = None) -> Any:
    """New input as a dict of the input schema's keys, if it has any. Raises if it cannot be used or stored.

    Input from outside the run comes with an `intake`, which notes whose words it holds.
    """
    plan = frame.plan
    if type(input) is not dict:
        refuse_langgraphs(input, only="Command")
    input = intake.unwrap(input) if intake else input
    if plan.input.root:
        inspect_writes(frame, [(plan.input.root, input)], intake)
        return input
    if (items := items_of(input)) is None:
        raise InvalidUpdateError(f"The input is a {type(input).__name__}. Expected a dict of state keys, or a Command.")
    values = plan.input.pick(dict(scheduler.interpret(plan, START, dict(items))[0] if intake else items))
    inspect_writes(frame, values.items(), intake)
    return values


def inspect_writes(frame: Frame, writes: Iterable[tuple[str, Any]], intake: Intake | None) -> None:
    """Raise unless a caller's writes can be stored, and note whose words they hold."""
    plan = frame.plan
    for key, value in writes:
        if frame.saver:
            plan.codec.encode(value, f"the state key {key!r}")
        if intake and (channel := plan.channels.get(key)) and channel.holds_messages:
            intake.conversation(scheduler.new_messages(channel, value))
        elif intake:
            intake.value(value)


def admit_command(frame: Frame, command: Command[Any], intake: Intake) -> tuple[Any, Amendment]:
    """A caller's command, checked and with its `Untrusted` wrappers taken off: its `resume`, and the rest."""
    if command.graph is not None:
        raise InvalidUpdateError("A Command that is given as input has no parent graph. Leave `graph` out.")
    rest: Command[Any] = Command(update=intake.unwrap(command.update), goto=command.goto)
    amendment = Amendment(*scheduler.interpret(frame.plan, START, rest))
    inspect_writes(frame, amendment.writes, intake)
    return intake.unwrap(command.resume), amendment


def as_returned(plan: Plan, values: Any) -> Command[Any]:
    """What a caller says that a node returned, as a command."""
    if plan.entry != START:
        values = {END: values, PREVIOUS: values}
    return values if isinstance(values, Command) else Command(update=values)


def names_requests(resume: Any) -> bool:
    """Whether `Command.resume` holds answers by request id, and is not itself one."""
    if not isinstance(resume, Mapping):
        return False
    ids = (isinstance(key, str) and _REQUEST_ID.fullmatch(key) for key in resume)
    return not resume or any(ids) or any(isinstance(value, AnyAnswer) for value in resume.values())


def answers_in(resume: Any, state: ThreadState) -> dict[str, AnyAnswer]:
    """`Command.resume` as typed answers by request id. A bare value can only answer a lone question."""
    if resume is None:
        return {}
    kinds = {ask.id: ask.kind for ask, _ in state.waiting() if ask.path}
    if names_requests(resume):
        return {id: _as_answer(value, kinds.get(id)) for id, value in resume.items()}
    if list(kinds.values()) == ["question"]:
        return {id: _as_answer(resume, kind) for id, kind in kinds.items()}
    if not kinds:
        raise InvalidAnswer("Nothing in this thread waits for an answer. Give it new input instead.")
    if approvals := [ask for ask, _ in state.waiting() if ask.path and ask.kind == "approval"]:
        raise InvalidAnswer(
            f"The gate waits for approval of a call to {approvals[0].tool}; that is no interrupt() of yours. "
            f"The answer must name its request, as in Command(resume={{id: Approve()}}). Waiting: {', '.join(kinds)}."
        )
    raise InvalidAnswer(
        f"The answer must name its request, as in Command(resume={{id: answer}}). Waiting: {', '.join(kinds)}."
    )


def _as_answer(value: Any, kind: str | None) -> Any:
    return Answer(value) if kind == "question" and not isinstance(value, AnyAnswer) else value


def begin(frame: Frame, input: Any) -> None:
    """Put new input in a frame, in place of its unfinished tasks."""
    updated = replace_tasks(frame, [Send(frame.plan.entry, input)])
    frame.ran, frame.was_written = [frame.plan.entry], False
    new_checkpoint(frame, "input", updated)
    if frame.reporter:
        frame.reporter.checkpoint("input")


def replace_tasks(frame: Frame, targets: Iterable[scheduler.Target]) -> dict[str, Any]:
    """Drop the frame's unfinished tasks in favour of `targets`. Gives the values that settling them changed."""
    updated = settle(frame)
    frame.values.update(updated)
    frame.reopen_joins()
    frame.assign(targets)
    return updated


def settle(frame: Frame) -> dict[str, Any]:
    """The new values with which the frame's unfinished tasks would leave the state valid."""
    writes: scheduler.Writes = []
    for task in frame.tasks:
        if isinstance(body := task.node.body, NativeNode) and (update := body.settle(task)):
            writes += task.writes if task.done else scheduler.interpret(frame.plan, task.node.name, update)[0]
    return scheduler.merge(frame.plan, frame.values, writes, trial=True)


def amend(frame: Frame, amendment: Amendment) -> None:
    """Apply a command's `update` and `goto` to the checkpoint that the frame stands at, or to a first one."""
    updated = scheduler.merge(frame.plan, frame.values, amendment.writes)
    frame.values.update(updated)
    frame.was_written = True
    finished = {task.key: task for task in frame.tasks if task.done}
    targets = [*frame.targets, *amendment.goto]
    if frame.tick == 0 and frame.plan.entry == START:
        targets += frame.plan.nodes[START].edges
    frame.assign(scheduler.in_order(targets))
    frame.tasks = [finished.get(task.key, task) for task in frame.tasks]
    if frame.tick == 0:
        return new_checkpoint(frame, "input", updated)
    if frame.saver:
        frame.saver.catch_up()
        frame.saver.save(updated, "update")
    frame.labels = frame.state.labels
    frame.state.woken.clear()  # With another state, any task may now get further.
    return None


def new_checkpoint(frame: Frame, source: str, written: Iterable[str] = ()) -> None:
    """Store the frame as a checkpoint that no step led to."""
    frame.tick += 1
    frame.step += 1
    if frame.saver:
        frame.saver.save(written, source)
    frame.labels = frame.state.labels
