"""Writes an evaluation's files: its recordings and its reports."""

from __future__ import annotations

from pathlib import Path

from lockgate.core.errors import LockgateError
from lockgate.core.files import output_file


def write_whole(path: Path, text: str) -> None:
    """Write a file so that it is never half there, and make its folder if need be."""
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with output_file(path, private=False) as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise LockgateError(f"Cannot write {path}: {error.strerror}. Fix that, or name another place.") from None
