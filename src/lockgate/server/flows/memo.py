"""A cache of things that are slow to make, and that differ a thousandfold in size."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_STRIPES = 64


class Memo(Generic[T]):
    """Keeps the last used: `most` of them, made from `most_bytes` of text in all. The newest always stays."""

    def __init__(self, most: int, most_bytes: int) -> None:
        self._most, self._room = most, most_bytes
        self._kept: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock, self._making = threading.Lock(), [threading.Lock() for _ in range(_STRIPES)]

    def find(self, key: Hashable) -> T | None:
        """What is kept under a key."""
        with self._lock:
            if key not in self._kept:
                return None
            self._kept.move_to_end(key)
            return self._kept[key][0]

    def drop(self, key: Hashable) -> None:
        """Forget what is kept under a key."""
        with self._lock:
            self._room += self._kept.pop(key, (None, 0))[1]

    def make(self, key: Hashable, size: int, maker: Callable[[], T]) -> T:
        """Make a thing once for all who ask. They may wait in a transaction, so `maker` must need no database."""
        with self._making[hash(key) % _STRIPES]:
            if (found := self.find(key)) is not None:
                return found
            made = maker()
            with self._lock:
                self._kept[key], self._room = (made, size), self._room - size
                while len(self._kept) > self._most or (self._room < 0 and len(self._kept) > 1):
                    self._room += self._kept.popitem(last=False)[1][1]
            return made
