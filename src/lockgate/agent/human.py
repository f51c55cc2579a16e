"""Hand-off to a person: a tool whose call pauses the run until someone answers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, ToolCall
from lockgate.gate.calls import ModelsCall
from lockgate.gate.operation import Operation
from lockgate.gate.run import new_id
from lockgate.gate.scope import SubScope
from lockgate.gate.tools import Tool
from lockgate.isolation.drivers import Driver

_TO_STAFF = (
    "Hand the matter to a person on the staff, and wait for their answer. Use it when you cannot help, or the user "
    "asks for a person. They do not see the conversation, so put all that they need to know in the message."
)
_TO_USER = "Ask the user something that you cannot go on without, and wait for the answer."


def human(
    approvers: str | Iterable[str] = (), *, name: str | None = None, description: str | None = None
) -> Tool[[str], str]:
    """A tool with which a model turns to a person: to `approvers`, such as "role:support", or else to the user.

    The run pauses with a request of the kind `question`, and the model reads the `Answer`. That approves nothing.
    """
    return Human(approvers, name, description)


class Human(Tool[[str], str]):
    """See `human`. The user's answer is their own words; anyone else's taints the thread."""

    def __init__(self, approvers: str | Iterable[str] = (), name: str | None = None, text: str | None = None) -> None:
        def ask(message: str) -> str:
            raise UsageError(f"{self.name} is for a model to call. To ask from code, call interrupt().")

        to_staff = bool(approvers := approvers if isinstance(approvers, str) else tuple(approvers))
        super().__init__(
            ask,
            name=name or ("hand_off_to_human" if to_staff else "ask_user"),
            description=text or (_TO_STAFF if to_staff else _TO_USER),
            effect="read",
            trusted=not to_staff,
            private=to_staff,
            approvers=approvers,
        )

    def operation(self, call: ToolCall) -> Operation:
        return _Question(self, call)

    def asking(self, message: str) -> Message:
        """A reply that calls this tool, as the model might have made it."""
        call = ToolCall(self.name, json.dumps({"message": message}, ensure_ascii=False), f"call_{new_id()}")
        return Message("assistant", tool_calls=(call,))


class _Question(ModelsCall):
    def validate(self, edit: Mapping[str, Any] | None) -> None:
        super().validate(edit)
        self.question = self.arguments.values["message"]

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        return self.answer
