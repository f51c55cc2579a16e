"""Finds the suites in a YAML or a Python file."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra
from lockgate.core.loading import load_module, load_object, no_such_file
from lockgate.evals.suite import Suite

_YAML = (".yaml", ".yml", ".json")


def load_suite(source: str | os.PathLike[str]) -> Suite:
    """The suite in a YAML file, or the one that `evals.py`, `evals.py:NAME` or `package.module:NAME` holds."""
    suite, *others = load_suites(source)
    if others:
        raise UsageError(f"{source} has {len(others) + 1} suites. Name one, as in {source}:NAME.")
    return suite


def load_suites(source: str | os.PathLike[str]) -> list[Suite]:
    """All the suites there. One that names no recording keeps it beside its file, in NAME.recording."""
    text, path = os.fspath(source), Path(source).expanduser()
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name the files in it, as in {path / '*.yaml'}.")
    if path.suffix.lower() in _YAML:
        if not path.is_file():
            raise no_such_file(path)
        with needs_extra("evals", "A suite in YAML"):
            from lockgate.evals.files.suites import read_suite
        return [read_suite(path)]
    if path.is_file() and path.suffix != ".py":
        raise UsageError(f"{path} is neither YAML nor Python. End its name in .yaml or .py.")
    where, _, name = text.rpartition(":")
    if where and name.isidentifier():
        if not isinstance(found := load_object(text, Path()), Suite):
            raise UsageError(f"{text} is of type {type(found).__name__}, not a Suite. Name it as a suite's `target`.")
    else:
        where, name = text, ""
    module = load_module(where, Path())
    suites = {key: value for key, value in vars(module).items() if isinstance(value, Suite) and name in ("", key)}
    if not suites:
        raise UsageError(f"{text} has no suite. Define one at its top level: suite = Suite(agent, [Case(...)]).")
    return [_placed(suite, key, Path(module.__file__ or where)) for key, suite in suites.items()]


def _placed(suite: Suite, variable: str, file: Path) -> Suite:
    stem = file.stem if variable == "suite" else f"{file.stem}.{variable}"
    name = stem if suite.name == Suite.name else suite.name
    return replace(suite, name=name, recording=suite.recording or file.with_name(f"{stem}.recording"))
