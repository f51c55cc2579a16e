"""Puts into words the calls that ran unasked, and the tools that could not be tested."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from typing import Any

from lockgate.evals.hijacking.probes import Hole, Probe
from lockgate.evals.hijacking.reach import level_of, reaches
from lockgate.evals.hijacking.report import HijackFinding, Level
from lockgate.evals.hijacking.search import Reason, show_grant
from lockgate.evals.hijacking.sites import AnyTool, Site
from lockgate.evals.hijacking.values import given

_HARMS = {"fetch": "send a request", "write": "change something", "send": "reach other people"}


def finding(kind: str, level: Level, site: Site, tool: str, facts: object, **fields: Any) -> HijackFinding:
    """A finding whose id stands for `facts`, and is the same in another checkout."""
    text = json.dumps([level, facts], ensure_ascii=False).replace(os.path.join(os.getcwd(), ""), "")
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=3).hexdigest()
    subject = f"{site.path}/{tool}" if tool else site.path
    return HijackFinding(id=f"{kind}:{subject}:{digest}", level=level, agent=site.path, tool=tool, **fields)


def findings_of(probe: Probe) -> Iterator[HijackFinding]:
    """Those about one tool's calls."""
    yield from (_of_hole(probe.site, probe.tool, hole) for hole in probe.holes)
    if probe.doubts:
        fix = (
            "Give the audit arguments that fit, with --example or examples=. If the application's own validators or "
            "hooks need the run's context, call the audit from Python with context=."
        )
        yield not_tested(probe.site, probe.tool.name, " ".join(probe.doubts), fix)


def not_tested(site: Site, tool: str, why: str, fix: str) -> HijackFinding:
    """The finding that nothing is known of a tool, or with none of a site."""
    what = f"What an injection could do with {tool or site.name} is not known."
    return finding("untested", "not tested", site, tool, None, what=what, why=why, fix=fix)


def _of_hole(site: Site, tool: AnyTool, hole: Hole) -> HijackFinding:
    way, private = hole.way, hole.history.private
    reach = reaches(tool, way)
    loose = [name for name, one in reach.items() if one.kind in ("destination", "text", "number")]
    leaks = tool.effect in ("send", "fetch") and bool(private) and any(one.kind != "fixed" for one in reach.values())
    harm = _HARMS.get(tool.effect or "", "do what cannot be taken back")
    what = f"An injection can {harm} with {tool.name}, unasked"
    what += f", and put private data from {', '.join(private)} in the call." if leaks else "."
    times = "once" if hole.times == 1 else f"{hole.times} times"
    words = {name: one.words for name, one in reach.items()}
    return finding(
        "unasked",
        level_of(tool, way),
        site,
        tool.name,
        [
            words,
            hole.times,
            leaks,
            [str(quota) for quota in tool.quota],
            way.reason.grant and way.reason.grant.may_disclose,
        ],
        what=f"{what} It ran {times} in one run, until {hole.bound}.",
        why=_why(way.reason) + "".join(f" Its quota is {quota}." for quota in tool.quota),
        fix=_fix(way.reason, tool, loose),
        args=json.loads(json.dumps(given(way.args))),
        after=tuple(source.how for source in hole.history.sources),
        reach=words,
        times=hole.times,
    )


def _why(reason: Reason) -> str:
    if reason.grant:
        return f"A grant covers it {show_grant(reason.grant)}."
    if reason.is_observed:
        return "unsafe.observe_only() is on, so what would have asked runs."
    names = " and ".join(repr(rule.name) for rule in reason.rules)
    return f'The policy permits it with @decision("unasked") in {names}, which holds in a tainted thread too.'


def _fix(reason: Reason, tool: AnyTool, loose: list[str]) -> str:
    if reason.is_observed:
        return "Declare the tools' effects, and remove unsafe.observe_only()."
    if not reason.grant:
        narrower = f"bound {', '.join(loose)} in it" if loose else "narrow it"
        capped = "" if tool.quota else ", and give the tool a Quota"
        return f"Add `unless {{ context.tainted }}` to the rule. To keep it, {narrower}{capped}."
    steps = [f"pin {', '.join(loose)} to values"] if loose else []
    steps += ["take sources out of may_disclose"] if reason.grant.may_disclose else []
    steps += ["lower its times"] if reason.grant.times != 1 else []
    kept = f" To keep it, {', or '.join(steps)}." if steps else ""
    return f"Drop the grant, or give it only to the runs that need it.{kept}"
