"""The limit on what is kept beside a thread or a run, and is read each time that it is listed."""

from __future__ import annotations

from lockgate.server.refusals import TooLarge
from lockgate.server.shapes import to_json

MOST_BYTES = 200_000


def check_size(what: str, value: object) -> None:
    """Refuse a value whose JSON is past the limit. `what` starts the sentence that says so."""
    if (size := len(to_json(value))) > MOST_BYTES:
        raise TooLarge(f"{what} can take {MOST_BYTES:,} bytes, and this takes {size:,}. Shorten it.")
