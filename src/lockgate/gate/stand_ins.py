"""Lets an evaluation put something else in the place of what the gate executes. Its decisions do not change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lockgate.core.model import Model
from lockgate.journal.journal import Journal, default_journal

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


def model_for(model: Model) -> Model:
    """The model to call in place of this one, which is nearly always itself."""
    swap = _model.get()
    return model if swap is None else swap(model)
