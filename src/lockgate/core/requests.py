"""What a paused run asks of a person, and the typed answers that it takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

from lockgate.core.errors import InvalidAnswer
from lockgate.core.users import User

RequestKind: TypeAlias = Literal["approval", "unknown_outcome", "question"]

APPROVAL_SECONDS = 24 * 3600


@runtime_checkable
class GrantLike(Protocol):
    """A `Grant`, as far as an answer needs to know one."""

    @property
    def tool(self) -> str: ...

    def to_data(self) -> Any: ...


@dataclass(frozen=True, slots=True)
class Approve:
    """Run the call as shown, once.

    `for_run` also allows calls like it for the rest of the run: any, of a `write`; those to the same
    destination, of a tool that declares one and can be taken back; and else those with the same arguments.
    A `Grant` there sets other bounds.
    """

    for_run: bool | GrantLike = field(default=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Edit:
    """Run the call with these arguments in place of all of its own. They are validated first."""

    args: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Reject:
    """Do not run the call. The model is told, with the reason. With `end`, the run ends there."""

    reason: str = ""
    end: bool = field(default=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Happened:
    """The call whose outcome was unknown did take effect. Go on with this as its result."""

    result: Any = None


@dataclass(frozen=True, slots=True)
class Retry:
    """The call whose outcome was unknown did not take effect. Run it again."""


@dataclass(frozen=True, slots=True)
class Answer:
    """The value for `interrupt()` to return."""

    value: Any


AnyAnswer: TypeAlias = Approve | Edit | Reject | Happened | Retry | Answer

_FITTING: dict[RequestKind, tuple[tuple[type, ...], str]] = {
    "approval": ((Approve, Edit, Reject), "Approve(), Edit(args) or Reject(reason)"),
    "unknown_outcome": ((Happened, Retry, Reject), "Happened(result), Retry() or Reject(reason)"),
    "question": ((Answer,), "Answer(value)"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """Something that a run waits for. A question has a `value`; the other kinds describe a call."""

    id: str
    kind: RequestKind
    thread: str
    owner: User
    agent: str
    why: str = ""
    tool: str = ""
    effect: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    preview: str | None = None
    value: Any = None
    approvers: tuple[str, ...] = ()
    expires: datetime | None = None

    def answerable_by(self, user: User) -> bool:
        """Whether `user` may answer: the owner, unless `approvers` names others in the owner's tenant."""
        if user.tenant != self.owner.tenant:
            return False
        if not self.approvers:
            return user.id == self.owner.id
        names = {f"user:{user.id}", *(f"role:{role}" for role in user.roles)}
        return not names.isdisjoint(self.approvers)

    def check(self, answer: object, by: User) -> None:
        """Raise `InvalidAnswer` unless `answer` fits this request and `by` may give it.

        :meta private:
        """
        types, spelled = _FITTING[self.kind]
        if not isinstance(answer, types):
            raise InvalidAnswer(f"Request {self.id} ({self.kind}) takes {spelled}, not {answer!r}.")
        if isinstance(answer, Edit) and not isinstance(answer.args, Mapping):
            raise InvalidAnswer(f"Edit takes a dict of all the call's arguments, not {answer.args!r}.")
        if isinstance(answer, Reject) and not isinstance(answer.reason, str | None):
            raise InvalidAnswer(f"Reject takes its reason as text, not {answer.reason!r}.")
        if isinstance(answer, Reject) and not isinstance(answer.end, bool):
            raise InvalidAnswer(f"Reject takes end=True or end=False, not {answer.end!r}.")
        if isinstance(answer, Approve) and not isinstance(wider := answer.for_run, bool):  # noqa: SIM102
            if not isinstance(wider, GrantLike) or wider.tool != self.tool:
                raise InvalidAnswer(f"Approve takes for_run=True, or a Grant for {self.tool}, not {wider!r}.")
        if not self.answerable_by(by):
            who = " or ".join(self.approvers) or "its owner"
            needs_role = not by.roles and any(name.startswith("role:") for name in self.approvers)
            hint = ", as a User that was given no roles" if needs_role else ""
            raise InvalidAnswer(f"{by.id!r} may not answer request {self.id}{hint}. It waits for {who}.")
