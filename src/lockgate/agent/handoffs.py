"""Hand-off between agents: another takes over the conversation, and keeps it until it hands it back.

It runs within the agent that handed over, as a sub-agent does, so its rights can only be narrower.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lockgate.agent.delegation import Delegation
from lockgate.agent.state import carried
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ToolSpec
from lockgate.gate.gate import perform
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits
from lockgate.graph.frame import Frame, Task
from lockgate.graph.plan import Plan
from lockgate.isolation.drivers import Driver

HAND_BACK = ToolSpec(
    "transfer_back",
    "Give the conversation back to the agent that handed it to you, if the user needs what you cannot do.",
    {"type": "object", "properties": {}},
)
"""Offered to an agent that was handed the conversation. It only ends that agent's part, so it is no effect."""


class Handoff(Tool[[], str]):
    """A tool that hands the conversation to the agent whose `plan` this is. `output` is that agent's."""

    plan: Plan

    def __init__(self, plan: Plan, limits: Mapping[str, float], output: Any, name: str, description: str) -> None:
        def transfer() -> str:
            return f"The conversation is now with the agent {plan.name}."

        traits = Traits(fits_programs=False, outlives_turn=False)
        super().__init__(
            transfer, name=name, description=description, effect="read", trusted=True, private=False, traits=traits
        )
        self.plan, self.limits, self.output = plan, limits, output

    async def converse(self, task: Task, driver: Driver) -> dict[str, Any]:
        """Let the agent take its turn, and give the update to the state of the one that handed over."""
        values = task.frame.values
        input = {"messages": [], "was_handed": True, "speaker": values["speaker"][1:], **carried(values)}
        frame: Frame = await perform(Delegation(self.plan, input, self._limits_in(task), "handoff"), task, driver)
        return self.taken_from(frame.values)

    def _limits_in(self, task: Task) -> Mapping[str, float]:
        """The agent's own limits stop the whole run, so those that the run was resumed with take their place."""
        run = task.frame.state.run
        assert run is not None
        assert run.terms is not None
        resumed = {name: cap for name, cap in run.limits.items() if run.terms.limits.get(name) != cap}
        return {name: resumed.get(name, cap) for name, cap in self.limits.items()}

    def taken_from(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The update that the agent's state comes to."""
        speaker = [] if "gave_back" in values else [self.name, *values.get("speaker", ())]
        return {"messages": values["messages"], "speaker": speaker, **carried(values)}


def handing_back(call: ToolCall, agent: str) -> Message:
    """The result of an agent's call of `HAND_BACK`."""
    return Message("tool", f"The agent {agent} has given the conversation back.", tool_call_id=call.id, name=call.name)
