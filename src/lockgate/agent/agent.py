"""`Agent`. Each way of running one only picks a driver for logic that is written once."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, Generic, TypeAlias, Unpack, cast

from lockgate.agent import runs
from lockgate.agent.checks import Check
from lockgate.agent.conduct import Conduct
from lockgate.agent.delegation import Delegation, SubAgent, settled_values
from lockgate.agent.events import EVENTS
from lockgate.agent.handoffs import Handoff
from lockgate.agent.history import History, Summary
from lockgate.agent.hooks import Hooks
from lockgate.agent.loop import build_loop
from lockgate.agent.options import Options, ResumeOptions, RunOptions, check_options, expect
from lockgate.agent.results import Event, Finished, Out, Run
from lockgate.agent.runs import Answers, Approver
from lockgate.agent.state import answer_in
from lockgate.core.adapters import Foreign
from lockgate.core.errors import ToolError, UsageError
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, MessageLike, to_messages
from lockgate.core.model import Model
from lockgate.core.store import BaseStore
from lockgate.core.users import User, checked_name
from lockgate.gate.authority import checked_rules, checked_terms, refuse_terms
from lockgate.gate.gate import perform
from lockgate.gate.grants import Grant
from lockgate.gate.labels import Intake, Untrusted
from lockgate.gate.links.addresses import checked_hosts
from lockgate.gate.policy import Policy
from lockgate.gate.run import new_id
from lockgate.gate.scope import Scope, current
from lockgate.gate.secrets.models import learn_keys
from lockgate.gate.stand_ins import journal_for
from lockgate.gate.tools import Effects, Tool
from lockgate.graph import feed as feeds
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Frame, Settings, Task
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.session import Invocation, check_graph
from lockgate.graph.types import Command
from lockgate.graph.undo import UNDO, Action, actions_in
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, Work, finish
from lockgate.journal.expiry import checked_lifetime
from lockgate.journal.journal import Journal
from lockgate.models import resolve_model

Prompt: TypeAlias = MessageLike | Sequence[MessageLike]


class Agent(NativeNode, Generic[Out]):
    """A model that can call tools, behind the gate and on a durable thread.

    Args:
        model: A `Model`, a name such as "openai:gpt-5.4-mini", or a LangChain chat model.
        tools: What the model may call. See `tool`, and `as_tool`, `as_handoff` and `human`.
        effects: Declares, by name, tools that do not declare themselves, such as LangChain's.
        instructions: The system prompt.
        name: Its name in the audit trail and as a tool. A thread only ever continues with the same name.
        output: The type of its answers, such as a Pydantic model or a dataclass. The default is text.
        history: How much of a long conversation the model is shown: a `Window` or a `Summary`.
        checks: Optional steps, each a model call: `ShouldAnswer`, `Clarify` and `Confidence`.
        hooks: Code to run before and after each model and tool call. See `Hooks`.
        journal: Where its threads are stored. The default is `Journal()`, opened at the first run.
        store: What `get_store()` gives its tools. The default is that of the graph that it runs in.
        policy: Rules that allow, ask about or deny each call, also those of its sub-agents.
        grants: What each run may do unasked. A sub-agent's can only narrow its caller's.
        limits: The budget of each run.
        approver: Answers requests as they come, so that the run need not pause. None leaves one waiting.
        trusted_hosts: Those whose images and links stay live after taint. A sub-agent's only narrow its caller's.
        expire_after: Erases each thread that it runs on, once that has gone unused for this long.
    """

    def __init__(
        self,
        model: Model | str | Foreign,
        *,
        tools: Iterable[Tool[..., Any] | Callable[..., Any] | Foreign] = (),
        effects: Effects | None = None,
        instructions: str = "",
        name: str | None = None,
        output: type[Out] | None = None,
        history: History | None = None,
        checks: Iterable[Check] = (),
        hooks: Iterable[Hooks] = (),
        journal: Journal | None = None,
        store: BaseStore | None = None,
        policy: Policy | None = None,
        grants: Iterable[Grant] = (),
        limits: Limits | None = None,
        approver: Approver | None = None,
        trusted_hosts: Iterable[str] | None = None,
        expire_after: timedelta | None = None,
    ) -> None:
        expect("instructions", instructions, str)
        expect("journal", journal, Journal)
        expect("store", store, BaseStore)
        expect("limits", limits, Limits)
        if approver is not None and not callable(approver):
            raise UsageError(f"approver must be a function from a request to an answer, not {approver!r}.")
        self.model, self.instructions = resolve_model(model), instructions
        self.name = checked_name("agent" if name is None else name, "name")
        self.limits, self.approver, self._journal = limits or Limits(), approver, journal
        self.expire_after, self._lifetime = expire_after, checked_lifetime(expire_after)
        self._conduct = Conduct(lambda: self.model, instructions, tools, effects, output, history, checks, hooks)
        self._tools, self._plan = self._conduct.tools, build_loop(self.name, self._conduct, store)
        self._plan = replace(self._plan, rules=checked_rules(policy, grants, self._plan.all_tools(), is_agent=True))
        self._plan = replace(self._plan, trusted_hosts=checked_hosts(trusted_hosts))
        learn_keys(self.model)

    def __repr__(self) -> str:
        return f"Agent({self.model.name!r}, name={self.name!r}, tools=[{', '.join(self._tools.tools_by_name)}])"

    @property
    def tools(self) -> tuple[Tool[..., Any], ...]:
        """What the model may call."""
        return tuple(self._tools.tools_by_name.values())

    @property
    def journal(self) -> Journal:
        """Where the agent's threads are stored."""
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
            request_id: Makes the call safe to repeat: the same id gives the same run, and runs nothing.
            on_ask: When a call needs approval: "pause", "deny" it, or pause and "raise" `ApprovalNeeded`.
            on_busy: When another run has the thread: "raise" `ThreadBusy`, or "wait" for it.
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

    def actions(self, thread: str, *, user: User | str | None = None) -> list[Action]:
        """The actions that a thread has taken, the newest first, and whether each can be undone."""
        stored, state = self.journal.read(thread, self.journal.user(user))
        check_graph(self._plan, thread, state)
        return [action for action, _ in actions_in(stored, self._plan)]

    async def aactions(self, thread: str, *, user: User | str | None = None) -> list[Action]:
        """`actions`, off the event loop."""
        actions: list[Action] = await ASYNC.call(partial(self.actions, thread, user=user), False)
        return actions

    def undo(self, thread: str, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """Run the `undo` hooks of a thread's actions, the newest first, and stop at the first that does not succeed.

        Each passes the gate, so the run may pause. The model is not called; it is told at its next turn.
        """
        return finish(self._resume(thread, UNDO, options, None, SYNC))

    async def aundo(self, thread: str, **options: Unpack[ResumeOptions]) -> Run[Out]:
        """`undo`, on the running event loop."""
        return await self._resume(thread, UNDO, options, None, ASYNC)

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> Tool[[str], str]:
        """This agent as a sub-agent: a tool with one argument, `task`."""

        def ask(task: str) -> str:
            # Within a run, the thread's labels speak for the task. Outside one, nothing says who wrote it.
            run = self.run(task if current.get() else Untrusted(task, "the task"), on_ask="raise")
            if run.status != "done":
                raise ToolError(f"The agent {self.name} was stopped ({run.reason}). Resume thread {run.thread!r}.")
            return answer_in(run.messages) or ""

        description = description or f"Give a task to the agent {self.name}, and get its answer."
        return SubAgent(ask, self._plan, self.limits.named(), name or self.name, description)

    def as_handoff(self, *, name: str | None = None, description: str | None = None) -> Tool[[], str]:
        """A tool with which another agent hands its conversation to this one, until this one hands it back."""
        description = description or f"Hand the conversation over to the agent {self.name}."
        name = name or f"transfer_to_{self.name}"
        return Handoff(self._plan, self.limits.named(), self._conduct.output_type, name, description)

    @contextmanager
    def override(self, *, model: Model | str | None = None, journal: Journal | None = None) -> Iterator[None]:
        """Use another model or journal within a `with` block, in every thread. For tests."""
        saved = self.model, self._journal
        self.model, self._journal = resolve_model(model or self.model), journal or self._journal
        try:
            yield
        finally:
            self.model, self._journal = saved

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        if (messages := _messages_in(input)) is None:
            raise UsageError(f"The agent {self.name!r} is a node, so the state needs `messages`. Use MessagesState.")
        if isinstance(self._conduct.history, Summary):
            raise UsageError(
                f"The agent {self.name!r} is a node, so it starts afresh at each call, and would sum up the whole "
                "conversation each time. Give it history=Window(...), or keep a summary in the graph's state."
            )
        given = to_messages(messages)
        frame = await self._delegate(task, given, {}, None, driver)
        return {"messages": frame.values["messages"][len(given) :]}

    def settle(self, task: Task) -> Any:
        """Keep what the agent had said and done, so that its model does not do it again."""
        if not (values := settled_values(self._plan, task)):
            return None
        return {"messages": values["messages"][len(to_messages(_messages_in(task.input()))) :]}

    def subgraph(self) -> Plan:
        return self._plan

    async def _start(self, prompt: Prompt, options: RunOptions, feed: Feed | None, driver: Driver) -> Run[Out]:
        check_options(options, RunOptions.__optional_keys__)
        intake = Intake()
        if not (messages := to_messages(intake.unwrap(prompt))):
            raise UsageError("The prompt is an empty list. Give the agent a message.")
        if (scope := current.get()) is not None:
            scope.mark(intake.labels)
            return await self._run_within(scope, messages, options, feed, driver)
        thread, request_id = options.get("thread"), options.get("request_id")
        call = self._invocation(new_id() if thread is None else thread, options, feed)
        call.input, call.intake, call.limits = {"messages": messages}, intake, {**self.limits.named(), **call.limits}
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
        call = self._invocation(thread, options, feed)
        if (by := options.get("by")) is not None:
            call.by = self.journal.user(by)
        call.input = UNDO if answers is UNDO else runs.answering(call, cast(Answers, answers))
        return await runs.converse(call, self.approver, options.get("on_ask", "pause"), driver)

    def _invocation(self, thread: str, options: Options, feed: Feed | None) -> Invocation:
        journal = self.journal
        return Invocation(
            self._plan,
            None,
            Settings({"configurable": {"thread_id": thread}}, options.get("context")),
            journal,
            journal.user(options.get("user")),
            thread,
            f"agent:{self.name}",
            (options.get("limits") or Limits()).named(),
            patience=self.limits.seconds if options.get("on_busy") == "wait" else 0,
            feed=feed,
            terms=checked_terms(options, self._plan.all_tools(), self._tools.names),
            lifetime=self._lifetime,
        )

    async def _run_within(
        self, scope: Scope, messages: list[Message], options: RunOptions, feed: Feed | None, driver: Driver
    ) -> Run[Out]:
        refuse_terms(self.name, options)
        user = options.get("user") or scope.run.user
        if options.get("thread") or options.get("request_id") or user not in (scope.run.user, scope.run.user.id):
            raise UsageError(
                f"The agent {self.name!r} was called inside a run, so it shares that run's thread and user. "
                "Leave out thread, user and request_id."
            )
        frame = await self._delegate(scope, messages, options, feed, driver)
        return runs.finished(replace(runs.describe(frame, ()), id=frame.account.actor.run), self._plan)

    async def _delegate(
        self, scope: Scope, messages: list[Message], options: Options, feed: Feed | None, driver: Driver
    ) -> Frame:
        scope.run.journal = scope.run.journal or (self._journal and self.journal)
        limits = self.limits.named() | (options.get("limits") or Limits()).named()
        delegation = Delegation(self._plan, {"messages": messages}, limits, "code", options.get("context"), feed)
        frame: Frame = await perform(delegation, scope, driver)
        return frame


def _streamed(start: Callable[[Feed, Driver], Awaitable[Run[Any]]]) -> tuple[Work[None], Feed]:
    feed = Feed([EVENTS], lambda ns, mode, event: event, subgraphs=True)

    async def work(driver: Driver) -> None:
        feed.put(Finished(await start(feed, driver)))

    return work, feed


def _messages_in(state: Any) -> Any:
    return state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
