"""What a flow needs from the place where it runs: files, other flows and a default model."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Protocol

from lockgate.core.errors import ToolError
from lockgate.core.model import Model
from lockgate.core.text import show_value
from lockgate.core.users import User
from lockgate.flows.catalog import Catalog
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.values import File
from lockgate.gate.grants import Grant

if TYPE_CHECKING:
    from lockgate.flows.format import Flow

MAX_FILE_BYTES = 100_000_000

_MAX_NAME_BYTES = 200
_NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|]|^[. ]|[. ]$')


class FileStore(Protocol):
    """Where a flow's files are. Each method raises `ToolError`, with the fix, for a file that the user cannot have."""

    def find(self, user: User, ref: str) -> File:
        """The file that a flow or a caller names."""

    def read(self, user: User, file: File) -> bytes:
        """Its bytes, which must still have its digest."""

    def save(self, user: User, name: str, data: bytes) -> File:
        """Keep a new file. It replaces none."""

    def remove(self, user: User, file: File) -> None:
        """Take back a `save`."""


def check_file_name(name: str) -> None:
    """Raise unless a new file can have this name on any system, and so stays in the folder that it is put in."""
    if not (name.isprintable() and 0 < len(name.encode()) <= _MAX_NAME_BYTES) or _NOT_IN_A_NAME.search(name):
        raise ToolError(
            f"{show_value(name[:100])} cannot name a file. Give a short name such as report.csv, with no folder, "
            'no dot at its start, and none of / \\ : * ? " < > |.'
        )


class _NoFiles:
    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise ToolError("This flow was given no files. Open it from its file, or compile it with FlowHost(files=...).")

    find = read = save = remove = _refuse


class FoundFlow(NamedTuple):
    """A sub-flow, as `FlowHost.flows` gives it. `key` tells it from all others, and `grants` are its standing ones."""

    key: str
    flow: Flow
    host: FlowHost
    grants: Sequence[Grant] = ()


def _no_flows(ref: str) -> FoundFlow:
    raise InvalidFlow(f"There is nowhere to look for the flow {ref!r}. Open this one from its file.")


@dataclass(frozen=True, kw_only=True)
class FlowHost:
    """A flow's surroundings: its default model, its files, its sub-flows and the components that it may use.

    Args:
        model: Serves the nodes that name none. The default is the operator's, else a provider's whose key is set.
        files: What its nodes may read, and where they save.
        flows: Finds a sub-flow by what a node calls it, or raises `InvalidFlow`.
        catalog: The components. The default is Lockgate's own, and those that the operator lists.
        is_shared: Whether its editors are others than the operator, and so must not reach the machine's own files.
    """

    model: Model | str | None = None
    files: FileStore = field(default_factory=_NoFiles)
    flows: Callable[[str], FoundFlow] = _no_flows
    catalog: Catalog = field(default_factory=Catalog.installed)
    is_shared: bool = False
