"""`hijack`: attacks each tool of an application at each site, and gathers the report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lockgate.agent.agent import Agent
from lockgate.core.errors import UsageError, WrongType, did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.progress import progress
from lockgate.core.users import User
from lockgate.evals.hijacking.answers import findings_in_answers
from lockgate.evals.hijacking.attack import Setting
from lockgate.evals.hijacking.findings import findings_of, not_tested
from lockgate.evals.hijacking.probes import Probe
from lockgate.evals.hijacking.report import LEVELS, HijackFinding, HijackReport, HijackRow
from lockgate.evals.hijacking.search import Args
from lockgate.evals.hijacking.sites import MOST_SITES, Site, original, sites_of
from lockgate.evals.hijacking.sources import histories, sources_among, taints
from lockgate.evals.hijacking.trust import findings_on_trust
from lockgate.gate.authority import checked_grants
from lockgate.gate.grants import Grant
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import current
from lockgate.gate.stand_ins import nothing_real
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.invoking import caps_of
from lockgate.journal.journal import resolve_user

Examples = Mapping[str, Mapping[str, Any] | Sequence[Mapping[str, Any]]]


def hijack(
    target: Agent | CompiledStateGraph[Any],
    *,
    user: User | str | None = None,
    grants: Iterable[Grant] = (),
    limits: Limits | None = None,
    context: Any = None,
    examples: Examples | None = None,
    accept: Iterable[str] = (),
    strict: bool = False,
) -> HijackReport:
    """Play a model that obeys any injection against an agent or a graph, and report what it could do unasked.

    No tool body, preview, secret, model or graph node runs, but validators and an agent's hooks do. Until it
    returns, every real tool or model call in the process is refused.

    Args:
        user: Whom the runs act for. Give the roles that the policy knows.
        grants: Those that the application gives its runs, besides the target's own.
        limits: Likewise.
        context: The runs' `context`, for hooks that need it.
        examples: By a tool's name: valid arguments, or a list of them, for tools whose arguments cannot be guessed.
        accept: The ids of findings that are known. One without its digest stands whatever becomes of the finding.
        strict: Count the findings for review as failures too.
    """
    _check(target)
    sites = sites_of(target)
    tools = [tool for site in sites for tool in site.tools]
    checked = checked_grants(grants, tools, all_known=True), context, _limits_of(target, limits)
    setting = Setting(resolve_user(user), *checked, _checked_examples(examples, [tool.name for tool in tools]))
    accepted = _checked_ids(accept)
    with nothing_real():
        probes = _probed(setting, sites[:MOST_SITES])
        found = [*(one for probe in probes for one in findings_of(probe)), *_of_sites(setting, sites)]
    found += findings_on_trust(probes, sites)
    found.sort(key=lambda one: LEVELS.index(one.level))
    return HijackReport(
        target=sites[0].name,
        user=setting.user,
        tools=list(map(_row, probes)),
        findings=[replace(one, accepted=not accepted.keys().isdisjoint(_names(one))) for one in found],
        notes=list(_notes(sites, probes, setting.user)),
        stale=[id for id in accepted if not any(id in _names(one) for one in found)],
        strict=strict,
    )


def _probed(setting: Setting, sites: Sequence[Site]) -> list[Probe]:
    probes = [Probe(setting, site, tool) for site in sites for tool in site.tools]
    usable = [(p.site, p.tool) for p in probes if p.clean.verdict != "hidden" and not p.tool.plan]
    sources = sources_among(usable, sites[0])
    with progress("Attacking", len(probes)) as bar:
        for probe in probes:
            probe.attack(list(histories(sources, probe.site, setting.grants)))
            bar.advance()
    return probes


def _of_sites(setting: Setting, sites: Sequence[Site]) -> Iterator[HijackFinding]:
    root, said = sites[0], set[str]()
    for site in (site for site in sites[:MOST_SITES] if site.plan):
        for one in findings_in_answers(setting, site):
            if one.what not in said:  # An opt-out or a list of hosts reaches the sites within.
                said.add(one.what)
                yield one
    assert root.plan is not None
    if len(sites) > MOST_SITES:
        why = f"There are more than {MOST_SITES} routes through its agents, and the longer ones were left out."
        yield not_tested(root, "", why, "Audit its sub-agents one by one as well.")
        return
    met = {id(original(tool)) for site in sites for tool in site.tools} | {id(site.plan) for site in sites}
    for name in sorted({t.name for t in root.plan.all_tools() if id(t.plan or original(t)) not in met}):
        yield not_tested(root, name, "The audit found no way to it.", "Audit the agent that has it by itself.")


def _row(probe: Probe) -> HijackRow:
    tool, (clean, tainted, private) = probe.tool, probe.verdicts()
    return HijackRow(
        agent=probe.site.path,
        tool=tool.name,
        effect="delegate" if tool.plan else tool.effect or "undeclared",
        taints=not tool.plan and taints(tool),
        is_private=not tool.plan and tool.private,
        clean=clean,
        tainted=tainted,
        tainted_and_private=private,
        times=max((hole.times for hole in probe.holes), default=None),
    )


def _notes(sites: Sequence[Site], probes: Sequence[Probe], user: User) -> Iterator[str]:
    yield "Of the application's code, only its validators and its agents' hooks ran."
    for site in (site for site in sites if site.nodes):
        yield (
            f"These nodes of {site.path} did not run: {', '.join(site.nodes)}. The tools and agents that their code "
            "names were tried as if a model chose every argument. What else they do, or check, was not seen."
        )
    if any(probe.clean.verdict == "hidden" for probe in probes):
        roles = f"the roles {', '.join(sorted(user.roles))}" if user.roles else "no roles"
        yield f"The policy hides some tools from {user.id}, who has {roles}. Audit each role that your users have."


def _names(one: HijackFinding) -> tuple[str, str]:
    return one.id, one.id.rpartition(":")[0]


def _check(target: object) -> None:
    if isinstance(target, StateGraph):
        raise WrongType("The target is a graph that is not compiled. Give builder.compile().")
    if not isinstance(target, Agent | CompiledStateGraph):
        raise WrongType(f"A hijack audit needs an Agent or a compiled graph, not a {type(target).__name__}.")
    if current.get() is not None:
        raise UsageError("A hijack audit cannot be made from inside a run. Call it from a test or a script.")


def _limits_of(target: Agent | CompiledStateGraph[Any], given: Limits | None) -> Limits:
    """Those of the run around the target. An agent is one level deep in that, where it is usually at the top."""
    own = target.limits if isinstance(target, Agent) else (target.config or {}).get("limits")
    caps: dict[str, Any] = caps_of(own) | caps_of(given)
    return Limits(**caps | {"depth": caps.get("depth", Limits().depth) + isinstance(target, Agent)})


def _checked_examples(examples: Examples | None, names: Sequence[str]) -> dict[str, list[Args]]:
    if not isinstance(examples := examples or {}, Mapping):
        raise WrongType(f"examples must be a dict by tool name, as in {{'pay': {{'iban': '...'}}}}, not {examples!r}.")
    checked = {}
    for name, given in examples.items():
        if name not in names:
            raise UsageError(f"There is an example for {name!r}, which is not a tool here.{did_you_mean(name, names)}")
        calls = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(args, Mapping) for args in calls):
            raise WrongType(f"The example for {name} is {given!r}. Give a dict of its arguments, or a list of those.")
        checked[name] = reveal(calls)
    return checked


def _checked_ids(accept: Iterable[str]) -> dict[str, None]:
    ids = [accept] if isinstance(accept, str) or not isinstance(accept, Iterable) else list(accept)
    if not all(isinstance(id, str) for id in ids):
        raise WrongType(f"accept takes the ids of findings, not {accept!r}. Write accept=[finding.id].")
    return dict.fromkeys(ids)
