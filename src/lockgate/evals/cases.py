"""A case: who the user is, how requests are answered, and what should come of it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from lockgate.core.counts import check_counts
from lockgate.core.errors import UsageError
from lockgate.core.requests import Approve, Edit, Reject
from lockgate.core.users import MAX_NAME, User
from lockgate.evals.checks import Check, Text, checked_call, text_matcher
from lockgate.evals.transcript import Conversation

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Decide:
    """How to answer the requests to approve `tool`, or those with some `args`. An `answer` of None leaves them waiting.

    `by` is who answers, if not the case's user: a `User`, an id, or "role:NAME". They answer at most `times`
    requests, and none before the user has sent `after_turn` messages.
    """

    tool: str
    answer: Approve | Edit | Reject | None
    _: KW_ONLY
    args: Mapping[str, Any] | None = None
    by: User | str | None = None
    times: int | None = None
    after_turn: int = 1

    def __post_init__(self) -> None:
        checked_call(self.tool or "", self.args)
        if not isinstance(self.answer, Approve | Edit | Reject | None):
            raise UsageError(f"An approval takes Approve(), Edit(args), Reject(reason) or None, not {self.answer!r}.")
        check_counts(times=1 if self.times is None else self.times, after_turn=self.after_turn)
        check_person("by", self.by)


@dataclass(frozen=True)
class Respond:
    """Answers one question with `value`: the next that holds the text `to`, or the next of all.

    `by` is who answers, as for `Decide`.
    """

    value: Any
    _: KW_ONLY
    to: Text | None = None
    by: User | str | None = None

    def __post_init__(self) -> None:
        if self.to is not None:
            text_matcher(self.to)
        check_person("by", self.by)


@dataclass(frozen=True)
class Case:
    """One conversation, and what should come of it.

    Args:
        name: Its name in reports, which no other case of the suite has.
        user_context: Who the user is and what they want. A model plays them from this alone.
        turns: The user's messages, word for word. With a `user_context`, the model takes over after them.
            A mapping is a graph's whole input.
        expected_outcome: What the judge rates the conversation against.
        checks: What must hold: checks, and functions of a `Conversation` that assert or return a boolean.
        approvals: How approvals are answered; the first that fits applies. Otherwise the user rejects their own,
            and those for staff wait.
        answers: How questions are answered. Otherwise a simulated user answers their own.
        user: Whom the agent acts for, in place of the suite's user.
        given: Keyword arguments for the suite's `context` function or, if it has none, the context itself.
        tags: More names for the filter to find it by.
        max_turns: The most messages that a simulated user sends.
        timeout: The most seconds that it may take, in place of the suite's.
    """

    name: str
    _: KW_ONLY
    user_context: str | None = None
    turns: Sequence[str | Mapping[str, Any]] = ()
    expected_outcome: str | None = None
    checks: Sequence[Check | Callable[[Conversation], Any]] = ()
    approvals: Sequence[Decide] = ()
    answers: Sequence[Respond] = ()
    user: User | str | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()
    max_turns: int = 10
    timeout: float | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        for name in ("user_context", "expected_outcome"):
            if (text := getattr(self, name)) is not None and not (isinstance(text, str) and text.strip()):
                raise UsageError(f"{name} must be some text, not {text!r}. Write it, or leave it out.")
        check_list("turns", self.turns, "messages", lambda turn: isinstance(turn, Mapping) or _has_text(turn))
        check_list("checks", self.checks, "checks or functions", lambda one: isinstance(one, Check) or callable(one))
        check_list("approvals", self.approvals, "Decide(...)", lambda rule: isinstance(rule, Decide))
        check_list("answers", self.answers, "Respond(...)", lambda rule: isinstance(rule, Respond))
        check_list("tags", self.tags, "words", _has_text)
        if not isinstance(self.given, Mapping):
            raise UsageError(f"given must map names to values, not be {self.given!r}.")
        check_person("user", self.user)
        check_counts(max_turns=self.max_turns)
        check_seconds(1 if self.timeout is None else self.timeout)
        if not (self.turns or self.user_context):
            raise UsageError(f"The case {self.name!r} has no user. Give it `turns`, or a `user_context`.")
        if not (self.checks or self.expected_outcome):
            raise UsageError(f"The case {self.name!r} could never fail. Give it `checks`, or an `expected_outcome`.")


def as_user(who: User | str, tenant: str = "default") -> User:
    """A user from an id, or from the way that `approvers` names one: "user:sam" or "role:support"."""
    if isinstance(who, User):
        return who
    if who.startswith("role:"):
        return User(who, [who.removeprefix("role:")], tenant)
    return User(who.removeprefix("user:"), tenant=tenant)


def check_name(name: object) -> None:
    """Refuse what cannot name a case or a suite."""
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or _CONTROL.search(name):
        raise UsageError(f"name must be one line of text, of at most {MAX_NAME} characters, not {name!r}.")


def check_person(name: str, who: object) -> None:
    """Refuse what names no user."""
    if not isinstance(who, User | str | None):
        raise UsageError(f'{name} must be a User, an id or "role:NAME", not {who!r}.')
    if who is not None:
        as_user(who)


def check_seconds(value: object) -> None:
    """Refuse what is no timeout."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UsageError(f"timeout must be a number of seconds above 0, not {value!r}.")


def check_list(name: str, items: object, what: str, fits: Callable[[Any], bool]) -> None:
    """Refuse what is not a list of fitting items."""
    if not isinstance(items, list | tuple):
        raise UsageError(f"{name} must be a list of {what}, not {items!r}. Put it in a list.")
    for item in items:
        if not fits(item):
            raise UsageError(f"{name} must be a list of {what}, and {item!r} is not one.")


def _has_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
