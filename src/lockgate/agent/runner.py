"""The ways to run an agent or a flow. Each only picks a driver for logic that is written once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic, TypeAlias, Unpack, cast

from lockgate.agent import runs
from lockgate.agent.events import EVENTS
from lockgate.agent.options import Options, ResumeOptions, RunOptions, check_options
from lockgate.agent.results import Event, Finished, Out, Run
from lockgate.agent.runs import Answers, Approver
from lockgate.core.errors import NothingToResume, UsageError, WrongType
from lockgate.core.limits import Limits
from lockgate.core.messages import MessageLike
from lockgate.core.users import User, checked_name
from lockgate.gate.authority import checked_terms
from lockgate.gate.labels import Intake
from lockgate.gate.run import new_id
from lockgate.gate.scope import current
from lockgate.gate.stand_ins import journal_for
from lockgate.graph import feed as feeds
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Settings
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.session import Invocation, check_graph
from lockgate.graph.types import Command
from lockgate.graph.undo import UNDO, TakenAction, actions_in
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, Work, finish
from lockgate.journal.journal import Journal

Prompt: TypeAlias = MessageLike | Sequence[MessageLike]


class Runner(NativeNode, Generic[Out]):
    """A plan that holds a conversation, and whose runs give a `Run`."""

    limits: Limits
    approver: Approver | None = None
    _plan: Plan
    _journal: Journal | None = None
    _lifetime: float | None = None
    _own_tools: Collection[str] | None = None
    """The names of the tools that a run may be limited to, if they are all known."""

    @property
    def journal(self) -> Journal:
        """Where its threads are stored."""
        return journal_for(self._journal)

    def run(self, prompt: Prompt, **options: Unpack[RunOptions]) -> Run[Out]:
        """Give the agent a message, and run until it has answered, has to wait, or is stopped.

        Args:
            prompt: The user's message. Messages before it in a list count as untrusted history.
            thread: The conversation to continue. With none, a new one begins.
            user: Whom the run acts for, and who owns the thread.
            context: Reaches tools as `Context.deps`. It is never stored.
            limits: Adjusts the agent's limits for this run.
            grants: What this run may do unasked, besides the agent's own grants.
            tools: The only ones of the agent's tools that this run may use. Its sub-agents lose the others too.
            dry_run: Make only the `read` calls, and list the others in `Run.skipped`.
            request_id: Makes the call safe to repeat: the same user, thread and id give the same run.
            on_ask: When a call needs approval: "pause", "deny" it, or pause and "raise" `ApprovalNeeded`.
            on_busy: When another run has the thread: "raise" `ThreadBusy`, or "wait" for up to `Limits.seconds`.
        """
        return finish(self._start(prompt, options, None, SYNC))

    async def arun(self, prompt: Prompt, **options: Unpack[RunOptions]) -> Run[Out]:
        """`run`, on the running event loop."""
        return await self._start(prompt, options, None, ASYNC)

    def stream(self, prompt: Prompt, **options: Unpack[RunOptions]) -> Iterator[Event]:
        """`run`, yielding events as they come. The last is `Finished`. Leaving early stops the run."""
        return feeds.stream(*_streamed(partial(self._start, prompt, options)))

    def astream(self, prompt: Prompt, **options: Unpack[RunOptions]) -> AsyncIterator[Event]:
        """`stream`, on the running event loop."""
        return feeds.astream(*_streamed(partial(self._start, prompt, options)))

    def resume(self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """Go on with a thread's run after a pause, a stop, a failure or a crash, from any process.

        `answers` maps request ids to answers, and `by` is who gives them, if not the owner.
        """
        return finish(self._resume(thread, answers, options, None, SYNC))

    async def aresume(self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """`resume`, on the running event loop."""
        return await self._resume(thread, answers, options, None, ASYNC)

    def stream_resume(
        self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
    ) -> Iterator[Event]:
        """`resume`, yielding events as they come."""
        return feeds.stream(*_streamed(partial(self._resume, thread, answers, options)))

    def astream_resume(
        self, thread: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
    ) -> AsyncIterator[Event]:
        """`stream_resume`, on the running event loop."""
        return feeds.astream(*_streamed(partial(self._resume, thread, answers, options)))

    def get(self, thread: str, *, user: User | str | None = None) -> Run[Out]:
        """A thread's latest run, as it stands. Nothing runs."""
        return runs.stored_run(self._plan, self.journal, thread, self.journal.user(user))

    async def aget(self, thread: str, *, user: User | str | None = None) -> Run[Out]:
        """`get`, off the event loop."""
        run: Run[Out] = await ASYNC.call(partial(self.get, thread, user=user), False)
        return run

    def stop(self, thread: str, *, user: User | str | None = None) -> None:
        """End a thread's run, from any thread or process. If it is paused, its approvals are rejected."""
        self.journal.stop(thread, user=user)

    async def astop(self, thread: str, *, user: User | str | None = None) -> None:
        """`stop`, off the event loop."""
        await ASYNC.call(partial(self.stop, thread, user=user), False)

    def actions(self, thread: str, *, user: User | str | None = None) -> list[TakenAction]:
        """The actions that a thread has taken, the newest first, and whether each can be undone."""
        stored, state = self.journal.read(thread, self.journal.user(user))
        check_graph(self._plan, thread, state)
        return [action for action, _ in actions_in(stored, self._plan)]

    async def aactions(self, thread: str, *, user: User | str | None = None) -> list[TakenAction]:
        """`actions`, off the event loop."""
        actions: list[TakenAction] = await ASYNC.call(partial(self.actions, thread, user=user), False)
        return actions

    def undo(self, thread: str, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """Run the `undo` hooks of a thread's actions, the newest first, and stop at the first that does not succeed.

        Each passes the gate, so the run may pause. The model is not called; it is told at its next turn.
        """
        return finish(self._resume(thread, UNDO, options, None, SYNC))

    async def aundo(self, thread: str, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """`undo`, on the running event loop."""
        return await self._resume(thread, UNDO, options, None, ASYNC)

    def subgraph(self) -> Plan:
        return self._plan

    @abstractmethod
    async def _start(self, prompt: Prompt, options: RunOptions, feed: Feed | None, driver: Driver) -> Run[Out]:
        """Check a caller's prompt and options, and `_begin` with the input that they come to."""

    async def _begin(
        self, input: Mapping[str, Any], intake: Intake, options: RunOptions, feed: Feed | None, driver: Driver
    ) -> Run[Out]:
        thread, request_id = options.get("thread"), options.get("request_id")
        call = self._invocation(new_id() if thread is None else thread, options, feed)
        call.input, call.intake, call.limits = input, intake, {**self.limits.named(), **call.limits}
        if request_id is not None:
            request_id = checked_name(str(request_id), "request id")
            call.run_id = self.journal.derive_id(
                call.user.tenant, call.user.id, self.name, request_id, *["dry"] * call.terms.dry_run
            )
            call.thread = call.run_id if thread is None else thread
        return await runs.converse(call, self.approver, options.get("on_ask", "pause"), driver)

    async def _resume(
        self,
        thread: str,
        answers: Answers | Command[Any] | None,
        options: ResumeOptions,
        feed: Feed | None,
        driver: Driver,
    ) -> Run[Out]:
        check_options(options, ResumeOptions.__optional_keys__)
        if current.get() is not None:
            raise UsageError("A run cannot resume a thread or answer its requests. Call resume() from outside it.")
        if isinstance(thread, Run):
            raise WrongType("The first argument is the id of a thread, not a Run. Pass run.thread.")
        call = self._invocation(thread, options, feed)
        if (by := options.get("by")) is not None:
            call.by = self.journal.user(by)
        call.input = UNDO if answers is UNDO else runs.answering(call, cast(Answers, answers))
        try:
            return await runs.converse(call, self.approver, options.get("on_ask", "pause"), driver)
        except NothingToResume as error:
            if by is None and isinstance(answers, Mapping):
                error.args = (f"{error} To answer another user's request, pass user=request.owner, by=the approver.",)
            raise

    def _invocation(self, thread: str, options: Options, feed: Feed | None) -> Invocation:
        journal = self.journal
        return Invocation(
            self._plan,
            None,
            Settings({"configurable": {"thread_id": thread}}, options.get("context")),
            journal,
            journal.user(options.get("user")),
            thread,
            f"{'agent' if self._plan.rules.is_agent else 'graph'}:{self.name}",
            (options.get("limits") or Limits()).named(),
            patience=self.limits.seconds if options.get("on_busy") == "wait" else 0,
            feed=feed,
            terms=checked_terms(options, self._plan.all_tools(), self._own_tools),
            lifetime=self._lifetime,
        )


def _streamed(start: Callable[[Feed, Driver], Awaitable[Run[Any]]]) -> tuple[Work[None], Feed]:
    feed = Feed([EVENTS], lambda ns, mode, event: event, subgraphs=True)

    async def work(driver: Driver) -> None:
        feed.put(Finished(await start(feed, driver)))

    return work, feed
