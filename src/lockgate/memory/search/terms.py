"""Turns text into the terms that a keyword search matches. Documents and queries go the same way.

Case, accents, width and common English endings are ignored. A code such as "INV-2041" gives its parts and
its whole. Scripts that are written without spaces give each character and each pair of neighbours.
"""

from __future__ import annotations

import re
import struct
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import chain, pairwise
from zlib import crc32

TERMS_VERSION = 1
"""Changes whenever the same text would give other terms. Whoever stores packed terms stores this with them."""

MAX_COUNT = 255
_LONGEST_CACHED = 64
# Whoever names a code wants that very one, and to an embedder all codes look alike.
_CODE_WEIGHT = 8

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e01-\u0edf\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
# `\w` leaves out the vowel signs of Indic scripts, which would cut their words apart.
_LETTERS = r"[\w\u0900-\u0963\u0966-\u0df3]+"
_WORD = re.compile(rf"{_LETTERS}(?:[-\u2010-\u2013./:@+]{_LETTERS})*")
_PART = re.compile(r"\d+|(?:[^\W\d_]|[\u0900-\u0963\u0966-\u0df3])+")
# Accents, Hebrew and Arabic vowel points, and characters that take no room.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"
)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_ENDING = re.compile(r"(?<=[a-z]{2})(?:ies|ied|y)$|(?<=[a-z]{3})(?:ings?|ed|es|e|(?<![su])s)$")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|by|can|could|did|do|does|for|from|had|has|have|how|i|if|in|is|it|its|me|my|of|on|or|our|s|"
    "should|that|the|their|there|this|to|was|we|were|what|when|where|which|who|why|will|with|would|you|your"
)


def count_terms(text: str) -> Counter[int]:
    """How often each term occurs in `text`. A term is known by a 32-bit hash."""
    return Counter(chain.from_iterable(map(_terms_of, text.split())))


def query_terms(text: str) -> dict[int, int]:
    """The terms of a query with their weights, without English filler words unless it has no others."""
    pieces = text.split()
    telling = [piece for piece in pieces if not all(map(_FILLER.fullmatch, _WORD.findall(piece.lower()) or [""]))]
    weights = dict.fromkeys(count_terms(" ".join(telling)) or count_terms(text), 1)
    words = (word for run in _UNSPACED_RUN.split(_fold(text))[::2] for word in _WORD.findall(run))
    return weights | {_terms_of(word)[-1]: _CODE_WEIGHT for word in words if _is_code(word)}


def pack_terms(text: str) -> bytes:
    """The terms of `text` in a form to store, since indexing them again is far quicker than finding them.

    The hashes come first, four bytes each, and then the counts, one byte each.
    """
    counts = count_terms(text)
    capped = counts.values() if counts.total() <= MAX_COUNT else (min(count, MAX_COUNT) for count in counts.values())
    return struct.pack(f"<{len(counts)}I", *counts) + bytes(capped)


def split_terms(packed: bytes) -> tuple[bytes, bytes]:
    """The hashes and the counts that `pack_terms` joined."""
    middle = len(packed) // 5 * 4
    return packed[:middle], packed[middle:]


def _is_code(word: str) -> bool:
    """Whether a word is like "INV-2041" or "880213", and not like "Q3" or a year."""
    return sum(map(str.isdecimal, word)) >= (5 if word.isdecimal() else 3)


def _terms_of(piece: str) -> tuple[int, ...]:
    return _cached(piece) if len(piece) <= _LONGEST_CACHED else _analyse(piece)


def _analyse(piece: str) -> tuple[int, ...]:
    terms: list[str] = []
    for position, run in enumerate(_UNSPACED_RUN.split(_fold(piece))):
        if position % 2:
            terms += [*run, *map("".join, pairwise(run))]
            continue
        for word in _WORD.findall(run):
            parts = _PART.findall(word)
            terms += map(_stem, [*parts, "".join(parts)] if len(parts) > 1 else parts)
    return tuple([crc32(term.encode()) for term in terms])


_cached = lru_cache(maxsize=1 << 15)(_analyse)


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def _stem(word: str) -> str:
    if not (ending := _ENDING.search(word)):
        return word
    stem, cut = word[: ending.start()], ending[0]
    if cut in ("ies", "ied", "y"):
        return f"{stem}i"
    is_doubled = cut in ("ing", "ings", "ed") and len(stem) > 3 and stem[-1] == stem[-2] and stem[-1] not in "flsz"
    return stem[:-1] if is_doubled else stem
