"""Finds the files in what was given to ingest, and tells which stored ones are gone."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple, TypedDict

from lockgate.core.labels import CLEAN, Labels
from lockgate.memory.knowledge.results import IngestReport
from lockgate.memory.readers import SUFFIXES, Document, ReadLimits

# Hidden files, the lock files of office programs, and what macOS adds to an archive.
_LITTER = (".", "~$", "__MACOSX")


class ReadOptions(TypedDict, total=False):
    """How to read the files of one `ingest`, as for `read_document`.

    Each file remembers the first three, until it is given others, or "auto" to have that one guessed again.
    """

    encoding: str | None
    delimiter: str | None
    header_row: int | Literal["auto"] | None
    password: str | None
    limits: ReadLimits | None


REMEMBERED = ("encoding", "delimiter", "header_row")
AUTO: Final = "auto"


def remembered(options: ReadOptions, *recipes: Mapping[str, Any]) -> dict[str, Any]:
    """The choices that a file is read with: those of its recipes, the last first, unless `options` has others."""
    chosen = {
        name: value for layer in (*recipes, options) for name in REMEMBERED if (value := layer.get(name)) is not None
    }
    return {name: value for name, value in chosen.items() if value != AUTO}


class Order(NamedTuple):
    """What to ingest. `paths` are full ones, a text may have been read already, and `labels` are by path and name."""

    paths: Sequence[str]
    texts: Mapping[str, str | Document]
    labels: Mapping[str, Labels]
    options: ReadOptions

    def labels_of(self, source: Source) -> Labels:
        """Those given for a source, or for a folder above it."""
        names = [source.key, *map(str, Path(source.key).parents)] if source.text is None else [source.key]
        return reduce(Labels.union, (self.labels.get(name, CLEAN) for name in names))


class Source(NamedTuple):
    """A file, by its full path, or a `text`, by its name. `name` is what a model is told."""

    key: str
    name: str
    text: str | Document | None = None


def full_path(path: str) -> str:
    """A path as it is stored, so that two spellings of it are one document."""
    return os.path.realpath(os.path.expanduser(path))


def is_within(source: str, path: str) -> bool:
    """Whether `source` is the full path `path`, or lies under it."""
    return source == path or source.startswith(path.rstrip(os.sep) + os.sep)


def is_gone(source: str) -> bool:
    """Whether a file is known to be there no more. One that is merely out of reach is not."""
    try:
        return not stat.S_ISREG(os.lstat(source).st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def files_in(paths: Iterable[str], report: IngestReport) -> list[Source]:
    """The files at these full paths and under them, each once. What is left out goes in the report."""
    found: dict[str, Source] = {}
    for path in paths:
        for source in _walk(path, report) if os.path.isdir(path) else [Source(path, os.path.basename(path))]:
            found.setdefault(source.key, source)
    return list(found.values())


def _walk(root: str, report: IngestReport) -> Iterator[Source]:
    def unreadable(error: OSError) -> None:
        report.failed[error.filename] = f"The folder cannot be read: {error.strerror}. Check its permissions."

    for folder, folders, files in os.walk(root, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith(_LITTER))
        for path in (Path(folder, name) for name in [*sorted(files), *folders] if not name.startswith(_LITTER)):
            if os.path.islink(path):  # Whoever can write to the folder could otherwise have any file read.
                report.skipped[str(path)] = "It is a link. To ingest what it leads to, name it."
            elif os.path.isdir(path):
                continue
            elif path.suffix.lower() not in SUFFIXES:
                report.skipped[str(path)] = "It is not of a format that can be read."
            else:
                yield Source(str(path), path.relative_to(root).as_posix())
