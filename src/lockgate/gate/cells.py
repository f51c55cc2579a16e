"""Redacts JSON one value at a time. As one text, a key's first and last line would take all the rows between."""

from __future__ import annotations

import json
import re
from bisect import bisect_right

from lockgate.core.redaction.known import redactor
from lockgate.core.redaction.redactor import marker

# The matcher keeps a note of each repeat until its atomic group ends, so they are taken a few hundred at a time.
_VALUE = re.compile(r'"(?>(?>(?:[^"\\]++|\\.){1,256})*)"|-?\d[\d.eE+-]*+')
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{24,}")


def redact_json(text: str) -> str:
    """`text` without its secrets, and with all of its structure. Redacting it again changes nothing."""
    redact = redactor()
    if redact(text) is text:
        return text
    spans = redact.spans(text)
    ends = [end for _, end, _ in spans]

    def redacted(found: re.Match[str]) -> str:
        at = bisect_right(ends, found.start())
        if at == len(spans) or spans[at][0] >= found.end():
            return found[0]
        old, name = _decoded(found[0]), spans[at][2]
        new = redact(old)
        if name == "private-key":  # It may be a real one, with a line in each value.
            new = _KEY_BODY.sub(marker(name), new)
            if new == old and not found[0].startswith('"'):
                return found[0]
        elif new == old:
            new = marker(name)
        return json.dumps(new, ensure_ascii=False).replace("-----BEGIN ", "-----BEGIN\\u0020")

    return redact(_VALUE.sub(redacted, text))


def _decoded(value: str) -> str:
    """A number is left as its digits. A result that JSON could not hold comes as a `repr`, with other escapes."""
    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        return value[1:-1]
