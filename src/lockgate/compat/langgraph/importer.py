"""`import_threads`: brings the latest state of LangGraph's threads into a journal."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

from lockgate.agent.agent import Agent
from lockgate.compat.langgraph.source import Latest, Source
from lockgate.compat.langgraph.unfinished import Standing, standing_of
from lockgate.core.errors import ThreadNotFound, UsageError, describe
from lockgate.core.users import User
from lockgate.gate.standing import new_request_id
from lockgate.graph import entry
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.frame import Frame, Settings
from lockgate.graph.plan import Function, Plan
from lockgate.graph.session import Invocation, root_frame
from lockgate.isolation.drivers import ASYNC
from lockgate.journal.journal import Journal
from lockgate.journal.records import Ask, Label
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread

Who: TypeAlias = User | str
Owners: TypeAlias = Who | Mapping[str, Who] | Callable[[str], Who | None] | None
Outcome: TypeAlias = Literal["imported", "unchanged", "kept"]

_ACTOR, _SOURCE, _MARK = "import:langgraph", "an imported LangGraph thread", "imported_from"


@dataclass
class ImportReport:
    """What became of each thread, by id.

    `unchanged` ones were imported before. `kept` ones have gone on in Lockgate, or were erased there, and were left
    alone. `failed` gives the reason for each that was not imported, and `notes` what did not come along as it was.
    """

    imported: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)


def import_threads(
    source: Any, graph: CompiledStateGraph[Any] | Agent, *, owner: Owners = None, threads: Iterable[str] | None = None
) -> ImportReport:
    """Copy the latest state of LangGraph's threads to the journal of `graph`, marked as tainted. Safe to repeat.

    Args:
        source: LangGraph's own saver, or the LangGraph graph that was compiled with it. It is only read.
        graph: The ported graph, compiled with its checkpointer, or an `Agent`.
        owner: One user for all threads, a dict by thread id, or a function of the id. The default is the journal's
            default user, as in a run that names none.
        threads: The ids to import. The default is all.
    """
    reader, importer, report = Source(source), _Importer(graph), ImportReport()
    for thread in reader.threads() if threads is None else [threads] if isinstance(threads, str) else threads:
        name = str(thread)
        try:
            outcome, notes = importer.bring(partial(reader.latest, thread), name, importer.owner_of(name, owner))
        except Exception as error:
            report.failed[name] = describe(error)
        else:
            getattr(report, outcome).append(name)
            report.notes |= {name: notes} if notes else {}
    return report


async def aimport_threads(source: Any, graph: CompiledStateGraph[Any] | Agent, **options: Any) -> ImportReport:
    """`import_threads`, off the event loop. LangGraph's async savers need this, as they work on that loop."""
    report: ImportReport = await ASYNC.call(partial(import_threads, source, graph, **options), False)
    return report


class _Importer:
    def __init__(self, graph: CompiledStateGraph[Any] | Agent) -> None:
        journal = graph.journal if isinstance(graph, Agent) else getattr(graph, "checkpointer", None)
        if not isinstance(journal, Journal):
            raise UsageError("There is no journal to import into. Give the ported graph, compiled with a checkpointer.")
        self._journal, self._resumable = journal, not isinstance(graph, Agent)
        self._plan: Plan = graph.subgraph()
        self._erased: dict[User, set[str]] = {}

    def owner_of(self, name: str, owners: Owners) -> User:
        if not isinstance(owners, Mapping) and not callable(owners):
            return self._journal.user(owners)
        if (owner := owners.get(name) if isinstance(owners, Mapping) else owners(name)) is None:
            raise UsageError(f"Thread {name!r} has no owner. Give it one in owner=, or leave it out of threads=.")
        return self._journal.user(owner)

    def bring(self, read: Callable[[], Latest], name: str, user: User) -> tuple[Outcome, list[str]]:
        # `Journal`'s own methods, since a saver's refuse the very threads that are to be imported.
        journal, mark = self._journal, None
        if user not in self._erased:
            self._erased[user] = {info.id for info in journal.threads(user=user, status="erased")}
        try:
            if (mark := _untouched_since(*Journal.read(journal, name, user))) is None:
                return "kept", []
        except ThreadNotFound:
            if name in self._erased[user]:
                return "kept", []
        if (latest := read()).id == mark:
            return "unchanged", []
        standing = standing_of(latest, self._plan, resumable=self._resumable)
        if not self._resumable and not standing.values["messages"]:
            raise UsageError(f"Thread {name!r} has no messages, so it is not an agent's. Import it into its own graph.")
        plain = {key: value for key, value in latest.metadata.items() if key not in ("source", "step")}
        call = Invocation(
            self._plan, None, Settings({"metadata": plain | {_MARK: latest.id}}), journal, user, name, _ACTOR
        )
        with closing(Journal.open(journal, name, user, create=True)) as log:
            if log.state.run and log.thread and _untouched_since(log.thread, log.state) is None:
                return "kept", []  # A run came between the look and the lease.
            _write(call, root_frame(call, log), latest, standing)
        return "imported", standing.notes


def _untouched_since(thread: Thread, state: ThreadState) -> str | None:
    """The id of the checkpoint that a thread was imported from, if nothing has happened to it since."""
    point = state.checkpoints.get("")
    mark: str | None = point.origin.get("metadata", {}).get(_MARK) if point else None
    return mark if mark and deque(thread.records(), 1)[0].actor.name == _ACTOR else None


def _write(call: Invocation, frame: Frame, latest: Latest, standing: Standing) -> None:
    """Append the thread's records. They are flushed together, so a thread is imported whole or not at all."""
    log, plan = frame.run.log, call.plan
    questions = [plan.codec.encode(value, "the value given to interrupt()") for value in latest.questions]
    frame.run.start(plan.name, {})
    frame.account = frame.run.account
    log.append(Label([_SOURCE], [_SOURCE]), frame.account.actor)
    if point := log.state.checkpoints.get(""):
        frame.tick = point.tick
    frame.values, frame.waiting, frame.step = standing.values, standing.waiting, latest.metadata.get("step", 0) - 1
    frame.ran = [name for name in latest.ran if name in plan.nodes]
    frame.assign(standing.targets)
    assert frame.saver is not None
    frame.saver.rebase()
    entry.new_checkpoint(frame, "update")
    if frame.tasks and questions:
        _ask_again(frame, latest, questions, standing)
    frame.run.end("paused" if frame.tasks else "done")


def _ask_again(frame: Frame, latest: Latest, questions: list[bytes], standing: Standing) -> None:
    """Show the thread's open questions. An answer is used only where it is certain which `interrupt` it is for."""
    task = frame.tasks[0]
    is_plain = isinstance(task.node.body, Function) and task.node.inner is None
    is_certain = len(frame.tasks) == len(questions) == 1 and is_plain and not latest.has_answers
    if not is_certain:
        standing.notes.append("Its paused tasks will start again when it is resumed, and ask their questions anew.")
    ns, key, path = task.place
    for index, value in enumerate(questions):
        ask = Ask(ns, f"{key}?{index if is_certain else f'imported{index}'}", b"", new_request_id(), "question", path)
        frame.run.log.append(ask._replace(value=value), frame.account.actor)
