"""Text with `{names}` in it. Any other brace is itself, so JSON needs no escaping.

Braces that pair up around a name are doubled: `{{name}}` gives `{name}`, and `{{{name}}}` gives the value in braces.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from lockgate.flows import values

NAME = r"[^\W\d](?:[\w -]{0,62}\w)?"
_PLACE = re.compile(rf"(?<!\{{)(\{{++)({NAME})(\}}++)")


def names_in(template: str) -> list[str]:
    """The names that a template uses, in order."""
    return list(dict.fromkeys(found[2] for found in _PLACE.finditer(template) if _pairs(found) % 2))


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """A template with its values. They are put in as they are, and never read as templates themselves."""

    def pieces() -> Iterator[str]:
        start = 0
        for found in _PLACE.finditer(template):
            pairs = _pairs(found)
            dropped = (pairs + 1) // 2
            yield template[start : found.start(2) - dropped]
            yield value_of(found[2]) if pairs % 2 else found[2]
            start = found.end(2) + dropped
        yield template[start:]

    return values.joined(pieces())


def renamed(template: str, names: Mapping[str, str]) -> str:
    """A template that uses other names for some of its values."""
    return _PLACE.sub(lambda f: f[1] + names.get(f[2], f[2]) + f[3] if _pairs(f) % 2 else f[0], template)


def template_of(pieces: Iterable[tuple[str, str | None]]) -> str:
    """The template that gives each text as it is, and after it the value of its name, if it has one."""
    parts, length, places = [], 0, set()
    for text, name in pieces:
        if name:
            places.add(length + len(text) + 1)
        parts.append(f"{text}{{{name}}}" if name else text)
        length += len(parts[-1])

    def doubled(found: re.Match[str]) -> str:
        more = _pairs(found) - (found.start(2) in places)
        return "{" * more + found[0] + "}" * more

    return _PLACE.sub(doubled, "".join(parts))


def _pairs(found: re.Match[str]) -> int:
    return min(len(found[1]), len(found[3]))
