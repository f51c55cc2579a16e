"""Cuts a section into chunks that fit the embedder.

A cut falls at the strongest break there is, and among equals where a hash of the text says. Filling each chunk to
the brim would let one new sentence move every later cut, and all those chunks would have to be embedded again.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple
from zlib import crc32

Count = Callable[[str], int]

# From the weakest to the strongest. A PDF's lines end anywhere, so the end of a sentence outranks that of a line.
_WORD, _LINE, _SENTENCE, _SENTENCE_AND_LINE, _PARAGRAPH = range(5)
_TABLE_ROW = r".* \| .*"
_FULL_STOP = r"""[.!?]["'\u201d\u2019)\]]*(?=\s)|[\u3002\uff01\uff1f\u0964]"""
_BREAK = re.compile(rf"(?P<end>^{_TABLE_ROW}|{_FULL_STOP})\s*|\n\s*", re.MULTILINE)
_WORDS = re.compile(r"\s*\S+\s*")
# Some tokenizers take any long run of letters for one unknown token.
_MOST_CHARS_PER_TOKEN = 12
_POSITION = re.compile(r"\b(?:page|row|line|paragraph)s? \d+(?:-\d+)?")


class Chunk(NamedTuple):
    """A piece of a section. `heading` is what is embedded with it, to say what it is about."""

    text: str
    where: str
    heading: str

    @property
    def embedded(self) -> str:
        """The text that its vector stands for."""
        return f"{self.heading}\n{self.text}" if self.heading else self.text


class _Piece(NamedTuple):
    text: str
    tokens: int
    break_after: int


def chunks_of(text: str, where: str, most: int, count: Count) -> list[Chunk]:
    """The chunks of a section, each with at most `most` tokens to embed. Joined, they hold all of its words."""
    heading = _heading(where, most // 4, count)
    room = most - (count(f"{heading}\n") if heading else 0)
    return [Chunk(part, where, heading) for part in _split(text.strip(), room, count)]


def _heading(where: str, most: int, count: Count) -> str:
    """The last words of a place, without page or row numbers, which change when the text does not."""
    words = _POSITION.sub("", where).strip(" ,").split()[-most:]
    while words and count(" ".join(words)) > most:
        del words[0]
    return " ".join(words)


def _split(text: str, room: int, count: Count) -> Iterator[str]:
    def size(text: str) -> int:
        least = -(-len(text) // _MOST_CHARS_PER_TOKEN)
        return least if least > room else max(count(text), least)

    if size(text) <= room:
        yield from filter(None, [text])
        return
    pieces = [piece for sentence, strength in _sentences(text) for piece in _fitted(sentence, strength, room, size)]
    ends = [0, *accumulate(piece.tokens for piece in pieces)]
    ranks = [(piece.break_after, crc32(piece.text.encode(errors="surrogatepass"))) for piece in pieces]
    spans = [(0, len(pieces))]
    while spans:
        start, end = spans.pop()
        if end - start == 1 or ends[end] - ends[start] <= room:
            joined = "".join(piece.text for piece in pieces[start:end]).strip()
            if end - start == 1 or size(joined) <= room:  # Tokens do not quite add up.
                yield from filter(None, [joined])
                continue
        cut = _best_cut(start, end, ends, ranks, room // 4)
        spans += [(cut, end), (start, cut)]


def _best_cut(start: int, end: int, ends: Sequence[int], ranks: Sequence[tuple[int, int]], least: int) -> int:
    def merit(cut: int) -> tuple[object, ...]:
        smaller = min(ends[cut] - ends[start], ends[end] - ends[cut])
        return min(smaller, least), ranks[cut - 1], smaller

    return max(range(start + 1, end), key=merit)


def _sentences(text: str) -> Iterator[tuple[str, int]]:
    """Sentences, rows and lines, each with the white space and the strength of the break after it."""
    start = 0
    for found in _BREAK.finditer(text):
        lines = found[0].count("\n")
        strength = (
            _PARAGRAPH if lines > 1 else _LINE if not found["end"] else _SENTENCE_AND_LINE if lines else _SENTENCE
        )
        yield text[start : found.end()], strength
        start = found.end()
    if start < len(text):
        yield text[start:], _PARAGRAPH


def _fitted(text: str, break_after: int, room: int, size: Count) -> Iterator[_Piece]:
    """`text` as one piece or, if that is too long, as its words or else its halves."""
    if (tokens := size(text.strip())) <= room or len(text.strip()) == 1:
        yield _Piece(text, tokens, break_after)
        return
    if len(parts := _WORDS.findall(text.rstrip())) == 1:
        parts = [parts[0][: len(parts[0]) // 2], parts[0][len(parts[0]) // 2 :]]
    for part in parts[:-1]:
        yield from _fitted(part, _WORD, room, size)
    yield from _fitted(parts[-1] + text[len(text.rstrip()) :], break_after, room, size)
