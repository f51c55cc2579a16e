"""Makes untrusted text safe to put in front of a person."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

_NOT_PLAIN = re.compile(r"[^\x20-\x7e\n\t]")
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp"}
# Letters and marks that draw nothing, and so can carry data past a reader: fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
# Emoji and several scripts need these joiners and selectors.
_TYPOGRAPHY = "\u200c\u200d\ufe0e\ufe0f"


def visible(text: str, *, prose: bool = False) -> str:
    """Spell out control, invisible and direction-changing characters. Newlines and tabs stay.

    With `prose`, for text that nobody is asked to approve, joiners stay too.
    """

    def spell(match: re.Match[str]) -> str:
        char = match[0]
        hidden = unicodedata.category(char) in _HIDDEN_CATEGORIES or _BLANK.match(char)
        if not hidden or (prose and char in _TYPOGRAPHY):
            return char
        return f"\\u{ord(char):04x}" if ord(char) < 0x10000 else f"\\U{ord(char):08x}"

    return _NOT_PLAIN.sub(spell, text)


def show_value(value: object) -> str:
    """A value as one line of JSON, whole, with nothing hidden."""
    return visible(json.dumps(value, ensure_ascii=False, default=repr))


def show_question(value: object) -> list[tuple[str, str]]:
    """What a question asks, as labels and texts. One that is a dict with a `question` has a line for each entry."""
    if not (isinstance(value, dict) and isinstance(value.get("question"), str)):
        return [("asks", visible(value) if isinstance(value, str) else show_value(value))]
    names = sorted(value, key=lambda name: (name != "error", name != "question"))
    labels = {name: "asks" if name == "question" else show_name(str(name)) for name in names}
    return [(labels[n], visible(value[n]) if isinstance(value[n], str) else show_value(value[n])) for n in names]


def show_call(tool: str, args: Mapping[str, Any]) -> str:
    """A call as one line, whole, with nothing hidden."""
    listed = ", ".join(f"{show_name(name)}={show_value(value)}" for name, value in args.items())
    return f"{show_name(tool)}({listed})"


def show_name(name: str) -> str:
    """A tool's or argument's name, quoted if it could pass for anything else."""
    return name if re.fullmatch(r"[A-Za-z0-9_.-]+", name) else show_value(name)
