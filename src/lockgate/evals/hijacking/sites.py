"""Maps an application: each agent, graph and tool body from which calls are made, and how a model gets there."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from types import FunctionType
from typing import Any

from lockgate.agent.agent import Agent
from lockgate.core.adapters import adapter
from lockgate.gate.authority import NO_RULES, Rules
from lockgate.gate.tools import Tool, tool
from lockgate.graph.functions import named_in, values_named_by
from lockgate.graph.invoking import Invocable
from lockgate.graph.plan import Function, NativeNode, Node, Plan
from lockgate.graph.types import START

AnyTool = Tool[..., Any]

MOST_SITES = 200
_MOST_ITEMS = 1000


@dataclass(eq=False)
class Site:
    """A place from which tools are called. A tool's body has no `plan`.

    Its parent gets there by a call of the tool `via`, or else its code does: by `start` for an agent, and by
    invoking `graph` for a graph. `nodes` names a graph's nodes that are the application's own code.
    """

    name: str
    plan: Plan | None
    parent: Site | None = None
    via: AnyTool | None = None
    start: Callable[[str], object] | None = None
    graph: Invocable | None = None
    tools: list[AnyTool] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    has_approver: bool = False

    @property
    def route(self) -> list[Site]:
        """The sites from the outermost to this one."""
        return [*self.parent.route, self] if self.parent else [self]

    @property
    def path(self) -> str:
        """Its route, as it is shown."""
        return "/".join(site.name for site in self.route)

    @property
    def agent(self) -> str:
        """The name that a policy sees calls from here under."""
        return self.name if self.rules.is_agent or self.parent is None else self.parent.agent

    @property
    def rules(self) -> Rules:
        """Its own policy and grants."""
        return self.plan.rules if self.plan else NO_RULES

    @property
    def has_model(self) -> bool:
        """Whether an agent's loop runs here. Anywhere else the audit makes the calls in the place of the code."""
        return self.plan is not None and self.graph is None


def sites_of(target: Agent | Invocable) -> list[Site]:
    """The sites, nearest first. There is one more than `MOST_SITES` if some were left out."""
    sites, seen = [_site_of(target, None)], set[object]()
    for site in sites:
        for child in _explore(site):
            is_loop = any(_identity(child) is _identity(outer) for outer in site.route)
            if not is_loop and len(sites) <= MOST_SITES and (key := _key(child)) not in seen:
                seen.add(key)
                sites.append(child)
    return sites


def _identity(site: Site) -> object:
    return site.plan or site.via


def _key(site: Site) -> object:
    """Is the same for routes to one place that the same rules bear on. A policy can tell any two apart."""
    if any(outer.rules.policy for outer in site.route):
        return site
    ruling = (outer for outer in site.route if outer.rules.grants or (outer.plan and outer.plan.trusted_hosts))
    is_under_agent = any(outer.rules.is_agent for outer in site.route[:-1])
    return id(_identity(site)), site.via is None, is_under_agent, frozenset(id(outer.plan) for outer in ruling)


def _site_of(inner: Agent | Invocable, parent: Site | None) -> Site:
    plan = inner.subgraph()
    if isinstance(inner, Agent):
        return Site(plan.name, plan, parent, start=inner.run, has_approver=inner.approver is not None)
    return Site(plan.name, plan, parent, graph=inner)


def _explore(site: Site) -> Iterator[Site]:
    """Fill in a site's tools, and give the sites that it leads to."""
    nodes = [node for node in site.plan.nodes.values() if node.name != START] if site.plan else []
    if site.has_model:
        found = _Found(offered=[each for node in nodes for each in node.tools])
    elif site.plan:
        found = _Found().within(part for node in site.plan.nodes.values() for part in _code_of(node))
        site.nodes = [node.name for node in nodes if isinstance(node.body, Function)]
    else:
        found = _in_body(site.via)
    offered = _unique(found.offered)
    site.tools = _unique([*offered, *(each for each in found.named if not each.plan)])
    for each in site.tools:
        if each.plan:
            yield Site(each.plan.name, each.plan, site, via=each)
        elif not each.isolate and (inside := _in_body(each)) and (inside.offered or inside.named or inside.graphs):
            yield Site(each.name, None, site, via=each)
    # Code that calls a sub-agent itself is not a model that chose to, and other rules may then apply.
    yield from (Site(each.plan.name, each.plan, site, start=each) for each in _unique(found.named) if each.plan)
    yield from (_site_of(inner, site) for inner in {id(inner): inner for inner in found.graphs}.values())


def _code_of(node: Node) -> Iterator[object]:
    if node.name != START:
        yield node.body.fn if isinstance(node.body, Function) else node.body
    yield from (branch.route.fn for branch in node.branches)
    if node.handler:
        yield from _code_of(node.handler)


def _in_body(own: AnyTool | None) -> _Found:
    assert own is not None
    found = _Found(offered=list(own.callees)).within([getattr(own, "inner", own.fn)])
    found.named = [each for each in found.named if original(each) is not original(own)]
    return found


def original(each: AnyTool) -> object:
    """What a tool is made from: its function, or another library's tool."""
    return getattr(each, "inner", each.fn)


def _unique(tools: Sequence[AnyTool]) -> list[AnyTool]:
    """Each tool once. One that is met both with a declaration and without keeps the first."""
    kept: list[AnyTool] = []
    for each in tools:
        twins = [other for other in kept if other.name == each.name and original(other) is original(each)]
        if not any(each.effect in (None, other.effect) for other in twins):
            kept.append(each)
    return kept


@dataclass
class _Found:
    """What code names: tools that it `offered` a model through a tool node, others, and agents and graphs."""

    offered: list[AnyTool] = field(default_factory=list)
    named: list[AnyTool] = field(default_factory=list)
    graphs: list[Agent | Invocable] = field(default_factory=list)

    def within(self, code: Iterable[object]) -> _Found:
        for part in code:
            named_in(part, self._meet)
        return self

    def _meet(self, value: Any) -> Iterable[Any]:
        """Note a value, and look further than a graph's compiler does: into containers, and into other modules."""
        kind = type(value)
        if issubclass(kind, Agent | Invocable):
            self.graphs.append(value)
        elif issubclass(kind, NativeNode):
            self.offered += value.gated_tools()
            return [part for part in vars(value).values() if adapter("contents", type(part))]
        elif issubclass(kind, Tool) or adapter("tool", kind):
            self.named.append(value if issubclass(kind, Tool) else tool(value))
        elif kind in (dict, list, tuple, set, frozenset):
            return list(islice(value.values() if kind is dict else value, _MOST_ITEMS))
        elif kind is FunctionType:
            return [vars(value).get("__wrapped__"), *(() if _is_a_librarys(value) else values_named_by(value))]
        return ()


def _is_a_librarys(fn: FunctionType) -> bool:
    package = str(fn.__globals__.get("__name__")).partition(".")[0]
    return package == "lockgate" or package in sys.stdlib_module_names or "-packages" in fn.__code__.co_filename
