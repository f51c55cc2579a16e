"""What to serve, as a command line or a `langgraph.json` names it."""

from __future__ import annotations

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from lockgate.core.errors import LockgateWarning, UsageError
from lockgate.core.loading import load_object, no_such_file
from lockgate.core.store import BaseStore
from lockgate.journal.journal import Journal
from lockgate.memory.journal_store import JournalStore, store_of
from lockgate.server.targets import Served, Target, target_of

_NAME = re.compile(r"\w[\w.-]{0,63}")
# The rest of these say how LangGraph builds its own images.
_KNOWN = {"graphs", "auth", "env", "dependencies", "store"}
_KNOWN |= {"$schema", "python_version", "image_distro", "pip_installer", "dockerfile_lines", "base_image"}


@dataclass(frozen=True, slots=True)
class Project:
    """Where each served thing is defined. It is plain data, so that a worker can be told it.

    A reference is `FILE.py:NAME` or `MODULE:NAME` after a folder, which is where it is looked for. One that
    `is_quiet` shows no warnings while it loads, because the process that started this one has shown them.
    """

    graphs: dict[str, tuple[str, str]]
    descriptions: dict[str, str] = field(default_factory=dict)
    auth: tuple[str, str] | None = None
    paths: Sequence[str] = ()
    index: dict[str, Any] | None = None
    is_quiet: bool = False
    flows: dict[str, str] = field(default_factory=dict)
    """The path of each flow's file."""

    @property
    def folders(self) -> set[str]:
        """Where its code is."""
        sources = [(folder, where.rpartition(":")[0]) for folder, where in self.graphs.values()]
        files = {str(Path(folder, source).resolve().parent) for folder, source in sources if source.endswith(".py")}
        return (
            files | {folder for folder, _ in sources} | set(self.paths) | set(map(os.path.dirname, self.flows.values()))
        )

    def load(self, journal: Journal) -> tuple[dict[str, Target], BaseStore]:
        """Import the application. Gives its targets by name, and the store that the server offers."""
        with _unwarned() if self.is_quiet else nullcontext():
            return self._load(journal)

    def _load(self, journal: Journal) -> tuple[dict[str, Target], BaseStore]:
        sys.path[:0] = [path for path in self.paths if path not in sys.path]
        store = store_of(journal) if self.index is None else JournalStore(journal, index=self._index())
        targets = {}
        for name, (folder, reference) in self.graphs.items():
            found = load_object(reference, Path(folder))
            served = found if isinstance(found, Served) else Served(found)
            served = replace(served, description=served.description or self.descriptions.get(name))
            targets[name] = target_of(name, served, journal, store)
        return targets, store

    def _index(self) -> Any:
        index = dict(self.index or {})
        if ".py:" in str(index.get("embed")):
            index["embed"] = load_object(index["embed"], Path(self.paths[0]))
        return index


@contextmanager
def _unwarned() -> Iterator[None]:
    """Unlike `catch_warnings`, it keeps the filters and the handler that the application sets meanwhile."""
    show, is_quiet = warnings.showwarning, True

    def show_later_ones(*args: Any, **kwargs: Any) -> None:
        if not is_quiet:
            show(*args, **kwargs)

    warnings.showwarning = show_later_ones
    try:
        yield
    finally:
        is_quiet = False


def describe(targets: Sequence[str], config: Path | None = None, auth: str | None = None) -> Project:
    """The project of a command line. A target is `app.py:agent` or `flow.json`, after `NAME=` to call it otherwise."""
    project, here = _from_file(config) if config else Project({}), os.getcwd()
    for target in targets:
        name, is_named, reference = target.partition("=")
        is_flow = target.lower().endswith(".json")
        if not is_named:
            name, reference = (
                re.sub(r"[^\w.-]+", "_", Path(target).stem) if is_flow else target.rpartition(":")[2],
                target,
            )
        if name in project.graphs or name in project.flows:
            raise UsageError(f"Two targets are called {name!r}. Give one another name, as in other={reference}.")
        if is_flow:
            project.flows[name] = os.path.abspath(reference)
        else:
            project.graphs[name] = here, reference
    if config and not (project.graphs or project.flows):
        raise UsageError(f'There is nothing to serve in {config}. Name an agent in its "graphs", or leave it out.')
    for _, reference in project.graphs.values():
        if ":" not in reference:
            raise UsageError(f"{reference!r} names nothing. Write FILE.py:NAME or MODULE:NAME, as in app.py:agent.")
    for name in (*project.graphs, *project.flows):
        if not _NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot name an assistant. Use up to 64 letters, digits, '_', '.' and '-'.")
    return replace(project, auth=(here, auth)) if auth else project


def _from_file(path: Path) -> Project:
    """Also puts the file's `env` in the environment, where that has no such variable yet."""
    data, folder = _read(path), str(path.resolve().parent)

    def part(value: Any, key: str, kind: Any, example: str) -> Any:
        if not isinstance(value, kind):
            raise UsageError(f'In {path}, "{key}" should look like {example}.')
        return value

    for key in sorted(data.keys() - _KNOWN):
        warnings.warn(f'"{key}" in {path} has no effect here. See docs/server.md.', LockgateWarning, stacklevel=1)
    graphs, descriptions = {}, {}
    for name, entry in part(data.get("graphs"), "graphs", dict, '{"agent": "./app.py:agent"}').items():
        entry = entry if isinstance(entry, dict) else {"path": entry}
        graphs[name] = folder, part(entry.get("path"), f"graphs.{name}", str, '"./app.py:agent"')
        descriptions[name] = part(entry.get("description", ""), "description", str, '"Answers questions"')
    auth = None
    if (hooks := data.get("auth")) is not None:
        example = '{"path": "./auth.py:auth"}'
        auth = folder, part(part(hooks, "auth", dict, example).get("path"), "auth", str, example)
    needs = part(data.get("dependencies", []), "dependencies", list, '["."]')
    local = [Path(folder, need) for need in needs if isinstance(need, str) and need.startswith(".")]
    paths = [str(one.resolve()) for root in local for one in (root, root / "src") if os.path.isdir(one)]
    store = part(data.get("store") or {}, "store", dict, '{"index": {"embed": "openai:MODEL", "dims": 1536}}')
    index = part(store.get("index"), "store.index", dict | None, '{"embed": "openai:MODEL", "dims": 1536}')
    _set_environment(part(data.get("env") or {}, "env", str | dict, '".env"'), Path(folder))
    return Project(graphs, {k: v for k, v in descriptions.items() if v}, auth, [folder, *paths], index)


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise no_such_file(path)
    try:
        data = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}, is not JSON: {error.msg}. Fix it, and try again.") from None
    except (ValueError, RecursionError, OSError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Save it as JSON in UTF-8.") from None
    if not isinstance(data, dict):
        raise UsageError(f'{path} should hold an object, as in {{"graphs": {{"agent": "./app.py:agent"}}}}.')
    return data


def _set_environment(env: str | dict[str, Any], folder: Path) -> None:
    if isinstance(env, str):
        if not os.path.isfile(file := folder / env):  # Such files are seldom deployed.
            warnings.warn(f"There is no {file}, so no variables are read from it.", LockgateWarning, stacklevel=1)
            return
        with file.open("rb") as raw:
            encoding = "utf-16" if raw.read(2) in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        try:
            env = dict(dotenv_values(file, encoding=encoding))
        except UnicodeError:
            raise UsageError(f"Cannot read {file}. Save it in UTF-8.") from None
    for name, value in env.items():
        try:
            if value is not None:
                os.environ.setdefault(name, str(value))
        except (ValueError, OSError) as error:
            raise UsageError(f'The variable {name!r} from "env" cannot be set: {error}. Fix it there.') from None
