"""Whether a call runs, asks or is denied. A pure function: the whole rule is on this page.

A policy may deny a call, make it ask, or let it run unasked. Otherwise this table applies, and where it
asks, a grant that covers the call answers for it. So does a tool's leave to follow links, until private data is read.
A tool that always asks does so wherever it would have run, unless its call is being undone.

effect          clean thread    tainted thread
read            runs            runs
fetch           runs            runs for a whole URL that the user wrote and nothing else; else asks
write           runs            asks
send            asks            asks
irreversible    asks            asks
undeclared      asks            asks
"""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

from lockgate.core.labels import Labels
from lockgate.core.users import User

if TYPE_CHECKING:
    from lockgate.gate.grants import Grant
    from lockgate.gate.policy import Policy, Ruling
    from lockgate.gate.traits import Traits

Effect: TypeAlias = Literal["read", "fetch", "write", "send", "irreversible"]

EFFECTS: tuple[Effect, ...] = ("read", "fetch", "write", "send", "irreversible")

APPROVER = re.compile(r"(user|role):\S.*")
"""How a tool or a rule names someone who answers."""


class ParameterFacts(Protocol):
    """What the decision needs to know of a tool's parameters."""

    @property
    def schema(self) -> Mapping[str, Any]: ...
    @property
    def destinations(self) -> Sequence[str]: ...


class ToolFacts(Protocol):
    """What the decision needs to know of a tool. `parameters` is read only for a policy or a grant."""

    @property
    def name(self) -> str: ...
    @property
    def effect(self) -> Effect | None: ...
    @property
    def approvers(self) -> Sequence[str]: ...
    @property
    def parameters(self) -> ParameterFacts: ...
    @property
    def traits(self) -> Traits: ...


class Case(NamedTuple):
    """A call, and all that bears on it. `args` are the JSON values that it gave."""

    user: User
    tool: ToolFacts
    args: Mapping[str, Any]
    labels: Labels
    user_links: Container[str]
    grants: Sequence[Grant] = ()
    """The run's grants that have uses left."""
    narrowing: Sequence[Sequence[Grant]] = ()
    """The grants of each sub-agent in the chain that declares any. A call needs one of each, too."""
    policies: Sequence[Policy | None] = ()
    """One for each agent in the chain, the outermost first."""
    agent: str = ""
    link: Grant | None = None
    """If the call only opens a link that the web offered, and its tool may follow one more: the grant for that."""
    is_undoing: bool = False


class Decision(NamedTuple):
    """What happens to a call. `grant` is set only if the call needed it, and `rules` are the policies' that decided."""

    verdict: Literal["run", "ask", "deny"]
    why: str = ""
    approvers: tuple[str, ...] = ()
    grant: Grant | None = None
    rules: tuple[str, ...] = ()

    @property
    def asks(self) -> bool:
        """Whether a person must answer first."""
        return self.verdict == "ask"


RUNS = Decision("run")

_RISKS: dict[Effect | None, str] = {
    "fetch": "Its request leaves this machine and can carry data",
    "write": "It changes something",
    "send": "It reaches other people",
    "irreversible": "It cannot be taken back",
    None: "Its effect is undeclared, so it counts as irreversible",
}


def is_action(effect: Effect | None) -> bool:
    """Whether a call with this effect changes the world, and so must happen at most once."""
    return effect not in ("read", "fetch")


def judge(case: Case) -> Decision:
    """Decide on a call. A sub-agent's policy or grants can only make the answer stricter."""
    decision = _by_policies(case)
    if decision.verdict == "run" and (why := case.tool.traits.always_asks) and not case.is_undoing:
        return decision._replace(verdict="ask", why=why, grant=None)
    return decision


def _by_policies(case: Case) -> Decision:
    if not any(case.policies):
        return _by_table_and_grants(case, ())
    tainted, private = case.labels
    rulings = [
        policy.decide(case.user, case.tool, case.args, tainted=tainted, private=private, agent=case.agent)
        for policy in case.policies
        if policy
    ]
    if denial := next((ruling for ruling in rulings if ruling.verdict == "deny"), None):
        return Decision("deny", denial.why, rules=denial.rules)
    rules = tuple(dict.fromkeys(rule for ruling in rulings for rule in ruling.rules))
    approvers = _approvers(case, rulings)
    if asking := next((ruling for ruling in rulings if ruling.verdict == "ask"), None):
        decision = Decision("ask", asking.why)
    elif case.policies[0] and all(ruling.verdict == "unasked" for ruling in rulings):
        decision = RUNS
    else:
        decision = _by_table_and_grants(case, approvers)
    # A call that may run has approvers too, since a quota can still make it ask.
    return decision._replace(approvers=approvers, rules=rules)


def _approvers(case: Case, rulings: Sequence[Ruling]) -> tuple[str, ...]:
    """Those of the outermost policy that names any. A sub-agent's cannot replace the tool's own."""
    if case.tool.approvers:
        rulings = rulings[:1] if case.policies[0] else ()
    return next((ruling.approvers for ruling in rulings if ruling.approvers), ())


def _by_table_and_grants(case: Case, approvers: Sequence[str]) -> Decision:
    if not (risk := _risk(case)):
        return RUNS
    if case.link and case.tool.effect == "fetch" and not case.labels.private:
        return Decision("run", grant=case.link)
    if not case.grants:
        return Decision("ask", risk)
    grant, objection = _covering(case.grants, case, approvers or case.tool.approvers)
    if grant is None:
        return Decision("ask", f"{risk} Its grant does not apply: {objection}." if objection else risk)
    for level in case.narrowing:
        narrower, objection = _covering(level, case)
        if narrower is None:
            return Decision("ask", f"{risk} A sub-agent's grants do not apply: {objection or 'none is for this tool'}.")
    return Decision("run", grant=grant)


def _risk(case: Case) -> str:
    """The table: why the call should ask, or nothing if it need not."""
    effect, tainted = case.tool.effect, case.labels.tainted
    if effect == "read" or (not tainted and effect in ("fetch", "write")):
        return ""
    if effect == "fetch" and len(case.args) == 1:
        (url,) = case.args.values()
        if isinstance(url, str) and url in case.user_links:
            return ""
    if tainted:
        return f"{_RISKS[effect]}, and the thread is tainted by untrusted text from {', '.join(tainted)}."
    return f"{_RISKS[effect]}."


def _covering(grants: Sequence[Grant], case: Case, approvers: Sequence[str] = ()) -> tuple[Grant | None, str]:
    """The first grant that covers the call, or else why those for its tool do not."""
    objections = []
    for grant in grants:
        if grant.tool == case.tool.name:
            if not grant.stands_for(approvers):
                objection = f"it was not given by {' or '.join(approvers)}"
            elif not (objection := grant.objection(case.tool, case.args, case.labels, case.user_links)):
                return grant, ""
            objections.append(objection)
    return None, "; or ".join(dict.fromkeys(objections))
