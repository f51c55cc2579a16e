"""Langflow's two kinds of template, rewritten as ours."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from lockgate.flows.templating import NAME, template_of

_SINGLE = re.compile(r"\{\{|\}\}|\{([^{}:!\n]{1,100})(?:[:!][^{}\n]{0,20})?\}")
_DOUBLE = re.compile(r"\{\{ {0,9}([\w.-]{1,100}) {0,9}\}\}")
_SETTINGS = ("template",)


def rewritten(template: str, name_for: Callable[[str], str | None], *, is_double: bool = False) -> str:
    """A template in Python's format, or with `{{names}}`. `name_for` gives our name for a variable, if it is one."""

    def pieces() -> Iterator[tuple[str, str | None]]:
        start = 0
        for found in (_DOUBLE if is_double else _SINGLE).finditer(template):
            before, start = template[start : found.start()], found.end()
            if found[1] is None:
                yield before + found[0][0], None
            elif name := name_for(found[1]):
                yield before, name
            else:
                yield before + found[0], None
        yield template[start:], None

    return template_of(pieces())


def as_name(variable: str) -> str:
    """A variable's name as one that a template here can use."""
    if re.fullmatch(NAME, variable) and variable not in _SETTINGS:
        return variable
    return "_" + re.sub(r"\W", "_", variable)[:60]


def if_name(variable: str) -> str | None:
    """What is in braces, unless it is plainly no name, as in JSON."""
    return variable if re.fullmatch(NAME, variable) else None
