"""Gathers a document's paragraphs into sections, by heading where it has headings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from zlib import crc32

from lockgate.memory.readers.document import Section

_PASSAGE = 1500  # Characters that one citation may cover, where there is no heading to go by.
_SHORTEST, _BETWEEN_LANDMARKS = 400, 600
_LONGEST_NAME = 120


@dataclass(frozen=True, slots=True)
class Heading:
    """A heading. Level 1 is the highest."""

    level: int
    text: str

    def __str__(self) -> str:
        return f"{'#' * min(self.level, 6)} {self.text}"


Block = Heading | str


def span(unit: str, first: int, last: int) -> str:
    """A place such as "line 3" or "lines 3-9"."""
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"


def passages(pieces: Iterable[tuple[int, int, str]], unit: str) -> Iterator[Section]:
    """Joins neighbouring pieces, each with its first and last number, into sections that are short enough to cite.

    Some cuts depend on the text before them alone. So a new paragraph changes the sections near it, and not all after.
    """
    texts: list[str] = []
    start = end = size = 0
    for first, last, text in pieces:
        if texts and (size + len(text) > _PASSAGE or (size >= _SHORTEST and _is_landmark(texts[-1]))):
            yield Section("\n\n".join(texts), span(unit, start, end))
            texts, size = [], 0
        start, end, size = start if texts else first, last, size + len(text)
        texts.append(text)
    if texts:
        yield Section("\n\n".join(texts), span(unit, start, end))


def outline(blocks: list[Block]) -> Iterator[Section]:
    """A section for each heading that has text under it. What comes before any heading is cited by paragraph."""
    opening = next((index for index, block in enumerate(blocks) if isinstance(block, Heading)), len(blocks))
    yield from passages(((number, number, str(block)) for number, block in enumerate(blocks[:opening], 1)), "paragraph")
    path: list[Heading] = []
    texts: list[str] = []
    has_body = False
    for block in blocks[opening:]:
        if isinstance(block, Heading):
            if has_body:
                yield _under(path, texts)
                texts = []
            path = [*(above for above in path if above.level < block.level), block]
        has_body = not isinstance(block, Heading)
        texts.append(str(block))
    if texts:
        yield _under(path, texts)


def first_heading(blocks: list[Block]) -> str:
    """The text of a top-level heading that opens the document, which serves as its title."""
    first = blocks[0] if blocks else None
    return first.text if isinstance(first, Heading) and first.level == 1 else ""


def text_of(blocks: Iterable[Block]) -> str:
    """Blocks as lines, with no marks before headings."""
    return "\n".join(block.text if isinstance(block, Heading) else block for block in blocks if block)


def _is_landmark(text: str) -> bool:
    return crc32(text.encode(errors="replace")) % _BETWEEN_LANDMARKS < len(text)


def _under(path: list[Heading], texts: list[str]) -> Section:
    return Section("\n\n".join(texts), " > ".join(heading.text[:_LONGEST_NAME] for heading in path))
