"""The tools' step of an agent's loop: a `ToolNode` that also heeds hooks and hand-offs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from lockgate.agent.events import announce
from lockgate.agent.handoffs import Handoff
from lockgate.agent.hooks import HookCalls, HookChain
from lockgate.agent.human import Human
from lockgate.agent.results import ToolReturned
from lockgate.agent.tool_node import Announcer, ToolNode, call_keys, entry_of_call, hidden_from
from lockgate.core.messages import Message, ToolCall
from lockgate.gate.scope import Scope
from lockgate.gate.tools import Tool
from lockgate.graph.frame import Task
from lockgate.graph.plan import Attendant
from lockgate.isolation.drivers import Driver

_UNREAD = {
    "ok": "The call was made, but the run ended before its result could be passed on.",
    "error": "The call failed, and the run ended before the reason could be passed on.",
}


class ToolsStep(ToolNode):
    """Makes the calls as the model's step vetted them, and notes who has the conversation afterwards."""

    def __init__(self, tools: Iterable[Tool[..., Any]], hooks: HookChain | None) -> None:
        super().__init__(tools)
        self.handoffs = {name: tool for name, tool in self.tools_by_name.items() if isinstance(tool, Handoff)}
        self._hooks = hooks if hooks and hooks.at["after_tool"] else None
        self._announces, self._chain = self._hooks is None, hooks

    def does_work(self, name: str) -> bool:
        """Whether this is a tool that does more than turn to someone else."""
        return name in self.tools_by_name and not isinstance(self.tools_by_name[name], Human | Handoff)

    def speaker(self, task: Task) -> Handoff | None:
        """The hand-off that is in force. One that this run could not make, or that the code has lost, is over."""
        handoff = self.handoffs.get(task.frame.values["speaker"][0])
        return handoff if handoff and not hidden_from(task, [handoff]) else None

    def attendant(self, task: Task, driver: Driver) -> Attendant:
        return _Hooked(self._chain, task, driver) if self._chain else Announcer(task)

    def planned(self, input: Any) -> Sequence[ToolCall | str]:
        calls: Sequence[ToolCall] = input["messages"][-1].tool_calls
        if vetted := input.get("vetted"):
            return [vetted.get(index, call) for index, call in enumerate(calls)]
        return calls

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        update = await super().run_as_node(input, task, driver)
        if self._hooks:
            # Once all calls are answered, so that a pause of one does not show the others' results to a hook twice.
            hooks, results = HookCalls(self._hooks, task, driver), update["messages"]
            calls = zip(input["messages"][-1].tool_calls, self.planned(input), strict=True)
            for index, (asked, made) in enumerate(calls):
                results[index] = await hooks.after_tool(asked if isinstance(made, str) else made, results[index])
                announce(task, ToolReturned, asked, results[index])
        return self._with_speaker(update, task) if self.handoffs else update

    def settle(self, task: Task) -> Any:
        update = super().settle(task)
        if self._hooks:  # A hook may be there to keep something from the model, and none can run now.
            update["messages"] = [
                replace(result, content=_UNREAD[status])
                if status in _UNREAD and self.does_work(result.name or "")
                else result
                for result, status in _with_statuses(update["messages"], task)
            ]
        return self._with_speaker(update, task)

    def _with_speaker(self, update: dict[str, Any], task: Task) -> dict[str, Any]:
        results = _with_statuses(update["messages"], task)
        made = [result.name for result, status in results if result.name in self.handoffs and status == "ok"]
        return update | {"speaker": made[:1]} if made else update


def _with_statuses(results: Sequence[Message], task: Task) -> list[tuple[Message, str]]:
    """Each result, with what the journal says became of its call."""
    entries = (entry_of_call(task, key) for key in call_keys(task.place.key, results))
    return [(result, entry.status if entry else "new") for result, entry in zip(results, entries, strict=True)]


class _Hooked(Announcer):
    """Puts the calls that are made through a tool to the hooks, so that a program is no way around them."""

    def __init__(self, chain: HookChain, task: Task, driver: Driver) -> None:
        super().__init__(task)
        self._chain, self._driver = chain, driver
        self.vets, self.revises = bool(chain.at["before_tool"]), bool(chain.at["after_tool"])

    async def vet(self, call: ToolCall, scope: Scope) -> ToolCall | str:
        return await HookCalls(self._chain, self.task, self._driver, scope).before_tool(call)

    async def revise(self, call: ToolCall, result: Message, scope: Scope) -> Message:
        return await HookCalls(self._chain, self.task, self._driver, scope).after_tool(call, result)
