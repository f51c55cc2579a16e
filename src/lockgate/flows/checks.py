"""The checks before a run. None of them runs a node, starts a program or sends a request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from lockgate.core.errors import LockgateError
from lockgate.core.users import User
from lockgate.flows.compiler import limits_of
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow
from lockgate.flows.host import Host
from lockgate.flows.models import find_model
from lockgate.flows.order import Block, arrange
from lockgate.flows.ports import Tools
from lockgate.flows.review import Review
from lockgate.flows.wiring import Part, Wiring
from lockgate.gate.stand_ins import journal_for
from lockgate.journal.journal import Journal


def check(
    flow: Flow, host: Host | None = None, *, journal: Journal | None = None, user: User | str | None = None
) -> list[Problem]:
    """All that would keep `user` from running a flow, and what looks like a mistake. Errors come first."""
    wiring, journal = Wiring(flow, host or Host()), journal_for(journal)
    order, problems = check_shape(wiring)
    if order.after:  # With a cycle, it cannot be said which tools a node has.
        problems += check_needs(wiring, journal, journal.user(user))
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.is_warning)


def check_shape(wiring: Wiring) -> tuple[Block, list[Problem]]:
    """A flow's order, and those of its problems that are the same for every user."""
    order, tangles = arrange(wiring)
    problems = [*wiring.problems, *tangles, *limits_of(wiring.flow)[1]]
    if not tangles:
        problems += [problem for id, part in wiring.parts.items() for problem in _of_tools(wiring, id, part)]
    if not order.after and not problems:
        problems.append(Problem(None, "It has no node that runs. Add an output, and connect something to it."))
    return order, list(dict.fromkeys(problems))


def check_needs(
    wiring: Wiring, journal: Journal, user: User, tweaked: Mapping[str, Part] | None = None
) -> list[Problem]:
    """The models, secrets and other things that a flow needs, and that this user does not have."""
    problems = []
    for id, usual in wiring.active.items():
        part = (tweaked or {}).get(id, usual)
        tools = _given_tools(wiring, id)
        review = Review(id, wiring.host, journal, user, part.typed, part.sources.keys(), tools, part.is_tool)
        try:
            _review(part, review)
        except LockgateError as error:
            review.error(str(error))
        problems += review.problems
    return problems


def _of_tools(wiring: Wiring, id: str, part: Part) -> Iterator[Problem]:
    if fault := part.component.fault():
        yield Problem(id, fault)
    elif id in wiring.active:
        try:
            own = part.component.tools
        except LockgateError as error:
            yield Problem(id, str(error))
            return
        names = Counter(tool.name for tool in (*own, *_given_tools(wiring, id)))
        for name in (name for name, count in names.items() if count > 1):
            yield Problem(id, f"Two of its tools are called {name!r}. Give one of their nodes another id.")


def _given_tools(wiring: Wiring, id: str) -> Tools:
    try:
        return wiring.given_tools(id)
    except LockgateError:  # It is a problem of the node that offers them.
        return ()


def _review(part: Part, review: Review) -> None:
    component = part.component
    for name, port in component.ports.inputs.items():
        if port.kind == "model" and name not in part.sources:
            try:
                find_model(part.typed.get(name, ""), review.host, review.journal, review.user)
            except LockgateError as error:
                review.error(str(error), name)
    for tool in component.tools:
        for secret in tool.parameters.secrets.values():
            if secret.mint is None and secret.stored(review.journal, review.user, tool.name) is None:
                review.error(secret.why_missing(review.user, tool.name))
    component.review(review)
