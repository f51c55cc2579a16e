"""The way from the body of a component's tool back to the flow that it runs in."""

from lockgate.core.errors import OutsideRun
from lockgate.flows.step import Step
from lockgate.gate.scope import current
from lockgate.isolation.drivers import SYNC


def step_here(node: str) -> Step:
    """A step for a tool's body or hook, which is given none, to find the flow's files, user and journal."""
    if (scope := current.get()) is None:
        raise OutsideRun(f"The tool of the node {node!r} was called outside a run. Run its flow.")
    return Step(node, scope, SYNC)
