"""A set of secrets, in all the forms that they are looked for in, and the text with markers in their place."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

from lockgate.core.redaction.patterns import Span, find_keys, has_long_run, open_key

MIN_LENGTH = 4
"""A shorter value is part of too much ordinary text to be told from it."""

_MIN_ENCODED = 7
_URL_ENCODINGS: tuple[Callable[[Any], str], ...] = (
    quote,
    quote_plus,
    partial(quote, safe=""),
    partial(quote, safe="!*'()"),  # As JavaScript does it.
)
_MARKER = re.compile(r"(?:\[|%5B)REDACTED(?::|%3A)[\w.-]{1,64}(?:\]|%5D)")


def marker(name: str) -> str:
    """What stands in for a secret. It needs no escaping in JSON."""
    return f"[REDACTED:{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[:64]}]"


def marker_in(text: str) -> str | None:
    """The first marker in `text`, if it has one."""
    found = "REDACTED" in text and _MARKER.search(text)
    return found[0] if found else None


class Redactor:
    """Redacts known values and, with `patterns`, whatever looks like a key. It never changes."""

    def __init__(self, forms: Mapping[str, str], *, patterns: bool = True) -> None:
        self._forms, self._patterns = forms, patterns
        self._short = [form for form in forms if not has_long_run(form)]

    def knowing(self, secrets: Mapping[str, str]) -> Redactor:
        """A redactor that also knows these values, each with its name."""
        forms = {form: name for value, name in secrets.items() for form in forms_of(value)}
        return Redactor(forms | dict(self._forms), patterns=self._patterns) if forms else self

    def __call__(self, text: str) -> str:
        """`text` with its secrets replaced. If it has none, it is the same object."""
        if not has_long_run(text):
            for form in self._short:
                if form in text:
                    break
            else:
                return text
        spans = self.spans(text)
        return replaced(text, spans, 0, len(text)) if spans else text

    def spans(self, text: str, begin: int = 0) -> list[Span]:
        """Where the secrets from `begin` on are, in order. Those that overlap are one."""
        found = [
            span for form, name in self._forms.items() if form in text for span in _places(form, name, text, begin)
        ]
        if self._patterns:
            found += find_keys(text, begin)
        if len(found) < 2:
            return found
        merged: list[Span] = []
        for start, end, name in sorted(found, key=lambda span: span[0]):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
            else:
                merged.append((start, end, name))
        return merged

    def open_from(self, text: str, begin: int) -> int:
        """Where a secret may be starting that more text would complete, or else the length of `text`."""
        first = open_key(text, begin) if self._patterns else len(text)
        for form in self._forms:
            at = max(len(text) - len(form), begin - 1)
            while (at := text.find(form[0], at + 1, first)) >= 0:
                if form.startswith(text[at:]):
                    first = at
        return first


def replaced(text: str, spans: Iterable[Span], start: int, end: int) -> str:
    """`text[start:end]` with a marker for each span in it."""
    parts = []
    for first, last, name in spans:
        if last > start and first < end:
            parts += [text[start:first], marker(name)]
            start = last
    return "".join([*parts, text[start:end]])


def forms_of(value: str) -> set[str]:
    """A value as it is, and as it shows in JSON, in a `repr`, in a URL and in base64."""
    if len(value := value.strip()) < MIN_LENGTH:
        return set()
    data = value.encode(errors="surrogatepass")
    in_base64 = {form for form in _in_base64(data) if len(form) >= _MIN_ENCODED}
    in_url = {encode(form) for form in (data, *in_base64) for encode in _URL_ENCODINGS}
    in_url |= {re.sub(r"%[0-9A-F]{2}", lambda escape: escape[0].lower(), form) for form in in_url}
    as_json = {json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    escaped = {repr(value)[1:-1], *as_json, *(form.replace("/", r"\/") for form in as_json)}
    return {value, *escaped, *in_url, *in_base64}


def _in_base64(data: bytes) -> Iterator[str]:
    """At each alignment, the characters that depend on nothing but `data`. Then all of it, as it ends a text."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for before in range(3):
            text = encode(bytes(before) + data).decode()[(before * 4 + 2) // 3 :]
            yield text.rstrip("=")[:-1] if text.endswith("=") else text
            yield text


def _places(form: str, name: str, text: str, begin: int) -> Iterator[Span]:
    at = text.find(form, begin)
    while at >= 0:
        yield at, at + len(form), name
        at = text.find(form, at + 1)
