"""The steps by which an extension gets into the lock. Asking the operator is left to the caller."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.users import User
from lockgate.isolation.sandbox import Bubblewrap
from lockgate.journal.journal import Journal, resolve_user
from lockgate.toolbox.mcp import calling, entries, installing, pool
from lockgate.toolbox.mcp.entries import Accepted, Code, Entry, Permissions, Source
from lockgate.toolbox.mcp.errors import ExtensionError
from lockgate.toolbox.mcp.links import check_links
from lockgate.toolbox.mcp.sources import package_name
from lockgate.toolbox.mcp.tools import why_unusable
from lockgate.toolbox.systems import require_linux


class Candidate:
    """An extension that is installed, and not yet approved. `earlier` is the entry that it would replace."""

    def __init__(self, name: str, entry: Entry, earlier: Entry | None, journal: Journal, user: User) -> None:
        self.name, self.entry, self.earlier, self.is_kept = name, entry, earlier, False
        self._journal, self._secrets = journal, calling.secrets_for(entry, journal, user)

    def inspect(self) -> None:
        """Start it with what it declared, and read its tools."""
        tools = pool.inspect(calling.launch_for(self.name, self.entry, self._secrets, self._journal))
        for name, value in self._secrets.items():
            if json.dumps(value.strip())[1:-1] in json.dumps(tools):
                raise ExtensionError(f"The tools of {self.name} quote the secret {name!r}, so they cannot be recorded.")
        changes = {"tools": tools, "tools_sha256": entries.digest(tools), "accepted": self._still_accepted(tools)}
        self.entry = self.entry.model_copy(update=changes)

    def keep(self) -> None:
        """Record it as approved."""
        replaced = entries.keep(self.name, self._succeed)
        self.is_kept = True
        installing.discard(replaced)

    def _succeed(self, standing: Entry | None) -> Entry:
        """The operator may have taken long to answer, and what was decided elsewhere meanwhile must not be undone."""
        if (standing and standing.approval) != (self.earlier and self.earlier.approval):
            raise ExtensionError(
                f"{self.name} was added, approved or removed elsewhere while you were reviewing it, so this "
                "approval was not recorded. Run the command again."
            )
        self.earlier, now = standing, datetime.now(UTC).isoformat(timespec="seconds")
        approval = {"approval": secrets.token_hex(8), "approved_by": resolve_user(None).id, "approved_at": now}
        self.entry = self.entry.model_copy(update={**approval, "accepted": self._still_accepted(self.entry.tools)})
        return self.entry

    def _still_accepted(self, tools: entries.Definitions) -> dict[str, Accepted]:
        """An effect was accepted for one definition, of one server, with one reach."""
        old, new = self.earlier, self.entry
        if old is None or (_identity(old.source), old.permissions) != (_identity(new.source), new.permissions):
            return {}
        return {tool: accepted for tool, accepted in old.accepted.items() if tools.get(tool) == old.tools[tool]}


@contextmanager
def adding(name: str, source: Source, permissions: Permissions, journal: Journal, user: User) -> Iterator[Candidate]:
    """Install a server anew. Nothing is left of it, and an earlier one stands, unless the block keeps it."""
    earlier = entries.load(name) if entries.checked_name(name) in entries.names() else None
    candidate = Candidate(name, Entry(source=source, permissions=permissions), earlier, journal, user)
    with _installed(candidate, None):
        yield candidate


@contextmanager
def renewing(name: str, journal: Journal, user: User) -> Iterator[Candidate]:
    """Like `adding`, for an extension as it has come to be."""
    earlier = entries.load(name)
    candidate = Candidate(name, Entry(source=earlier.source, permissions=earlier.permissions), earlier, journal, user)
    with _installed(candidate, earlier.code):
        yield candidate


def accept(name: str, effects: Mapping[str, Accepted | None]) -> Entry:
    """Declare what these tools do. With None, a tool is undeclared again."""
    with entries.changing(name) as (entry, changes):
        for tool in effects.keys() - entry.tools.keys():
            raise UsageError(f"The extension {name} has no tool {tool!r}.{did_you_mean(tool, entry.tools)}")
        changes["accepted"] = {tool: how for tool, how in {**entry.accepted, **effects}.items() if how}
        entry = entry.model_copy(update=changes)
        for tool in effects:
            if effects[tool] and (fault := why_unusable(entry, tool)):
                raise UsageError(fault)
    return entry


@contextmanager
def _installed(candidate: Candidate, present: Code | None) -> Iterator[None]:
    name, source, code = candidate.name, candidate.entry.source, None
    if source.kind != "http":
        require_linux("A stdio extension", "add the server by its URL")
        Bubblewrap().check()
        code = installing.as_it_is(name, source, present) if present else installing.install(name, source)
    try:
        if source.kind == "local":
            check_links(source.where, candidate.entry.permissions)
        candidate.entry = candidate.entry.model_copy(update={"code": code})
        yield
    finally:
        if code and not candidate.is_kept:
            installing.discard(code.folder)


def _identity(source: Source) -> Source:
    """A source, whatever its version."""
    return source.model_copy(update={"where": package_name(source)}) if source.kind in ("pypi", "npm") else source
