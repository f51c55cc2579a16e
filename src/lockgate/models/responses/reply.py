"""Reads a Responses reply. Deltas are only for those who listen: the last event has the whole of it."""

from __future__ import annotations

from lockgate.core.model import ModelRequest
from lockgate.models.pricing import Tokens
from lockgate.models.remote.draft import PARAGRAPH, Draft, DraftCall
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.opaque import Layout
from lockgate.models.remote.wire import Json, count, encode, expect, objects

LAST_EVENTS = ("response.completed", "response.incomplete")


class ResponsesDraft(Draft):
    """A reply as a list of items: reasoning, messages and calls."""

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._items: list[Json] = []
        self._usage: Json = {}
        self._lead, self._has_thought = "", False

    def add(self, document: str) -> None:
        if not self.is_whole and document != "[DONE]":  # Gateways add that.
            super().add(document)

    def read(self, event: Json) -> None:
        kind = expect(str, event.get("type"))
        self.has_reply |= kind.startswith("response.")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            if text := expect(str, event.get("delta")):
                self.say(self._lead + text)
                self._lead = ""
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self._has_thought = True
            self.think(expect(str, event.get("delta")))
        elif kind in ("response.output_item.added", "response.reasoning_summary_part.added"):
            self._lead = PARAGRAPH if self.text else ""
            self.new_thought()
        elif kind == "response.output_item.done":
            if (item := expect(dict, event.get("item"))) not in self._items:
                self._items.append(item)
        elif kind in (*LAST_EVENTS, "response.failed"):
            response, ending = expect(dict, event.get("response")), kind.removeprefix("response.")
            self._finish(response if ending == "completed" else response | {"status": ending})
        elif "output" in event:
            self._finish(event)

    def reported(self) -> Tokens:
        usage = self._usage
        cached, written = (count(usage, "input_tokens_details", n) for n in ("cached_tokens", "cache_write_tokens"))
        return Tokens(count(usage, "input_tokens"), count(usage, "output_tokens"), cached, written)

    def _finish(self, response: Json) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise Fault.reported(encode(response.get("error") or "the reply ended in an error"))
        self.has_reply = self.is_whole = True
        self.is_cut = response.get("status") not in (None, "completed")
        self.model, self._usage = expect(str, response.get("model")), expect(dict, response.get("usage"))
        items, layout, texts = objects(response.get("output")) or self._items, Layout(), list[str]()
        # The server stores nothing, so it knows an id only by the sealed reasoning that comes with it.
        thoughts = [item for item in items if item.get("type") == "reasoning"]
        is_sealed = bool(thoughts) and all(item.get("encrypted_content") for item in thoughts)
        for item in items:
            kind, fields = item.get("type"), _picked(item, "phase", *["id"] * is_sealed)
            if kind == "message" and (text := _text_of(item)):
                texts.append(PARAGRAPH + text if texts else text)
                layout.text(len(texts[-1]), fields)
            elif kind == "function_call":
                id, name, arguments = (expect(str, item.get(key)) for key in ("call_id", "name", "arguments"))
                self.calls.append(DraftCall(id, name, arguments))
                layout.call(fields)
            elif kind != "message" and is_sealed:
                layout.keep(_picked(item, "type", "id", "summary", "encrypted_content") if item in thoughts else item)
        self.kept = layout.places if any(place[1] for place in layout.places) else None
        self._catch_up(thoughts, texts)

    def _catch_up(self, thoughts: list[Json], texts: list[str]) -> None:
        """Pass on what came in no delta."""
        for item in () if self._has_thought else thoughts:
            for part in objects(item.get("content")) + objects(item.get("summary")):
                self.new_thought()
                self.think(expect(str, part.get("text")))
        if (whole := "".join(texts)).startswith(said := "".join(self.text)):
            self.say(whole[len(said) :])
        elif whole:
            self.text = texts


def _text_of(message: Json) -> str:
    return "".join(expect(str, part.get("text") or part.get("refusal")) for part in objects(message.get("content")))


def _picked(item: Json, *names: str) -> Json:
    return {name: item[name] for name in names if item.get(name) is not None}
