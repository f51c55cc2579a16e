"""The agent's loop as a graph: the model speaks, its calls are answered, and it speaks again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lockgate.agent.conduct import Conduct
from lockgate.agent.delegation import settled_values
from lockgate.agent.events import announce
from lockgate.agent.handoffs import HAND_BACK, Handoff, handing_back
from lockgate.agent.output import FINAL_ANSWER, Output, Unfit
from lockgate.agent.results import Reasoning, Text, ToolCalled, ToolReturned
from lockgate.agent.state import AgentState, Vetted
from lockgate.agent.turn import Turn
from lockgate.core.messages import Message
from lockgate.core.store import BaseStore
from lockgate.gate.ledger import OverLimit
from lockgate.gate.scope import effect_key
from lockgate.graph.builder import StateGraph
from lockgate.graph.frame import Task
from lockgate.graph.messages import note
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.types import END, START, Command
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import PLAIN

_ALONE = "{} ends your part, so it must be the only call in a reply. Read the other results, and then call it again."
_ONE_HAND_OFF = "Only one agent can have the conversation, so only the first hand-off was made."


def build_loop(name: str, conduct: Conduct, store: BaseStore | None) -> Plan:
    """The plan of an agent."""
    graph = StateGraph(AgentState)
    graph.add_node("model", ModelStep(conduct)).add_node("tools", conduct.tools)
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", _has_calls, ["tools", END])
    return graph.compile(name=name, store=store).plan


def conduct_of(plan: Plan) -> Conduct:
    """What `build_loop` made this plan from."""
    step = plan.nodes["model"].body
    assert isinstance(step, ModelStep)
    return step.conduct


def _has_calls(state: Any) -> str:
    return "tools" if state["messages"] and state["messages"][-1].tool_calls else END


class ModelStep(NativeNode):
    """Gets the next reply: from the agent that has been handed the conversation, or else from the model."""

    def __init__(self, conduct: Conduct) -> None:
        self.conduct, self._tools = conduct, conduct.tools
        self.opens_with_effect = conduct.hooks is None

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        conduct = self.conduct
        if input.get("speaker"):
            handoff = self._tools.speaker(task)
            update = await handoff.converse(task, driver) if handoff else {"speaker": []}
            return update if update["speaker"] else Command(update=update, goto="model")
        tools = self._tools.offered(task)
        if conduct.output:
            if _misses(input) > (cap := task.account.cap("output_retries")):
                raise OverLimit("output_retries", cap, task.account)
            tools = [*tools, conduct.output.spec]
        turn = Turn(conduct, [*tools, HAND_BACK] if "was_handed" in input else tools, task, driver)
        if conduct.history:
            if progress := await conduct.history.catch_up(turn):
                return Command(update=progress, goto="model")
            turn.seen = conduct.history.select(turn)
        for check, _ in conduct.checks:
            if (closing := await check.open(turn)) is not None:
                return self._say(turn, *closing)
        reply = await turn.reply()
        for check, person in conduct.checks:
            reply = await check.review(turn, reply, person)
        if turn.hooks:
            reply = await turn.hooks.after_model(reply)
        return await self._act_on(turn, reply, input)

    def settle(self, task: Task) -> Any:
        """Keep what another agent has said and done, or the half of a reply that someone has read."""
        speaker = task.frame.values.get("speaker")
        if speaker and (handoff := self._tools.handoffs.get(speaker[0])):
            values = settled_values(handoff.plan, task)
            return values and handoff.taken_from(values)
        entry = task.frame.state.entry(task.place.ns, effect_key(task.place.key, 0))
        if entry and entry.result and isinstance(entry.result.value, bytes) and entry.result.status == "paused":
            return {"messages": [PLAIN.decode(entry.result.value, "half a reply")]}
        return None

    async def _act_on(self, turn: Turn, reply: Message, input: Any) -> Any:
        calls, output, was_handed = reply.tool_calls, self.conduct.output, "was_handed" in input
        only = calls[0].name if len(calls) == 1 else None
        if output and (not calls or only == FINAL_ANSWER):
            return self._answer(turn, reply, output)
        if was_handed and only == HAND_BACK.name:
            turn.update["gave_back"] = True
            return self._say(turn, reply, handing_back(calls[0], turn.task.frame.plan.name))
        if calls and (turn.hooks or output or was_handed or self._tools.handoffs):
            turn.update["vetted"] = await self._vet(turn, reply)
        elif input.get("vetted"):
            turn.update["vetted"] = {}
        return self._say(turn, reply)

    def _answer(self, turn: Turn, reply: Message, output: Output) -> Any:
        """Keep a typed answer as a plain reply that holds its JSON, or tell the model what is wrong with it."""
        try:
            return self._say(turn, Message("assistant", turn.take(output, reply)[1], reasoning=reply.reasoning))
        except Unfit as unfit:
            why = f"That answer was not accepted ({unfit}). Correct it, and give it by calling {FINAL_ANSWER}."
        told = [Message("tool", why, tool_call_id=call.id, name=call.name, error=True) for call in reply.tool_calls]
        messages, values = [reply, *(told or [note(why)])], turn.task.frame.values
        turn.is_heard, turn.update["misses"] = False, (len(values["messages"]) + len(messages), _misses(values) + 1)
        return Command(update=self._say(turn, *messages), goto="model")

    async def _vet(self, turn: Turn, reply: Message) -> Vetted:
        """Decided in this step and stored with it, so that a call is the same each time its own step is entered."""
        vetted: Vetted = {}
        closers = {spec.name for spec in turn.tools if spec.name not in self._tools.tools_by_name}
        has_handed = False
        for index, call in enumerate(reply.tool_calls):
            is_handoff = isinstance(self._tools.tools_by_name.get(call.name), Handoff)
            if call.name in closers:
                vetted[index] = _ALONE.format(call.name)
            elif is_handoff and has_handed:
                vetted[index] = _ONE_HAND_OFF
            elif turn.hooks and (made := await turn.hooks.before_tool(call)) is not call:
                vetted[index] = made
            has_handed = has_handed or is_handoff
        return vetted

    def _say(self, turn: Turn, *messages: Message) -> dict[str, Any]:
        """The step's update. Whoever listens is told of the reply, as far as it was not streamed."""
        task = turn.task
        if messages and "was_handed" in task.frame.values:
            messages = (replace(messages[0], name=task.frame.plan.name), *messages[1:])
        if messages and turn.is_heard:
            _tell(task, messages[0], messages[1:], has_thought=turn.has_thought)
        turn.update["messages"] = list(messages)
        return turn.update


def _tell(task: Task, reply: Message, results: Sequence[Message], *, has_thought: bool) -> None:
    if reply.reasoning and not has_thought:
        announce(task, Reasoning, reply.reasoning)
    if reply.content and not task.streamed:  # It was replayed or held back, or the model cannot stream.
        announce(task, Text, reply.content)
    for call in reply.tool_calls:
        announce(task, ToolCalled, call)
    for call, result in zip(reply.tool_calls, results, strict=False):
        announce(task, ToolReturned, call, result)


def _misses(values: Any) -> int:
    """How many typed answers in a row have just been turned down."""
    length, count = values.get("misses", (0, 0))
    return int(count) if length == len(values["messages"]) else 0
