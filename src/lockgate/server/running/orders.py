"""What a client asks of a run, and how that becomes a call of the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.errors import InvalidAnswer, UsageError
from lockgate.core.requests import Answer as QuestionAnswer
from lockgate.core.requests import AnyAnswer, Approve, Edit, Happened, Reject, Retry
from lockgate.core.users import User
from lockgate.gate.ledger import DEFAULTS
from lockgate.graph.invoking import caps_of
from lockgate.graph.types import Command, Config, Durability, Send
from lockgate.journal.state import ThreadState
from lockgate.server.access.hooks import AuthUser, plain_profile
from lockgate.server.refusals import Forbidden
from lockgate.server.targets import Edition, Target

Strategy: TypeAlias = Literal["reject", "interrupt", "rollback", "enqueue"]

_RESERVED = ("thread_id", "run_id", "checkpoint_", "langgraph_auth", "__")
_ANSWERS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "approve": (Approve, ("for_run",)),
    "edit": (Edit, ("args",)),
    "reject": (Reject, ("reason", "end")),
    "happened": (Happened, ("result",)),
    "retry": (Retry, ()),
    "answer": (QuestionAnswer, ("value",)),
}


@dataclass(frozen=True, slots=True)
class Order:
    """How a run is to go. It is stored by field name, so a field may be added with a default, and never renamed.

    `modes` are the events to keep, and `wants_result` keeps the last state for a caller who waits. `may_approve`
    is whether the caller could when they asked, and `profile` what the application's hook said of them. A
    `follow_up` only acts on answers that have come. With `untrusted`, the input is not the user's own words.
    `digest` stands for the request, by which a repeat of it is told from another that has the same id.
    A stored flow runs in an `edition`. Only a flow has `tweaked`: the nodes whose standing grants do not hold.
    None holds in a run that `is_fork`, or that only goes `until` one node. Those who go on with it inherit both.
    With `as_node`, a fork's update stands for the work of that node, or of its task `task_id`.
    """

    assistant: str
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    checkpoint: Mapping[str, Any] = field(default_factory=dict)
    modes: Sequence[str] = ()
    subgraphs: bool = False
    wants_result: bool = False
    interrupt_before: Sequence[str] | None = None
    interrupt_after: Sequence[str] | None = None
    durability: Durability | None = None
    strategy: Strategy = "enqueue"
    webhook: str | None = None
    may_approve: bool = False
    profile: Mapping[str, Any] | None = None
    follow_up: bool = False
    untrusted: bool = False
    digest: str = ""
    edition: Edition = ()
    tweaked: Sequence[str] | None = None
    is_fork: bool = False
    until: str | None = None
    as_node: str | None = None
    task_id: str | None = None

    @property
    def branches_off(self) -> bool:
        """Whether it begins a fork, and does not just go on with one."""
        return self.is_fork and bool(self.checkpoint)


class Start(NamedTuple):
    """What a run begins with: new `input`, a `command`, or neither to go on."""

    input: Any = None
    command: Mapping[str, Any] | None = None


def config_for(order: Order, target: Target, user: User, thread: str, run: str, *, is_begun: bool) -> Config:
    """The run's config. A client may lower the graph's limits, and can neither raise them nor say who it is."""
    profile = AuthUser(order.profile) if order.profile else plain_profile(user)
    ids = {"run_id": run, "thread_id": thread, "graph_id": target.name, "assistant_id": order.assistant}
    own = {
        "langgraph_auth_user": profile,
        "langgraph_auth_user_id": profile.identity,
        "langgraph_auth_permissions": list(profile.permissions),
    }
    given = {k: v for k, v in order.config.get("configurable", {}).items() if not k.startswith(_RESERVED)}
    config: Config = {
        "configurable": {**given, **ids, **own, **({} if is_begun else order.checkpoint)},
        "metadata": {**order.config.get("metadata", {}), **order.metadata, **ids},
        "tags": order.config.get("tags"),
        "max_concurrency": order.config.get("max_concurrency"),
    }
    if wanted := order.config.get("recursion_limit"):
        usual = target.graph.config or {}
        most = usual.get("recursion_limit") or caps_of(usual.get("limits")).get("steps", DEFAULTS["steps"])
        config["recursion_limit"] = min(wanted, int(most))
    return config


def context_for(order: Order, target: Target, user: User) -> Any:
    """What reaches the run's nodes and tools as their context."""
    if target.context:
        return target.context(user, order.context)
    return dict(order.context) if order.context else None


def input_for(start: Start, order: Order, state: ThreadState, *, is_answered: bool) -> Any:
    """What the engine is called with. If it `is_answered`, an earlier worker has recorded the answers in it."""
    if start.command is None:
        return start.input
    resume = None if is_answered else resume_for(start.command.get("resume"), state, may_approve=order.may_approve)
    return command_from({**start.command, "resume": resume})


def command_from(data: Mapping[str, Any]) -> Command[Any]:
    """A command, from its JSON."""
    goto = [to if isinstance(to, str) else Send(to["node"], to.get("input")) for to in data.get("goto") or ()]
    return Command(update=data.get("update"), resume=data.get("resume"), goto=goto)


def resume_for(resume: Any, state: ThreadState, *, may_approve: bool) -> Any:
    """A command's `resume`, with typed answers for the requests in it that are not questions."""
    calls = {ask.id for ask, _ in state.waiting() if ask.kind != "question"}
    if not isinstance(resume, dict) or calls.isdisjoint(resume):
        return resume
    if not may_approve:
        raise Forbidden(
            "Answering a request about a call needs the scope 'approve'. Use a key that has it, or sign in."
        )
    return {id: answer_from(value) if id in calls else value for id, value in resume.items()}


def answer_from(data: Any) -> AnyAnswer:
    """The answer that JSON such as `{"type": "reject", "reason": "…"}` stands for."""
    kind = data.get("type") if isinstance(data, dict) else None
    if not isinstance(kind, str) or kind not in _ANSWERS:
        raise InvalidAnswer(f'An answer is an object such as {{"type": "approve"}}. The types: {", ".join(_ANSWERS)}.')
    cls, names = _ANSWERS[kind]
    try:
        answer: AnyAnswer = cls(**{key: value for key, value in data.items() if key != "type"})
    except TypeError:
        raise InvalidAnswer(f"An answer of type {kind!r} takes {' and '.join(names) or 'nothing else'}.") from None
    return answer


def check(start: Start, order: Order, target: Target) -> None:
    """Refuse, before it is queued, what is bound to fail."""
    if start.input is not None and start.command is not None:
        raise UsageError("A run takes `input` or `command`, and was given both. Send one.")
    if order.context and target.agent and not target.context:
        raise UsageError(
            f"The tools of {target.name!r} trust their context, so a client cannot set it. "
            "Leave it out, or serve the agent as Served(agent, context=function)."
        )
    target.check_written(start.input)
    steers = order.checkpoint or (start.command and (start.command.get("update") or start.command.get("goto")))
    if steers and not order.is_fork:  # The route that forks has checks of its own.
        target.check_steered()
    if start.command is not None:
        target.check_written(start.command.get("update"))
        if target.agent and start.command.get("goto"):
            raise UsageError(f"{target.name!r} is an agent, and chooses its own next step. Leave out `goto`.")
