"""Rewrites text, whole or in pieces, so that no renderer loads or links what is not allowed.

Renderers disagree on what is code, an escape or a nested link, so this does not parse Markdown. It breaks each
spelling that any of them could take for a link, wherever it stands, and only ever by adding spaces and brackets.
"""

from __future__ import annotations

import re
from functools import cache

from lockgate.core.redaction.pieces import is_due
from lockgate.gate.links import markup
from lockgate.gate.links.addresses import ADDRESS, FLAGS, WORD_ENDS, Allowance, defanged, trimmed, unescaped

_CONTEXT = 2
_CLOSERS = (")", '"', "'", ">", "`")
_ENDS_HERE = re.compile(r"""[.,;:!?'"*_~)\]}>`|]{0,6}+(?:[ \t\r\n<]|\Z)""")
_WITHIN_A_LINE = re.compile(r"(?:[A-Za-z] |\w)\Z")


@cache
def _next_point() -> re.Pattern[str]:
    return re.compile(rf"(?P<image>!\[)|(?P<destination>\][(:])|(?P<angle><(?=\S))|{ADDRESS}", FLAGS)


def inert(text: str, allowance: Allowance) -> str:
    """`text` with its images and links made inert, but for those that are allowed."""
    return InertPieces(allowance).end(text)


class InertPieces:
    """One text, as it comes. It holds back the last word, and any markup that is still open."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._word: list[str] = []
        self._text, self._at, self._looked_at = "", 0, 0
        self._in_html = False
        # Any definition may serve any image, before it or after, so a text can keep only one of the two.
        self._has_loose_image = self._has_definition = False

    def feed(self, piece: str) -> str:
        """Take a piece, and give what is now safe to show."""
        cut = max(map(piece.rfind, WORD_ENDS)) + 1
        if not cut:
            self._word.append(piece)
            return ""
        self._text += unescaped("".join([*self._word, piece[:cut]]))
        self._word = [piece[cut:]]
        return self._scan(is_last=False) if is_due(len(self._text), self._looked_at) else ""

    def end(self, piece: str = "") -> str:
        """Take the last piece, and give all the rest."""
        self._text += unescaped("".join([*self._word, piece]))
        self._word = []
        return self._scan(is_last=True)

    def _scan(self, *, is_last: bool) -> str:
        text, at, parts = self._text, self._at, []
        # A last space stays with the word that follows it, if they came together.
        stop = len(text) - (any(self._word) and text.endswith(" "))
        while found := _next_point().search(text, at):
            start = found.start()
            if not is_last and found.lastgroup and markup.is_undecided(text, start):
                stop = start
                break
            new, end = self._rewrite(found)
            parts += [text[at:start], new]
            at = end
        stop = max(stop, at)
        kept = max(stop - _CONTEXT, 0)
        self._text, self._at, self._looked_at = text[kept:], stop - kept, len(text) - kept
        return "".join([*parts, text[at:stop]])

    def _rewrite(self, found: re.Match[str]) -> tuple[str, int]:
        """What stands in for the text from the start of `found`, and where in the text that ends."""
        text, start = found.string, found.start()
        match found.lastgroup:
            case "image":
                return self._image(text, start)
            case "destination":
                return self._destination(text, start)
            case "angle":
                return self._angle(text, start)
        return self._address(text, start, trimmed(found[0]))

    def _image(self, text: str, start: int) -> tuple[str, int]:
        if image := markup.IMAGE.match(text, start):
            alt, target, title = (_without_addresses(image[1]), image[2], _without_addresses(image[3]))
            if markup.may_load(target, self._allowance) and "[" not in target and "]" not in target:
                return f"![{alt}]({target}{title})", image.end()
            return f"! [{alt}] ({_without_addresses(re.sub(r'[][]', ' ', target))}{title})", image.end()
        if self._has_definition:
            return "! ", start + 1
        self._has_loose_image = True
        return "!", start + 1

    def _destination(self, text: str, start: int) -> tuple[str, int]:
        end = start + 2
        if not markup.may_lead_to(text, end, self._allowance, as_image=self._has_loose_image):
            return "] ", start + 1
        if text[start + 1] == ":" and not markup.may_lead_to(text, end, self._allowance, as_image=True):
            self._has_definition = True
        return "]", start + 1

    def _angle(self, text: str, start: int) -> tuple[str, int]:
        before = text[max(start - _CONTEXT, 0) : start]
        # HTML that starts a line goes to the browser unread, with all that follows it.
        if not _WITHIN_A_LINE.search(before) and re.match(r"[A-Za-z/!?]", text[start + 1]):
            self._in_html = True
        if not before.endswith("\\") and (end := markup.end_of_harmless_tag(text, start, self._allowance)):
            return text[start:end], end
        return "<" if markup.may_open(text, start, self._allowance, in_html=self._in_html) else "< ", start + 1

    def _address(self, text: str, start: int, address: str) -> tuple[str, int]:
        end = start + len(address)
        if not self._allowance.link(address[:3].lstrip("._") + address[3:]):  # Emphasis or an ellipsis may lead it.
            is_joined = address[0] in ".:" and text[start - 1 : start] in ("!", "]")
            return " " * is_joined + defanged(address), end
        # A renderer takes a bare address to go on until the next space, and so would link what was added to it.
        if _ENDS_HERE.match(text, end) or (text.startswith("](", end) and self._is_link(text, end + 2)):
            return address, end
        end += text.startswith(_CLOSERS, end)
        return text[start:end] + " ", end

    def _is_link(self, text: str, at: int) -> bool:
        return markup.is_allowed_at(text, at, self._allowance, as_image=self._has_loose_image)


def _without_addresses(text: str) -> str:
    new = re.sub(ADDRESS, lambda found: defanged(found[0]), text, flags=FLAGS)
    return new if new == text else re.sub(r"(?<=!)\[|^\[", " [", new)
