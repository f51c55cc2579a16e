"""A flow in the middle of a run: the keys of its state, the node that takes its input, and what its nodes can see."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from lockgate.agent.results import Run
from lockgate.agent.runs import Concluding
from lockgate.core.errors import OutsideRun
from lockgate.core.messages import Message, to_messages
from lockgate.core.redaction.data import redact_data
from lockgate.flows import values
from lockgate.flows.holdings import Holdings
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.run import new_id
from lockgate.gate.scope import Scope
from lockgate.graph.frame import Frame, Task, task_of
from lockgate.graph.hosts import trusted_hosts
from lockgate.graph.messages import add_messages
from lockgate.graph.schema import View
from lockgate.graph.types import Overwrite
from lockgate.isolation.drivers import Driver

if TYPE_CHECKING:
    from lockgate.flows.host import FlowHost
    from lockgate.flows.wiring import Wiring

Tweaks = Mapping[str, Mapping[str, Any]]
"""By a node's id: values that stand in for its own, for one run."""


def _with_more(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | new


class FlowInput(TypedDict, total=False):
    """What a flow's graph takes. `payload` is for its webhook nodes."""

    messages: Annotated[list[Message], add_messages]
    payload: Any
    tweaks: dict[str, dict[str, Any]]


class FlowOutput(TypedDict, total=False):
    """What it gives. `outputs` has the text that reached each output node in the latest run."""

    messages: Annotated[list[Message], add_messages]
    outputs: Annotated[dict[str, str], _with_more]


class FlowState(FlowInput, FlowOutput, total=False):
    """Its state, beside a key for each node. `said` is the id of the user's message that began the run.

    `digest` is that of the flow with which it began.
    """

    said: str | None
    digest: str | None


class InputView(View):
    """Hands the payload on in a wrapper. Bare text or a message in a graph's input would count as the user's words."""

    def pick(self, values: Mapping[str, Any]) -> Any:
        return super().pick(values) | {"payload": {"sent": values.get("payload")}}


@dataclass(frozen=True, kw_only=True)
class FlowRun(Run[str]):
    """How a flow's run stands. `outputs` has the text of each output node that was reached, and `output` all of it."""

    outputs: dict[str, str] = field(default_factory=dict, repr=False)


class Entrance(Concluding):
    """Takes a flow's input. `fresh` has the values with which the keys of its nodes begin each run.

    A flow that is written in Python has no `wiring`.
    """

    def __init__(
        self,
        host: FlowHost,
        check_tweaks: Callable[[Any], object],
        fresh: Mapping[str, Any],
        wiring: Wiring | None = None,
    ) -> None:
        self.host, self.check_tweaks, self._fresh, self.wiring = host, check_tweaks, fresh, wiring

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        self.check_tweaks(tweaks := input.get("tweaks") or {})
        messages, said = to_messages(input["messages"]) if input.get("messages") else [], None
        if messages and messages[-1].role == "user":
            said = messages[-1].id or new_id()
            messages[-1] = replace(messages[-1], id=said)
        own = {"messages": messages, "said": said, "payload": input["payload"]["sent"], "tweaks": tweaks}
        own["digest"] = self.wiring and self.wiring.digest
        return {**self._fresh, **own, "outputs": Overwrite({})}

    def conclude(self, run: Run[Any], values: Mapping[str, Any]) -> FlowRun:
        outputs = values.get("outputs", {})
        output = "\n\n".join(outputs.values()) if run.status == "done" else None
        known = {each.name: getattr(run, each.name) for each in fields(run) if each.name != "output"}
        return FlowRun(**known, output=output, outputs=outputs)


class Stage:
    """One frame of a flow. `large` has the outputs that are kept in memory only."""

    def __init__(self, frame: Frame, host: FlowHost, holdings: Holdings) -> None:
        self._values, self.host, self.holdings = frame.values, host, holdings
        self.large = holdings.kept[frame.ns] = dict[str, Any]()
        self.is_vetted = False
        self._shown: dict[str, dict[str, Any]] = {}

    @property
    def message(self) -> Message | None:
        """What the user said to begin this run."""
        said = self._values.get("said")
        return next((m for m in reversed(self._values["messages"]) if m.id == said), None) if said else None

    @property
    def history(self) -> list[Message]:
        """The conversation before this run."""
        messages, said = self._values["messages"], self._values.get("said")
        end = next((at for at in reversed(range(len(messages))) if messages[at].id == said), len(messages))
        return list(messages[:end])

    @property
    def payload(self) -> Any:
        """What a webhook was sent. Whoever reads it marks it as untrusted."""
        return self._values.get("payload")

    def show(self, scope: Scope, node: str, value: Any, *, in_chat: bool) -> str:
        """Make a value the output of a node. In the chat it is as safe as a model's reply, whoever wrote it."""
        text, task = values.as_text(value), task_of(scope)
        text = self.made_safe(scope, text) if in_chat else redact_data(text)
        update = self._shown.setdefault(task.key, {"outputs": {}})
        update["outputs"][node] = text
        if in_chat:
            update.setdefault("messages", []).append(Message("assistant", text))
        return text

    def made_safe(self, scope: Scope, text: str) -> str:
        """Text for a person: redacted and, on a tainted thread, with no link that could carry data away."""
        return ReplyFilter(scope, trusted_hosts(task_of(scope).frame))(text)

    def take_shown(self, task: Task) -> dict[str, Any]:
        """What a task has shown, as an update of the state."""
        return self._shown.pop(task.key, {})


def flows_around(scope: Scope) -> Iterator[tuple[Frame, Entrance]]:
    """The flows that a scope is in, the nearest first."""
    for frame in task_of(scope).frame.lineage():
        if isinstance(entrance := frame.plan.nodes[frame.plan.entry].body, Entrance):
            yield frame, entrance


def stage_of(scope: Scope) -> Stage:
    """The stage of the nearest flow around a scope."""
    for frame, entrance in flows_around(scope):
        with frame.run.log.lock:
            if frame.scratch is None:
                caller = frame.caller
                holdings = stage_of(caller).holdings if caller and any(flows_around(caller)) else Holdings()
                frame.scratch = Stage(frame, entrance.host, holdings)
        stage: Stage = frame.scratch
        return stage
    raise OutsideRun("A component was used outside a flow. Call it in a function under @flow.")
