"""Everything that can go wrong in a call, each told in one line with its cause and its fix."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from lockgate.core.errors import ModelError
from lockgate.core.text import visible
from lockgate.models.remote.endpoint import Endpoint

_LONGEST_QUOTE = 300
_OF_FILES = re.compile(r"image|pdf|document|mime|media.?type|multi.?modal|vision|\bfiles?\b", re.IGNORECASE)
_RETRY = "Try again; if it goes on, check the server's status or log."
_CHECK_URL = "Check that {url_setting} is the root of a {api} API{ending}."
_REFUSED = ("refused the request", "Check the model's settings, and that it supports what was asked.")

# What the server did, and what to do about it.
_ADVICE = {
    "unreachable": ("could not be reached", "Check that it is running, and that {url_setting} is right."),
    "setup": ("could not be called", "Check {url_setting}, and the proxy and certificate variables."),
    "timeout": ("did not finish its reply in time", "Try again, or raise Limits(model_timeout=...)."),
    "key": ("did not accept the credentials", "Set {key_setting} to a valid key for this server."),
    "forbidden": ("denied access", "Check that the key in {key_setting} may use this model."),
    "not_found": (
        "has no such model or path",
        "Check the model's name, and that the server has it installed.",
    ),
    "wrong_root": (
        "has no such model or path",
        "Check the model's name, and whether {url_setting} should end in /v1.",
    ),
    "moved": ("answered with a redirect", "Set {url_setting} to the final address."),
    "quota": ("says that the account is out of credit", "Check the account's plan and billing."),
    "rate": ("is limiting requests", "Wait and try again, or raise max_retries."),
    "too_long": (
        "found the conversation too long for the model",
        "Shorten the history, start a new thread, or use a model with a larger context.",
    ),
    "reasoning": (
        "does not let this model use tools while it reasons",
        "Name it as '{provider}-responses:NAME', or set reasoning_effort='none'.",
    ),
    "refused": _REFUSED,
    "forced": _REFUSED,
    "signature": ("refused the thinking that was sent back to it", "Start a new thread."),
    "blocked": ("blocked the prompt", "Reword it in a new thread, or change the provider's safety settings."),
    "failed": ("failed", _RETRY),
    "broken": ("stopped before the reply was finished", _RETRY),
    "no_reply": ("answered with no reply", _CHECK_URL),
    "malformed": ("sent something that is not a model's reply", _CHECK_URL),
}
_KIND_OF_STATUS = {401: "key", 403: "forbidden", 404: "not_found", 405: "not_found", 413: "too_long"}
# Some servers give all of these as a 400, and an error within a stream has no status at all.
_KIND_OF_WORDS = {
    "key": r"api key not valid|api_key_invalid",
    "too_long": r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long|input token count",
    "reasoning": r"tools with reasoning_effort",
    "signature": r"signature|encrypted[ _]content|thinking.{0,40}block|type 'reasoning'|'reasoning' item",
    "forced": r"tool[ _]choice|function.?calling.?(config|mode)",
}


class Fault(Exception):
    """A failed call. `detail` is not ours and may echo a key, so only `explain` may show it."""

    def __init__(self, kind: str, detail: str = "", status: int | None = None) -> None:
        super().__init__(kind)
        self.kind, self.detail, self.status, self.note = kind, detail, status, ""
        self.headers: Mapping[str, str] = {}

    @classmethod
    def reported(cls, body: str, status: int | None = None, headers: Mapping[str, str] | None = None) -> Fault:
        """The fault that a server describes in an error response, or in an error event."""
        fault = cls(_classify(body.lower(), status), body, status)
        fault.headers = headers or {}
        return fault

    @property
    def blames_a_file(self) -> bool:
        """Whether the server seems to object to an image or a PDF."""
        return self.status == 413 or (self.status in (400, 415, 422, 500) and bool(_OF_FILES.search(self.detail)))

    def explain(self, model: str, endpoint: Endpoint, api: str) -> ModelError:
        """This fault as an error that is safe to show and to store."""
        has_v1 = endpoint.service.ends_in_v1
        lacks_root = has_v1 and self.kind == "not_found" and not endpoint.address.endswith("/v1")
        cause, fix = _ADVICE["wrong_root" if lacks_root else self.kind]
        notes = [f"HTTP {self.status}" if self.status else "", _quote(self.detail, endpoint), self.note]
        evidence = f" ({': '.join(filter(None, notes))})" if any(notes) else ""
        fix = fix.format(
            url_setting=endpoint.url_setting,
            key_setting=endpoint.key_setting,
            provider=model.partition(":")[0],
            api=api,
            ending=", which usually ends in /v1" if has_v1 else "",
        )
        return ModelError(f"{model}: the server at {endpoint.address} {cause}{evidence}. {fix}")


def _classify(body: str, status: int | None) -> str:
    if status in _KIND_OF_STATUS:
        return _KIND_OF_STATUS[status]
    if status == 402 or "insufficient_quota" in body or "credit balance is too low" in body:
        return "quota"
    if status == 429 or (status is None and re.search("rate_limit|resource_exhausted", body)):
        return "rate"
    for kind, words in _KIND_OF_WORDS.items():
        if re.search(words, body) and ((status or 0) < 500 or kind == "too_long"):
            return kind
    if status is None or status >= 500 or status in (408, 409):
        return "failed"
    return "moved" if status < 400 else "refused"


def _quote(detail: str, endpoint: Endpoint) -> str:
    if detail.lstrip().startswith("<"):
        return "an HTML page"
    # Redact before cutting, or the cut could leave half a key that no longer matches.
    line = " ".join(endpoint.redact(_message_in(detail)).split()).rstrip(".")
    return visible(line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}...")


def _message_in(body: str) -> str:
    """The sentence inside an error body, which each server nests in its own way."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return body
    while value and isinstance(value, dict | list):
        if isinstance(value, list):
            value = value[0]
        else:
            value = value.get("error") or value.get("message") or value.get("detail")
    return value if isinstance(value, str) else body
