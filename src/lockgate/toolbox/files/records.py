"""Keeps each set of changes from before it is made, so that it can be finished after a crash, and undone.

A record is one of the user's sealed rows, and is also under its thread's key. So erasing either destroys it.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from lockgate.core.errors import ToolError
from lockgate.gate.scope import Scope, current
from lockgate.journal.codec import pack, unpack
from lockgate.toolbox.calls import call_id
from lockgate.toolbox.files.changes import Change, checked, commit
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.tree import Node, Tree

UNDO_DAYS = 30

_SWEPT, _SWEEP_SECONDS = "swept", 3600  # A sweep reads the date of every record, so not each change makes one.


def apply_once(tree: Tree, plan: Callable[[], Sequence[Change]]) -> tuple[UUID, Sequence[Change]]:
    """Make the changes that `plan` gives. A later attempt at the same call finishes those, and plans no others."""
    id, scope = call_id(), current.get()
    with locked(tree.descriptor):
        records = _Records(scope, tree) if scope else None
        if records is None or (changes := records.get(id)) is None:
            changes = plan()
            if records:
                records.put(id, changes)
        commit(tree, changes)
    return id, changes


def undo(tree: Tree, result: object) -> Sequence[Change]:
    """Take back the changes of the call that gave this result, and give the changes that did so."""
    changes = _reversal(tree, result)
    with locked(tree.descriptor):
        commit(tree, changes)
    return changes


def check_undo(tree: Tree, result: object) -> None:
    """Raise what `undo` would if it could not begin."""
    with locked(tree.descriptor):
        checked(tree, _reversal(tree, result))


def _reversal(tree: Tree, result: object) -> Sequence[Change]:
    scope = current.get()
    assert scope is not None
    try:
        changes = _Records(scope, tree).get(UUID(str(result).strip('"')))
    except ValueError:
        changes = None
    if changes is None:
        raise ToolError(f"What was there before is kept for {UNDO_DAYS} days, and this folder has no such record.")
    return [change.reverse for change in changes]


class _Records:
    def __init__(self, scope: Scope, tree: Tree) -> None:
        run = scope.run
        assert run.journal is not None
        assert run.log.thread is not None
        self._bodies = run.journal.rows("files/changes", user=run.user)
        self._dates = run.journal.rows("files/dates", user=run.user)  # Apart, so that expiry reads no bodies.
        self._cipher, self._clock, self._root = run.log.thread.cipher, run.log.clock, os.fsencode(tree.root)

    def get(self, id: UUID) -> Sequence[Change] | None:
        sealed = self._bodies.get(id.hex)
        if sealed is None or (plain := self._cipher.open(sealed, id.bytes + self._root)) is None:
            return None
        stored = unpack(zlib.decompress(plain))
        return [Change(tuple(map(os.fsdecode, parts)), _node(before), _node(after)) for parts, before, after in stored]

    def put(self, id: UUID, changes: Sequence[Change]) -> None:
        plain = pack([(list(map(os.fsencode, parts)), before, after) for parts, before, after in changes])
        sealed, now = self._cipher.seal(zlib.compress(plain, 1), id.bytes + self._root), self._clock()
        with self._bodies.alone(durable=True):
            if abs(now - (self._dates.get(_SWEPT) or 0)) > _SWEEP_SECONDS:
                expired = {key: None for key, date in self._dates.all().items() if date < now - UNDO_DAYS * 24 * 3600}
                self._bodies.write(expired)
                self._dates.write({**expired, _SWEPT: now})
            self._bodies.write({id.hex: sealed})
            self._dates.write({id.hex: now})


def _node(stored: Any) -> Node | None:
    return None if stored is None else Node._make([*stored[:3], stored[3] and tuple(stored[3])])
