"""Changes as a person approves them: whole, and with nothing hidden.

Every line of a file's content starts with `+`, `-` or a space, so content cannot pass for a heading.
"""

from __future__ import annotations

import difflib
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator

from lockgate.core.redaction.redactor import marker
from lockgate.core.text import show_value, visible
from lockgate.toolbox.calls import checkpoint
from lockgate.toolbox.files.changes import Change
from lockgate.toolbox.files.paths import shown
from lockgate.toolbox.files.text import decoded, is_binary, lines_in, masked
from lockgate.toolbox.files.tree import Node

_COMPARISONS = 20_000_000


def heading(change: Change) -> str:
    """What happens to a path, on one line."""
    return _action(change) + " (it is READ-ONLY)" * bool(change.before and change.before.is_read_only)


def _action(change: Change) -> str:
    parts, before, after = change
    if before and after:
        if before.kind == after.kind == "file":
            mode = "made executable" if after.executable else "no longer executable"
            return f"change {shown(parts)}" + (f" ({mode})" if before.executable != after.executable else "")
        return f"replace {shown(parts)} (was {_what(before)}; becomes {_what(after)})"
    node = before or after
    assert node is not None
    remark = "" if node.kind == "file" and not node.executable else f" ({_what(node)})"
    return f"{'delete' if before else 'add'} {shown(parts)}{remark}"


def diff(change: Change, legacy: str | None = None) -> str:
    """A change's heading, and the lines that differ."""
    old, new = (node.data if node and node.kind == "file" else b"" for node in change[1:])
    lines = [f"=== {heading(change)}\n", *(_body(old, new, legacy) if old != new else ())]
    return spelled_out("".join(lines))


def spelled_out(text: str) -> str:
    """Text in which nothing hides. The gate would redact all from a private key's first line on, code included."""
    return visible(text).replace("-----BEGIN ", "-----BEGIN\\u0020")


def _what(node: Node) -> str:
    if node.kind == "link":
        return f"a link to {show_value(os.fsdecode(node.data))}"
    return "an executable file" if node.executable else f"a {node.kind}"


def _body(old: bytes, new: bytes, legacy: str | None) -> Iterator[str]:
    # The new content has no say in how it is read, or it could be made to look like something else.
    encoding = text.encoding if (text := decoded(old, legacy)) else "utf-8"
    before, after = _as_text(old, encoding), _as_text(new, encoding)
    if before is None or after is None:
        yield f"BINARY, so its content is not shown: {_summary(old)} -> {_summary(new)}\n"
    if after is None:
        return
    before = before or ""
    if encoding != "utf-8":
        yield f"Shown as {encoding}.\n"
    if (both := before + after).count("\r\n") == both.count("\n") > 0:
        yield "Its lines end in CRLF.\n"
        before, after = before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
    yield from _hunks(lines_in(before), lines_in(after), lines_in(masked(before, _without_key)))


def _as_text(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding, "surrogateescape")
        if text.encode(encoding, "surrogateescape") != data:
            raise UnicodeError
    except UnicodeError:
        text = data.decode("utf-8", "surrogateescape")
    return None if is_binary(text) else text


def _summary(data: bytes) -> str:
    return f"{len(data):,} bytes, SHA-256 {hashlib.sha256(data).hexdigest()[:16]}" if data else "nothing"


def _without_key(secret: str, name: str) -> str:
    return re.sub("[A-Za-z0-9+/=]{16,}", marker(name), secret) if name == "private-key" else secret


def _hunks(before: list[str], after: list[str], before_as_shown: list[str]) -> Iterator[str]:
    for group in _Matcher(before, after).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        yield f"@@ -{i + (i_end > i)},{i_end - i} +{j + (j_end > j)},{j_end - j} @@\n"
        for tag, i, i_end, j, j_end in group:
            yield from _marked(" " if tag == "equal" else "-", before_as_shown[i:i_end])
            yield from _marked("+", [] if tag == "equal" else after[j:j_end])


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    return (sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n") for line in lines)


class _Matcher(difflib.SequenceMatcher[str]):
    """Matching can take cubic time. Past a budget, this one shows what is left as removed and added."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after, self._budget = before, after, _COMPARISONS
        counts = Counter(after)
        popular = max(len(after) // 100 + 1, 0 if len(after) >= 200 else len(after))  # difflib skips commoner lines.
        self._costs = [1 + (counts[line] if counts[line] <= popular else 0) for line in before]

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        checkpoint()
        assert ahi is not None
        assert bhi is not None
        room = range(min(ahi - alo, bhi - blo))
        if head := next((n for n in room if self._before[alo + n] != self._after[blo + n]), len(room)):
            return difflib.Match(alo, blo, head)
        if tail := next((n for n in room if self._before[ahi - 1 - n] != self._after[bhi - 1 - n]), len(room)):
            return difflib.Match(ahi - tail, bhi - tail, tail)
        self._budget -= sum(self._costs[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self._budget > 0 else difflib.Match(alo, blo, 0)
