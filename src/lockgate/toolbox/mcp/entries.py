"""An extension as the lock records it: where it comes from, what it may reach, and what was approved."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, ValidationError

from lockgate.core import lock, settings
from lockgate.core.errors import LockgateError, UsageError, did_you_mean
from lockgate.core.hosts import named_hosts
from lockgate.gate.decision import Effect
from lockgate.isolation.http.client import checked_url
from lockgate.toolbox.mcp.errors import ExtensionNotFound

SECTION = "extensions"

Definitions: TypeAlias = dict[str, dict[str, Any]]
"""Tools by the server's name for them, each whole, as the server lists it."""

_Word: TypeAlias = Annotated[str, Field(pattern=r"^[^\x00]*$")]
"""What the system may be handed: a path, an argument or a variable."""

NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")


class _Part(BaseModel):
    # A field that this version does not know may be a restriction, so it is not skipped.
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(_Part):
    """What was asked for. `where` is a pinned package, a path or a URL.

    `command` is a local server's whole command, or the arguments of a package's `program`.
    """

    kind: Literal["pypi", "npm", "local", "http"]
    where: _Word
    program: str | None = None
    command: tuple[_Word, ...] = ()


class Permissions(_Part):
    """All that a server gets. `values` and `secrets` are by variable, or for an HTTP server by header."""

    read: tuple[_Word, ...] = ()
    write: tuple[_Word, ...] = ()
    hosts: tuple[str, ...] = ()
    internal_hosts: tuple[str, ...] = ()
    values: dict[str, str] = {}
    secrets: dict[str, str] = {}
    memory_mb: StrictInt = Field(default=1024, gt=0)


class Package(_Part):
    """An installed package, and the hash of the archive that it came in."""

    version: str
    hash: str


class Code(_Part):
    """The files that Lockgate keeps for a server. `sha256` covers all of them, and `command` starts it."""

    folder: Annotated[str, Field(pattern=r"^[\w-]+$")]
    sha256: str
    files: StrictInt
    command: tuple[_Word, ...] = Field(min_length=1)
    python: str | None = None
    packages: dict[str, Package] = {}

    @property
    def path(self) -> Path:
        """Where the files are."""
        return code_folder() / self.folder / "code"


class Accepted(_Part):
    """What the operator says that a tool does."""

    effect: Effect
    to: tuple[str, ...] = ()
    private: StrictBool = True


class Disabled(_Part):
    """What was found to have changed, and how."""

    what: Literal["code", "tool definitions"]
    diff: str


class Entry(_Part):
    """An extension. `approval` is an id that each approval renews."""

    source: Source
    permissions: Permissions
    code: Code | None = None
    tools: Definitions = {}
    tools_sha256: str = ""
    accepted: dict[str, Accepted] = {}
    approval: str = ""
    approved_by: str = ""
    approved_at: str = ""
    disabled: Disabled | None = None

    @property
    def has_network(self) -> bool:
        """Whether what it is told can leave this machine."""
        return self.source.kind == "http" or bool(self.permissions.hosts or self.permissions.internal_hosts)

    def suggested_effect(self, tool: str) -> Effect | None:
        """The effect that a tool's annotations claim. It is only ever shown."""
        hints = self.tools[tool].get("annotations", {})
        if hints.get("readOnlyHint"):
            return "fetch" if self.has_network else "read"
        if hints.get("destructiveHint") is False:
            return "send" if self.has_network else "write"
        return "irreversible" if hints.get("destructiveHint") else None


def code_folder() -> Path:
    """Where extensions are installed."""
    return settings.state_folder() / "extensions"


def digest(value: object) -> str:
    """The SHA-256 of JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def checked_name(name: str) -> str:
    """Return `name` if it can name an extension."""
    if not NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name an extension. The name comes first, and is up to 32 small letters, digits, "
            "'_' or '-', as in `lockgate extensions add time PACKAGE==VERSION`."
        )
    return name


def names() -> list[str]:
    """The extensions in the lock."""
    return sorted(lock.read(SECTION))


def load(name: str) -> Entry:
    """An extension's entry. Raises `ExtensionNotFound`."""
    return _entry_in(lock.read(SECTION), name)


def standing_approvals() -> set[str]:
    """The approvals of the extensions that are enabled. With a lock that cannot be read, there are none."""
    try:
        stored = [entry for entry in lock.read(SECTION).values() if isinstance(entry, dict)]
    except lock.LockError:
        return set()
    return {str(entry.get("approval")) for entry in stored if not entry.get("disabled")}


def keep(name: str, successor: Callable[[Entry | None], Entry]) -> str | None:
    """Put in the lock what `successor` makes of the entry that stands there. Gives the folder of that one."""
    with lock.editing(SECTION) as entries:
        replaced = entries.get(name)
        entries[name] = _stored(successor(_entry_in(entries, name) if name in entries else None))
    return _folder_of(replaced)


def drop(name: str) -> str | None:
    """Take an entry out of the lock, also a damaged one. Gives its folder."""
    with lock.editing(SECTION) as entries:
        _check_known(entries, name)
        return _folder_of(entries.pop(name))


@contextmanager
def changing(name: str) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """An entry as it stands, and a dict for the fields to change. No other writer comes in between."""
    changes: dict[str, Any] = {}
    with lock.editing(SECTION) as entries:
        yield (entry := _entry_in(entries, name)), changes
        entries[name] = _stored(entry.model_copy(update=changes))


def _stored(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(mode="json", exclude_defaults=True)


def _folder_of(stored: Any) -> str | None:
    try:
        return Code.model_validate(stored["code"]).folder
    except (KeyError, TypeError, ValidationError):
        return None


def _check_known(entries: lock.Section, name: str) -> None:
    if not isinstance(name, str) or name not in entries:
        raise ExtensionNotFound(
            f"There is no extension {name!r}. Add it with `lockgate extensions add`.{did_you_mean(name, entries)}"
        )


def _is_whole(entry: Entry) -> bool:
    """Whether its parts agree. Raises if a URL or a host is none."""
    named_hosts([*entry.permissions.hosts, *entry.permissions.internal_hosts])
    if is_http := entry.source.kind == "http":
        checked_url(entry.source.where)
    has_its_tools = entry.tools_sha256 == digest(entry.tools) and entry.accepted.keys() <= entry.tools.keys()
    return has_its_tools and (entry.code is None) == is_http


def _entry_in(entries: lock.Section, name: str) -> Entry:
    _check_known(entries, name)
    try:
        entry = Entry.model_validate(entries[name])
        if _is_whole(entry):
            return entry
    except (ValidationError, LockgateError):
        pass
    raise lock.LockError(
        f"The lock's entry for the extension {name} is damaged. Run `lockgate extensions remove {name}`, "
        "and add it again."
    )
