"""`Agent`: a model and its tools, by itself or as a part of another run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from lockgate.agent import runs
from lockgate.agent.checks import Check
from lockgate.agent.conduct import Conduct
from lockgate.agent.delegation import Delegation, SubAgent, settled_values
from lockgate.agent.handoffs import Handoff
from lockgate.agent.history import History, Summary
from lockgate.agent.hooks import Hooks
from lockgate.agent.loop import build_loop
from lockgate.agent.options import Options, RunOptions, check_options, expect
from lockgate.agent.results import Out, Run
from lockgate.agent.runner import Prompt, Runner
from lockgate.agent.runs import Approver
from lockgate.agent.state import answer_in
from lockgate.core.adapters import Foreign
from lockgate.core.errors import ToolError, UsageError
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, to_messages
from lockgate.core.model import Model
from lockgate.core.store import BaseStore
from lockgate.core.users import checked_name
from lockgate.gate.authority import checked_rules, refuse_terms
from lockgate.gate.gate import perform
from lockgate.gate.grants import Grant
from lockgate.gate.labels import Intake, Untrusted
from lockgate.gate.links.addresses import checked_hosts
from lockgate.gate.policy import Policy
from lockgate.gate.scope import Scope, current
from lockgate.gate.secrets.models import learn_keys
from lockgate.gate.tools import Effects, Tool, with_callees
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Frame, Task
from lockgate.isolation.drivers import Driver
from lockgate.journal.expiry import checked_lifetime
from lockgate.journal.journal import Journal
from lockgate.models import resolve_model


class Agent(Runner[Out]):
    """A model that can call tools, behind the gate and on a durable thread.

    Args:
        model: A `Model`, a name such as "openai:gpt-5.4-mini", or a LangChain chat model.
        tools: What the model may call. See `tool`, and `as_tool`, `as_handoff` and `human`.
        effects: Declares, by name, tools that do not declare themselves, such as LangChain's.
        instructions: The system prompt. It is not stored in the thread.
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
        plan = build_loop(self.name, self._conduct, store)
        rules = checked_rules(policy, grants, plan.all_tools(), is_agent=True)
        self._plan = replace(plan, rules=rules, trusted_hosts=checked_hosts(trusted_hosts))
        self._own_tools = tuple(dict.fromkeys(tool.name for tool in with_callees(self.tools)))
        learn_keys(self.model)

    def __repr__(self) -> str:
        return f"Agent({self.model.name!r}, name={self.name!r}, tools=[{', '.join(tool.name for tool in self.tools)}])"

    @property
    def tools(self) -> tuple[Tool[..., Any], ...]:
        """What the model may call."""
        return tuple(self._conduct.tools.tools_by_name.values())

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
        return {"messages": await self.answer(to_messages(messages), task, driver)}

    async def answer(self, messages: list[Message], scope: Scope, driver: Driver) -> list[Message]:
        """What the agent adds to a conversation, as a part of the run that `scope` is in.

        :meta private:
        """
        frame = await self._delegate(scope, messages, {}, None, driver)
        return list(frame.values["messages"][len(messages) :])

    def settle(self, task: Task) -> Any:
        """Keep what the agent had said and done, so that its model does not do it again."""
        if not (values := settled_values(self._plan, task)):
            return None
        return {"messages": values["messages"][len(to_messages(_messages_in(task.input()))) :]}

    async def _start(self, prompt: Prompt, options: RunOptions, feed: Feed | None, driver: Driver) -> Run[Out]:
        check_options(options, RunOptions.__optional_keys__)
        intake = Intake()
        if not (messages := to_messages(intake.unwrap(prompt))):
            raise UsageError("The prompt is an empty list. Give the agent a message.")
        if (scope := current.get()) is not None:
            scope.mark(intake.labels)
            return await self._run_within(scope, messages, options, feed, driver)
        return await self._begin({"messages": messages}, intake, options, feed, driver)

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


def _messages_in(state: Any) -> Any:
    return state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
