"""`Store`: what all of Lockgate's stores add to `BaseStore`, so that people can see and take back what was written."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import Self

from lockgate.core.errors import UsageError
from lockgate.core.store import GetOp, Item, Namespace, SearchOp
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.memory.batches import BatchingStore
from lockgate.memory.checks import checked
from lockgate.memory.entries import DAY, KEPT_DAYS, Address, Entry, newest_first, unexpired, without
from lockgate.memory.part import Draft, Part
from lockgate.memory.provenance import labels_now, origin_of, reveal


@dataclass
class Forgotten:
    """What forgetting changed, as lists of each item's namespace and key. Its length is the number of items."""

    removed: list[Address] = field(default_factory=list)
    """The items that are gone."""
    restored: list[Address] = field(default_factory=list)
    """The items that are back at an earlier version."""
    trimmed: list[Address] = field(default_factory=list)
    """The items that lost only earlier versions."""

    def __len__(self) -> int:
        return len(self.removed) + len(self.restored) + len(self.trimmed)


class Store(BatchingStore):
    """The base of Lockgate's stores, whose items have owners, labels and versions. It is not for subclassing.

    `forget`, `forget_from`, `rollback`, `clear` and `sweep` are for code outside a run.
    """

    def memories(self, prefix: Namespace = (), *, run: str | None = None, thread: str | None = None) -> list[Item]:
        """The present version of every item, the newest first, with those that the model has forgotten.

        `run` and `thread` keep only the items that have a version from there. This renews nothing.
        """
        op = checked(SearchOp(prefix))
        assert isinstance(op, SearchOp)

        def read(draft: Draft) -> list[Entry]:
            left = filter(None, (unexpired(entry, draft.now) for entry in draft.contents.scan(op.namespace_prefix)))
            return newest_first(entry for entry in left if any(_came_from(one, run, thread) for one in entry.versions))

        return self._look(read)

    def history(self, namespace: Namespace, key: str) -> list[Item]:
        """The versions of an item that are kept, the newest first."""
        address = _address(namespace, key)
        return self._look(lambda draft: entry.versions[::-1] if (entry := draft.load(address)) else ())

    def forget(self, namespace: Namespace, key: str) -> Forgotten:
        """Remove an item with all its versions, and leave no copy."""
        address = _address(namespace, key)
        return self._drop(lambda draft: lambda one: True, address)

    def forget_from(self, *, run: str | None = None, thread: str | None = None) -> Forgotten:
        """Remove every version that a run or a thread wrote, sub-agents included. What they replaced comes back."""
        given = [id for id in (run, thread) if id is not None]
        if not given or not all(id and isinstance(id, str) for id in given):
            raise UsageError("Say whose writes to forget: the id of a run, or of a thread.")
        return self._drop(lambda draft: lambda one: _came_from(one, run, thread))

    def rollback(self, namespace: Namespace, key: str, *, to: int | None = None) -> Item:
        """Go back to version `to` of an item, by default the one before, and remove the later ones."""
        address, restored = _address(namespace, key), list[Entry]()

        def choose(draft: Draft) -> Callable[[Entry], bool]:
            restored[:] = [target := _earlier_version(draft.load(address), address, to)]
            return lambda one: one.version > target.version

        self._drop(choose, address)
        return restored[0].item()

    def clear(self) -> None:
        """Remove all of the user's items, even damaged ones, and destroy the key that they were sealed with."""
        self._operators_part().clear()

    def sweep(self) -> int:
        """Free every user's expired items and versions now. Gives the number of items that went."""

        def sweep(draft: Draft) -> int:
            draft.sweep()
            return sum(entry is None for entry in draft.changes.values())

        refuse_within_run()
        return sum(self._part(user).transact(sweep, self._now, writes=False) for user in self._users())

    def _for_model(self) -> Self:
        """The store as the model's tools use it. This and the next two methods serve those, within the gate."""
        view = copy(self)
        view._author, view._habits = "model", self._habits._replace(keywords=True, newest_first=True)
        return view

    def _hide(self, address: Address) -> bool:
        """Give an item a version that has no value. False if there is no such item."""
        gone = Entry(*address, None, origin_of(self._author), labels_now(), KEPT_DAYS * DAY)

        def act(draft: Draft) -> bool:
            if (old := draft.load(address)) and old.value is not None:
                draft.add(gone)
                return True
            return old is not None and old.origin == gone.origin

        return self._transact(self._part(self._owner()), act, writes=True)

    def _retract(self, address: Address, is_it: Callable[[Entry], bool]) -> None:
        """Remove the latest of an item's versions that `is_it` picks."""

        def act(draft: Draft) -> None:
            if (entry := draft.load(address)) and (picked := list(filter(is_it, entry.versions))):
                draft.set(address, without(entry, lambda one: one.version == picked[-1].version))

        self._transact(self._part(self._owner()), act, writes=True)

    @abstractmethod
    def _users(self) -> Iterable[User]:
        """All who may have items."""

    def _look(self, read: Callable[[Draft], Iterable[Entry]]) -> list[Item]:
        entries = self._transact(self._part(self._owner()), lambda draft: list(read(draft)), writes=False)
        reveal(entries)
        return [entry.item() for entry in entries]

    def _operators_part(self) -> Part:
        refuse_within_run()
        return self._part(self._owner())

    def _drop(self, choose: Callable[[Draft], Callable[[Entry], bool]], only: Address | None = None) -> Forgotten:
        """Remove, of every item or `only` of one, the versions that the chosen test picks."""

        def act(draft: Draft) -> Forgotten:
            done, is_dropped = Forgotten(), choose(draft)
            for stored in filter(None, [draft.contents.load(only)]) if only else draft.contents.scan(()):
                if any(map(is_dropped, stored.versions)):
                    entry = unexpired(stored, draft.now)
                    draft.set(stored.address, left := entry and without(entry, is_dropped))
                    kind = done.trimmed if left and left.version == stored.version else done.restored
                    (kind if left else done.removed).append(stored.address)
            return done

        part = self._operators_part()
        done = self._transact(part, act, writes=True)
        part.backend.scrub()
        return done


def refuse_within_run() -> None:
    """Guards what only an operator may do."""
    if current.get() is not None:
        raise UsageError("A run cannot remove a store's history. Use delete() there, or do this outside the run.")


def _address(namespace: Namespace, key: str) -> Address:
    op = checked(GetOp(namespace, key))
    assert isinstance(op, GetOp)
    return op.namespace, op.key


def _came_from(entry: Entry, run: str | None, thread: str | None) -> bool:
    return thread in (None, entry.origin.thread) and run in (None, *entry.origin.runs)


def _earlier_version(entry: Entry | None, address: Address, to: int | None) -> Entry:
    name = "/".join([*address[0], address[1]])
    if entry is None:
        raise UsageError(f"There is no item {name!r}. Check its namespace, its key and the user.")
    earlier = {one.version: one for one in entry.earlier if one.value is not None}
    if not earlier:
        raise UsageError(f"The item {name!r} has no earlier version. To remove it, forget it.")
    if to is not None and (type(to) is not int or to not in earlier):
        raise UsageError(f"The item {name!r} has no earlier version {to!r}. It has {', '.join(map(str, earlier))}.")
    return earlier[max(earlier) if to is None else to]
