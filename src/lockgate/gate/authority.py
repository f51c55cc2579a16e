"""What a stretch of a run may do: the rules of each graph or agent that it is inside, and the run's own terms."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from lockgate.core.errors import LockgateWarning, UsageError, WrongType, did_you_mean
from lockgate.core.users import User
from lockgate.gate.grants import Grant
from lockgate.gate.policy import Policy
from lockgate.journal.records import Granted
from lockgate.journal.state import RunState

if TYPE_CHECKING:
    from lockgate.gate.tools import Tool


@dataclass(frozen=True, slots=True)
class Rules:
    """What the application says of one graph or agent. Within an agent, a model chooses what is called."""

    policy: Policy | None = None
    grants: tuple[Grant, ...] = ()
    is_agent: bool = False


class Terms(NamedTuple):
    """What the caller says of one run."""

    grants: Sequence[Grant] = ()
    dry_run: bool = False
    withheld: Sequence[str] = ()
    only: Sequence[str] | None = None


@dataclass(frozen=True, slots=True)
class Authority:
    """The rules of every level so far, the outermost first.

    The first level that has any sets the most that is allowed, and those within it can only narrow that.
    Until then the authority `is_open`.
    """

    policies: tuple[Policy | None, ...] = ()
    grants: tuple[Grant, ...] = ()
    narrowing: tuple[tuple[Grant, ...], ...] = ()
    is_open: bool = False

    def within(self, rules: Rules, *, by_model: bool = False) -> Authority:
        """The authority inside a graph or agent, which was called by the application's code or else `by_model`."""
        if self.is_open and not by_model:
            return self if rules == NO_RULES else Authority((rules.policy,) if rules.policy else (), rules.grants)
        policies = (*(self.policies or [None]), rules.policy) if rules.policy else self.policies
        narrowing = (*self.narrowing, rules.grants) if rules.grants else self.narrowing
        return Authority(policies, self.grants, narrowing)

    def hides(self, tool: Tool[..., Any], user: User, run: RunState) -> bool:
        """Whether no call of this tool could run, so that a model need not know of it."""
        return withholds(run, tool.name) or any(policy.hides(user, tool) for policy in self.policies if policy)

    def unspent(self, run: RunState, granted: Iterable[Granted]) -> list[Grant]:
        """Those of the application's grants, and of these of the run's, that have a use left."""
        copies = Counter(self.grants)
        for record in granted:
            copies[Grant.from_data(record.grant)] += record.copies
        return [g for g, n in copies.items() if g.times is None or run.grant_uses.get(g.id, 0) < g.times * n]


NO_RULES, NO_TERMS = Rules(), Terms()
OPEN = Authority(is_open=True)


def withholds(run: RunState, tool: str) -> bool:
    """Whether a run was started without the tool of this name."""
    terms = run.terms
    return terms is not None and (tool in terms.withheld or (terms.only is not None and tool not in terms.only))


def checked_rules(policy: object, grants: object, tools: Iterable[Tool[..., Any]], *, is_agent: bool) -> Rules:
    """A `policy` and `grants` argument, checked against the tools that they are about.

    Only an agent knows all of its tools, so a graph's grants may name others.
    """
    if not isinstance(policy, Policy | None):
        raise WrongType(f"policy must be a Policy, not {policy!r}. Pass Policy(text) or Policy.from_file(path).")
    if policy is not None:
        policy.check(tools := list(tools))
        if names := dict.fromkeys(policy.overlooked(tools)):
            warnings.warn(
                f"No rule of the policy permits {', '.join(names)}, and a call that no rule permits is denied. "
                "To leave all other calls to the gate, add: permit(principal, action, resource);",
                LockgateWarning,
                stacklevel=3,
            )
    return Rules(policy, checked_grants(grants, tools, all_known=is_agent), is_agent)


def checked_grants(grants: object, tools: Iterable[Tool[..., Any]], *, all_known: bool) -> tuple[Grant, ...]:
    """A `grants` argument, checked."""
    if not grants:
        return ()
    given = tuple(grants) if isinstance(grants, Iterable) and not isinstance(grants, str | Mapping) else (None,)
    if not all(isinstance(grant, Grant) for grant in given):
        raise WrongType(f"grants must be a list of Grants, not {grants!r}. Write [Grant(tool, pins)].")
    by_name = {tool.name: tool for tool in reversed(list(tools))}
    for grant in given:
        if grant.tool in by_name:
            grant.check(by_name[grant.tool])
        elif all_known:
            raise UsageError(
                f"A grant names {grant.tool!r}, which is not a tool here.{did_you_mean(grant.tool, by_name)}"
            )
    return given


def checked_terms(options: Mapping[str, Any], tools: Iterable[Tool[..., Any]], own: Collection[str] | None) -> Terms:
    """The `grants`, `tools` and `dry_run` of a run, checked. `own` names an agent's own tools; a graph has none."""
    if not isinstance(dry_run := options.get("dry_run", False), bool):
        raise WrongType(f"dry_run must be True or False, not {dry_run!r}.")
    terms = Terms(checked_grants(options.get("grants"), tools, all_known=own is not None), dry_run)
    if (subset := options.get("tools")) is None:
        return terms
    if isinstance(subset, str) or not isinstance(subset, Iterable):
        raise WrongType(f"tools must be a list of tools or of their names, not {subset!r}.")
    names = sorted(str(getattr(tool, "name", None) or getattr(tool, "__name__", tool)) for tool in subset)
    if own is None:
        return terms._replace(only=names)
    for name in (name for name in names if name not in own):
        raise UsageError(f"tools names {name!r}, which the agent does not have.{did_you_mean(name, own)}")
    return terms._replace(withheld=[name for name in own if name not in names])


def refuse_terms(name: str, options: Mapping[str, Any]) -> None:
    """Raise if a graph or agent that was called inside a run was given terms of its own."""
    if options.get("grants") or options.get("dry_run") or options.get("tools") is not None:
        raise UsageError(
            f"{name!r} was called inside a run, so it is under that run's grants, tools and dry_run. Give them there."
        )


def new_grants(run: RunState, grants: Iterable[Grant]) -> list[Granted]:
    """The records of those grants that the run does not have yet. Giving one again on resuming adds no uses."""
    wanted = Counter(grants)
    held = Counter[str]()
    for record in run.grants:
        held[record.id] += record.copies
    return [Granted(g.id, g.to_data(), n - held[g.id]) for g, n in wanted.items() if n > held[g.id]]
