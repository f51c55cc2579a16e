"""Gives a run's chunks and its result the shape that the caller asked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias, get_args

from lockgate.core.errors import Unsupported, UsageError, did_you_mean
from lockgate.core.messages import Message
from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import redactor
from lockgate.core.redaction.redactor import Redactor
from lockgate.core.text import visible
from lockgate.graph.feed import Feed
from lockgate.graph.plan import Plan
from lockgate.graph.reporter import with_pause
from lockgate.graph.schema import View
from lockgate.graph.types import INTERRUPT, METADATA, GraphOutput, Interrupt, StreamMode

Version: TypeAlias = Literal["v1", "v2"]
Modes: TypeAlias = StreamMode | Sequence[StreamMode]

NO_EVENT_STREAM = (
    "Lockgate has no event stream (stream_events, version='v3'). "
    "Use stream() with stream_mode=['messages', 'updates', 'custom'] and version='v2'."
)


class Chunks(Feed):
    """The feed of a graph's own caller. Chunks of the modes in `printed` also go to standard output."""

    def __init__(self, plan: Plan, wanted: Modes, printed: Modes, subgraphs: bool, form: Form) -> None:
        self._wanted, self._printed, self._several = _modes(wanted), _modes(printed), not isinstance(wanted, str)
        self._plan, self._form = plan, form
        modes = self._wanted | self._printed
        live = bool(self._wanted) and (subgraphs or not modes.isdisjoint(("custom", "messages")))
        self._read: tuple[Redactor | None, dict[int, tuple[Message, Message]]] = (None, {})
        super().__init__(modes, self._shape, subgraphs=subgraphs, live=live)

    def offer(self, ns: tuple[str, ...], mode: str, data: Any) -> None:
        data = self._redacted(data)
        if mode in self._printed:
            print(f"[{mode}]", *([f"[graph={ns}]"] if ns else []), visible(repr(data)))
        if mode in self._wanted:
            super().offer(ns, mode, data)

    def shows_any(self, ns: tuple[str, ...], keys: Collection[str]) -> bool:
        if (wanted := self._form.keys) is None or (ns and self.subgraphs):
            return True
        return wanted in keys if isinstance(wanted, str) else any(key in keys for key in wanted)

    def _redacted(self, data: Any) -> Any:
        """A state holds the same messages step after step, and each is read once."""
        if (redact := redactor()) is not self._read[0]:
            self._read = redact, {}
        return map_text(data, redact, self._read[1])

    def _shape(self, ns: tuple[str, ...], mode: str, data: Any) -> Any:
        form, is_own = self._form, not (ns and self.subgraphs)
        if mode == "updates" and is_own and form.keys is not None:
            data = {
                name: update if name in (INTERRUPT, METADATA) else form.narrow(update) for name, update in data.items()
            }
        interrupts = data.pop(INTERRUPT, ()) if mode == "values" and type(data) is dict else ()
        if mode == "values" and is_own:
            data = form.values(data, self._plan.state)
        if form.version == "v2":
            return {"type": mode, "ns": ns, "data": data} | ({"interrupts": interrupts} if mode == "values" else {})
        if interrupts:
            data = with_pause(data, {INTERRUPT: interrupts})
        if self.subgraphs:
            return (ns, mode, data) if self._several else (ns, data)
        return (mode, data) if self._several else data


class Form:
    """Which `keys` of the state the caller wants (one name for its bare value), and in which `version`."""

    def __init__(self, plan: Plan, version: str, keys: str | Sequence[str] | None) -> None:
        if version == "v3":
            raise Unsupported(NO_EVENT_STREAM)
        if version not in get_args(Version):
            raise UsageError(f"{version!r} is not a version of the output. Use 'v1' or 'v2'.")
        for key in [keys] if isinstance(keys, str) else keys or ():
            if key not in plan.channels:
                raise UsageError(
                    f"output_keys names {key!r}, which is not in the state.{did_you_mean(key, plan.channels)}"
                )
        self.version, self.keys = version, None if plan.state.root else keys

    def narrow(self, update: Any) -> Any:
        """An update, or a state, with only the wanted keys."""
        if self.keys is None or not isinstance(update, dict):
            return update
        if isinstance(self.keys, str):
            return update.get(self.keys)
        return {key: update[key] for key in self.keys if key in update} or None

    def values(self, values: Any, view: View) -> Any:
        """A state as the caller sees it. In version 2 that is the schema's own type."""
        if self.keys is not None:
            return self.narrow(values)
        return view.build(**values) if self.version == "v2" and view.build and values is not None else values

    def result(self, values: Any, view: View, interrupts: Sequence[Interrupt]) -> Any:
        """What `invoke` returns."""
        value = self.values(values if view.root else values or None, view)
        if self.version == "v2":
            return GraphOutput(value, tuple(interrupts))
        return with_pause(value, {INTERRUPT: list(interrupts)}) if interrupts else value


def _modes(given: Modes) -> frozenset[str]:
    modes = frozenset([given] if isinstance(given, str) else given)
    for mode in modes - set(get_args(StreamMode)):
        raise UsageError(f"{mode!r} is not a stream mode. Use {', '.join(get_args(StreamMode))}.")
    return modes
