"""Well-known shapes of keys. Each takes linear time: a repeat is bounded, or possessive and never entered twice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[int, int, str]
"""Where a secret starts and ends, and its name."""

LONG_RUN = 16
"""Every key here holds this many letters, digits and `+/=_-` in a row. Most text does not, and is passed at once."""


class _Shape(NamedTuple):
    name: str
    prefixes: tuple[str, ...]
    rest: str
    not_after: str = "A-Za-z0-9"


_HAS_DIGIT = r"(?=[\w-]{0,80}\d)"
_SHAPES = (
    _Shape("api-key", ("sk-",), r"(?=[\w-]{0,80}[\dA-Z])[\w-]{20,}+"),
    _Shape("api-key", ("xai-", "gsk_", "pplx-", "hf_", "r8_", "npm_"), r"[A-Za-z0-9]{30,}+"),
    _Shape("api-key", ("lsv2_", "tvly-", "pypi-AgE", "glpat-"), rf"{_HAS_DIGIT}[\w-]{{20,}}+"),
    _Shape("aws-key", ("AKIA", "ASIA"), r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _Shape("google-key", ("AIza", "ya29.", "GOCSPX-"), r"[\w-]{28,}+"),
    _Shape("azure-key", ("AccountKey=", "SharedAccessKey="), r"[A-Za-z0-9+/=]{40,}+"),
    _Shape("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"\w{30,}+"),
    _Shape("slack-token", ("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"), r"\d[\w-]{15,}+"),
    _Shape("slack-webhook", ("hooks.slack.com/services/",), r"[A-Za-z0-9/]{30,}+"),
    _Shape("stripe-key", ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"), r"[A-Za-z0-9]{16,}+"),
    _Shape("jwt", ("eyJ",), r"[\w-]{13,}+\.[\w-]{3,}+\.[\w-]*+", r"\w-"),
)

_BEGIN = "-----BEGIN "
_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_INSIDE = r"(?:[^-]|-(?!----))"
_BODY = rf"(?>{_INSIDE}{{0,16000}})"
# A key that was cut off has no last line, and ends with its base64.
_PEM = (
    rf"{_BEGIN}{_LABEL}(?:(?={_INSIDE}{{0,400}}?[A-Za-z0-9+/]{{16}}){_BODY}-----END {_LABEL}"
    r"|(?>(?:(?>(?:\s|\\[nr]){0,40})[A-Za-z0-9+/=]{16,}+)+))"
)
_OPEN_PEM = rf"{_BEGIN}(?:[A-Z0-9 ]{{0,42}}-{{0,4}}|{_LABEL}{_BODY}(?:-----[A-Z0-9 ]{{0,46}}-{{0,4}})?)\Z"
_KEY_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=_-"
_RUNS = bytes(ord("x") if chr(byte) in _KEY_CHARACTERS else ord(" ") for byte in range(256))
_RUN = b"x" * LONG_RUN
_PREFIXES = [(prefix, shape) for shape in _SHAPES for prefix in shape.prefixes]
# Every prefix has one of these characters, and looking for one is quicker than looking for all of its prefixes.
_BY_SIGN = {sign: [pair for pair in _PREFIXES if sign in pair[0]] for sign in "-_AJ."}


def has_long_run(text: str) -> bool:
    """Whether `text` could hold a key."""
    return _RUN in text.encode("ascii", "replace").translate(_RUNS)


def find_keys(text: str, begin: int) -> Iterator[Span]:
    """The keys in `text`. They may overlap."""
    for sign, prefixes in _BY_SIGN.items():
        for prefix, shape in prefixes if sign in text else ():
            if prefix in text:
                yield from ((*found.span(), shape.name) for found in _pattern(prefix, shape).finditer(text, begin))
    if _BEGIN in text:
        yield from ((*found.span(), "private-key") for found in re.compile(_PEM).finditer(text, begin))


def without_key_bodies(text: str, marker: str) -> str:
    """`text` with only the base64 of its private keys replaced, and the rest of each kept from redaction.

    Anyone can put a key's first and last line around other text. Someone who approves that text must see it.
    """

    def thinned(key: re.Match[str]) -> str:
        return re.sub(r"[A-Za-z0-9+/=]{24,}", marker, key[0]).replace(_BEGIN, "-----BEGIN\\u0020")

    return re.sub(_PEM, thinned, text) if _BEGIN in text else text


def open_key(text: str, begin: int) -> int:
    """Where a key may be starting that more text would complete or extend, or else the length of `text`."""
    starts = [len(text)]
    for pattern, start in ((_opening(), len(text.rstrip(_KEY_CHARACTERS + "."))), (re.compile(_OPEN_PEM), 0)):
        if found := pattern.search(text, max(start, begin)):
            starts.append(found.start())
    starts += [len(text) - size for size in range(1, len(_BEGIN)) if text.endswith(_BEGIN[:size], begin)]
    return min(starts)


def _start(prefix: str, shape: _Shape) -> str:
    """`prefix`, at the start of a word or after an escape. It comes first, so that the search for it is fast."""
    own = re.escape(prefix)
    return rf"{own}(?:(?<![{shape.not_after}]{own})|(?<=\\[nrt]{own})|(?<=%[0-9A-F]{{2}}{own}))"


@cache
def _pattern(prefix: str, shape: _Shape) -> re.Pattern[str]:
    return re.compile(_start(prefix, shape) + shape.rest, re.ASCII)


@cache
def _opening() -> re.Pattern[str]:
    whole = [_start(prefix, shape) for prefix, shape in _PREFIXES]
    parts = {_start(prefix[:size], shape) + r"\Z" for prefix, shape in _PREFIXES for size in range(1, len(prefix))}
    return re.compile("|".join([*whole, *sorted(parts)]), re.ASCII)
