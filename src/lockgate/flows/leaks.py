"""Finds the credentials that are written out in a flow, and takes them out. No message here repeats one.

A setting that names a secret gets a name in the place of a pasted value. Anywhere else, a marker is left.
Every pattern takes linear time, since a flow comes from a stranger.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, get_args

from lockgate.core.redaction.patterns import Span, find_keys, has_long_run
from lockgate.core.redaction.redactor import marker, marker_in, replaced
from lockgate.flows.catalog import Catalog
from lockgate.flows.component import secret_settings
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow, Node, require_flow
from lockgate.flows.values import Kind

_WORD = (
    r"(?:password|passwd|passphrase|pwd|secret|authorization|cookie|credentials?|token|api[_ -]?key|access[_ -]?key"
    r"|secret[_ -]?key|private[_ -]?key|subscription[_-]?key|license[_ -]?key|account[_-]?key|auth[_-]?key|app[_-]?key)"
    r"(?<!page_token)(?<!pagetoken)(?<!next_token)(?<!nexttoken)(?<!continuation_token)(?<!continuationtoken)"
)
_NAMES_ONE = re.compile(rf"{_WORD}\Z", re.IGNORECASE)
_SCHEME = r"(?:(?:bearer|basic|token) {1,4})"
_RANDOM = r"(?=[\w.~+/=-]{0,80}\d)[\w.~+/=-]"
_PLACES = (
    # What it is, a sign that the text must have, and where it stands in lower-case text.
    ("password", "@", r"://[^\s/:?#\[]{0,256}+:(?!\d{1,5}[/?#,])(?P<it>[^\s/\"<>]{1,256}|[^\s@\"<>]{1,256}+)@[\w\[/%]"),
    ("password", "=", r"p(?:assword|asswd|wd)=(?P<it>\{[^{}\n]{1,256}+\}(?=;)|[^\s;&'\"(),]{1,256}+(?![(,)]))"),
    ("key", "@", r"(?:http|ws)s?://(?P<it>(?=[\w-]{0,80}\d)[\w-]{20,256}+):?@"),
    ("key", "=", rf"[?&;][\w-]{{0,40}}?{_WORD}=(?P<it>[^\s&#;\"'<>]++)"),
    ("key", "=", rf"[?&](?:key|appid|auth|code|sig|[\w-]{{0,20}}signature)=(?P<it>{_RANDOM}[\w%.~+/=-]{{15,}}+)"),
    ("key", "", rf"{_WORD}[\"']?\]?(?:: ?\w{{1,12}})? {{0,4}}[:=] {{0,4}}([\"']){_SCHEME}?(?P<it>[^\s\"']{{4,}}+)\1"),
    ("key", "", rf"{_WORD}(?:: {{0,4}}|=){_SCHEME}?(?P<it>{_RANDOM}{{8,1000}}+)(?![(\[])"),
    ("key", "", rf"bearer (?P<it>{_RANDOM}{{16,}}+)"),
    ("key", ":", rf"authorization: {{0,4}}{_SCHEME}(?P<it>[\w.~+/=-]{{8,}}+)"),
)
_PATTERNS = [(kind, sign, re.compile(place, re.ASCII)) for kind, sign, place in _PLACES]
_SHORTEST = len("pwd=x")
_STAND_IN = re.compile(
    rf"(?i:{_SCHEME})?(?:\$?\{{+[\w .-]*\}}+|\$\w+|<[^<>]*>|%\(?\w*\)?s|[A-Z]+(?:_[A-Z0-9]+)+|[\w-]{{0,8}}[*.…]{{3,}}"
    r"|(?i:x+|your[\w -]*|none|null|true|false|password|secret|token|bearer|string|str|required|optional))"
)
_SECRET_NAME = re.compile(r"[A-Za-z0-9_.-]{0,64}")
_GENERATED = re.compile(r"(?=(?:[A-Za-z]*+\d++){3})[A-Za-z0-9]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def without_secrets(flow: Flow, *, catalog: Catalog | None = None) -> tuple[Flow, list[Problem]]:
    """A flow with no credential in it, and an error for each place that had one."""
    require_flow(flow)
    catalog = Catalog.installed() if catalog is None else catalog
    problems: list[Problem] = []
    nodes = [_cleaned_node(node, catalog, problems) for node in flow.nodes]
    groups = [group.model_copy(update={"title": _line(group.title)}) for group in flow.groups]
    own = {"name": _line(flow.name), "description": cleaned(flow.description), "groups": tuple(groups)}
    for name in (name for name, value in own.items() if value != getattr(flow, name)):
        problems.append(Problem(None, f"There is a credential in the flow's {name}. Take it out.", name))
    return flow.but(nodes=nodes, **own) if problems else flow, problems


def cleaned(value: Any, name: str = "") -> Any:
    """A JSON value with a marker for each credential in it. `name` is what it is the value of."""
    if isinstance(value, list):
        is_pair = len(value) == 2 and isinstance(value[0], str) and _NAMES_ONE.search(value[0][-60:]) and not name
        return [cleaned(value[0]), cleaned(value[1], value[0])] if is_pair else [cleaned(item) for item in value]
    if isinstance(value, dict):
        # A header is often a row of a table, and an imported field is an object around its value.
        label = next((value[key] for key in ("key", "name") if isinstance(value.get(key), str)), name)
        return {cleaned(key): cleaned(item, label if key == "value" else key) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if name and _NAMES_ONE.search(name[-60:]) and _is_literal(value) and not _is_prose(value, name):
        return marker(name.lower())
    spans = sorted(_spans(value)) if len(value) >= _SHORTEST else []
    return replaced(value, spans, 0, len(value)) if spans else value


def _cleaned_node(node: Node, catalog: Catalog, problems: list[Problem]) -> Node:
    naming = secret_settings(cls) if (cls := catalog.get(node.type)) else ()
    values = {}
    for given, value in node.values.items():
        name = cleaned(given)
        if name in naming and isinstance(value, str):
            values[name] = value if _is_name(value) else f"{node.id}_{name}"[:64]
            said = f"Its setting {name!r} takes the name of a secret, and seems to hold the secret itself."
            fix = f"Store that with `lockgate secrets set {values[name]}`, and write the name here."
        else:
            values[name] = cleaned(value, name)
            said = f"There is a credential in its {name[:100]!r}, where anyone who gets the flow could read it."
            fix = "Take it out." + (f" Store it as a secret, and name that in {naming[0]!r}." if naming else "")
        if (name, values[name]) != (given, value):
            problems.append(Problem(node.id, f"{said} {fix}", name))
    if (title := _line(node.title)) != node.title:
        problems.append(Problem(node.id, "There is a credential in its title. Take it out."))
    return node if (values, title) == (node.values, node.title) else node.but(values=values, title=title)


def _spans(text: str) -> Iterator[Span]:
    yield from find_keys(text, 0) if has_long_run(text) else ()
    lower = text.replace("İ", "I").lower()  # No other letter changes its length.
    for kind, sign, pattern in _PATTERNS:
        for start, end in (found.span("it") for found in pattern.finditer(lower)) if sign in text else ():
            if _is_literal(text[start:end]):
                yield start, end, kind


def _is_literal(text: str) -> bool:
    """Whether what stands where a credential would is one, and not a variable, an example or a port's kind."""
    return bool(text.strip()) and not (_STAND_IN.fullmatch(text[:300]) or marker_in(text) or text in get_args(Kind))


def _is_prose(text: str, name: str) -> bool:
    return len(text.split(maxsplit=3)) > 3 and not re.search("pass|cookie|authorization", name, re.IGNORECASE)


def _is_name(text: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(text)) and not _GENERATED.search(text) and not any(find_keys(text, 0))


def _line(text: str) -> str:
    """A marker can be longer than what it replaces."""
    return str(cleaned(text))[:200]
