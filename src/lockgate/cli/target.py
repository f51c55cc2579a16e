"""Loads the agent that `app.py:agent` or `package.module:agent` names."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from lockgate.agent.agent import Agent
from lockgate.cli.failures import DEBUG_OFFER, locate
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph


def load_agent(target: str) -> Agent:
    """Import the target's code, and return its agent. Every way in which that fails is a `UsageError`."""
    source, _, name = target.rpartition(":")
    if not source or not name.isidentifier():
        raise UsageError(f"{target!r} does not name an agent. Write FILE.py:NAME or MODULE:NAME, as in app.py:agent.")
    module = _load(source)
    agents = [key for key, value in vars(module).items() if isinstance(value, Agent)]
    offer = f"Its agents: {', '.join(agents)}." if agents else "Define one at its top level: agent = Agent(...)."
    if not hasattr(module, name):
        raise UsageError(f"{source} has no {name!r}. {offer}")
    found = getattr(module, name)
    if isinstance(found, StateGraph | CompiledStateGraph):
        raise UsageError(f"{target} is a graph, and must be an Agent. Run a graph from Python, with invoke(). {offer}")
    if not isinstance(found, Agent):
        raise UsageError(f"{target} is of type {type(found).__name__}, and must be an Agent. {offer}")
    return found


def _load(source: str) -> ModuleType:
    is_file = source.endswith(".py") or not all(part.isidentifier() for part in source.split("."))
    path = Path(source).expanduser()
    if is_file and not path.is_file():
        nearest = did_you_mean(source, map(str, path.parent.glob("*.py")))
        raise UsageError(f"There is no file {path.absolute()}. Check the path.{nearest}")
    try:
        return _run_file(path.resolve()) if is_file else _import(source)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}.") and not is_file:
            raise UsageError(
                f"There is no module {error.name!r}. Install it, run from its folder, or name a file: app.py:agent."
            ) from error
        raise UsageError(f"Cannot load {source}: {locate(error)} Fix that, and try again. {DEBUG_OFFER}") from error


def _run_file(path: Path) -> ModuleType:
    """Run a file as Python runs a script, but not as `__main__`, and never in place of a loaded module."""
    sys.path.insert(0, str(path.parent))
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(f"{path.stem}_app" if is_taken else path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _import(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)
