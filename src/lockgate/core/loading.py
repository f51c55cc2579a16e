"""Imports the application's code that a command or a suite names, and says where it goes wrong."""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.tracebacks import locate


def load_object(reference: str, folder: Path) -> Any:
    """What `app.py:name` or `package.module:name` names, as seen from `folder`."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise UsageError(f"{reference!r} names nothing. Write FILE.py:NAME or MODULE:NAME, as in app.py:agent.")
    module = load_module(source, folder)
    if not hasattr(module, name):
        raise UsageError(
            f"{source} has no {name!r}.{did_you_mean(name, vars(module)) or ' Define it at the top level.'}"
        )
    return getattr(module, name)


def load_module(source: str, folder: Path, offer: str = "") -> ModuleType:
    """A module, by its file or its name. Every failure is a `UsageError`, which ends in `offer` if the code raised."""
    is_file = source.endswith(".py") or not all(part.isidentifier() for part in source.split("."))
    path = folder / Path(source).expanduser()
    if is_file and not path.is_file():
        raise no_such_file(path)
    try:
        return _import_file(path.resolve()) if is_file else _import(source, folder.resolve())
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}.") and not is_file:
            fix = "Install it, run from its folder, or name a file: app.py:agent."
            raise UsageError(f"There is no module {error.name!r}. {fix}") from error
        raise UsageError(f"Cannot load {source}: {locate(error)} Fix that, and try again. {offer}".strip()) from error


def no_such_file(path: Path) -> UsageError:
    """The error for a file that is not there."""
    nearest = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
    return UsageError(f"There is no file {path.absolute()}. Check the path.{nearest}")


def _import(name: str, root: Path) -> ModuleType:
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """Import a file once, under the name that its neighbours would import it by, so that they share its objects."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if len(parts) > 1 and path.stem.isidentifier() and _is_from(module := _import(".".join(parts), root), path):
        return module
    name = path.stem
    if name in sys.stdlib_module_names or (name in sys.modules and not _is_from(sys.modules[name], path)):
        name += "_" + hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_from(module: ModuleType, path: Path) -> bool:
    return Path(getattr(module, "__file__", None) or "").resolve() == path
