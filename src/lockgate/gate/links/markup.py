"""Judges one piece of Markdown or HTML that could load or link something: an image, a destination or a tag."""

from __future__ import annotations

import re

from lockgate.gate.links.addresses import ADDRESS, FLAGS, Allowance, trimmed

_ALT, _TARGET = r"[^\[\]`<\\|\n\r]{0,300}+", r"[^\x00-\x20\x7f()<>`\\|]{1,2000}+"
IMAGE = re.compile(rf"""!\[({_ALT})\]\(({_TARGET})((?: "[^"`<\\|\n\r\[\]]{{0,200}}+")?)\)""")
"""An inline image that every renderer reads in the same way."""

_UNDECIDED = re.compile(
    rf"!\[{_ALT}(?:\]\([^\n]{{0,2300}}+)?\Z"
    r"|\][(:][\s>]*+\Z"
    r"|</?[a-z](?:[^<>\n]{0,2400}+|[\w\s:.-]{0,300}+)\Z",
    re.IGNORECASE,
)
_REMOTE = re.compile(r"[\x00-\x1f&\\<]|/[/\\&]|[a-z][a-z0-9+.-]*+(?:[&\\]|:\S)", re.IGNORECASE)
_WHOLE = re.compile(rf"<({ADDRESS})>|({ADDRESS})(?=[)\ \t\r\n]|\Z)", FLAGS)
_GAP = re.compile(r"[\s>]*+")

_AUTOLINK = re.compile(r"<(?:[a-z][a-z0-9+.-]{1,31}+:(?![:\s])|[!-;=?A-~]{1,256}+@)", re.IGNORECASE)
_NAME = re.compile(r"</?([a-z][a-z0-9-]{0,300}+)", re.IGNORECASE)
_WITHOUT_VALUES = re.compile(r"""</?[^<>="'\n\r]{1,300}+>""")
_BARE_WORDS = re.compile(r"[\w\s:.-]{0,300}+")
_ATTRIBUTE = re.compile(r""" {1,8}([a-z]{1,16})=(?:"([^"<>`\\|\n\r]{0,2000}+)"|'([^'<>`\\|\n\r]{0,2000}+)'|(\w++))""")
_END = re.compile(r" ?/?>")
_LONGEST_TAG = 2400
_ACTIVE = frozenset(
    {"applet", "audio", "base", "embed", "frame", "frameset", "iframe", "image", "img", "link", "math", "meta"}
    | {"object", "portal", "script", "source", "style", "svg", "track", "video"}
)
_HARMLESS = frozenset(
    {"align", "alt", "class", "colspan", "dir", "height", "id", "lang", "rel", "rowspan", "start", "target"}
    | {"title", "width"}
)


def is_undecided(text: str, at: int) -> bool:
    """Whether more text could change what is made of the markup at `at`."""
    return bool(_UNDECIDED.match(text, at)) and not IMAGE.match(text, at)


def has_address(text: str) -> bool:
    """Whether a renderer might link any of `text`."""
    return bool(re.search(ADDRESS, text, FLAGS))


def may_load(target: str, allowance: Allowance) -> bool:
    """Whether an image's source is on a trusted host, or on the page's own."""
    if _is_local(target):
        return True
    return target.lower().startswith(("https://", "http://")) and allowance.image(target)


def _is_local(target: str) -> bool:
    return not (_REMOTE.match(target) or has_address(target) or re.search(r"\s", target))


def may_lead_to(text: str, at: int, allowance: Allowance, *, as_image: bool) -> bool:
    """Whether the destination after a `](` or a `]:` that ends at `at` may stay one."""
    gap = _GAP.match(text, at)
    if not _REMOTE.match(text, at := gap.end() if gap else at):
        return True
    return is_allowed_at(text, at, allowance, as_image=as_image)


def is_allowed_at(text: str, at: int, allowance: Allowance, *, as_image: bool = False) -> bool:
    """Whether an allowed address starts at `at`, and ends where a renderer would end it."""
    if not (found := _WHOLE.match(text, at)):
        return False
    address = trimmed(whole := found[1] or found[2])
    return len(whole) - len(address) < 3 and (allowance.image if as_image else allowance.link)(address)


def end_of_harmless_tag(text: str, at: int, allowance: Allowance) -> int | None:
    """Where the tag at `at` ends, if it has attributes and all of them are known to be harmless or allowed."""
    if not (name := _NAME.match(text, at)) or (tag := name[1].lower()) in _ACTIVE - {"img"}:
        return None
    end = name.end()
    while attribute := _ATTRIBUTE.match(text, end, at + _LONGEST_TAG):
        key, value, end = attribute[1], attribute[2] or attribute[3] or attribute[4] or "", attribute.end()
        if (tag, key) == ("img", "src"):
            is_allowed = may_load(value, allowance)
        elif (tag, key) == ("a", "href"):
            is_allowed = _is_local(value) or (bool(re.fullmatch(ADDRESS, value, FLAGS)) and allowance.link(value))
        else:
            is_allowed = key in _HARMLESS and not has_address(value)
        if not is_allowed or re.search(r"[\[\]]", value):
            return None
    closing = _END.match(text, end, at + _LONGEST_TAG)
    return closing.end() if closing and end > name.end() else None


def may_open(text: str, at: int, allowance: Allowance, *, in_html: bool) -> bool:
    """Whether any other `<` may stay. Within HTML, a browser reads much that Markdown would not take for a tag."""
    if _AUTOLINK.match(text, at):
        return is_allowed_at(text, at, allowance)
    if not (name := _NAME.match(text, at)):
        return True
    if simple := _WITHOUT_VALUES.match(text, at):
        return name[1].lower() not in _ACTIVE or simple[0].startswith("</")
    if in_html:
        return False
    words = _BARE_WORDS.match(text, at + 2)
    assert words is not None
    spans_lines = bool(re.search(r"[\n\r]", words[0])) and text.startswith((">", "/>"), words.end())
    has_value = bool(re.search(r"\s", words[0])) and text.startswith("=", words.end())
    return not (spans_lines or has_value or len(words[0]) == 300)
