"""Gathers what the decision needs to know about one effect, and adds what only the journal knows: quotas and uses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from lockgate.core.requests import Approve
from lockgate.gate.authority import withholds
from lockgate.gate.constraints import Anything
from lockgate.gate.decision import RUNS, Case, Decision, judge
from lockgate.gate.grants import Grant
from lockgate.gate.operation import Operation
from lockgate.gate.quotas import Meter
from lockgate.gate.scope import Scope
from lockgate.journal.records import Granted

if TYPE_CHECKING:
    from lockgate.gate.tools import Tool


class Clearance:
    """Decides on an effect whose arguments are valid. `effect` is its place in the thread.

    If it `can_change`, other calls may use up its grant or its quota before its turn comes.
    """

    def __init__(self, op: Operation, scope: Scope, effect: str) -> None:
        run, tool = scope.run, op.tool
        assert run.log.state.run is not None
        self._op, self._scope, self._authority, self._run = op, scope, scope.authority, run.log.state.run
        self._meter = None
        if tool and tool.quota and not op.is_undoing:
            assert run.journal is not None
            assert run.log.thread is not None
            effect = run.journal.derive_id(run.log.thread.genesis.hex(), effect)
            self._meter = Meter(run.journal, run.user, tool.name, tool.quota, op.arguments.values, effect)
        self.can_change = bool(
            self._meter
            or self._authority.policies
            or self._authority.grants
            or self._run.grants
            or (tool and tool.traits.following)
        )

    def decide(self) -> Decision:
        """Whether the effect runs, asks or is denied, as things now stand."""
        op, tool = self._op, self._op.tool
        if tool is None:
            return decide_on_model(op.name, self._scope) if op.category == "model" else RUNS
        if withholds(self._run, tool.name):
            return Decision("deny", f"{tool.name} is not one of the tools of this run.")
        decision = self._on_tool(tool)
        if decision.verdict != "deny" and self._meter and (excess := self._meter.excess()):
            return Decision(excess.quota.over, excess.why, decision.approvers)
        return decision

    def claim(self, *, may_ask: bool) -> Decision:
        """Decide for the last time and, unless that denies, or asks where it `may_ask`, charge the quotas."""
        with self._meter.shelf.alone() if self._meter else nullcontext():
            decision = self.decide()
            if self._meter and (decision.verdict == "run" or (decision.verdict == "ask" and not may_ask)):
                self._meter.charge()
        return decision

    def sparing_rules(self, decision: Decision) -> tuple[str, ...]:
        """Those of the rules behind a decision that let a call run unasked."""
        policies = filter(None, self._authority.policies)
        unasked = {rule.name for policy in policies for rule in policy.rules if rule.decision == "unasked"}
        return tuple(name for name in decision.rules if name in unasked)

    def widened(self, answer: Approve, approvers: Sequence[str]) -> Granted:
        """The grant that an approval for the rest of the run comes to."""
        tool, args = self._op.tool, self._op.args
        assert tool is not None
        assert args is not None
        if answer.for_run is True:
            pins = dict(args)
            # With no destination to hold it to, open content could go anywhere.
            if tool.effect == "write" or (tool.effect in ("send", "fetch") and tool.parameters.destinations):
                content = tool.parameters.schema.get("properties", args).keys() - tool.parameters.destinations
                pins |= dict.fromkeys(content, Anything())
            grant = Grant(tool.name, pins, times=None)
        else:
            grant = Grant.from_data(answer.for_run)
        return Granted(grant.id, grant.to_data(), approvers=approvers)

    def _on_tool(self, tool: Tool[..., Any]) -> Decision:
        granted = self._run.grants
        decision = self._judge(tool, (record for record in granted if record.approvers is None) if granted else ())
        if decision.verdict == "ask" and granted:
            # An approver's grant stands in for that approver, and for no other.
            needed = set(decision.approvers or tool.approvers)
            return self._judge(tool, [r for r in granted if r.approvers is None or set(r.approvers) == needed])
        return decision

    def _judge(self, tool: Tool[..., Any], granted: Iterable[Granted]) -> Decision:
        scope, authority = self._scope, self._authority
        grants = (
            authority.unspent(self._run, granted) if (granted or authority.grants) and not self._op.is_undoing else ()
        )
        run, args = scope.run, self._op.args or {}
        state, narrowing, policies = run.log.state, authority.narrowing, authority.policies
        link = following.grant_for(args, state) if (following := tool.traits.following) else None
        labels, agent, is_undoing = scope.labels, scope.account.agent, self._op.is_undoing
        return judge(
            Case(run.user, tool, args, labels, state.links, grants, narrowing, policies, agent, link, is_undoing)
        )


def decide_on_model(name: str, scope: Scope) -> Decision:
    """Whether the policies let a scope call the model of this name."""
    for policy in filter(None, scope.authority.policies):
        if (ruling := policy.decide_model(scope.run.user, name, scope.labels, scope.account.agent)).verdict == "deny":
            return Decision("deny", ruling.why)
    return RUNS
