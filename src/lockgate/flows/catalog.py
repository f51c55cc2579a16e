"""The components that flows can use: Lockgate's own, and those of the installed packages that the operator lists."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from importlib import import_module, metadata
from types import ModuleType
from typing import Any

from lockgate.core import settings
from lockgate.core.errors import UsageError, describe
from lockgate.flows.component import Component

ENTRY_POINTS = "lockgate.components"


class Catalog(Mapping[str, type[Component]]):
    """The components that a flow may use, by their `type`. Give one to a `FlowHost`."""

    def __init__(self, components: Iterable[type[Component]]) -> None:
        self._by_type: dict[str, type[Component]] = {}
        for cls in components:
            if not isinstance(getattr(cls, "type", None), str):
                raise UsageError(f"The component {cls.__name__} has no type. Give it one, as in type = 'acme.mail'.")
            if (other := self._by_type.setdefault(cls.type, cls)) is not cls:
                raise UsageError(
                    f"{other.__module__} and {cls.__module__} both have a component {cls.type!r}. Rename the second."
                )

    def __getitem__(self, name: str) -> type[Component]:
        return self._by_type[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_type)

    def __len__(self) -> int:
        return len(self._by_type)

    @staticmethod
    def installed() -> Catalog:
        """Lockgate's own components, and those of the packages that the settings list. No other is imported."""
        return _catalog(settings.current().flows.components)

    def plus(self, *components: type[Component]) -> Catalog:
        """These components and some more."""
        return Catalog([*self.values(), *components])


@lru_cache(maxsize=4)
def _catalog(packages: tuple[str, ...]) -> Catalog:
    own = _components_in(import_module("lockgate.flows.components"))
    return Catalog([*own, *(cls for name in packages for cls in _load(name))])


def _load(package: str) -> list[type[Component]]:
    where = f"flows.components in {settings.file()}"
    try:
        points = metadata.distribution(package).entry_points.select(group=ENTRY_POINTS)
    except metadata.PackageNotFoundError:
        raise UsageError(f"The package {package!r} is not installed. Install it, or take it out of {where}.") from None
    if not points:
        raise UsageError(f"The package {package!r} has no entry point in {ENTRY_POINTS!r}. Take it out of {where}.")
    try:
        return [cls for point in points for cls in _offered_by(point)]
    except Exception as error:
        raise UsageError(f"Cannot load {package!r} ({describe(error)}). Fix it, or take it out of {where}.") from error


def _offered_by(point: metadata.EntryPoint) -> list[type[Component]]:
    if not (found := _components_in(point.load())):
        raise UsageError(f"{point.value} is not a Component that has a `type`, or a module of them")
    for cls in found:
        cls.signature()  # Its mistakes are the package's, and not those of the first flow to use it.
    return found


def _components_in(source: Any) -> list[type[Component]]:
    """A class, or those of a module that have a type."""
    found = vars(source).values() if isinstance(source, ModuleType) else [source]
    return [cls for cls in found if isinstance(cls, type) and issubclass(cls, Component) and "type" in vars(cls)]
