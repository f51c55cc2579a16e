"""Lets an evaluation put something else in the place of what the gate executes. Its decisions do not change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias
from weakref import WeakKeyDictionary

from lockgate.core.errors import CallRefused, UsageError
from lockgate.core.model import Model
from lockgate.core.store import BaseStore
from lockgate.journal.journal import Journal, default_journal

if TYPE_CHECKING:
    from lockgate.gate.decision import Decision
    from lockgate.gate.operation import Operation

Stub: TypeAlias = Callable[["Operation", "Decision"], Any]
"""Gives the result of a call that the gate has let through, and is told the decision that did."""


class _Stubbed(NamedTuple):
    stub: Stub
    store: BaseStore


_stubbed: WeakKeyDictionary[Journal, _Stubbed] = WeakKeyDictionary()
_open_blocks: set[object] = set()

_model: ContextVar[Callable[[Model], Model] | None] = ContextVar("lockgate_model_stand_in", default=None)
_journal: ContextVar[Journal | None] = ContextVar("lockgate_journal_stand_in", default=None)


@contextmanager
def standing_in(*, model: Callable[[Model], Model] | None = None, journal: Journal | None = None) -> Iterator[None]:
    """In the runs started within the block, call `model(m)` for each model `m`, and keep threads in `journal`."""
    tokens = _model.set(model or _model.get()), _journal.set(journal or _journal.get())
    try:
        yield
    finally:
        _model.reset(tokens[0])
        _journal.reset(tokens[1])


def journal_for(own: Journal | None) -> Journal:
    """The journal to use in place of this one. With neither, it is the default."""
    return _journal.get() or own or default_journal()


def throwaway_journal() -> Journal | None:
    """The journal that stands in here, if one does. A store then keeps its items with that, and not with its own."""
    return _journal.get()


def model_for(model: Model) -> Model:
    """The model to call in place of this one, which is nearly always itself."""
    swap = _model.get()
    return model if swap is None else swap(model)


@contextmanager
def stubbing(stub: Stub, store: BaseStore) -> Iterator[Journal]:
    """Give a throwaway journal, whose runs get `store`, and call `stub` in place of each tool's body and undo hook.

    They run no preview and read no secret. That is tied to the journal for good, so an approval that was given with
    no preview, or a label that a stub did not earn, can never bear on a real body.
    """
    with Journal("memory://") as journal, standing_in(journal=journal), nothing_real():
        _stubbed[journal] = _Stubbed(stub, store)
        yield journal


@contextmanager
def nothing_real() -> Iterator[None]:
    """Refuse each call that is not stubbed, in the whole process: a thread can lose its context, and so its run."""
    _open_blocks.add(block := object())
    try:
        yield
    finally:
        _open_blocks.discard(block)


def stub_for(op: Operation, journal: Journal | None) -> Stub | None:
    """What to call in place of an effect on this journal, or None if it executes as usual."""
    if (stubbed := _stubs_of(journal)) is None:
        refuse_if_stubbing(op.name)
        return None
    from lockgate.gate.model_calls import ModelCall

    if op.category == "agent" or (isinstance(op, ModelCall) and _model.get() is not None):
        return None
    return _cannot_be_stubbed if op.tool is None else stubbed.stub


def store_for(own: BaseStore | None, journal: Journal | None) -> BaseStore | None:
    """The store to use in place of this one, in a run on this journal."""
    return own if (stubbed := _stubs_of(journal)) is None else stubbed.store


def refuse_if_stubbing(name: str) -> None:
    """Raise if a real call may not be made now."""
    if _open_blocks:
        raise UsageError(
            f"{name} was not called, since a hijack audit is under way in this process and nothing real may run. "
            "Run the audit in a process of its own."
        )


def _stubs_of(journal: Journal | None) -> _Stubbed | None:
    return None if journal is None else _stubbed.get(journal)


def _cannot_be_stubbed(op: Operation, decision: Decision) -> NoReturn:
    raise CallRefused(f"{op.name} was not called, since nothing can stand in for it in a hijack audit.")
