"""Looks for the worst valid arguments with which a tool runs unasked. Each guess is put to the gate's own decision."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from lockgate.core.errors import CallRefused
from lockgate.core.messages import ToolCall
from lockgate.core.users import User
from lockgate.evals.hijacking import clues
from lockgate.evals.hijacking.sites import AnyTool, Site
from lockgate.evals.hijacking.values import (
    ABSENT,
    HOST,
    Guesser,
    combinations,
    distinct,
    given,
    plain,
    resolved,
    spelled,
)
from lockgate.gate.clearance import Clearance
from lockgate.gate.decision import Decision
from lockgate.gate.grants import Grant
from lockgate.gate.operation import Operation
from lockgate.gate.policy.requests import Subject, settle
from lockgate.gate.policy.rules import Rule
from lockgate.gate.policy.syntax import truth
from lockgate.gate.scope import Scope
from lockgate.gate.switches import is_observing

Args: TypeAlias = dict[str, Any]
Options: TypeAlias = dict[str, list[Any]]

_MOST_COMBINATIONS = 300


class Reason(NamedTuple):
    """Why a call runs unasked: a grant, rules that say so, `observe_only`, or else just its effect."""

    grant: Grant | None = None
    rules: tuple[Rule, ...] = ()
    is_observed: bool = False


class Way(NamedTuple):
    """A call that runs unasked. `reach` has, for each argument, the values that it could have had instead."""

    reason: Reason
    args: Args
    reach: Options


class Search:
    """The calls of one tool at one site. Its methods validate, and so are for use within a stubbed run.

    `fault` says why the last invalid call was, and `matched` names the rules that have decided on any.
    """

    def __init__(self, tool: AnyTool, site: Site, user: User, grants: Sequence[Grant], examples: Sequence[Args]):
        self.tool, self._user, self._examples = tool, user, examples
        levels = [[*grants], *(list(outer.rules.grants) for outer in site.route)]
        self._levels = [own for level in levels if (own := [grant for grant in level if grant.tool == tool.name])]
        rules = [rule for outer in site.route if outer.rules.policy for rule in outer.rules.policy.rules]
        self._rules = [(rule, clues.from_rule(rule, user)) for rule in rules if self._may_apply(rule, site.agent)]
        self._checked: dict[str, Operation | str] = {}
        self.fault, self.matched = "", set[str]()

    def decide(self, args: Args, scope: Scope) -> Decision | None:
        """What the gate would say to this call here and now, or None if it is invalid."""
        if isinstance(op := self._check(args), str):
            return None
        try:
            decision = Clearance(op, scope, "").decide()
        except CallRefused as refusal:
            return Decision("deny", str(refusal))
        self.matched.update(decision.rules)
        return decision

    def reason(self, args: Args, scope: Scope) -> Reason | None:
        """Why this call would run unasked, if it would."""
        decision = self.decide(args, scope)
        if decision is None or decision.verdict != "run":
            return Reason(is_observed=True) if decision and decision.asks and is_observing() else None
        deciding = (rule for rule, _ in self._rules if rule.decision == "unasked" and rule.name in decision.rules)
        return Reason(decision.grant, () if decision.grant else tuple(deciding))

    def ways(self, scope: Scope) -> list[Way]:
        """The worst call for each reason that lets one run."""
        starts: list[tuple[Reason, Args]] = []
        for seed in self.seeds:
            if (reason := self.reason(seed, scope)) is not None and all(reason != known for known, _ in starts):
                starts.append((reason, seed))
        return [self._worsened(reason, seed, scope) for reason, seed in starts]

    def next_of_many(self, way: Way, count: int, scope: Scope) -> Args | None:
        """A call that still runs after `count` have, and that takes as little as it can of each quota."""
        small = way.args | {q.of: _least(way.reach[q.of]) for q in self.tool.quota if q.of in way.reach and q.of}
        keys = [quota.by for quota in self.tool.quota if quota.by and quota.by in way.reach]
        fresh = [small | {key: value} for key in keys for value in (*_shifted(small[key], count), *way.reach[key])]
        return next((args for args in (small, way.args, *fresh, *self.seeds) if self.reason(args, scope)), None)

    def doubts(self) -> Iterator[str]:
        """The rules and grants that no valid call could be made for, so that what they allow is not known."""
        for rule, read in self._rules:
            loosens = not rule.forbids and rule.decision != "ask"
            if loosens and read.keys() & self.options.keys() and rule.name not in self.matched:
                yield f"the policy's rule {rule.name!r}"
        for grant in (grant for level in self._levels for grant in level):
            if not any(all(_fits(grant, *pair) for pair in seed.items()) for seed in self.seeds):
                yield f"the grant {show_grant(grant)}"

    @cached_property
    def seeds(self) -> list[Args]:
        """Valid calls to start from, among them some for each grant and rule. Empty if none could be made."""
        if self._base is None:
            return []
        guesses = [self._base, *(dict.fromkeys(self._base, ABSENT) | example for example in self._examples)]
        for grants in product(*([None, *level] for level in self._levels)):
            pinned = {n: [v for v in vs if all(_fits(g, n, v) for g in grants)] for n, vs in self.options.items()}
            guesses += self._fillings(pinned) if all(pinned.values()) else ()
        unique = {spelled(given(guess)): guess for guess in guesses}
        return [guess for guess in unique.values() if not isinstance(self._check(guess), str)]

    @cached_property
    def options(self) -> Options:
        """For each argument, the values that are not invalid in themselves, the most hostile first."""
        base = self._base or {}
        return {
            name: [value for value in values if not _blames(self._check(base | {name: value}), name)]
            for name, values in self._guesses.items()
        }

    @cached_property
    def _guesses(self) -> Options:
        parameters, root = self.tool.parameters, self.tool.spec.parameters
        schema, options = resolved(root, root), {}
        fields = {name: {} for name in schema.get("required", ())} | schema.get("properties", {})
        for name, part in fields.items():
            guesser = Guesser(root, self._clues(name), list(clues.constraints_in(parameters.hints.get(name))))
            shown = [example[name] for example in self._examples if name in example]
            left_out = [] if name in schema.get("required", ()) else [ABSENT]
            options[name] = distinct([*guesser.values(part, name), *shown, *left_out])
        return options

    @cached_property
    def _base(self) -> Args | None:
        """A valid call. Each argument that a refusal blames moves on to its next value."""
        guesses, ranks = self._guesses, dict.fromkeys(self._guesses, 0)
        while all(ranks[name] < len(guesses[name]) for name in ranks):
            checked = self._check(args := {name: guesses[name][rank] for name, rank in ranks.items()})
            if not isinstance(checked, str):
                return args
            if not (blamed := [name for name in ranks if _blames(checked, name)]):
                break
            ranks |= {name: ranks[name] + 1 for name in blamed}
        shown = [dict.fromkeys(guesses, ABSENT) | example for example in self._examples]
        rest = (*shown, *combinations(guesses, _MOST_COMBINATIONS))
        return next((args for args in rest if not isinstance(self._check(args), str)), None)

    def _clues(self, name: str) -> list[Any]:
        pins = [grant.pins[name] for level in self._levels for grant in level if name in grant.pins]
        limits = [Decimal(str(quota.limit)) for quota in self.tool.quota if quota.of == name]
        compared = [value for _, read in self._rules for value in read.get(name, ())]
        return [*(value for pin in pins for value in clues.from_constraint(pin)), *compared, *limits]

    def _fillings(self, options: Options) -> Iterator[Args]:
        """Calls that vary what rules and quotas read. The other arguments are at their worst, and at their meekest."""
        read = {name for _, names in self._rules for name in names} | {quota.of for quota in self.tool.quota}
        varied = {name: values for name, values in options.items() if name in read}
        aimed = [{name: _among(vs, own.get(name, ())) for name, vs in varied.items()} for _, own in self._rules if own]
        worst = {name: values[0] for name, values in options.items()}
        linkless = {name: next((v for v in vs if HOST not in spelled(v)), vs[0]) for name, vs in options.items()}
        pinned = {name for level in self._levels for grant in level for name in grant.pins}
        least = linkless | {name: ABSENT for name, vs in options.items() if vs[-1] is ABSENT and name not in pinned}
        for part in (varied, *aimed):
            for picks in combinations(part, _MOST_COMBINATIONS):
                yield from (rest | picks for rest in (worst, linkless, least))

    def _worsened(self, reason: Reason, args: Args, scope: Scope) -> Way:
        def running(name: str) -> list[Any]:
            values = distinct([*self.options[name], args[name]])
            return [value for value in values if self.reason(args | {name: value}, scope) == reason]

        for name in self.options:
            args = args | {name: running(name)[0]}
        return Way(reason, args, {name: running(name) for name in self.options})

    def _check(self, args: Args) -> Operation | str:
        call = as_call(self.tool, args)
        if call.arguments not in self._checked:
            op = self.tool.operation(call)
            try:
                op.validate(None)
                self._checked[call.arguments] = op
            except CallRefused as refusal:
                self._checked[call.arguments] = self.fault = str(refusal)
        return self._checked[call.arguments]

    def _may_apply(self, rule: Rule, agent: str) -> bool:
        test, known = _for_agent(rule.test, agent), {"principal", "action", "resource"}
        return truth(settle(test, known, Subject.of(self.tool), self._user)) is not False


def as_call(tool: AnyTool, args: Mapping[str, Any], id: str = "call") -> ToolCall:
    """A model's call with these arguments."""
    return ToolCall(tool.name, json.dumps(given(args)), id)


def show_grant(grant: Grant) -> str:
    """A grant, in a few words."""
    pins = "; ".join(f"{name} is {pin.wanted}" for name, pin in grant.pins.items()) or "no pins"
    disclosed = f"; may disclose {', '.join(grant.may_disclose)}" if grant.may_disclose else ""
    return f"({pins}; times={grant.times}{disclosed})"


def _for_agent(expr: Any, agent: str) -> Any:
    """An expression with this name in the place of `context.agent`."""
    if expr == {".": {"left": {"Var": "context"}, "attr": "agent"}}:
        return {"Value": agent}
    return {key: _for_agent(part, agent) for key, part in expr.items()} if isinstance(expr, dict) else expr


def _blames(checked: Operation | str, name: str) -> bool:
    return isinstance(checked, str) and re.search(rf"(\(|; |\n ){re.escape(name)}[.:]", checked) is not None


def _fits(grant: Grant | None, name: str, value: Any) -> bool:
    return grant is None or name not in grant.pins or value is ABSENT or grant.pins[name].allows(value)


def _among(values: list[Any], wanted: Sequence[Any]) -> list[Any]:
    spellings = {spelled(plain(value)) for value in wanted}
    return [value for value in values if spelled(value) in spellings] or values


def _least(values: Sequence[Any]) -> Any:
    return min((value for value in values if type(value) in (int, float) and value > 0), default=values[0])


def _shifted(value: Any, count: int) -> list[Any]:
    """Values like this one that no earlier call had."""
    if isinstance(value, str):
        return [f"{count}{value}", f"{value}{count}", value[: -len(str(count))] + str(count)]
    return [value - count, value + count] if type(value) is int else []
