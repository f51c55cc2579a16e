"""How one agent goes about a turn: its settings, checked against one another."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from lockgate.agent.checks import Check, Clarify, Confidence, ShouldAnswer
from lockgate.agent.handoffs import HAND_BACK, Handoff
from lockgate.agent.history import History
from lockgate.agent.hooks import HookChain, Hooks
from lockgate.agent.human import Human
from lockgate.agent.output import FINAL_ANSWER, Output
from lockgate.agent.tools_step import ToolsStep
from lockgate.core.errors import UsageError, WrongType
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.gate.tools import Effects
from lockgate.gate.toolsets import as_tools

# A plan that is made again must still be clarified, and a question needs no rating.
_ORDER = (ShouldAnswer, Confidence, Clarify)


class Conduct:
    """`model` is asked for at each call, so that tests can swap it. `checks` pairs each with whom it turns to.

    The agent `streams` a reply as it comes only if nothing could still take it back.
    """

    def __init__(
        self,
        model: Callable[[], Model],
        instructions: str,
        tools: Iterable[Any],
        effects: Effects | None,
        output: Any,
        history: History | None,
        checks: Iterable[Check],
        hooks: Iterable[Hooks],
    ) -> None:
        if not isinstance(history, History | None):
            raise WrongType(f"history must be a Window or a Summary, not {history!r}. Write Window(messages=40).")
        self.model, self.history = model, history
        self.preamble = [Message("system", instructions)] if instructions else []
        self.output = None if output in (None, str) else Output(output)
        self.hooks = chain if any((chain := HookChain(hooks)).at.values()) else None
        own = list(as_tools(tools, effects).values())
        self.checks: list[tuple[Check, Human | None]] = []
        for check in _in_order(checks):
            person = check.person((tool for tool in own if isinstance(tool, Human)), is_typed=self.output is not None)
            self.checks.append((check, person))
            own += [person] if person and person not in own else []
        self.tools = ToolsStep(own, self.hooks)
        reviews = any(not isinstance(check, ShouldAnswer) for check, _ in self.checks)
        self.streams = not (self.output or reviews or chain.holds_back_text)
        self._check_tools()

    @property
    def output_type(self) -> Any:
        """What the agent's answers are."""
        return self.output.kind if self.output else str

    def _check_tools(self) -> None:
        for name, tool in self.tools.tools_by_name.items():
            if name == HAND_BACK.name or (self.output and name == FINAL_ANSWER):
                raise UsageError(f"An agent has a use of its own for the name {name!r}. Give the tool another name=.")
            if isinstance(tool, Handoff) and tool.output != self.output_type:
                raise UsageError(
                    f"The agent {tool.plan.name!r} would answer in this one's place, but with another type. "
                    "Give both the same output=, or use as_tool()."
                )


def _in_order(checks: Iterable[Check]) -> list[Check]:
    given = list(checks) if isinstance(checks, Iterable) else None
    if given is None or not all(isinstance(check, _ORDER) for check in given):
        raise WrongType(f"checks must be a list such as [ShouldAnswer(), Clarify(), Confidence()], not {checks!r}.")
    return [check for kind in _ORDER for check in given if isinstance(check, kind)]
