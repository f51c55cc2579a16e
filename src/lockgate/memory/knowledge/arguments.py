"""Checks what a knowledge base's methods are given, before anything is read or written."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from lockgate.core.errors import UsageError, WrongType, did_you_mean
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.users import checked_name
from lockgate.gate.labels import Intake
from lockgate.gate.scope import current
from lockgate.memory.knowledge.sources import Order, ReadOptions, full_path, remembered
from lockgate.memory.readers import ReadLimits
from lockgate.memory.readers.reading import Reading

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def checked_order(paths: Sequence[Paths], texts: Mapping[str, str] | None, options: ReadOptions) -> Order:
    """The arguments of `ingest`, without their `Untrusted` wrappers."""
    if not paths and texts is None:
        raise UsageError("There is nothing to ingest. Give files or folders, or texts={name: text}.")
    for name in options.keys() - ReadOptions.__optional_keys__:
        known = ["texts", *ReadOptions.__optional_keys__]
        raise UsageError(f"ingest has no argument {name!r}.{did_you_mean(name, known)}")
    if not isinstance(options.get("limits"), ReadLimits | None):
        raise WrongType(f"limits must be a ReadLimits, not {options['limits']!r}.")
    # A bad option is one error, not one for each file.
    Reading("", ReadLimits(), **remembered(options))
    files: dict[str, Labels] = {}
    for path, own in listed(paths).items():
        files[full_path(path)] = own.union(files.get(full_path(path), CLEAN))
    named, labels = _checked_texts({} if texts is None else texts)
    return Order(list(files), named, files | labels, options)


def listed(given: Iterable[Any], labels: Labels = CLEAN) -> dict[str, Labels]:
    """Paths, which may come in lists, each with the labels of the `Untrusted` around it."""
    paths: dict[str, Labels] = {}
    for item in given:
        intake = Intake()
        item = intake.unwrap(item)
        own = labels.union(intake.labels)
        if isinstance(item, str | os.PathLike):
            # An empty path is most likely an unset variable, and would stand for the whole working directory.
            if not (path := os.fsdecode(item)) or "\0" in path:
                raise UsageError(f"{path!r} is not a path. Give a file or a folder.")
            paths[path] = own.union(paths.get(path, CLEAN))
        elif isinstance(item, Iterable) and not isinstance(item, bytes | Mapping) and not hasattr(item, "read"):
            paths |= listed(item, own)
        else:
            raise WrongType(f"A {type(item).__name__} is not a path. Give files or folders, or texts={{name: text}}.")
    return paths


def _checked_texts(given: Any) -> tuple[dict[str, str], dict[str, Labels]]:
    """Texts by name, and the labels of the `Untrusted` around each or around them all."""
    whole = Intake()
    if not isinstance(given, Mapping) and not isinstance(given := whole.unwrap(given), Mapping):
        raise WrongType(f"texts must be a dict, not a {type(given).__name__}. Each needs a name to be cited by.")
    texts, labels = {}, {}
    for name, text in given.items():
        intake = Intake()
        texts[checked_name(name, "text's name")] = text = intake.unwrap(text)
        check_text(f"The text {name!r}", text)
        labels[name] = whole.labels.union(intake.labels)
    return texts, labels


def unwrapped(what: str, value: Any) -> str:
    """A text without any `Untrusted` around it, which then labels the running thread if there is one."""
    intake = Intake()
    text: str = intake.unwrap(value)
    check_text(what, text)
    if (scope := current.get()) is not None:
        scope.mark(intake.labels)
    return text


def check_text(what: str, value: object) -> None:
    """Raise unless `value` is a string."""
    if not isinstance(value, str):
        raise WrongType(f"{what} must be a string, not a {type(value).__name__}.")
