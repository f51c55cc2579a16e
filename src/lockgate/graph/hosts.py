"""Which hosts a model's images and links may lead to, at one place in a run."""

from __future__ import annotations

from lockgate.graph.frame import Frame


def trusted_hosts(frame: Frame) -> tuple[frozenset[str], ...]:
    """The lists that a host must be on. The outermost agent sets the most, unless a graph above it has a list."""
    lists: list[frozenset[str]] = []
    for level in reversed([frame] if frame.caller is None else list(frame.lineage())):
        if (hosts := level.plan.trusted_hosts) is not None:
            lists.append(hosts)
        elif level.plan.rules.is_agent and not lists:
            break
    return tuple(lists)
