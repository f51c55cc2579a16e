"""A flow that the operator serves from its file."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.flows.format import Flow
from lockgate.flows.host import FileStore, FlowHost, FoundFlow
from lockgate.flows.local import host_for, key_for
from lockgate.flows.runner import compile_flow
from lockgate.flows.standing import StandingGrants
from lockgate.flows.values import File
from lockgate.gate.grants import Grant
from lockgate.journal.journal import Journal
from lockgate.server.flows.uploads import Uploads
from lockgate.server.running.files import Files
from lockgate.server.targets import Target, target_of


class ServedFile:
    """The file is read once, at the start. Its `target` has no standing grants, which differ from run to run."""

    def __init__(self, name: str, path: str, journal: Journal, store: BaseStore, files: Files) -> None:
        self._name, self._path, self._flow = name, path, Flow.load(path)
        self._journal, self._store, self._files = journal, store, files
        self.target = self._compile(self._host(None), ())

    def to_run(self, user: User, tweaked: Iterable[str]) -> Target:
        """The flow with the standing grants that hold now."""
        if next(self.target.graph.plan.all_tools(), None) is None:
            return self.target
        host, standing, tweaks = self._host(user.tenant), StandingGrants(self._journal), dict.fromkeys(tweaked, True)
        grants = standing.current(key_for(self._path), self._flow, host=host, tenant=user.tenant, tweaks=tweaks)
        return self._compile(host, grants)

    def _compile(self, host: FlowHost, grants: Iterable[Grant]) -> Target:
        compiled = compile_flow(self._flow, host=host, name=self._name, journal=self._journal, grants=grants)
        return target_of(self._name, compiled, self._journal, self._store)

    def _host(self, tenant: str | None) -> FlowHost:
        return self._narrowed(self._flow, host_for(self._path, journal=self._journal, tenant=tenant))

    def _narrowed(self, flow: Flow, local: FlowHost) -> FlowHost:
        texts = (value for node in flow.nodes for value in node.values.values() if isinstance(value, str))
        typed = {line.strip() for text in texts for line in text.splitlines()}
        return replace(local, files=_Beside(self._files, local.files, typed), flows=partial(self._sub_flow, local))

    def _sub_flow(self, local: FlowHost, ref: str) -> FoundFlow:
        found = local.flows(ref)
        return found._replace(host=self._narrowed(found.flow, found.host))


class _Beside(Uploads):
    """Of the flow's folder, only the files that are `typed` into it. A caller must not get to name the others."""

    def __init__(self, stored: Files, folder: FileStore, typed: Collection[str]) -> None:
        super().__init__(stored, {})
        self._folder, self._typed = folder, typed

    def find(self, user: User, ref: str) -> File:
        return replace(self._folder.find(user, ref), ref=ref) if ref in self._typed else super().find(user, ref)

    def read(self, user: User, file: File) -> bytes:
        return self._folder.read(user, file) if file.ref in self._typed else super().read(user, file)
