"""The caller's part of the server's store, as routes reach it: past the application's hooks, with secrets taken out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from lockgate.core.redaction.data import map_text
from lockgate.core.store import Item, Namespace
from lockgate.gate.secrets.shield import Shield
from lockgate.memory.store import Store
from lockgate.server.http.fields import Object
from lockgate.server.http.visits import Visit


def store_for(visit: Visit, *, own_words: bool = False) -> Store:
    """The caller's items. With `own_words`, what is written is on record as the user's."""
    store = visit.site.store
    assert isinstance(store, Store)
    return store.of(visit.user, author="user" if own_words else "application")


def narrowed(visit: Visit, action: str, namespace: Sequence[str] | None, **more: Any) -> Object:
    """What was asked, as the hook leaves it. A filter that it returns is on metadata, of which items have none."""
    asked: Object = {"namespace": None if namespace is None else tuple(namespace), **more}
    visit.narrow("store", action, asked)
    return asked


def dotted(namespace: str) -> Namespace:
    """A namespace as a query spells it."""
    return tuple(namespace.split(".")) if namespace else ()


def shapes_of(visit: Visit, items: Iterable[Item]) -> list[Object]:
    """Items as they may be shown."""
    redactor = Shield(visit.user, visit.site.journal)()
    return [item.dict() | {"value": map_text(item.value, redactor)} for item in items]
