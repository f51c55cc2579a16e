"""Lets an evaluation put something else in the place of what the gate executes. Its decisions do not change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lockgate.core.model import Model

_model: ContextVar[Callable[[Model], Model] | None] = ContextVar("lockgate_model_stand_in", default=None)


@contextmanager
def standing_in(*, model: Callable[[Model], Model]) -> Iterator[None]:
    """In the runs started within the block, call `model(m)` wherever a model `m` would be called."""
    token = _model.set(model)
    try:
        yield
    finally:
        _model.reset(token)


def model_for(model: Model) -> Model:
    """The model to call in place of this one, which is nearly always itself."""
    swap = _model.get()
    return model if swap is None else swap(model)
