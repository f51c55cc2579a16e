"""Gives a model's files only once each has matched its pin. A model with no pin gets one at its first download."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lockgate.core import lock
from lockgate.core.errors import ModelError
from lockgate.core.progress import Bar, notice, progress, show_size
from lockgate.models.hub import download as hub
from lockgate.models.hub import pins
from lockgate.models.hub.pins import File, Pin
from lockgate.models.hub.source import Source

_BLOCK = 1 << 22


class Kind(NamedTuple):
    """A kind of model: its section of the lock, and which of a model's files it needs."""

    section: str
    choose: Callable[[Source, Collection[str]], list[str]]


class Presence(NamedTuple):
    """How many bytes are yet to be downloaded, and the command that removes any files of the wrong size."""

    missing: int
    damaged: str | None


@dataclass(frozen=True, slots=True)
class Files:
    """The files that may be loaded, by name. Whatever else lies beside them has not been checked."""

    source: Source
    paths: Mapping[str, Path]

    def text(self, name: str) -> str:
        """A text file, or "" if the model has none of that name."""
        try:
            return self.paths[name].read_text("utf-8-sig") if name in self.paths else ""
        except (OSError, ValueError) as error:
            raise self.unusable(f"{name} cannot be read ({error})") from None

    def json(self, name: str) -> dict[str, Any]:
        """A JSON object, which is empty if the model has no such file."""
        try:
            value = json.loads(self.text(name) or "{}")
        except (ValueError, RecursionError) as error:
            raise self.unusable(f"{name} is not valid JSON ({error})") from None
        if not isinstance(value, dict):
            raise self.unusable(f"{name} is not a JSON object")
        return value

    def unusable(self, why: str) -> ModelError:
        """The error for files that are as they should be, but cannot be run."""
        return ModelError(f"Cannot load {self.source}: {why}. Choose another model, or mend a copy in a folder.")


def fetch(source: Source, kind: Kind) -> Files:
    """A model's files, downloaded if need be. With all of them in the cache, this uses no network."""
    if source.folder:
        return Files(source, {name: source.folder / name for name in kind.choose(source, _names_in(source.folder))})
    pin = pins.find(source, kind.section)
    if pin is None:
        return Files(source, _pin_anew(source, kind))
    paths = _download(source, pin.commit, {name: file.size for name, file in pin.files.items()})
    for name, file in _measure(source, paths).items():
        if file != pin.files[name]:
            raise _changed(source, name, paths[name], f"its pin (SHA-256 {file.sha256}, not {pin.files[name].sha256})")
    return Files(source, {name: paths[name] for name in kind.choose(source, paths)})


def presence(source: Source, section: str) -> Presence | None:
    """How a model stands in the cache, or None if it has no pin. This reads none of it, and uses no network."""
    if (pin := pins.find(source, section)) is None:
        return None
    paths = {name: path for name in pin.files if (path := hub.cached(source, pin.commit, name))}
    damaged = [path for name, path in paths.items() if path.stat().st_size != pin.files[name].size]
    missing = sum(file.size for name, file in pin.files.items() if name not in paths)
    return Presence(missing, _removal(*damaged) if damaged else None)


def _pin_anew(source: Source, kind: Kind) -> dict[str, Path]:
    commit, names = hub.listing(source)
    offers = {name: hub.offer(source, commit, name) for name in kind.choose(source, names)}
    paths = _download(source, commit, {name: offer.size for name, offer in offers.items()})
    pin = Pin(commit, _measure(source, paths))
    for name, path in paths.items():
        if not offers[name].is_met_by(path, pin.files[name].sha256):
            raise _changed(source, name, path, "the hash that the hub gives for it")
    if pins.keep(source, kind.section, pin) != pin:  # Another process was first, and saw another commit.
        return dict(fetch(source, kind).paths)
    notice(f"Pinned {source} to commit {commit[:12]} in {lock.file()}.")
    return paths


def _download(source: Source, commit: str, sizes: Mapping[str, int]) -> dict[str, Path]:
    paths = {name: path for name in sizes if (path := hub.cached(source, commit, name))}
    if missing := [name for name in sizes if name not in paths]:
        total = sum(sizes[name] for name in missing)
        notice(f"Downloading {source} ({show_size(total)}) from Hugging Face into {hub.cache_folder()}.")
        with progress(f"Downloading {source}", total, "bytes") as bar:
            paths |= {name: hub.download(source, commit, name, bar) for name in missing}
    return paths


def _measure(source: Source, paths: Mapping[str, Path]) -> dict[str, File]:
    try:
        with progress(f"Checking {source}", sum(map(os.path.getsize, paths.values())), "bytes") as bar:
            return {name: _measure_one(path, bar) for name, path in paths.items()}
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}. Fix that, or remove it.") from None


def _measure_one(path: Path, bar: Bar) -> File:
    digest, size = hashlib.sha256(), 0
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            digest.update(block)
            size += len(block)
            bar.advance(len(block))
    return File(size, digest.hexdigest())


def _changed(source: Source, name: str, path: Path, expected: str) -> ModelError:
    return ModelError(
        f"{source} was not loaded: {name} does not match {expected}. It was damaged or altered, on this disk or on "
        f"its way from the hub. To have it downloaded again: {_removal(path)}"
    )


def _removal(*paths: Path) -> str:
    """A file in the cache is a link, and the client would link to the same contents again."""
    return shlex.join(["rm", *dict.fromkeys(str(each) for path in paths for each in (path, path.resolve()))])


def _names_in(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise ModelError(f"There is no folder {folder}. Give the one that holds the model's tokenizer.json.")
    found = (path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in found]
