"""Between a served run and the engine: the call to make, and what to make of the thread afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lockgate.core.errors import NothingToResume
from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import redactor
from lockgate.core.users import User
from lockgate.gate.labels import Untrusted
from lockgate.gate.ledger import DEFAULTS
from lockgate.graph.chunks import Form
from lockgate.graph.editing import COPY
from lockgate.graph.frame import checkpoint_id
from lockgate.graph.invoking import RunOptions, invocation_of
from lockgate.graph.session import Ending, Invocation
from lockgate.graph.types import END, Command, Interrupt, RunControl, StateUpdate
from lockgate.journal import inbox
from lockgate.journal.expiry import checked_lifetime
from lockgate.journal.log import ThreadLog
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread
from lockgate.server import shapes
from lockgate.server.refusals import Conflict
from lockgate.server.running import attaching, orders
from lockgate.server.running.orders import Order
from lockgate.server.running.runs import Outcome, ServedRun
from lockgate.server.site import Site
from lockgate.server.targets import Target


def prepare(
    site: Site, run: ServedRun, target: Target, user: User, held: ThreadLog, control: RunControl, *, is_begun: bool
) -> Invocation:
    """The engine's call. A run that `is_begun` has had its input taken in, and only goes on."""
    order, state = run.order, held.state
    config = orders.config_for(order, target, user, run.place.name, run.id, is_begun=is_begun)
    is_answered = has_recorded(site, run, state, "answered")
    start = None if is_begun else attaching.attached(site, run.place.owner, site.runs.start_of(run))
    input = None if start is None else orders.input_for(start, order, state, is_answered=is_answered)
    options = RunOptions(user=user, control=control, durability=order.durability)
    options["context"] = orders.context_for(order, target, user)
    options["interrupt_before"], options["interrupt_after"] = order.interrupt_before, order.interrupt_after
    call = invocation_of(target.graph, input, config, options)
    call.run_id, call.is_fork = run.id, order.branches_off and not is_begun
    if call.is_fork and order.as_node:
        call.edit = StateUpdate(input and input.update, order.as_node, order.task_id)
    if order.untrusted:  # The config and the context are that caller's too.
        call.intake.unwrap(Untrusted(None, "a remote caller"))
    if is_begun and held.thread:
        call.asked_at = {ns: point.tick for ns, point in (_points_before(held.thread, run) or {}).items()}
    if target.agent:
        call.actor, call.lifetime = f"agent:{target.agent.name}", checked_lifetime(target.agent.expire_after)
    if thread := site.threads.at(run.place):
        call.lifetime = thread.lifetime or call.lifetime
    return call


def order_at_start(site: Site, run: ServedRun, state: ThreadState) -> Order:
    """A run's order. If a call that was asked about could be made in it, it has the context of the run that asked."""
    if run.order.tweaked is not None and not _begins(site, run):
        run = _going_on(site, run)
    entries = [entry for by_key in state.entries.values() for entry in by_key.values()]
    asks = [e.ask for e in entries if e.ask and e.ask.kind != "question" and e.status in ("asked", "answered")]
    if not asks or (last := site.runs.last_begun(run.place)) is None:
        return run.order
    owner = account.user if (account := site.accounts.find(run.place.owner)) else run.place.owner
    are_own = all(inbox.to_request(ask, "", run.place.name, owner).answerable_by(owner) for ask in asks)
    if not state.deferred and (run.order.branches_off or (are_own and _begins(site, run))):
        return run.order  # It rejects them all.
    order = replace(run.order, config=last.order.config, context=last.order.context, profile=last.order.profile)
    if order.tweaked is None:
        return order
    return replace(order, edition=last.order.edition, tweaked=sorted({*order.tweaked, *(last.order.tweaked or ())}))


def _begins(site: Site, run: ServedRun) -> bool:
    return run.order.branches_off or site.runs.start_of(run).input is not None


def _going_on(site: Site, run: ServedRun) -> ServedRun:
    """A flow goes on in the edition, and under the tweaks, that its thread has."""
    if (last := site.runs.last_begun(run.place)) is None or last.cancel == "rollback":
        raise NothingToResume(f"Thread {run.place.name!r} has no run of its flow to go on with. Give it an input.")
    inherited = {name: getattr(last.order, name) for name in ("edition", "tweaked", "is_fork", "until")}
    return replace(run, order=replace(run.order, **inherited))


def has_recorded(site: Site, run: ServedRun, state: ThreadState, *kinds: str) -> bool:
    """Whether the thread has had a record of one of these kinds since the run first held it."""
    mark = run.mark or 0
    return state.seq > mark and site.annex.has_since(run.place.number, mark, kinds)


def can_begin(call: Invocation) -> bool:
    """Whether a call makes sense on a thread that has never run."""
    return call.input is not None and not (isinstance(call.input, Command) and call.input.resume is not None)


def result(target: Target, ending: Ending, interrupts: Sequence[Interrupt]) -> bytes:
    """What `invoke` would have returned, as JSON."""
    frame, view = ending.frame, target.graph.plan.output
    values = view.pick(frame.with_finished_tasks() if frame.tasks else frame.values)
    given = Form(target.graph.plan, "v1", None).result(values, view, interrupts)
    return shapes.to_json(map_text(target.shown(given), redactor()))


def has_ended(state: ThreadState) -> bool:
    """Whether the thread's run has failed or was stopped, other than to be handed to another worker."""
    return state.run is not None and state.run.status in ("stopped", "failed") and state.run.reason != "drained"


def outcome_in(state: ThreadState) -> Outcome:
    """How a run that `has_ended` did so, for when the error itself is not to be had."""
    assert state.run is not None
    reason = state.run.reason or ""
    if state.run.status == "failed":
        return Outcome("error", ("RunFailed", reason))
    if reason in DEFAULTS:
        said = f"The run reached its limit of {reason}. Give the graph higher Limits."
        return Outcome("timeout" if reason == "seconds" else "error", ("LimitReached", said))
    return Outcome("interrupted")


def roll_back(site: Site, run: ServedRun) -> None:
    """Fork the thread at the checkpoint before a run. What the run did, and what it read, stay on record."""
    name, owner = run.place.name, run.place.owner
    thread, state = site.journal.read(name, owner)
    if (points := _points_before(thread, run)) is None:
        raise Conflict(f"Thread {name!r} was pruned since the run began, so it cannot be rolled back. It is stopped.")
    before = points.get("")
    if (now := state.checkpoints.get("")) is None or (before and before.tick == now.tick):
        return
    # A thread's first checkpoint is from before its input, and so is empty.
    address = {"thread_id": name, "checkpoint_id": checkpoint_id(name, "", before.tick if before else 1)}
    step = StateUpdate(None, COPY if before and before.tasks else END)
    site.target_of(run).graph.bulk_update_state({"configurable": address}, [[step]], user=owner)


def _points_before(thread: Thread, run: ServedRun) -> dict[str, Checkpoint] | None:
    """The thread's checkpoints as a run found them, or None if they were pruned."""
    if not run.mark:
        return {}
    return thread.load(run.mark).checkpoints if thread.horizon() <= run.mark else None
