"""One agent or flow on one thread, at the command line: runs a turn, asks what it must, and says how it ended."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, cast

from lockgate.agent.agent import Agent
from lockgate.agent.console import ask_in_console
from lockgate.agent.results import Event, Run
from lockgate.agent.runner import Prompt, Runner
from lockgate.agent.runs import Answers
from lockgate.agent.state import answer_in
from lockgate.cli.actions import show_actions
from lockgate.cli.activity import follow
from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit, report
from lockgate.cli.hints import Hints
from lockgate.cli.options import Options
from lockgate.cli.screen import Screen
from lockgate.cli.target import is_flow_file, load_agent
from lockgate.core import settings
from lockgate.core.errors import (
    InvalidAnswer,
    JournalError,
    LockgateError,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    UsageError,
    WrongKey,
)
from lockgate.core.limits import Limits
from lockgate.core.requests import Reject
from lockgate.core.text import show_call
from lockgate.core.users import User
from lockgate.gate.run import new_id
from lockgate.graph.undo import TakenAction, actions_in
from lockgate.journal import urls
from lockgate.journal.journal import Journal

if TYPE_CHECKING:
    from lockgate.flows import CompiledFlow


@contextmanager
def open_session(
    screen: Screen,
    target: str | Agent,
    thread: str | None,
    options: Options,
    *,
    create: bool = True,
    tweaks: Mapping[str, Any] | None = None,
) -> Iterator[Session]:
    """Load the target, and put the options' journal and model in place of its own. `tweaks` are for a flow's run."""
    if options.as_json:
        screen.reserve_stdout()
    hints = Hints("", target if isinstance(target, str) else None, options.model, options.files)
    with _opened(target, options, create, tweaks) as agent:
        if agent.approver is ask_in_console:
            agent.approver = None  # The session asks, and would otherwise ask a second time.
        user, hints = options.who(agent.journal), replace(hints, journal_url=agent.journal.url)
        session = Session(screen, agent, new_id() if thread is None else thread, user, user, options, hints)
        if not isinstance(agent, Agent):
            from lockgate.cli.flow_target import Narrator

            session.narrate = Narrator(cast("CompiledFlow", agent))
        yield session


@contextmanager
def _opened(
    target: str | Agent, options: Options, create: bool, tweaks: Mapping[str, Any] | None
) -> Iterator[Runner[Any]]:
    if isinstance(target, str) and is_flow_file(target):
        from lockgate.cli.flow_target import opened

        with Journal(options.journal, create=create) as journal:
            yield opened(target, journal, options, tweaks)
        return
    if options.files:
        raise UsageError("Only a flow's .json file takes --file here. Leave it out.")
    agent = load_agent(target) if isinstance(target, str) else target
    with journal_for(agent, options.journal, create) as journal:
        if isinstance(agent, Agent):
            with agent.override(model=options.model, journal=journal):
                yield agent
        else:
            from lockgate.cli.flow_target import overridden

            yield overridden(cast("CompiledFlow", agent), journal, options.model)


def journal_for(agent: Runner[Any], url: str | None, create: bool) -> Journal:
    """The journal at `url`, or else the agent's own."""
    if url is None:
        return agent.journal
    try:
        return Journal(url, create=create)
    except WrongKey:
        if agent.journal.url != urls.shown(url):
            raise
        return agent.journal  # The application holds its key.


@dataclass
class Session:
    """`user` is at the keyboard. Unless they are the `owner`, they see their requests and not the thread."""

    screen: Screen
    agent: Runner[Any]
    thread: str
    owner: User
    user: User
    options: Options
    hints: Hints
    narrate: Callable[[Iterator[Event]], Iterator[Event]] = iter

    def send(self, prompt: Prompt, *, dry_run: bool = False, **more: Any) -> Exit:
        """Give the agent a message. `more` are a flow's own options."""
        before = self.latest()
        events = self.agent.stream(
            prompt, thread=self.thread, user=self.owner, limits=self.options.limits, dry_run=dry_run, **more
        )
        if before and (waiting := ", ".join(r.id for r in before.pending if r.answerable_by(self.owner))):
            self.screen.err.line((f"This message takes the place of what was waiting: {waiting}.", "yellow"))
        return self._turn(events, before.id if before else "")

    def offer_thread(self) -> None:
        """Tell a person how to continue a thread that they did not name."""
        if not self.options.as_json and self.screen.err.isatty():
            self.screen.err.line((f"To continue this conversation, add --thread {self.thread}", "dim"))

    def resume(self, answers: Answers | None = None) -> Exit:
        """Go on with the thread's run."""
        if not answers and (run := self.latest()) and self._is_over() and not self.options.as_json:
            self.screen.err.line(("The run had finished, so nothing ran. Its answer was:", "dim"))
            self.screen.out.pour((answer_in(run.messages) if isinstance(self.agent, Agent) else run.output) or "")
            self.screen.out.end_line()
            return Exit.OK
        is_declined = any(isinstance(answer, Reject) for answer in (answers or {}).values())
        return self._turn(self._resumed(answers), None, () if is_declined else self._undoings())

    def undo(self) -> Run:
        """Take back the thread's actions, for as long as what that asks gets answers."""
        run = self.agent.undo(self.thread, user=self.owner, limits=self.options.limits)
        while answers := self._ask(run):
            run = self._answer(answers)
        return run

    def latest(self) -> Run | None:
        """The thread's latest run, if it has had one."""
        try:
            return self.agent.get(self.thread, user=self.owner)
        except ThreadNotFound:
            return None

    def _undoings(self) -> set[int]:
        """The actions that the thread is in the middle of taking back, each by the number of its record."""
        with suppress(LockgateError):  # The run meets the same fault, and reports it.
            calls = self.agent.journal.read(self.thread, self.owner)[1].deferred.values()
            return {call.undoes for call in calls if call.undoes is not None}
        return set()

    def _is_over(self) -> bool:
        return self.agent.journal.read(self.thread, self.owner)[1].status == "done"

    @property
    def _is_owner(self) -> bool:
        return self.user.id == self.owner.id

    def _resumed(self, answers: Answers | None) -> Iterator[Event]:
        # An answer must not be lost to a process that holds the thread only to answer another request.
        return self.agent.stream_resume(
            self.thread,
            answers,
            user=self.owner,
            by=self.user,
            limits=self.options.limits,
            on_busy="wait" if answers else "raise",
        )

    def _turn(self, events: Iterator[Event], superseded: str | None, undoings: Collection[int] = ()) -> Exit:
        """Take a run as far as it goes. With a new message, `superseded` is the id of the run before it."""
        try:
            run = self._follow(events)
            while answers := self._ask(run):
                run = self._answer(answers)
        except KeyboardInterrupt:
            self.screen.out.end_line()
            self.screen.err.write("\n" if self.screen.err.isatty() else "")
            if (stopped := self.latest()) and stopped.id != superseded:
                self.conclude(stopped)
            return Exit.INTERRUPTED
        except (Exception, SystemExit) as error:
            self._fail(error, superseded)
            return Exit.ERROR
        if undoings and run.status == "done":
            return self._end_undoing(run, undoings)
        self.conclude(run)
        return Exit.OK if run.status in ("done", "paused") or run.reason == "rejected" else Exit.ERROR

    def _end_undoing(self, run: Run, undoings: Collection[int]) -> Exit:
        """A run is done even if an undoing failed, so the actions must say how it went."""
        actions = actions_in(self.agent.journal.read(self.thread, self.owner)[0], None)
        is_undone = all(action.status == "undone" for action, call in actions if call.undoes in undoings)
        if self._is_owner:
            self.conclude_undoing(run)
        elif is_undone or self.options.as_json:
            self.conclude(run)
        if not (is_undone or self._is_owner):
            self.screen.error(f"An undoing did not succeed. Thread {run.thread} of {self.owner.id} says why.")
        return Exit.OK if is_undone else Exit.ERROR

    def _follow(self, events: Iterator[Event]) -> Run:
        words = self._is_owner and not self.options.as_json
        return follow(self.narrate(events), self.screen, words=words, tools=self._is_owner)

    def _ask(self, run: Run) -> Answers:
        try:
            asked = {request.id: ask_in_console(request) for request in run.pending if request.answerable_by(self.user)}
        except KeyboardInterrupt:
            if self._is_owner:
                self.agent.stop(self.thread, user=self.owner)
            raise
        return {id: answer for id, answer in asked.items() if answer is not None}

    def _answer(self, answers: Answers) -> Run:
        try:
            return self._follow(self._resumed(answers))
        except InvalidAnswer as error:  # A bad edit, or someone else was first. What still waits is asked again.
            self.screen.error(str(error))
            return self._follow(self._resumed(None))

    def conclude(self, run: Run) -> None:
        """Say how a run stands, and how to go on."""
        err = self.screen.err
        if self.options.as_json:
            self.screen.out.json(self.document(run))
        elif run.status == "paused":
            err.line(("Paused. ", "bold yellow"), f"Thread {run.thread} waits for an answer.")
            if self._is_durable:
                for request in self._visible(run).pending:
                    self.hints.show(err, request, self.user)
            else:
                err.line("Its journal is in memory, so it ends with this process. To keep it, give --journal FILE.")
        elif run.status == "done" and not self._is_owner:
            err.line(f"Done. The answer is in thread {run.thread} of {self.owner.id}.")
        if run.skipped and not self.options.as_json:
            err.line(("Dry run. ", "bold"), "It would have called:")
            for call in run.skipped:
                err.line(f"  {show_call(call.tool, call.args)}", (" (after asking)" if call.would_ask else "", "dim"))
        if run.status == "stopped" and run.reason == "rejected":
            err.line(("The run was ended by a rejection.", "bold yellow"))
        elif run.status == "stopped":
            more = self._raised_limit(run)
            cause = f"The run reached its limit on {run.reason}." if more else "The run was stopped."
            err.line((cause, "bold yellow"), f" {self._way_on(*more)}".rstrip())

    def conclude_undoing(self, run: Run) -> list[TakenAction]:
        """`conclude`, with how each of the thread's actions stands. Gives those."""
        actions = self.agent.actions(self.thread, user=self.owner)
        if self.options.as_json:
            self.screen.out.json(self.document(run) | {"actions": actions})
            return actions
        show_actions(self.screen, actions)
        if run.status == "done" and any(action.status == "stands" for action in actions):
            self.screen.err.line(run.messages[-1].content.partition("] ")[2])
        self.conclude(run)
        return actions

    def _fail(self, error: BaseException, superseded: str | None) -> None:
        run, advice = self._aftermath(error, superseded)
        report(self.screen, error, advice)
        if run and self.options.as_json:
            self.screen.out.json(self.document(replace(run, status="failed", reason=run.reason or str(error))))

    def _aftermath(self, error: BaseException, superseded: str | None) -> tuple[Run | None, str]:
        """The run that `error` ended, if it ended one, and how to go on."""
        try:
            run = self.latest()
        except JournalError:
            return None, self._way_on()
        except LockgateError:  # The thread is not this agent's, which is what `error` says.
            return None, ""
        if run is None or run.id == superseded:
            return None, "" if superseded is None else "The message was not recorded, so send it again."
        return (None, "") if isinstance(error, ThreadBusy | InvalidAnswer | Tampered) else (run, self._way_on())

    @property
    def _is_durable(self) -> bool:
        return self.agent.journal.url not in ("memory://", "sqlite:///:memory:")

    def _way_on(self, *flags: str) -> str:
        if not self._is_durable:
            return ""
        if self.hints.target is None:
            return f"To go on: {self.hints.chat(self.thread, self.owner)}"
        return f"To resume: {self.hints.resume(self.thread, self.owner, *flags)}"

    def _raised_limit(self, run: Run) -> list[str]:
        """The option that doubles the limit at which a run stopped, if it stopped at one."""
        with suppress(KeyError):
            stored = self.agent.journal.read(self.thread, self.owner)[1].run
            reached = (fields_of(Limits()) | (stored.limits if stored else {}))[run.reason or ""]
            if reached < settings.current().ceilings.get(run.reason or "", float("inf")):
                return ["--limit", f"{run.reason}={2 * reached or 1:.15g}"]
        return []

    def _visible(self, run: Run) -> Run:
        if self._is_owner:
            return run
        theirs = [request for request in run.pending if request.answerable_by(self.user)]
        bare: Run = Run(**{field.name: getattr(run, field.name) for field in fields(Run)})  # Less a flow's outputs.
        return replace(bare, output=None, messages=[], skipped=[], pending=theirs)

    def document(self, run: Run) -> dict[str, Any]:
        """What the user may see of a run, for `--json`."""
        run = self._visible(run)
        return fields_of(run) | {"pending": [self.hints.document(request, self.user) for request in run.pending]}
