"""Runs a graph within the run of whatever called it: on the same thread, under the same labels and limits."""

from __future__ import annotations

from typing import Any

from lockgate.core.errors import EmptyInputError, UsageError
from lockgate.gate.ledger import Account
from lockgate.gate.scope import Pause, Scope
from lockgate.graph import entry
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Frame, Settings, shared_ns, task_of
from lockgate.graph.loop import advance
from lockgate.graph.plan import Plan
from lockgate.graph.reporter import Reporter
from lockgate.graph.saver import Saver, restore
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted


async def run_subgraph(
    plan: Plan,
    input: Any,
    settings: Settings,
    caller: Scope,
    driver: Driver,
    *,
    account: Account | None = None,
    feed: Feed | None = None,
    by_model: bool = False,
) -> Frame:
    """Run `plan` to its end. If its caller was here before, it goes on from where it got to."""
    caller.check()
    frame, resumed = _enter(plan, settings, caller, account or caller.account, feed)
    frame.authority = caller.authority.within(plan.rules, by_model=by_model or caller.holds_slot)
    try:
        if not resumed:
            if input is None:
                raise EmptyInputError(f"The subgraph {plan.name!r} was given no input. Pass it a dict of state keys.")
            entry.begin(frame, entry.admit(frame, input))
        elif frame.reporter:
            frame.reporter.resumed()
        await advance(frame, driver, resumed=resumed)
    except (Exception, Pause, Halted) as ending:
        if not isinstance(ending, Exception):
            caller.unwinding = ending
        _catch_up(frame)
        raise
    if plan.checkpointer is True:
        _catch_up(frame)
    # A subgraph that had finished does not read again what it read then, so the thread speaks for it.
    caller.read(frame.state.labels)
    return frame


def _catch_up(frame: Frame) -> None:
    if frame.run.log.is_open:
        for outer in reversed(list(frame.lineage())):
            if outer.saver:
                outer.saver.catch_up()


def _enter(plan: Plan, settings: Settings, caller: Scope, account: Account, feed: Feed | None) -> tuple[Frame, bool]:
    task, run = task_of(caller), caller.run
    outer = task.frame
    with run.log.lock:
        number = caller.subgraphs
        caller.subgraphs += 1
    within = "" if caller is task else caller.place.key.removeprefix(task.place.key).replace("|", ".").lstrip(".")
    suffix = f"{within}.{number}" if within else str(number)
    address = task.ns if suffix == "0" else f"{task.ns}|{suffix}"
    keeps = plan.checkpointer is True
    frame = Frame(plan, settings, outer.thread, shared_ns(address) if keeps else address)
    frame.run, frame.account, frame.caller, frame.prefix = run, account, caller, f"g{number}."
    frame.state = outer.state
    listeners = [listener for listener in outer.reporter.listeners if listener.subgraphs] if outer.reporter else []
    if listeners := listeners + ([feed] if feed else []):
        frame.reporter = Reporter(frame, listeners)
    if outer.saver is None or plan.checkpointer is False:
        return frame, False
    origin = {"caller": address, "owner": outer.ns, "parents": outer.ticks()} | ({"keep": True} if keeps else {})
    frame.saver = Saver(frame, run.log, entry.origin_of(settings.config) | origin)
    if keeps:
        _claim(frame, outer.ticks(), address)
    if (point := frame.saver.latest) is None:
        return frame, False
    restore(frame, point)
    return frame, point.origin["caller"] == address


def _claim(frame: Frame, step: dict[str, int], caller: str) -> None:
    """Refuse a second caller in one step. The two would take each other's state and recorded effects."""
    with frame.run.log.lock:
        origin = point.origin if (point := frame.state.checkpoints.get(frame.ns)) else {}
        last_step, last_caller = frame.run.kept.get(frame.ns) or (origin.get("parents"), origin.get("caller"))
        if last_step == step and last_caller not in ("", caller):
            raise UsageError(
                f"{frame.plan.name!r} keeps its state (checkpointer=True), so two tasks of one step cannot both call "
                "it. Compile it without that, or call it from nodes of different names."
            )
        frame.run.kept[frame.ns] = step, caller
