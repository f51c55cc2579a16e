"""Where this process last left each of a few long threads, so that the next load need not replay what it has seen."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from lockgate.journal.database import Database
from lockgate.journal.state import ThreadState

LONG_THREAD = 100
"""The records from which a thread is worth a bookmark."""

_MOST = 16


class Bookmark(NamedTuple):
    """A state that nothing changes, with the link of its last record and the `Thread`'s sizes there."""

    state: ThreadState
    link: bytes
    sizes: tuple[int, int, int]


_bookmarks: WeakKeyDictionary[Database, dict[bytes, Bookmark]] = WeakKeyDictionary()


def find(database: Database, genesis: bytes) -> Bookmark | None:
    """A thread's bookmark. The database may have been put back since, so check its link."""
    return _bookmarks.get(database, {}).get(genesis)


def keep(database: Database, genesis: bytes, bookmark: Bookmark) -> None:
    """Replace a thread's bookmark, and drop those that have gone unused for longest."""
    marks = _bookmarks.setdefault(database, {})
    marks.pop(genesis, None)
    marks[genesis] = bookmark
    for oldest in list(marks)[:-_MOST]:
        marks.pop(oldest, None)


def forget(genesis: bytes) -> None:
    """Drop a thread's bookmark, whichever `Journal` has it."""
    for reference in _bookmarks.keyrefs():
        if (database := reference()) is not None:
            _bookmarks[database].pop(genesis, None)
