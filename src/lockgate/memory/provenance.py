"""Carries labels and origins through a store: from whatever wrote an item to whatever reads it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from functools import reduce
from typing import Any

from lockgate.core.errors import UsageError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.store import Author, PutOp
from lockgate.gate.labels import Intake
from lockgate.gate.run import new_id
from lockgate.gate.scope import current
from lockgate.memory.entries import Entry, Origin


def admit(op: PutOp) -> tuple[PutOp, Labels]:
    """A write with its own copy of the value and no `Untrusted` wrappers, and the labels that its item gets."""
    intake = Intake()
    namespace, key, value = intake.unwrap((op.namespace, op.key, op.value))
    labels, noted = labels_now(), intake.label()
    if noted:
        labels = labels.union(Labels(tuple(noted.tainted), tuple(noted.private)))
    return op._replace(namespace=namespace, key=key, value=_copy(value)), labels


def labels_now() -> Labels:
    """The labels of the calling code."""
    return scope.labels if (scope := current.get()) else CLEAN


def origin_of(author: Author) -> Origin:
    """Where a write by the calling code comes from. In a run, that code is the body of one effect."""
    if (scope := current.get()) is None:
        return Origin(author, new_id())
    stored, (ns, key, _) = scope.run.log.thread, scope.place
    assert stored is not None
    write = hashlib.blake2b(
        f"{ns}\0{key}".encode(errors="surrogatepass"), key=stored.genesis, digest_size=8
    ).hexdigest()
    runs = tuple(account.actor.run for account in reversed(scope.account.chain()))
    author = "application" if author == "user" else author  # Only an entry point can know that the user wrote it.
    return Origin(author, write, scope.run.thread, runs, scope.account.actor.name.partition(":")[2])


def reveal(entries: Iterable[Entry]) -> None:
    """Label the running thread, if there is one, as having read these entries."""
    if (scope := current.get()) is not None:
        scope.mark(reduce(Labels.union, (entry.labels for entry in entries), CLEAN))


def _copy(value: Any) -> Any:
    copies: dict[int, Any] = {}
    try:
        value = deepcopy(value, copies)
    except Exception as error:
        raise UsageError(f"An item's value cannot be copied ({describe(error)}). Store plain data.") from error
    # Copying visits every object, so it also finds wrappers in places where they could not be taken off.
    missed = Intake()
    for part in copies.values():
        if type(part) not in (dict, list, tuple):
            missed.unwrap(part)
    if missed.label():
        raise UsageError("An Untrusted value is inside an object, where it cannot be unwrapped. Wrap the whole value.")
    return value
