"""Pickles a call for a worker, with the code that the worker could not import."""

from __future__ import annotations

import functools
import inspect
import io
import pickle
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from lockgate.core.adapters import adapter
from lockgate.core.errors import ToolError, describe
from lockgate.core.store import BaseStore
from lockgate.gate.isolated.inside import OutOfReach
from lockgate.gate.parameters import unwrap_partial
from lockgate.gate.tools import Tool
from lockgate.journal.journal import Journal

_CACHED = type(functools.cache(int))
_registering = threading.RLock()


def wrap(name: str, call: functools.partial[Any]) -> bytes:
    """A call of the tool `name`, as bytes.

    What it uses of its own module goes with it, so the worker does not run that module, which may be a script that
    opens journals and reads keys. If some of that cannot be copied, a module that can be imported is, after all.
    """
    fn = unwrap_partial(call.func)[0]
    module = sys.modules.get(getattr(fn, "__module__", None) or "")
    try:
        with _by_value(module):
            return _pickled(call, module)
    except Exception as error:
        cause = describe(error)
    if module and module.__spec__ and module.__name__ != "__main__":
        with suppress(Exception):
            return _pickled(call, None)
    raise ToolError(
        f"{name} did not run, because it cannot be copied to its worker ({cause}). Its arguments, its context and "
        "the variables that it uses must be picklable: open connections, files and locks inside the function."
    )


@contextmanager
def _by_value(module: ModuleType | None) -> Iterator[None]:
    with _registering:  # The registry is the whole process's.
        package = module.__name__.partition(".")[0] if module else "lockgate"
        is_ours = package != "lockgate" and package not in sys.stdlib_module_names
        is_ours = is_ours and module is not None and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
        if is_ours:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            if is_ours:
                cloudpickle.unregister_pickle_by_value(module)


def _pickled(call: object, copied: ModuleType | None) -> bytes:
    parcel = io.BytesIO()
    _Pickler(parcel, copied).dump(call)
    return parcel.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, copied: ModuleType | None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._copied = copied and copied.__name__

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        # Naming one of these must neither take a key along, nor give a way around the gate.
        if issubclass(kind, Tool) or adapter("tool", kind):
            return OutOfReach, (f"The tool {value.name}",)
        if issubclass(kind, Journal | BaseStore) or hasattr(kind, "run_as_node"):
            return OutOfReach, (f"The {kind.__name__}",)
        if kind is _CACHED and value.__module__ in (self._copied, "__main__"):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if self._copied is None and inspect.isfunction(value) and (name := _name_as_tool(value)):
            return _body_of, (name,)
        return super().reducer_override(value)


def _cached(fn: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(fn)


def _name_as_tool(fn: Callable[..., Any]) -> str | None:
    """The name that a function had, if `@tool` has taken it."""
    found = getattr(sys.modules.get(fn.__module__), fn.__qualname__, None)
    return f"{fn.__module__}:{fn.__qualname__}" if isinstance(found, Tool) and found.fn is fn else None


def _body_of(name: str) -> Any:
    return pkgutil.resolve_name(name).fn
