"""What a component is given when its node is checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from lockgate.core.users import User
from lockgate.flows.errors import Problem
from lockgate.flows.host import FlowHost
from lockgate.flows.ports import Tools
from lockgate.journal.journal import Journal


@dataclass
class Review:
    """`values` are the node's typed inputs, and `connected` names the others. `tools` are those that it is given.

    A node that `is_tool` is called by an agent. `journal` and `user` are those of the run to come.
    """

    node: str
    host: FlowHost
    journal: Journal
    user: User
    values: Mapping[str, Any]
    connected: Collection[str]
    tools: Tools
    is_tool: bool
    problems: list[Problem] = field(default_factory=list)

    def error(self, message: str, field: str | None = None) -> None:
        """Report what would stop a run, and its fix."""
        self.problems.append(Problem(self.node, message, field))

    def warn(self, message: str, field: str | None = None) -> None:
        """Report what is likely to be a mistake."""
        self.problems.append(Problem(self.node, message, field, is_warning=True))

    def has(self, input: str) -> bool:
        """Whether an input is connected, or has something typed into it."""
        return input in self.connected or input in self.values
