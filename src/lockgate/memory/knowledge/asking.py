"""Answers one question: searches first and then calls the model once, so the model need not be able to call tools."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from lockgate.core.limits import Limits
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.core.users import User
from lockgate.gate.gate import perform
from lockgate.gate.model_calls import ModelCall
from lockgate.gate.run import new_id
from lockgate.gate.scope import Scope, current
from lockgate.gate.secrets.models import learn_keys
from lockgate.graph.builder import StateGraph
from lockgate.graph.frame import Task, task_of
from lockgate.graph.hosts import trusted_hosts
from lockgate.graph.messages import MessagesState
from lockgate.graph.plan import NativeNode
from lockgate.graph.types import START
from lockgate.isolation.drivers import ASYNC, Driver
from lockgate.journal.journal import Journal
from lockgate.memory.knowledge.citations import checked, show
from lockgate.memory.knowledge.results import CitedAnswer, Passage

INSTRUCTIONS = (
    "Answer the question from the passages alone. After each fact, copy the marker in square brackets of the passage "
    "that it comes from. If the passages do not hold the answer, say so."
)

# With a bare "Question:", small models go on copying passages.
_BRIDGE = "Those were the passages. Now answer this question in your own words:"

Search = Callable[[str, Scope, Driver], Awaitable[Sequence[Passage] | None]]


class Asking(NativeNode):
    """A question's way through the gate. Within a run it is part of that run, and otherwise a run of its own."""

    def __init__(self, search: Search, model: Model, instructions: str) -> None:
        self._search, self._model, self._instructions = search, model, instructions
        learn_keys(model)

    async def ask(
        self, question: str, name: str, journal: Journal, user: User, limits: Limits | None, driver: Driver
    ) -> CitedAnswer:
        """The answer. `name`, `journal`, `user` and `limits` are for a run of its own."""
        if (scope := current.get()) is not None:
            await self._reply(question, scope, driver)
            return self._answer
        graph = StateGraph(MessagesState).add_node("answer", self).add_edge(START, "answer").compile(journal, name=name)
        input, config = {"messages": [Message("user", question)]}, {"configurable": {"thread_id": new_id()}}
        if driver is ASYNC:
            await graph.ainvoke(input, config, user=user, limits=limits)
        else:
            graph.invoke(input, config, user=user, limits=limits)
        return self._answer

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        return {"messages": [await self._reply(input["messages"][-1].content, task, driver)]}

    async def _reply(self, question: str, scope: Scope, driver: Driver) -> Message:
        passages = await self._search(question, scope, driver)
        prompt = f"Passages:\n\n{show(passages)}\n\n{_BRIDGE} {question}"
        messages = [Message("system", f"{INSTRUCTIONS}\n{self._instructions}".strip()), Message("user", prompt)]
        call = ModelCall(self._model, messages, (), None, trusted_hosts(task_of(scope).frame))
        reply: Message = await perform(call, scope, driver)
        self._answer = checked(reply.content, passages or ())
        return reply
