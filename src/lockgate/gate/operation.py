"""What the gate needs to know about an effect, whatever its kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from lockgate.core.errors import ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.redaction.known import redact
from lockgate.gate.decision import Effect
from lockgate.gate.previews import Preview
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.traits import Links
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import PLAIN
from lockgate.journal.records import Category

if TYPE_CHECKING:
    from lockgate.gate.parameters import Arguments
    from lockgate.gate.secrets.injection import Secret
    from lockgate.gate.tools import Tool


class Kept(NamedTuple):
    """A result as the journal keeps it. `value` is what the caller gets, unless it gets `error`."""

    value: Any
    encoded: bytes | None
    labels: Labels = CLEAN
    usage: Sequence[Any] | None = None
    error: Exception | None = None


class Operation(ABC):
    """One call of a tool, a model or a sub-agent.

    `call` is a fingerprint that tells it from a different call at the same place. `args` are its
    arguments as a person would be shown them, once `validate` has run; only tool calls have any.
    The gate sets `edited` to the arguments that an approver put in their place. If `error_is_result`,
    a failure is replayed like a success. One with a `question` runs once the gate has set a person's `answer`.
    """

    name: str
    category: Category
    call: bytes
    effect: Effect | None = "read"
    args: dict[str, Any] | None = None
    edited: dict[str, Any] | None = None
    tool: Tool[..., Any] | None = None
    arguments: Arguments
    by_model = is_undoing = False
    idempotent = True
    links: Links = "cited"
    error_is_result = False
    approvers: Sequence[str] = ()
    question: str | None = None
    answer: Any = None

    @property
    def secrets(self) -> Mapping[str, Secret]:
        """The arguments, by name, that the gate fills with secrets."""
        return self.tool.parameters.secrets if self.tool else {}

    def validate(self, edit: Mapping[str, Any] | None) -> None:  # noqa: B027
        """Check the arguments, or `edit` in their place. Raises `CallRefused`."""

    async def preview(self, scope: Scope, driver: Driver) -> Preview | None:
        """What the call would do, for an approver."""
        return None

    @abstractmethod
    async def execute(self, body: SubScope, driver: Driver) -> Any:
        """Do it. Only the gate calls this."""

    def keep(self, value: Any, scope: Scope) -> Kept:
        """Label and encode what `execute` returned."""
        value = redact(value) if type(value) is str else value
        return Kept(value, PLAIN.encode(value, f"the result of {self.name}"))

    def unfinished(self) -> bytes | None:
        """What is worth keeping, encoded, of a call that was cut short."""
        return None

    def replay(self, encoded: bytes | None, scope: Scope) -> Any:
        """The value that `keep` gave, from what it encoded."""
        assert encoded is not None
        return PLAIN.decode(encoded, f"the result of {self.name}")

    def stand_in(self) -> Any:
        """What the caller gets in place of a result, in a dry run."""
        return (
            f"This is a dry run, so {self.name} was not called. Go on as if it had worked." if self.by_model else None
        )

    def explain(self, error: Exception) -> str:
        """The text of a failure. A model is also told how to go on, unless the tool chose the words."""
        if not self.by_model or isinstance(error, ToolError):
            return describe(error)
        advice = "Correct the arguments if they were the cause. Otherwise try another way, or tell the user."
        partly = " It may have done part of its work." if self.category == "action" else ""
        return f"{self.name} failed ({describe(error)}).{partly} {advice}"

    def error_labels(self) -> Labels:
        """The labels of an error's text."""
        return CLEAN
