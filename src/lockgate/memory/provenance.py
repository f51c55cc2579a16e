"""Carries labels through a store: from whatever wrote an item to whatever reads it."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from functools import reduce
from typing import Any

from lockgate.core.errors import UsageError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.store import PutOp
from lockgate.gate.labels import Intake
from lockgate.gate.scope import current
from lockgate.memory.backend import Entry


def admit(op: PutOp) -> tuple[PutOp, Labels]:
    """A write with its own copy of the value and no `Untrusted` wrappers, and the labels that its item gets."""
    intake = Intake()
    namespace, key, value = intake.unwrap((op.namespace, op.key, op.value))
    scope, noted = current.get(), intake.label()
    labels = scope.labels if scope else CLEAN
    if noted:
        labels = labels.union(Labels(tuple(noted.tainted), tuple(noted.private)))
    return op._replace(namespace=namespace, key=key, value=_copy(value)), labels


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
