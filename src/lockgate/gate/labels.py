"""Works out the labels of what enters a thread: a caller's input, a result, or a node's own reading."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, TypeVar, cast
from uuid import UUID

from lockgate.core.adapters import adapter
from lockgate.core.attachments import Attachment
from lockgate.core.errors import UsageError
from lockgate.core.labels import Labels
from lockgate.core.messages import Message, to_message
from lockgate.gate.links.addresses import addresses_in, digests
from lockgate.gate.scope import current
from lockgate.journal.catalog import is_model
from lockgate.journal.records import Label

T = TypeVar("T")

WORDLESS = (type(None), bool, int, float, Decimal, Enum, date, time, timedelta, UUID)
_URL = re.compile(r"""https?://[^\s<>"`]+""", re.IGNORECASE)
_MAX_DEPTH = 64
_ATTACHMENT = "an attachment"

ATTACHED = Labels((_ATTACHMENT,), (_ATTACHMENT,))
"""The labels of an image or a file. The user chose it, but anyone may have written it."""


@dataclasses.dataclass(frozen=True)
class _Marked:
    value: Any
    source: str
    private: bool

    def __str__(self) -> str:
        raise UsageError("Formatting an Untrusted value would lose its mark. Wrap the finished text instead.")


def Untrusted(value: T, source: str = "the application", *, private: bool = True) -> T:
    """Mark text that the user did not write, such as a webhook's body or a page that a node fetched.

    Inside a run this taints the thread and returns `value`. Outside one it returns a wrapper, to pass
    as a prompt or within a graph's input, that does the same on the way in.
    """
    scope = current.get()
    if scope is None:
        return cast(T, _Marked(value, source, private))
    scope.mark(Labels((source,), (source,) if private else ()))
    return value


def has_free_text(value: Any, depth: int = 0) -> bool:
    """Whether a result could hold words. Anything not known to be wordless could."""
    if isinstance(value, WORDLESS):
        return False
    parts: Any
    if type(value) in (list, tuple, set, frozenset):
        parts = value
    elif type(value) is dict:
        parts = value.items()
    elif _writes_its_own_text(type(value)):
        return True
    elif is_model(type(value)):
        parts = (*value.__dict__.values(), *(value.__pydantic_private__ or {}).values(), value.model_extra)
    elif dataclasses.is_dataclass(value):
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
    else:
        return True
    return depth > _MAX_DEPTH or any(has_free_text(part, depth + 1) for part in parts)


def _writes_its_own_text(cls: type) -> bool:
    """Whether a Pydantic class serialises to more than its fields hold."""
    own = getattr(cls, "__pydantic_decorators__", None)
    return own is not None and bool(own.computed_fields or own.field_serializers or own.model_serializers)


def _is_spelt_message(item: object) -> bool:
    return type(item) is dict and "content" in item and item.get("role") in ("system", "user", "assistant", "tool")


def links_in(text: str) -> list[str]:
    """The URLs in `text`, without the punctuation of the sentences around them."""
    links = []
    for url in _URL.findall(text):
        url = url.rstrip(".,;:!?'")
        for opening, closing in ("()", "[]"):
            if url.endswith(closing) and url.count(closing) > url.count(opening):
                url = url[:-1].rstrip(".,;:!?'")
        links.append(url)
    return links


class Intake:
    """Reads what a caller passes in. Only here, where the caller is known, can text count as the user's."""

    def __init__(self) -> None:
        self._tainted: dict[str, None] = {}
        self._private: dict[str, None] = {}
        self._links: dict[str, None] = {}
        self._addresses: list[str] = []
        self._has_marks = False

    def unwrap(self, value: Any, depth: int = 0) -> Any:
        """`value` with each `Untrusted` wrapper noted and taken off. The rest is not copied."""
        if isinstance(value, _Marked):
            self._tainted[value.source], self._has_marks = None, True
            if value.private:
                self._private[value.source] = None
            return self.unwrap(value.value, depth + 1)
        if depth > _MAX_DEPTH:
            return value
        if type(value) is dict:
            inner = self._unwrap_all(list(value.values()), depth)
            return value if inner is None else dict(zip(value, inner, strict=True))
        if type(value) in (list, tuple):
            inner = self._unwrap_all(value, depth)
            return value if inner is None else type(value)(inner)
        if type(value) is Attachment or (isinstance(value, Message) and value.attachments):
            self._note(_ATTACHMENT)
        if isinstance(value, Message) and isinstance(value.content, _Marked):
            return dataclasses.replace(value, content=self.unwrap(value.content, depth + 1))
        return value

    def _unwrap_all(self, items: Any, depth: int) -> list[Any] | None:
        inner = [self.unwrap(item, depth + 1) for item in items]
        return None if all(new is old for new, old in zip(inner, items, strict=True)) else inner

    def _note(self, source: str) -> None:
        self._tainted[source] = self._private[source] = None

    def words(self, text: str) -> None:
        """Note text that the user wrote."""
        if "://" in text:
            self._links.update(dict.fromkeys(links_in(text)))
        if "." in text:
            self._addresses += addresses_in(text)

    def value(self, value: Any) -> None:
        """Note the input for a key that `add_messages` does not merge. It may hold messages all the same."""
        if isinstance(value, str):
            return self.words(value)
        items = value if type(value) in (list, tuple) else [value]
        kinds = {cls for cls in set(map(type, items)) if cls is Message or adapter("message", cls)}
        if messages := [item for item in items if type(item) in kinds or _is_spelt_message(item)]:
            self.conversation(messages)
        return None

    def conversation(self, messages: Sequence[Any]) -> None:
        """Note messages. A last one from the user is their words; all others are history, resent."""
        try:
            last = to_message(messages[-1]) if messages else None
        except UsageError:  # Another library's message can hold what ours cannot.
            last = Message("user")
            self._note(_ATTACHMENT)
        if last and last.attachments:
            self._note(_ATTACHMENT)
        own = last is not None and last.role == "user"
        if last and own:
            self.words(last.content)
        if len(messages) > own:
            self._note("resent history")

    @property
    def labels(self) -> Labels:
        """The sources noted so far."""
        return Labels(tuple(self._tainted), tuple(self._private))

    def label(self) -> Label | None:
        """The record of what was noted, if anything was."""
        # Once unwrapped, marked text cannot be told from the rest, so none of it counts as the user's.
        marked = self._has_marks
        links = () if marked else tuple(self._links)
        cited = None if marked else digests(address for address in self._addresses if address not in self._links)
        return Label(*self.labels, links, cited) if links or cited or self._tainted else None
