"""Reads a Gemini reply. Each event is shaped like a whole one, and holds whole calls."""

from __future__ import annotations

import json
import re

from lockgate.core.model import ModelRequest
from lockgate.models.pricing import Tokens
from lockgate.models.remote.draft import Draft, DraftCall
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.wire import Json, count, expect, objects

SIGNATURE = "thoughtSignature"


class GeminiDraft(Draft):
    """A reply's parts so far."""

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._usage: Json = {}

    def read(self, event: Json) -> None:
        if reason := expect(dict, event.get("promptFeedback")).get("blockReason"):
            raise Fault("blocked", str(reason))
        self.model = expect(str, event.get("modelVersion")) or self.model
        self._usage |= expect(dict, event.get("usageMetadata"))
        for candidate in objects(event.get("candidates"))[:1]:
            self.has_reply = True
            for part in objects(expect(dict, candidate.get("content")).get("parts")):
                self._take(part)
            if reason := candidate.get("finishReason"):
                self.is_whole, self.is_cut = True, reason != "STOP"
            if reason == "MISSING_THOUGHT_SIGNATURE":
                raise Fault("signature", reason)
            if reason == "MALFORMED_FUNCTION_CALL":
                self.calls.append(_broken_call(expect(str, candidate.get("finishMessage"))))

    def reported(self) -> Tokens:
        usage = self._usage
        sent = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
        written = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
        return Tokens(sent, written, count(usage, "cachedContentTokenCount"))

    def _take(self, part: Json) -> None:
        signed = {SIGNATURE: signature} if (signature := expect(str, part.get(SIGNATURE))) else {}
        if call := expect(dict, part.get("functionCall")):
            id, name = expect(str, call.get("id")), expect(str, call.get("name"))
            arguments = json.dumps(expect(dict, call.get("args")), ensure_ascii=False)
            made = DraftCall(id, name, arguments, signed | ({"id": id} if id else {}))
            if not ((id or self.is_whole) and made in self.calls):  # Else its event has come twice.
                self.calls.append(made)
        else:
            self.kept = signed or self.kept
            (self.think if part.get("thought") else self.say)(expect(str, part.get("text")))


def _broken_call(complaint: str) -> DraftCall:
    """Gemini only describes a call that it could not parse. As a call with broken arguments, it gets a retry."""
    named = re.search(r"default_api[.:]([\w-]+)", complaint) or re.search(r"([\w-]+)[({]", complaint)
    return DraftCall("", named[1] if named else "unnamed", f"({complaint})")
