"""Finds what was added to a list of Pydantic models, such as LangChain's messages, without encoding the rest.

Models can be changed in place, so the earlier ones are compared with copies of their fields. The copies share
their strings with the originals, which makes that a matter of comparing pointers.
"""

from __future__ import annotations

import copy
from operator import attrgetter
from typing import Any

from lockgate.journal.catalog import is_model

_contents = attrgetter("__class__", "__dict__", "__pydantic_extra__", "__pydantic_private__")


class Growth:
    """Remembers a list of models as it was when it was last stored."""

    def __init__(self) -> None:
        self._copies: list[Any] = []

    def added(self, value: list[Any]) -> list[Any] | None:
        """The items that `value` has gained since the last call. None if it differs in any other way."""
        known = len(self._copies)
        try:
            now = list(map(_contents, value))
        except AttributeError:  # Not all of them are models.
            self._copies = []
            return None
        if not known or now[:known] != self._copies:
            self._copies, known = [], 0
        self._copies += [(cls, *map(_copied, parts)) for cls, *parts in now[known:]]
        return value[known:] if known else None


def holds_models(value: Any) -> bool:
    """Whether `value` is a list that is worth watching."""
    return type(value) is list and bool(value) and is_model(type(value[-1]))


def _copied(value: Any) -> Any:
    if value is None or type(value) is str:
        return value
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if type(value) is list else copy.deepcopy(value)
