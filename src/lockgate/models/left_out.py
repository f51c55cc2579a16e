"""Going on without the attachments that a model cannot take. It is a last resort, and never silent."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lockgate.core.attachments import Attachment
from lockgate.core.errors import ModelError
from lockgate.gate.scope import current
from lockgate.journal.records import Noted

_is_insisted_on: ContextVar[bool] = ContextVar("lockgate_attachments_insisted_on", default=False)


class AttachmentsRefused(ModelError):
    """A model could answer only without some attachments, and another may yet take them."""


def is_insisted_on() -> bool:
    """Whether the model that is being asked must take every attachment, or fail."""
    return _is_insisted_on.get()


@contextmanager
def insisting(wanted: bool) -> Iterator[None]:
    """Within the block, if this is `wanted` here or further out, a model fails rather than leave attachments out."""
    token = _is_insisted_on.set(wanted or is_insisted_on())
    try:
        yield
    finally:
        _is_insisted_on.reset(token)


def leave_out(model: str, files: Iterable[Attachment], why: str) -> None:
    """Log and record that `model` is asked without `files`, or raise `AttachmentsRefused` if they are insisted on."""
    if is_insisted_on():
        raise AttachmentsRefused(why)
    names = [file.name or file.media_type for file in files]
    logging.getLogger("lockgate").warning("%s is asked without %s. %s", model, ", ".join(map(repr, names)), why)
    if (scope := current.get()) is not None:
        scope.check()
        scope.record(Noted("left out", {"model": model, "attachments": names}))
