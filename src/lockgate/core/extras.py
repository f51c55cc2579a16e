"""Imports what an extra brings, or says how to install it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lockgate.core.errors import MissingExtra


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Wraps the imports of an extra's packages. `what` is the thing that was asked for."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] == "lockgate":
            raise
        raise MissingExtra(
            f"{what} needs the packages of the extra `{extra}`. Install them with: pip install 'lockgate[{extra}]'"
        ) from error
