"""Turns what a Langflow client asks for into a run."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.compat.langflow import translate_tweaks
from lockgate.flows.format import Flow
from lockgate.server.http import starting
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Invalid
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.site import Site
from lockgate.server.tables import FLOWS
from lockgate.server.targets import Target

InputType: TypeAlias = Literal["chat", "text", "any"]

_LONGEST_SESSION = 150


class Job(NamedTuple):
    """A run, with the flow that it is of."""

    run: ServedRun
    flow: Flow

    @property
    def flow_id(self) -> str:
        """The id of a stored flow, or the name under which a file is served."""
        return self.run.graph.removeprefix(FLOWS)

    @property
    def session(self) -> str:
        """What its client calls its thread."""
        return str(self.run.order.metadata.get("session_id", self.run.place.name))


def find_flow(visit: Visit, ref: str) -> Target:
    """A flow that is served from its file, or a stored one by its id or its endpoint name."""
    site, served = visit.site, visit.site.targets.get(ref)
    if served and served.wiring:
        return served
    return site.editions.latest(site.library.flow(ref, visit.user, "run"), visit.user)


def flow_of(target: Target) -> Flow:
    """The nodes and edges of a target that has them."""
    assert target.wiring is not None
    return target.wiring.flow


def check_outputs(flow: Flow, wanted: Iterable[str]) -> None:
    """Refuse, before it runs, to pick an output that a flow does not have."""
    for id in wanted:
        if flow.node(id).type not in ("chat_output", "text_output"):
            raise Invalid(f"{id!r} is not an output node. Name a chat or text output, or none.")


def input_for(
    flow: Flow, text: str | None, kind: InputType, tweaks: Mapping[str, Any] | None, files: Sequence[str] = ()
) -> dict[str, Any]:
    """A run's input. The text goes to the chat inputs, to the text inputs, or to both. `files` go with the message."""
    ours = translate_tweaks(flow, tweaks) if tweaks else {}
    if text and kind != "chat":
        fed = {edge.target for edge in flow.edges}
        for node in (node for node in flow.nodes if node.type == "text_input" and node.id not in fed):
            ours.setdefault(node.id, {}).setdefault("text", text)
    said: Any = text if kind != "text" else None
    if files:
        said = [{"type": "text", "text": said}] * bool(said) + [{"type": "file", "file_id": id} for id in files]
    return {"messages": [{"role": "user", "content": said}] if said else [], "tweaks": ours}


def start(
    visit: Visit, target: Target, input: Any, session: str | None, *, once: str | None = None, **fields: Any
) -> Job:
    """Queue a run. `fields` are those of its `Order`. With no `session` it gets a new one, which is not listed."""
    user, is_named = visit.user, bool(session)
    if not session:
        seed = once and visit.site.journal.derive_id("session", user.tenant, user.id, once)
        session = str(uuid.uuid5(uuid.NAMESPACE_OID, seed) if seed else uuid.uuid4())
    run = starting.start_run(
        *(visit, _thread(target, session), target.name, Start(input), {**fields, "metadata": {"session_id": session}}),
        if_missing="create" if is_named else "create unlisted",
        once=once,
    )
    return Job(run, flow_of(target)) if run.order.edition == target.edition else job_of(visit.site, run)


def job_of(site: Site, run: ServedRun) -> Job:
    """A run that was started earlier."""
    if (wiring := site.target_of(run).wiring) is None:
        raise Invalid(f"Run {run.id} is not of a flow. Ask for it at /threads/{{id}}/runs/{run.id}.")
    return Job(run, wiring.flow)


def _thread(target: Target, session: str) -> str:
    """A thread keeps to one graph, and Langflow's clients use one session with many flows."""
    if "/" in session or not session.isprintable() or len(session) > _LONGEST_SESSION:
        session = hashlib.sha256(session.encode()).hexdigest()
    return f"{target.name.removeprefix(FLOWS)}.{session}"
