"""The checks before a run. None of them runs a node, starts a program or sends a request."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from lockgate.core.errors import LockgateError
from lockgate.core.redaction.redactor import marker_in
from lockgate.core.users import User
from lockgate.flows.compiler.limits import limits_of
from lockgate.flows.compiler.order import Block, arrange
from lockgate.flows.components.logic import IfElse
from lockgate.flows.errors import InvalidFlow, Problem
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.leaks import without_secrets
from lockgate.flows.models import find_model
from lockgate.flows.node_tools import tools_in
from lockgate.flows.ports import Tools
from lockgate.flows.review import Review
from lockgate.flows.subflows.finding import SUB_FLOW, sub_flows
from lockgate.flows.wiring import Part, Wiring
from lockgate.gate.stand_ins import journal_for
from lockgate.journal.journal import Journal


def check(
    flow: Flow, *, host: FlowHost | None = None, journal: Journal | None = None, user: User | str | None = None
) -> list[Problem]:
    """All that would keep `user` from running a flow, and what looks like a mistake. Errors come first."""
    host, journal = host or FlowHost(), journal_for(journal)
    flow, problems = without_secrets(flow, catalog=host.catalog)
    wiring = Wiring(flow, host)
    # A value with a credential in it is wrong for that reason, and for no other that taking it out gave it.
    leaking = {(problem.node, problem.field) for problem in problems}
    order, more = _check_clean(wiring)
    if order.after:  # With a cycle, it cannot be said which tools a node has.
        more += check_needs(wiring, journal, journal.user(user))
    problems += [problem for problem in more if problem.field is None or (problem.node, problem.field) not in leaking]
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.is_warning)


def check_shape(wiring: Wiring) -> tuple[Block, list[Problem]]:
    """A flow's order, and those of its problems that are the same for every user.

    Of one with credentials in it, only those are told, since another message could repeat one.
    """
    leaks = without_secrets(wiring.flow, catalog=wiring.host.catalog)[1]
    return (Block(), leaks) if leaks else _check_clean(wiring)


def check_needs(
    wiring: Wiring, journal: Journal, user: User, tweaked: Mapping[str, Part] | None = None
) -> list[Problem]:
    """The models, secrets and other things that a flow needs, and that this user does not have."""

    @cache
    def why_no_model(name: str) -> str:
        try:
            find_model(name, wiring.host, journal, user)
        except LockgateError as error:
            return str(error)
        return ""

    problems = _of_nest(wiring)
    is_nest_sound = not problems
    for id in (id for id in wiring.needy if is_nest_sound or wiring.nodes[id].type != SUB_FLOW):
        part = (tweaked or {}).get(id, wiring.parts[id])
        tools = _given_tools(wiring, id) if is_nest_sound else ()
        review = Review(id, wiring.host, journal, user, part.typed, part.sources.keys(), tools, part.is_tool)
        try:
            _review(part, review, why_no_model)
        except LockgateError as error:
            review.error(str(error))
        problems += review.problems
    return list(dict.fromkeys(problems))


def _check_clean(wiring: Wiring) -> tuple[Block, list[Problem]]:
    order, tangles = arrange(wiring)
    tangles = tangles or _of_nest(wiring)  # Sub-flows are opened to learn their tools.
    problems = [*wiring.problems, *tangles, *limits_of(wiring.flow)[1]]
    problems += [Problem(id, fault) for id, part in wiring.parts.items() if (fault := part.component.fault())]
    if not tangles:
        problems += _of_tools(wiring)
    problems += [*_of_markers(wiring), *_of_branches(wiring)]
    if not order.after and all(problem.is_warning for problem in problems):
        problems.append(Problem(None, "It has no node that runs. Add an output, and connect something to it."))
    return order, list(dict.fromkeys(problems))


def _of_tools(wiring: Wiring) -> Iterator[Problem]:
    """Grants, policies and labels know a tool by its name alone, so no two nodes may have one of the same name."""
    owners: dict[str, str] = {}
    for id, part in wiring.active.items():
        try:
            own = part.component.tools
            offered = tools_in({id: [wiring.offer(id)]}) if part.is_tool else ()
        except LockgateError as error:
            yield Problem(id, str(error))
            continue
        for tool in (*own, *offered):
            if (other := owners.setdefault(tool.name, id)) != id:
                yield Problem(id, f"It and {other} each have a tool called {tool.name!r}. Give one of them another id.")


def _of_markers(wiring: Wiring) -> Iterator[Problem]:
    for id in wiring.active:
        for name in (name for name, value in wiring.nodes[id].values.items() if marker_in(str(value))):
            said = f"A credential was taken out of its {name!r}. Remove the marker, and name a secret instead."
            yield Problem(id, said, name, is_warning=True)


def _of_branches(wiring: Wiring) -> Iterator[Problem]:
    """A node that needs both branches of one test has no run in which it gets them."""
    for id, part in wiring.active.items():
        needs = {edges[0].start: edges[0] for edges in part.sources.values() if len(edges) == 1}
        for edge in needs.values():
            is_test = isinstance(wiring.parts[edge.source].component, IfElse)
            if is_test and edge.output == "true" and f"{edge.source}.false" in needs:
                said = f"It needs both branches of {edge.source}, so it never runs. Connect them to the same input."
                yield Problem(id, said, edge.input, is_warning=True)


def _of_nest(wiring: Wiring) -> list[Problem]:
    """The limits on sub-flows are for all of a flow's together."""
    try:
        sub_flows(wiring.flow, wiring.host)
    except InvalidFlow as error:
        return list(error.problems)
    return []


def _given_tools(wiring: Wiring, id: str) -> Tools:
    try:
        return wiring.given_tools(id)
    except LockgateError:  # It is a problem of the node that offers them.
        return ()


def _review(part: Part, review: Review, why_no_model: Callable[[str], str]) -> None:
    component = part.component
    for name, port in component.ports.inputs.items():
        if port.kind == "model" and name not in part.sources and (why := why_no_model(part.typed.get(name, ""))):
            review.error(why, name)
    for tool in component.tools:
        for secret in tool.parameters.secrets.values():
            if secret.mint is None and secret.stored(review.journal, review.user, tool.name) is None:
                review.error(secret.why_missing(review.user, tool.name))
    component.review(review)
