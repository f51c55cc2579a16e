"""Where the flow that the Assistant works on is kept, and one such place: a file."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lockgate.core.errors import OutsideRun, ToolError
from lockgate.core.files import whole_file
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.reading import MAX_BYTES
from lockgate.flows.standing import StandingGrants
from lockgate.gate.parameters import Context
from lockgate.gate.scope import current
from lockgate.journal.journal import Journal

KEPT_VERSIONS = 50


class Draft(NamedTuple):
    """A flow as it is kept. `key` tells it from all others, as for its standing grants."""

    key: str
    flow: Flow
    version: str


class Outdated(ToolError):
    """A flow is no longer at the version that a change was made for."""

    def __init__(
        self, message: str = "The flow has changed meanwhile, so it was left alone. Read it again.", /
    ) -> None:
        super().__init__(message)


class Drafts(Protocol):
    """Keeps flows. `ctx` says whose run it is and on which thread, and so which flow is meant.

    Each method raises `ToolError` for a user who may not edit that flow. A write compares `base` with the flow's
    version and stores in one step, or raises `Outdated`. It also ends the standing grants of the nodes that it changes.
    """

    def load(self, ctx: Context[Any]) -> Draft:
        """The flow as it is now."""

    def save(self, ctx: Context[Any], flow: Flow, base: str) -> None:
        """Put `flow` in the place of the version `base`."""

    def restore(self, ctx: Context[Any], version: str, base: str) -> None:
        """Put an earlier version in the place of the version `base`."""


class FlowFile:
    """One flow's file, which need not exist yet. The journal keeps the last versions that were replaced."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()

    def load(self, ctx: Context[Any]) -> Draft:
        """The flow in the file, or an empty one."""
        raw = self._read()
        return Draft(str(self.path), self._flow(raw), _version(raw))

    def save(self, ctx: Context[Any], flow: Flow, base: str) -> None:
        """Write `flow`, if the file is still at the version `base`."""
        self._replace(ctx, flow.to_json().encode(), base)

    def restore(self, ctx: Context[Any], version: str, base: str) -> None:
        """Bring an earlier version back, byte for byte, if the file is still at the version `base`."""
        raw = run_journal().rows(self._history, user=ctx.user).get(version) if version else None
        if version and raw is None:
            raise ToolError(f"That version of {self.path.name} is gone. Only the last {KEPT_VERSIONS} are kept.")
        self._replace(ctx, raw, base)

    @property
    def _history(self) -> str:
        return f"flows/versions/{_version(os.fsencode(self.path))}"

    def _read(self) -> bytes | None:
        if not self.path.exists():
            return None
        if not self.path.is_file():
            raise ToolError(f"{self.path} is not a file. Name the flow's .json file.")
        with self._explained("read"), self.path.open("rb") as file:
            return file.read(MAX_BYTES + 1)

    def _flow(self, raw: bytes | None) -> Flow:
        if raw is None:
            return Flow.model_validate({"name": self.path.stem[:200]})
        return Flow.from_json(raw, name=self.path.name)

    def _replace(self, ctx: Context[Any], raw: bytes | None, base: str) -> None:
        journal = run_journal()
        rows = journal.rows(self._history, user=ctx.user)
        if (old := self._at(base)) is not None:  # Committed first, so that a crash cannot lose it.
            with rows.alone(durable=True):
                kept = [*(version for version in rows.get("order") or () if version != base), base]
                rows.write({**dict.fromkeys(kept[:-KEPT_VERSIONS]), base: old, "order": kept[-KEPT_VERSIONS:]})
        flows, standing = [self._flow(old), self._flow(raw)], StandingGrants(journal)
        with rows.alone(durable=True), self._explained("write"):
            self._at(base)
            for flow in flows:
                standing.saved(str(self.path), flow, host=FlowHost(), tenant=ctx.user.tenant, by=ctx.user)
            if raw is None:
                self.path.unlink()
                return
            with whole_file(self.path, private=False, durable=True) as file:
                if old is not None:
                    os.chmod(file.name, self.path.stat().st_mode)
                file.write(raw)

    def _at(self, version: str) -> bytes | None:
        if _version(raw := self._read()) != version:
            raise Outdated
        return raw

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ToolError(f"Cannot {verb} {self.path}: {error.strerror}. Check the path.") from None


def run_journal() -> Journal:
    """The journal of the run that is under way."""
    if (scope := current.get()) is None or scope.run.journal is None:
        raise OutsideRun("The Assistant's tools work only in its runs. Give the Assistant a request.")
    return scope.run.journal


def _version(raw: bytes | None) -> str:
    return "" if raw is None else hashlib.sha256(raw).hexdigest()[:32]
