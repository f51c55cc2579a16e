"""Lets other libraries' objects stand in for Lockgate's own. The code that knows them is in `compat`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, Literal, Protocol, TypeAlias

from lockgate.core.late_imports import Watcher

Kind: TypeAlias = Literal["message", "model", "tool", "node", "function", "contents"]
"""What an adapter makes of an object. Its `contents` are the application's functions and classes within it."""

LIBRARIES = {"langchain_core": "lockgate.compat.langchain"}
"""The module that registers each library's adapters."""

_DOORS = {
    "langchain_core.tools.base": ("BaseTool", ["run", "arun"]),
    "langchain_core.language_models.chat_models": (
        "BaseChatModel",
        ["generate", "agenerate", "stream", "astream", "stream_events", "astream_events", "_convert_input"],
    ),
}
"""The methods that the adapters put the gate in front of."""

around_graphs: Callable[[], AbstractContextManager[None]] = nullcontext
"""What each graph runs within."""

_adapters: dict[Kind, dict[type, Callable[..., Any]]] = {}


class Foreign(Protocol):
    """Another library's model or tool, to a type checker."""

    @property
    def invoke(self) -> Callable[..., Any]: ...


def register(kind: Kind, cls: type, convert: Callable[..., Any]) -> None:
    """Have `convert` turn instances of `cls` into Lockgate's own `kind` of thing."""
    _adapters[kind] = {**_adapters.get(kind, {}), cls: convert}


def load() -> None:
    """Register the adapters of the libraries that the application has imported. No other library is imported."""
    for library, module in LIBRARIES.items():
        if sys.modules.get(library) is not None:
            import_module(module)


def adapter(kind: Kind, cls: type) -> Callable[..., Any] | None:
    """The function that turns an instance of `cls` into a `kind`, if there is one."""
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] in LIBRARIES:
            if kind not in _adapters:
                load()
            if convert := _adapters.get(kind, {}).get(base):
                return convert
    return None


sys.meta_path.insert(0, Watcher(_DOORS, load))
