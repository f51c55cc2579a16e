"""An agent inside another's run: as a tool, as a node, or called from one.

It works on its caller's thread, so taint flows both ways and every approval goes to the same person. It
spends from its caller's limits, as well as its own.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, Literal

from lockgate.agent.state import answer_in
from lockgate.core.errors import LimitReached, ToolError
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.messages import Message, ToolCall
from lockgate.gate.calls import ModelsCall
from lockgate.gate.ledger import Account, OverLimit
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.tools import Tool
from lockgate.graph import entry
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Frame, Settings, Task, task_of
from lockgate.graph.plan import Plan
from lockgate.graph.saver import restore
from lockgate.graph.subgraphs import run_subgraph
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import PLAIN
from lockgate.journal.records import Actor

HANDED = b"handoff:"
"""Starts the fingerprint of the turn of an agent that was handed the conversation."""


class AgentLimitReached(LimitReached, ToolError):
    """An agent within a run used up a limit of its own. A model that called it is told, and goes on."""


class Delegation(Operation):
    """Runs an agent's loop on `input`, which came `by` the application's code, a model's call or a hand-off.

    The result is its frame.
    """

    category = "agent"
    _account: Account | None = None

    def __init__(
        self,
        plan: Plan,
        input: Mapping[str, Any],
        limits: Mapping[str, float],
        by: Literal["code", "model", "handoff"],
        context: Any = None,
        feed: Feed | None = None,
    ) -> None:
        self.name, self.call = plan.name, (HANDED if by == "handoff" else b"agent:") + plan.name.encode()
        self._plan, self._input, self._limits, self._context, self._feed = plan, input, limits, context, feed
        self._by = by

    async def execute(self, body: SubScope, driver: Driver) -> Frame:
        outer, above = task_of(body).frame.settings, body.account
        place = f"{above.actor.run}\0{body.place.ns}\0{body.key}".encode()
        actor = Actor(f"agent:{self.name}", hashlib.blake2b(place, digest_size=8).hexdigest(), above.actor.run)
        account = self._account = Account(actor, self._limits, above)
        earlier = body.run.log.state.entry(body.place.ns, body.key)
        if earlier and earlier.result and isinstance(spent := earlier.result.value, bytes):
            account.carry_over(*PLAIN.decode(spent, "what an agent has spent"))
        config = {key: value for key, value in outer.config.items() if key != "recursion_limit"}
        settings = Settings(config, outer.context if self._context is None else self._context, outer.durability)
        try:
            return await run_subgraph(
                self._plan,
                self._input,
                settings,
                body,
                driver,
                account=account,
                feed=self._feed,
                by_model=self._by != "code",
            )
        except OverLimit as limit:
            if limit.account is not account or self._by == "handoff":  # No model waits for that one's answer.
                raise
            body.unwinding = None  # Its own limit ends only this agent.
            why = f"The agent {self.name} {limit}. It may have done part of its task."
            raise AgentLimitReached(why, limit.reason) from None

    def keep(self, value: Any, scope: Scope) -> Kept:
        return Kept(value, None)

    def unfinished(self) -> bytes | None:
        """Its steps and its time. Effects are counted from their own records, but these two are in none."""
        account = self._account
        return PLAIN.encode([account.steps, account.seconds], "what an agent has spent") if account else None


class SubAgentCall(ModelsCall):
    """A model's call of a sub-agent. The result is the sub-agent's answer."""

    def __init__(self, tool: SubAgent, call: ToolCall) -> None:
        super().__init__(tool, call)
        self.category, self._agent = "agent", tool
        self._delegation: Delegation | None = None

    async def execute(self, body: SubScope, driver: Driver) -> str:
        task = [Message("user", self.arguments.values["task"])]
        self._delegation = Delegation(self._agent.plan, {"messages": task}, self._agent.limits, "model")
        frame = await self._delegation.execute(body, driver)
        return answer_in(frame.values["messages"]) or ""

    def unfinished(self) -> bytes | None:
        return self._delegation.unfinished() if self._delegation else None

    def keep(self, value: Any, scope: Scope) -> Kept:
        return super().keep(value, scope)._replace(labels=CLEAN)

    def error_labels(self) -> Labels:
        return CLEAN


class SubAgent(Tool[[str], str]):
    """An agent as a tool. Its answer taints nothing by itself: what it read has labelled the thread already."""

    def __init__(
        self, ask: Callable[[str], str], plan: Plan, limits: Mapping[str, float], name: str, description: str
    ) -> None:
        super().__init__(ask, name=name, description=description, effect="read")
        self.plan, self.limits = plan, limits

    def __call__(self, task: str) -> str:
        return self.fn(task)  # The agent takes itself through the gate.

    def operation(self, call: ToolCall) -> Operation:
        return SubAgentCall(self, call)


def inner_frame(plan: Plan, task: Task) -> Frame | None:
    """Where the agent stands that an unfinished task was running, if it had begun."""
    outer = task.frame
    for ns, point in outer.state.checkpoints.items():
        if ns.startswith(f"{task.ns}|"):
            # The agent's own checkpoint comes before those of its sub-agents, as it was made first.
            frame = Frame(plan, outer.settings, outer.thread, ns)
            frame.state, frame.caller, frame.saver = outer.state, task, outer.saver
            restore(frame, point)
            return frame
    return None


def settled_values(plan: Plan, task: Task) -> dict[str, Any] | None:
    """The state of that agent, with its open calls answered."""
    frame = inner_frame(plan, task)
    return None if frame is None else frame.values | entry.settle(frame)
