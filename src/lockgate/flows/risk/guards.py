"""The calls that a node can make, and what guards each. That is found by putting cases to the gate's own decision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from lockgate.core.labels import CLEAN, Labels
from lockgate.core.users import User
from lockgate.flows.node_tools import Preset
from lockgate.flows.wiring import Part
from lockgate.gate.constraints import Constraint, Domain, OneOf
from lockgate.gate.decision import Case, judge
from lockgate.gate.grants import Grant
from lockgate.gate.tools import Tool

_USER = User("user")
_OPEN = "someone@example.com"
"""Stands for an argument that only a run will tell."""


class Guard(NamedTuple):
    """What happens to a call: it `asks`, is `granted`, or `runs` with no need of a grant."""

    verdict: Literal["asks", "granted", "runs"]
    text: str
    approvers: tuple[str, ...] = ()


class Call:
    """A call of one of a node's tools. `fixed` has the values that each settled argument can have.

    The `chosen` ones come by an edge or from a model. They are taken to keep within the grants, as an attacker's would.
    """

    def __init__(self, part: Part, tool: Tool[..., Any], grants: Sequence[Grant]) -> None:
        known, inputs = tool.parameters.schema.get("properties", {}), part.component.ports.inputs
        needed = {*tool.parameters.schema.get("required", ()), *part.sources}
        # An agent's tool has presets for inputs that are left empty too. A step of the flow leaves those out.
        presets = tool.fixed.items() if isinstance(tool, Preset) else ()
        self.fixed = {n: [value] for n, value in presets if part.is_tool or n in part.typed or n not in inputs}
        choices = (name for name in tool.parameters.destinations if name in part.typed and "enum" in known[name])
        self.fixed |= {name: known[name]["enum"] for name in choices}
        is_open = part.is_tool or any(name not in known and inputs[name].kind == "data" for name in part.sources)
        self.tool = tool
        self.chosen = [name for name in known if name not in self.fixed and (is_open or name in needed)]
        own = [grant for grant in grants if grant.tool == tool.name]
        self.may_disclose = {source for grant in own for source in grant.may_disclose}
        self._grants = {_kept_to(grant, self.chosen): grant for grant in own}
        self._optional = [name for name in self.chosen if name not in needed]

    @property
    def sample(self) -> dict[str, Any]:
        """Arguments that it could have."""
        return {name: choices[0] for name, choices in self.fixed.items()} | dict.fromkeys(self.chosen, _OPEN)

    def guard(self, labels: Labels = CLEAN) -> Guard:
        """What happens to it on a thread with these labels."""
        case = Case(_USER, self.tool, self.sample, labels, (), list(self._grants))
        decision = judge(case)
        if decision.grant:
            return Guard("granted", f"Runs unasked under a grant, {self._bounds(self._grants[decision.grant])}.")
        if not decision.asks:
            return Guard("runs", "Runs unasked, as long as the thread holds no untrusted text.")
        whom = " or ".join(self.tool.approvers) or "the user"
        unless = ", or ".join(self._exceptions(case))
        return Guard("asks", f"Asks {whom}{unless and f', unless {unless}'}. {decision.why}", self.tool.approvers)

    def _bounds(self, grant: Grant) -> str:
        bounds = [f"{name} is {_short(pin.wanted)}" for name, pin in grant.pins.items()]
        open = [name for name in self.chosen if name not in grant.pins or not grant.pins[name].pins]
        said = f"where {' and '.join(bounds)}" if bounds else "which fixes no argument"
        return f"{said}; {' and '.join(open)} can be any text but a link that the user did not write" if open else said

    def _exceptions(self, case: Case) -> Iterator[str]:
        case = case._replace(args={name: value for name, value in case.args.items() if name not in self._optional})
        if not judge(case).asks:
            yield f"the call leaves out {' and '.join(self._optional)}"
            return
        if not judge(case._replace(user_links=list(case.args.values()))).asks:
            yield "the call is only a URL that the user wrote"
        following = self.tool.traits.following
        if following and not judge(case._replace(link=Grant(self.tool))).asks:
            yield f"it opens one of up to {following.count} links that a page or a search offered"


def tools_of(part: Part) -> Sequence[Tool[..., Any]]:
    """The tools that a node uses, as its typed inputs make them. Raises `LockgateError` if it cannot have any."""
    own = {tool.name for tool in part.component.tools}
    offered = part.component.as_tools(**part.typed) if own else ()
    return [tool for tool in offered if part.is_tool or tool.name in own] or part.component.tools


def _kept_to(grant: Grant, chosen: Sequence[str]) -> Grant:
    """A grant whose pins on the chosen arguments are of the same strength, and are met by the stand-in."""

    def met(pin: Constraint) -> Constraint:
        return pin if not pin.bounds else OneOf([_OPEN]) if pin.pins else Domain(_OPEN.partition("@")[2])

    pins = {name: met(pin) if name in chosen else pin for name, pin in grant.pins.items()}
    return Grant.from_data(grant.to_data() | {"pins": {name: pin.to_data() for name, pin in pins.items()}})


def _short(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}…"
