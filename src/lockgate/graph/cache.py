"""Keeps nodes' results for their `CachePolicy`. An entry belongs to one user, and carries the labels it was made on."""

from __future__ import annotations

import hashlib
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from types import GenericAlias
from typing import Any, TypeAlias

from lockgate.core.errors import CodecError
from lockgate.core.labels import Labels
from lockgate.graph.frame import Task
from lockgate.graph.plan import Function, Node
from lockgate.graph.policies import CachePolicy
from lockgate.graph.saver import decode_targets, encode_targets
from lockgate.journal.codec import pack, unpack

Namespace: TypeAlias = tuple[str, ...]
Key: TypeAlias = tuple[Namespace, str]


class BaseCache(ABC):
    """Where cached results live. A cache is trusted: whoever can write to it chooses what nodes return."""

    def __class_getitem__(cls, value: Any) -> GenericAlias:
        return GenericAlias(cls, value)

    @abstractmethod
    def get(self, keys: Sequence[Key]) -> dict[Key, Any]:
        """The values of those keys that have one."""

    @abstractmethod
    def set(self, pairs: Mapping[Key, tuple[Any, float | None]]) -> None:
        """Keep each value for its number of seconds, or with None for good."""

    @abstractmethod
    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        """Forget these namespaces, or all."""


class InMemoryCache(BaseCache):
    """A cache in this process. Past `max_entries`, the one that was used longest ago goes."""

    def __init__(self, *, max_entries: int = 10_000, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_entries, self._clock, self._lock = max_entries, clock, threading.Lock()
        self._entries: OrderedDict[Key, tuple[Any, float]] = OrderedDict()

    def get(self, keys: Sequence[Key]) -> dict[Key, Any]:
        found = {}
        with self._lock:
            for key in keys:
                if (entry := self._entries.pop(key, None)) and entry[1] > self._clock():
                    self._entries[key], found[key] = entry, entry[0]
        return found

    def set(self, pairs: Mapping[Key, tuple[Any, float | None]]) -> None:
        with self._lock:
            for key, (value, ttl) in pairs.items():
                self._entries[key] = value, float("inf") if ttl is None else self._clock() + ttl
            while len(self._entries) > self._max_entries:
                self._entries.popitem(last=False)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        with self._lock:
            for key in [key for key in self._entries if namespaces is None or key[0] in namespaces]:
                del self._entries[key]


def namespace_of(node: Node) -> Namespace:
    """Where a node's results are filed."""
    body: Any = node.body
    code = body.fn if isinstance(body, Function) else body
    name = getattr(code, "__qualname__", None) or getattr(code, "name", type(code).__qualname__)
    return f"{getattr(code, '__module__', '')}.{name}", node.name


class Slot:
    """The place in a cache for one task's result."""

    def __init__(self, cache: BaseCache, policy: CachePolicy, task: Task) -> None:
        self._cache, self._policy, self._task = cache, policy, task
        user = task.run.user
        key = hashlib.blake2b(pack([user.tenant, user.id, self._input_key()]), digest_size=20).hexdigest()
        self._key = namespace_of(task.node), key

    def load(self) -> bool:
        """Give the task its cached result, if there is one."""
        task = self._task
        if (entry := self._cache.get([self._key]).get(self._key)) is None:
            return False
        writes, goto, tainted, private = unpack(entry)
        task.writes = [(key, task.codec.decode(value, self._where)) for key, value in writes]
        task.goto, task.cached = decode_targets(task.codec, goto), True
        task.mark(Labels(tuple(tainted), tuple(private)))
        return True

    def save(self) -> None:
        """Keep the task's result."""
        task = self._task
        writes = [(key, task.codec.encode(value, self._where)) for key, value in task.writes]
        goto = encode_targets(task.codec, task.goto)
        self._cache.set({self._key: (pack([writes, goto, *task.labels]), self._policy.ttl)})

    @property
    def _where(self) -> str:
        return f"the cached result of {self._task.node.name!r}"

    def _input_key(self) -> str | bytes:
        args, kwargs = self._task.arguments()
        if self._policy.key_func is not None:
            return self._policy.key_func(*args, **kwargs)
        try:
            return self._task.codec.encode(_in_order([*args, kwargs]), f"the input of {self._task.node.name!r}")
        except CodecError as error:
            raise CodecError(f"{error} Or give its CachePolicy a key_func.") from None


def _in_order(value: Any) -> Any:
    """`value`, with its dicts sorted so that equal ones encode alike."""
    if type(value) is dict:
        return {key: _in_order(value[key]) for key in sorted(value, key=repr)}
    return [_in_order(item) for item in value] if type(value) is list else value
