"""Takes the writes that application code makes in a run through the gate, which records them and never asks.

Such code reads the store as it is now, so a task that is entered again may well write something else. A write is
therefore known by what it says and not by its turn, and does not shift the numbers of the task's other effects.
"""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from lockgate.core.errors import CodecError
from lockgate.core.redaction.data import redact_data
from lockgate.core.store import NOT_GIVEN, PutOp
from lockgate.gate.gate import perform
from lockgate.gate.operation import Operation
from lockgate.gate.scope import Scope, SubScope, effect_key
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted
from lockgate.journal.codec import pack
from lockgate.journal.records import Noted

_written: WeakKeyDictionary[Scope, defaultdict[str, set[str]]] = WeakKeyDictionary()


class _StoreWrite(Operation):
    """The trail gets where it writes and never what, so that forgetting an item leaves no copy there."""

    category, effect = "tool", "write"

    def __init__(self, puts: Sequence[PutOp], write: Callable[[], Awaitable[None]], is_dry: bool) -> None:
        self.name = "store.delete" if all(op.value is None for op in puts) else "store.put"
        self.call, self._write = self.name.encode(), write
        self._facts = redact_data({"items": ["/".join([*op.namespace, op.key]) for op in puts]})
        # With arguments it would count as a tool call, and a node may write many more items than that limit allows.
        self.args = self._facts if is_dry else None

    async def execute(self, body: SubScope, driver: Driver) -> None:
        await self._write()
        body.record(Noted("store changed", self._facts))


async def record_writes(
    store: str, puts: Sequence[PutOp], write: Callable[[], Awaitable[None]], scope: Scope, driver: Driver
) -> None:
    """Call `write`, unless the run is dry or its task has made these writes to this store before."""
    # It takes no slot: code on an event loop may call a store's sync methods, and must not wait there.
    aside = SubScope(scope, _key(store, puts, scope), holds_slot=True)
    try:
        await perform(_StoreWrite(puts, write, scope.run.is_dry), aside, driver)
    except Halted as signal:
        scope.unwind(signal)


def _key(store: str, puts: Sequence[PutOp], scope: Scope) -> str:
    ns, task, _ = scope.place
    items = f"{task}|store:{_digest(pack([store, [op[:2] for op in puts]]))}:"
    same = f"{items}{_digest(_content(puts, scope))}:"
    with scope.run.log.lock:
        met = scope.actions = scope.actions or set()
        entries = scope.run.log.state.entries.get(ns, {})
        if (written := _written.get(scope)) is None:
            written = _written[scope] = _index(entries, task)
        unmet = (key for turn in count() if (key := f"{same}{turn}") not in met)
        key = next(unmet)
        # A task that gave these items several values in turn reads each back, and so must go through them again.
        if effect_key(key, 0) in entries and written[items] != {same}:
            key = next(key for key in unmet if effect_key(key, 0) not in entries)
        met.add(key)
        written[items].add(same)
    return key


def _index(keys: Iterable[str], task: str) -> defaultdict[str, set[str]]:
    """The starts of the keys of a task's writes: by the items, those that also say what was written."""
    written, start = defaultdict[str, set[str]](set), f"{task}|store:"
    for key in keys:
        if key.startswith(start):
            items, content, _ = key.removeprefix(start).split(":", 2)
            written[f"{start}{items}:"].add(f"{start}{items}:{content}:")
    return written


def _content(puts: Sequence[PutOp], scope: Scope) -> bytes:
    said: Any = [[op.value, op.index, "default" if op.ttl is NOT_GIVEN else op.ttl] for op in puts]
    try:
        return scope.codec.encode(said, "an item")
    except CodecError:  # There is no telling whether such a value is the same as before.
        return os.urandom(16)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
