"""Writes a file so that it appears whole or not at all. Failures are `OSError`s, for the caller to explain."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path, *, private: bool, durable: bool = False, replace: bool = True) -> Iterator[BinaryIO]:
    """A draft to write to, which becomes `path` if the block ends well.

    Only its owner can read a `private` file, and a `durable` one outlasts a power cut. Without `replace`, a file that
    is already there stays, and the draft is dropped.
    """
    draft = path.parent / f".lockgate-{os.urandom(8).hex()}"
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if replace:
            os.replace(draft, path)
        else:
            with suppress(FileExistsError):
                os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def output_file(path: Path, *, private: bool) -> AbstractContextManager[BinaryIO]:
    """`whole_file` at a place that the user named. A link stays a link, and a pipe or a device is written to."""
    if path.exists() and not path.is_file():
        return path.open("wb")
    return whole_file(path.resolve(), private=private)


def sync_folder(folder: Path) -> None:
    """Have the names in a folder outlast a power cut, on systems that can."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
