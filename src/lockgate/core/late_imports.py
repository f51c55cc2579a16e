"""Notices a library that is imported only once a run is under way, so that its calls still come to the gate.

The adapters are not loaded during the import itself. They import much of the library, and so could deadlock with a
node that is importing another part of it, or finish after that node has made its call. Instead, each method that
they will wrap is made to load them first.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_originals: dict[Any, Any] = {}


class Watcher:
    """An import hook. `doors` gives, by module, a class and those of its methods that call `load` before all else."""

    def __init__(self, doors: Mapping[str, tuple[str, Sequence[str]]], load: Callable[[], None]) -> None:
        self._doors, self._load = doors, load

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """What the other finders make of a watched module, with a loader that also guards it."""
        if name not in self._doors:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, Watcher))
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None:
            spec.loader = _Loader(spec.loader, self._guard)
        return spec  # type: ignore[no-any-return]

    def _guard(self, module: ModuleType) -> None:
        owner, names = self._doors[module.__name__]
        cls = getattr(module, owner)
        for name in names:
            setattr(cls, name, _loading_first(cls, name, self._load))


class _Loader:
    def __init__(self, inner: Any, then: Callable[[ModuleType], None]) -> None:
        self._inner, self._then = inner, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._inner
        self._inner.exec_module(module)
        self._then(module)


def _loading_first(cls: type, name: str, load: Callable[[], None]) -> Any:
    original = getattr(cls, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        load()
        return getattr(cls, name)(*args, **kwargs)

    async def amethod(*args: Any, **kwargs: Any) -> Any:
        return await method(*args, **kwargs)

    guard = functools.wraps(original)(amethod if inspect.iscoroutinefunction(original) else method)
    _originals[guard] = original
    return guard


def unguarded(method: Any) -> Any:
    """A method as its library wrote it. The adapters must put their own in the place of each that was guarded."""
    return _originals.get(method, method)
