"""A flow in a local file. Its files and sub-flows are in its folder, and its standing grants in the journal."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Unpack

from lockgate.core.model import Model
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.folder import Folder
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost, FoundFlow
from lockgate.flows.runner import CompiledFlow, CompileOptions, compile_flow
from lockgate.flows.stage import Tweaks
from lockgate.flows.standing import StandingGrants
from lockgate.gate.grants import Grant
from lockgate.gate.scope import current
from lockgate.gate.stand_ins import journal_for
from lockgate.journal.journal import Journal, resolve_user


def open_flow(
    path: str | os.PathLike[str],
    *,
    model: Model | str | None = None,
    tenant: str | None = None,
    tweaks: Tweaks | None = None,
    **options: Unpack[CompileOptions],
) -> CompiledFlow:
    """A flow's file, ready to run under its standing grants. The options are those of `compile_flow`.

    Args:
        model: Serves the nodes that name none.
        tenant: Whose standing grants hold. The default is that of the journal's default user.
        tweaks: Those that its runs will be given. A standing grant does not hold for a node that they change.
    """
    flow, journal = Flow.load(path), journal_for(options.get("journal"))
    host = host_for(path, model=model, journal=journal, tenant=tenant)
    options["grants"] = [*options.get("grants", ()), *_standing(key_for(path), flow, journal, tenant, tweaks)]
    return compile_flow(flow, host=host, **options)


def host_for(
    path: str | os.PathLike[str],
    *,
    model: Model | str | None = None,
    journal: Journal | None = None,
    tenant: str | None = None,
) -> FlowHost:
    """The surroundings of the flow, or of the Python module, at `path`. It can reach nothing above its folder.

    The standing grants of its sub-flows are those in `journal` for `tenant`. The defaults are those of the run.
    """
    folder = Path(key_for(path)).parent
    return FlowHost(model=model, files=Folder(folder), flows=partial(_sub_flow, folder, model, journal, tenant))


def key_for(path: str | os.PathLike[str]) -> str:
    """What a file's standing grants are kept under."""
    return os.path.realpath(path)


def _found(folder: Path, ref: str) -> FoundFlow:
    """A sub-flow, with no grants."""
    name = ref.replace("\\", "/") + ("" if ref.lower().endswith(".json") else ".json")
    if "\0" in name or not (path := Path(key_for(folder / name))).is_relative_to(folder):
        raise InvalidFlow(f"{ref[:100]!r} is outside the flow's folder. Move it there, and name it from there.")
    return FoundFlow(str(path), Flow.load(path), _without_grants(path))


def _without_grants(path: Path) -> FlowHost:
    """Whether a grant holds can depend on sub-flows. To ask that of theirs too would have no end in a cycle."""
    return FlowHost(flows=partial(_found, path.parent))


def _sub_flow(
    folder: Path, model: Model | str | None, journal: Journal | None, tenant: str | None, ref: str
) -> FoundFlow:
    key, flow, *_ = _found(folder, ref)
    if (scope := current.get()) is not None:
        journal, tenant = journal or scope.run.journal, scope.run.user.tenant if tenant is None else tenant
    host = host_for(key, model=model, journal=journal, tenant=tenant)
    return FoundFlow(key, flow, host, _standing(key, flow, journal_for(journal), tenant))


def _standing(key: str, flow: Flow, journal: Journal, tenant: str | None, tweaks: Tweaks | None = None) -> list[Grant]:
    """A file can change at any time, so it is on opening it that the grants of changed nodes end."""
    standing, opener = StandingGrants(journal), resolve_user(journal.default_user)
    host, tenant = _without_grants(Path(key)), opener.tenant if tenant is None else tenant
    standing.saved(key, flow, host=host, tenant=tenant, by=opener)
    return standing.current(key, flow, host=host, tenant=tenant, tweaks=tweaks)
