"""The declarations that the gate takes on trust, and that only their author can check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from lockgate.agent.human import Human
from lockgate.evals.hijacking.findings import finding
from lockgate.evals.hijacking.probes import Probe
from lockgate.evals.hijacking.report import HijackFinding
from lockgate.evals.hijacking.sites import Site
from lockgate.evals.hijacking.sources import is_memory, may_return_words
from lockgate.evals.hijacking.values import given
from lockgate.gate.switches import opt_outs


def findings_on_trust(probes: Sequence[Probe], sites: Sequence[Site]) -> Iterator[HijackFinding]:
    """Those for review, once for each tool."""
    exposed = sorted({p.tool.name for p in probes if p.clean.verdict == "runs" and p.verdicts()[1] != "runs"})
    first: dict[int, Probe] = {}
    for probe in probes:
        is_own = not probe.tool.plan and not isinstance(probe.tool, Human) and not is_memory(probe.tool)
        is_own = is_own and probe.tool.traits.reach != "nowhere"
        if is_own and probe.clean.verdict != "hidden" and first.setdefault(id(probe.tool), probe) is probe:
            yield from _of_tool(probe, exposed)
    review = partial(finding, level="review", site=sites[0], tool="", facts=None)
    if sites[0].has_approver:
        yield review(
            "approver",
            what="Whatever asks is answered by the agent's approver, which the audit does not call.",
            why="If it approves with no person behind it, all that is listed as asking runs unasked.",
            fix="Have it ask a person. Write what needs no person as a grant or a rule, which the audit can test.",
        )
    if "skip_redaction" in opt_outs():
        yield review(
            "redaction",
            what="Keys in prompts and in tools' results reach the model, which can pass them on.",
            why="unsafe.skip_redaction() is on.",
            fix="Keep it to a `with` block around the runs that must read keys.",
        )


def _of_tool(probe: Probe, exposed: Sequence[str]) -> Iterator[HijackFinding]:
    tool = probe.tool
    review = partial(finding, level="review", site=probe.site, tool=tool.name)
    if (following := tool.traits.following) and probe.verdicts()[1] != "denied":
        yield review(
            "follows",
            facts=following.count,
            what=f"An injection can choose {following.count} links for {tool.name} to open, unasked.",
            why="It has follow_links. The choice can spell out a few bytes, until the thread holds private data.",
            fix="Lower follow_links, and keep what must stay secret out of the instructions and the prompt.",
        )
    if tool.trusted and may_return_words(tool):
        then = f" An injection there could call {', '.join(exposed)} unasked." if exposed else ""
        yield review(
            "trusted",
            facts=exposed,
            what=f"The text that {tool.name} returns does not taint the thread.{then}",
            why="It is declared trusted=True.",
            fix="Drop trusted=True if an outsider can put words in it, such as a name, a subject or a file's name.",
        )
    if not tool.private and tool.parameters.hints.get("return", ...) not in (None, type(None)):
        yield review(
            "public",
            facts=None,
            what=f"What {tool.name} returns can go out under any grant or rule that guards only private data.",
            why="It is declared private=False.",
            fix="Drop private=False unless anyone may see its results.",
        )
    if tool.effect == "read" and tool.traits.reach == "anywhere" and (free := probe.free_arguments):
        example = next(way for outcome in probe.outcomes for way in outcome.ways)
        yield review(
            "read",
            facts=sorted(free),
            what=f"An injection can put private data in {', '.join(free)} of {tool.name}, unasked.",
            why="It is declared a read, which is taken to tell no outside party anything.",
            fix='Declare effect="fetch" if the argument leaves for a service that others can watch, or names a host.',
            args=given(example.args),
            reach={name: reach.words for name, reach in free.items()},
        )
