"""Text with `{names}` in it. Any other brace is itself, so JSON needs no escaping, and `{{name}}` gives `{name}`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from lockgate.flows import values

_NAME = r"[^\W\d](?:[\w -]{0,62}\w)?"
_PLACE = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")


def names_in(template: str) -> list[str]:
    """The names that a template uses, in order."""
    return list(dict.fromkeys(found[2] for found in _PLACE.finditer(template) if found[2]))


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """A template with its values. They are put in as they are, and never read as templates themselves."""

    def pieces() -> Iterator[str]:
        start = 0
        for found in _PLACE.finditer(template):
            yield template[start : found.start()]
            yield found[1] or value_of(found[2])
            start = found.end()
        yield template[start:]

    return values.joined(pieces())
