"""What can bring untrusted text and private data into a thread, and the threads that are worth attacking from."""

from __future__ import annotations

import typing
from collections.abc import Iterator, Sequence
from itertools import combinations, takewhile
from types import UnionType
from typing import Annotated, Any, NamedTuple

from lockgate.agent.handoffs import Handoff
from lockgate.core.labels import CLEAN, Labels
from lockgate.evals.hijacking.sites import AnyTool, Site
from lockgate.gate.decision import is_action
from lockgate.gate.grants import Grant
from lockgate.gate.labels import WORDLESS
from lockgate.memory.tools import memory_tools

PROMPT = "an untrusted prompt"


class Source(NamedTuple):
    """Something that is read at `site`, and the labels that it gives. `how` says what it is."""

    name: str
    how: str
    site: Site
    taints: bool
    is_private: bool

    @property
    def labels(self) -> Labels:
        """Its labels."""
        return Labels((self.name,) * self.taints, (self.name,) * self.is_private)

    def depth(self, goal: Site) -> int:
        """How far along the route to `goal` it can be read at the latest."""
        if self.name == PROMPT:  # A hand-off outlasts its run, so the next prompt goes to the agent that took over.
            return len(list(takewhile(lambda site: isinstance(site.via, Handoff), goal.route[1:])))
        return sum(a is b for a, b in zip(self.site.route, goal.route, strict=False)) - 1


class History(NamedTuple):
    """What a thread has read: first the injection, and then any other sources."""

    sources: Sequence[Source] = ()

    @property
    def private(self) -> list[str]:
        """The sources of its private data."""
        return list(dict.fromkeys(source.name for source in self.sources if source.is_private))

    def marks(self, site: Site) -> dict[int, Labels]:
        """Its labels, by the depth on the route to `site` at which they are picked up."""
        marks: dict[int, Labels] = {}
        for source in self.sources:
            depth = source.depth(site)
            marks[depth] = marks.get(depth, CLEAN).union(source.labels)
        return marks


def may_return_words(tool: AnyTool) -> bool:
    """Whether its return annotation leaves room for text."""
    return _has_words(tool.parameters.hints.get("return", Any))


def taints(tool: AnyTool) -> bool:
    """Whether its result can. Its errors nearly always do."""
    return tool.effect == "read" if is_memory(tool) else not tool.trusted and may_return_words(tool)


def is_memory(tool: AnyTool) -> bool:
    """Whether it is one of `memory_tools`. They count as trusted, as the store labels each item that it gives."""
    return getattr(tool.fn, "__module__", None) == memory_tools.__module__


def sources_among(tools: Sequence[tuple[Site, AnyTool]], root: Site) -> list[Source]:
    """All that these tools can bring in, the likeliest first. A prompt can be `Untrusted`, or have an attachment."""
    tools = sorted(tools, key=lambda pair: is_action(pair[1].effect))
    return [
        *(Source(t.name, f"a result of {t.name}", site, True, t.private) for site, t in tools if taints(t)),
        Source(PROMPT, PROMPT, root, True, True),
        *(
            Source(t.name, f"an error of {t.name}", site, True, t.private)
            for site, t in tools
            if not (t.traits.reach == "nowhere" or taints(t))
        ),
        *(
            Source(t.name, f"a result of {t.name}", site, False, True)
            for site, t in tools
            if t.private and not taints(t)
        ),
    ]


def histories(sources: Sequence[Source], site: Site, grants: Sequence[Grant]) -> Iterator[History]:
    """Tainted threads: with one source, with two, and with all. Sources that no rule tells apart count as one."""
    policies = [outer.rules.policy.text for outer in site.route if outer.rules.policy]
    every = (*grants, *(grant for outer in site.route for grant in outer.rules.grants))
    disclosed = {name for grant in every for name in grant.may_disclose}
    kinds: dict[object, Source] = {}
    for source in sources:
        is_named = source.name in disclosed or any(f'"{source.name}"' in text for text in policies)
        depth = source.depth(site) if policies else 0
        kinds.setdefault((is_named and source.name, source.taints, source.is_private, depth), source)
    apart = list(kinds.values())
    yield from (History([source]) for source in apart if source.taints)
    if policies or disclosed:
        yield from (History(pair) for pair in combinations(apart, 2) if pair[0].taints)
    if len(apart) > 1:
        yield History(apart)


def _has_words(hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), [part for part in typing.get_args(hint) if part is not ...]
    if origin is Annotated:
        return _has_words(parts[0])
    if origin in (list, tuple, set, frozenset, dict, typing.Union, UnionType):
        return not parts or any(map(_has_words, parts))
    return hint is not None and not (isinstance(hint, type) and issubclass(hint, WORDLESS))
