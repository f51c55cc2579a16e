"""What a preview found, kept with the approval so that the call can hold itself to it."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from lockgate.gate.scope import current


class Preview(NamedTuple):
    """What a tool's `preview` may give in the place of text. Its `fact` is JSON data, which `approval` gives back."""

    text: str
    fact: Any = None


class Approval(NamedTuple):
    """What a call was approved on.

    `fact` is its `Preview`'s, or None if it had none. If the call `is_edited`, that is of the call as it was.
    """

    fact: Any
    is_edited: bool


def approval() -> Approval | None:
    """In a tool's body: what its call was approved on, or None if nobody was asked. Every attempt gets the same."""
    scope = current.get()
    entry = scope.run.log.state.entry(scope.place.ns, scope.place.key) if scope else None
    if entry is None or entry.fact is None:
        return None
    return Approval(json.loads(entry.fact), entry.edit is not None)
