"""What came of a run, for the protocols that answer with text and show no threads of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lockgate.core.errors import ThreadNotFound
from lockgate.core.requests import Request
from lockgate.graph.frame import Frame, Settings
from lockgate.graph.saver import restore
from lockgate.journal import inbox
from lockgate.journal.state import RunState
from lockgate.server.running.runs import ServedRun
from lockgate.server.shapes import as_plain, to_json
from lockgate.server.site import Site


class Standing(NamedTuple):
    """How far a run's input has come, through any pauses. `output` is the graph's, as plain data with no secrets.

    `is_stirred` is whether a request has an answer, or has expired, and nothing has acted on that yet.
    """

    run: RunState
    output: Any
    pending: Sequence[Request]
    is_stirred: bool
    is_flow: bool = False

    @property
    def reply(self) -> Mapping[str, Any] | None:
        """The message that the conversation ends with, if it is an assistant's."""
        messages = self.output.get("messages") if isinstance(self.output, dict) else None
        last = messages[-1] if isinstance(messages, list) and messages else None
        return last if isinstance(last, dict) and last.get("role", last.get("type")) in ("ai", "assistant") else None

    @property
    def answer(self) -> str:
        """The text of the `reply`. From a graph that gives no messages, it is the output as JSON."""
        if self.is_flow:
            return "\n\n".join(self.output.get("outputs", {}).values())
        if not (isinstance(self.output, dict) and "messages" in self.output):
            return to_json(self.output).decode()
        content = self.reply.get("content") if self.reply else None
        return "".join(map(_text_in, content if isinstance(content, list) else [content]))


def standing_of(site: Site, run: ServedRun) -> Standing | None:
    """None if the thread never took the run's input in. Later input to the thread changes nothing here."""
    try:
        thread, latest = site.journal.read(run.place.name, run.place.owner)
    except ThreadNotFound:
        return None
    is_latest = latest.run is not None and latest.run.id == run.id
    if (state := latest if is_latest else thread.after_run(run.id)) is None or state.run is None:
        return None
    target = site.target_of(run)
    frame = Frame(target.graph.plan, Settings(), run.place.name)
    frame.state = state
    if point := state.checkpoints.get(""):
        restore(frame, point)
    pending = inbox.pending(thread, state, site.journal.clock()) if is_latest else []
    is_stirred = is_latest and (bool(state.woken) or len(pending) < len(state.waiting()))
    shown = target.shown(target.graph.plan.output.pick(frame.values)), pending
    output, pending = site.redacted(shown, run.place.owner)
    return Standing(state.run, as_plain(output), pending, is_stirred, target.flow is not None)


def _text_in(part: object) -> str:
    text = part.get("text") if isinstance(part, dict) and part.get("type") == "text" else part
    return text if isinstance(text, str) else ""
