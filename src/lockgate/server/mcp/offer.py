"""What a server offers and on what terms, and the run of one step that takes a client's call through the gate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

from lockgate.agent.agent import Agent
from lockgate.agent.handoffs import Handoff
from lockgate.agent.tool_node import ToolNode
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.labels import Labels
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ToolSpec
from lockgate.core.users import User, checked_name
from lockgate.gate.labels import Intake
from lockgate.gate.policy import Policy
from lockgate.gate.secrets.shield import Shield
from lockgate.gate.stand_ins import journal_for
from lockgate.gate.tools import Tool, with_callees
from lockgate.graph.builder import StateGraph
from lockgate.graph.frame import Frame, Settings, Task
from lockgate.graph.messages import MessagesState
from lockgate.graph.plan import Plan
from lockgate.graph.saver import restore
from lockgate.graph.session import Invocation, run_root
from lockgate.graph.types import START
from lockgate.isolation.drivers import ASYNC, Driver
from lockgate.isolation.relay import relayed
from lockgate.journal.journal import Journal
from lockgate.journal.records import Label
from lockgate.journal.state import ThreadState
from lockgate.server.mcp.book import Book
from lockgate.server.mcp.budget import SharedAccount
from lockgate.server.mcp.folder import SharedFolder

NAME = "mcp"
"""The agent that the audit trail names for a client's calls, and that a policy sees as `context.agent`."""

THREAD_PREFIX = f"{NAME}-"
"""Starts the id of each call's thread."""

_MOST_BOOKS = 1_000


class Offer:
    """Tools and agents for MCP clients. An agent is a tool with one argument, `task`, and runs as a sub-agent.

    Args:
        id: Tells this offer from others in the journal. Servers with the same one take up each other's calls.
        policy: The rules, or a function that gives those in force. It is asked whenever a call starts or goes on.
        limits: The budget of all of a user's calls in any hour.
        context: Reaches tools as `Context.deps`.
    """

    def __init__(
        self,
        offered: Iterable[Tool[..., Any] | Agent[Any] | Callable[..., Any]],
        *,
        id: str,
        policy: Policy | Callable[[], Policy] | None = None,
        limits: Limits | None = None,
        journal: Journal | None = None,
        context: Any = None,
    ) -> None:
        self.id, self.limits, self.journal = checked_name(id, "server id"), limits or Limits(), journal_for(journal)
        self._policy, self._context = policy, context
        self._book_of = lru_cache(_MOST_BOOKS)(partial(Book, self.journal))
        step = _Step([item.as_tool() if isinstance(item, Agent) else item for item in offered], self)
        self.tools = step.tools_by_name
        for name in (name for name, tool in self.tools.items() if isinstance(tool, Handoff)):
            raise UsageError(f"{name} is a hand-off, and a client has no conversation to hand over. Offer the agent.")
        self._graph = StateGraph(_State).add_node("tools", step).add_edge(START, "tools")
        self._compiled: tuple[Policy | None, Plan] | None = None
        self._in_force()

    def listed(self, user: User) -> dict[str, ToolSpec]:
        """By name, the tools that the policy does not hide from this user."""
        tools, (policy, _) = self.tools.values(), self._in_force()
        hidden = {tool.name for tool in with_callees(tools) if policy and policy.hides(user, tool)}
        return {tool.name: tool.spec_without(hidden) for tool in tools if tool.name not in hidden}

    def book(self, user: User) -> Book:
        """The user's recent calls."""
        return self._book_of(User(user.id, tenant=user.tenant))

    async def begin(self, user: User, thread: str, call: ToolCall) -> None:
        """Make a call on a new thread, until it ends or has to wait. A second start raises `Repeated`."""
        names = self.listed(user)
        refusal = "" if call.name in names else f"There is no tool {call.name!r}.{did_you_mean(call.name, names)}"
        invocation = self._invocation(user, thread)
        invocation.input = {"messages": [Message("assistant", tool_calls=(call,))], "refusal": refusal}
        invocation.intake = _FromClient(self.book(user).labels())
        invocation.run_id = self.journal.derive_id(user.tenant, user.id, thread)
        await self._run(invocation)

    async def resume(self, user: User, thread: str) -> None:
        """Go on with a call. There is no way to pass an answer: those come only from the journal."""
        await self._run(self._invocation(user, thread))

    def result(self, thread: str, state: ThreadState) -> Message | None:
        """The result of the call on a thread, if it has one."""
        assert self._compiled is not None
        frame = Frame(self._compiled[1], Settings(), thread)
        frame.state = state
        if point := state.checkpoints.get(""):
            restore(frame, point)
        return next((message for message in frame.values.get("messages", ()) if message.role == "tool"), None)

    def _in_force(self) -> tuple[Policy | None, Plan]:
        """The policy as it is now, and the plan under it. If it cannot be had, no earlier one stands in."""
        policy = self._policy() if callable(self._policy) else self._policy
        if self._compiled is None or self._compiled[0] is not policy:
            self._compiled = policy, self._graph.compile(name=NAME, policy=policy).plan
        return self._compiled

    def _invocation(self, user: User, thread: str) -> Invocation:
        settings, (_, plan) = Settings({"configurable": {"thread_id": thread}}, self._context), self._in_force()
        return Invocation(plan, None, settings, self.journal, user, thread, f"agent:{NAME}", self.limits.named())

    async def _run(self, invocation: Invocation) -> None:
        with Shield(invocation.user, self.journal):
            await relayed(partial(run_root, invocation), ASYNC)


class _State(MessagesState):
    refusal: str


class _FromClient(Intake):
    """A model wrote all of the input, so no word or link in it is the user's."""

    def __init__(self, labels: Labels) -> None:
        super().__init__()
        self._labels = labels

    def label(self) -> Label:
        return Label(*self._labels)


class _Step(ToolNode):
    """Makes the call, on the budget and in the folder that it shares with the user's others."""

    def __init__(self, tools: Iterable[Any], offer: Offer) -> None:
        super().__init__(tools)
        self._offer = offer

    def planned(self, input: Any) -> Sequence[ToolCall | str]:
        return [input["refusal"]] if input["refusal"] else super().planned(input)

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        run, journal, book = task.run, self._offer.journal, self._offer.book(task.run.user)
        run.log.flush()  # A call that has begun, and whose thread cannot be read, counts as erased.
        book.move(run.thread, "begin")
        run.account = task.frame.account = task.account = SharedAccount(run.account, book, run.thread)
        tool = self.tools_by_name.get(input["messages"][0].tool_calls[0].name)
        folder = SharedFolder(journal, f"{THREAD_PREFIX}files-{journal.derive_id(self._offer.id)}", NAME, run)
        # An agent remembers no earlier task, so it starts with no files either.
        async with folder.lent() if tool and tool.plan is None else nullcontext():
            return await super().run_as_node(input, task, driver)
