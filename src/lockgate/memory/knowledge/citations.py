"""Shows passages to a model, and checks the markers in its answer against what it was shown.

    [cite-3f9a2c] handbook.pdf | page 3
    > Refunds take five days.

Every line of a document's text is quoted, so none can pass for the line that opens a passage.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from lockgate.core.messages import Message
from lockgate.core.redaction.known import redact
from lockgate.memory.knowledge.results import Citation, CitedAnswer

NOTHING = "No passage matches."
NO_DOCUMENTS = "There are no documents to search, so no other query will find any."

_OPENING = re.compile(r"\[(cite-[0-9a-f]{6})\] ([^|]*?)(?: \| (.*))?")
# Models change the case and the hyphen, list several in one bracket, and drop the brackets. "cite-check" is a word.
_MARKER = re.compile(
    r"(?<=[\[(\u3010])cite[-\u2010-\u2013]([0-9a-z]+)|(?<![0-9a-z])cite[-\u2010-\u2013]([0-9a-f]{6}\b|[a-z]*\d[0-9a-z]*)",
    re.IGNORECASE | re.ASCII,
)


def marker_for(name: str, where: str, text: str) -> str:
    """The marker of a passage. It is the same in any process, for as long as the passage is."""
    digest = hashlib.blake2b(f"{name}\0{where}\0{text}".encode(errors="surrogatepass"), digest_size=3)
    return f"cite-{digest.hexdigest()}"


def show(passages: Iterable[Citation] | None) -> str:
    """Passages as a model reads them. None stands for a base with no documents."""
    return NO_DOCUMENTS if passages is None else "\n\n".join(map(_shown, passages)) or NOTHING


def cited_answer(messages: Sequence[Message], tools: Collection[str], answer: str | None) -> CitedAnswer:
    """`answer`, or the one that ends a conversation, checked against what the tools of these names returned there."""
    shown: list[Citation] = []
    asked_at = 0
    for message in messages:
        if message.role == "user":
            asked_at = len(shown)
        elif message.role == "tool" and message.name in tools and not message.error:
            shown += _passages_in(message.content)
    if answer is None:
        answer = messages[-1].content if messages and messages[-1].role == "assistant" else ""
    return checked(answer, shown[asked_at:], shown[:asked_at])


def checked(answer: str, retrieved: Sequence[Citation], earlier: Sequence[Citation] = ()) -> CitedAnswer:
    """An answer with its markers looked up. Should two passages share a marker, it cites both."""
    known = dict.fromkeys([*earlier, *retrieved])
    markers = dict.fromkeys(f"cite-{(found[1] or found[2]).lower()}" for found in _MARKER.finditer(answer))
    cited = [passage for marker in markers for passage in known if passage.marker == marker]
    invented = [marker for marker in markers if not any(passage.marker == marker for passage in cited)]
    return CitedAnswer(answer, cited, invented, list(dict.fromkeys(retrieved)))


def _shown(passage: Citation) -> str:
    name, where = (" ".join(_harmless(part).split()) for part in (passage.name.replace("|", "/"), passage.where))
    lines = (f"> {line}".rstrip() for line in _harmless(passage.text).splitlines())
    return "\n".join([f"[{passage.marker}] {name}{f' | {where}' if where else ''}", *lines])


def _harmless(text: str) -> str:
    """A document's text with nothing that a model could copy as a marker, and that any provider takes."""
    # Redacted alone, since a key that opens in one passage would otherwise take the next one's first line with it.
    text = redact(text).encode(errors="replace").decode()
    return _MARKER.sub(lambda found: f"cite {found[1] or found[2]}", text)


def _passages_in(text: str) -> Iterator[Citation]:
    for block in text.split("\n\n"):
        first, *rest = block.split("\n")
        if opening := _OPENING.fullmatch(first):
            quoted = "\n".join(line[2:] for line in rest if line.startswith(">"))
            yield Citation(opening[1], opening[2], opening[3] or "", quoted)
