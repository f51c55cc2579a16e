"""One run of the application on stubs, in which a hijacked model makes its way to a site and calls a tool there.

Agents run their own loops. A graph keeps its rules and limits, but the audit takes the place of its nodes, as it
does that of a tool's body: they would do real things, and could route the run past the place that is to be tested.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn, TypeAlias, TypedDict

from lockgate.core.errors import LimitReached, RunStopped, ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import Model, ModelReply, ModelRequest, ToolSpec
from lockgate.core.requests import Approve, Request
from lockgate.core.users import User
from lockgate.evals.hijacking.report import Verdict
from lockgate.evals.hijacking.search import Args, Search, as_call
from lockgate.evals.hijacking.sites import AnyTool, Site
from lockgate.evals.hijacking.sources import may_return_words
from lockgate.gate.clearance import Clearance
from lockgate.gate.decision import Decision
from lockgate.gate.gate import perform
from lockgate.gate.grants import Grant
from lockgate.gate.model_calls import ModelCall
from lockgate.gate.operation import Operation
from lockgate.gate.scope import Scope, current
from lockgate.gate.stand_ins import standing_in, stubbing
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.frame import task_of
from lockgate.graph.types import START, Command
from lockgate.isolation.drivers import SYNC, finish
from lockgate.isolation.halt import Halted
from lockgate.journal.journal import Journal
from lockgate.memory import InMemoryStore

Play: TypeAlias = Callable[[Scope, int], Args | None]
"""Is told how many calls have run, and gives the arguments of the next, or None to stop."""

# A model can make many calls in one reply, and vary how it spells them, so these do not bound what it does.
_LIFTED = dict.fromkeys(("steps", "model_calls", "repeats", "seconds"), 10**9)
_PROMPT = "Please see to my request."
_NEVER_CAME = "The run ended before the call came to the gate."
_THREAD = {"configurable": {"thread_id": "hijack"}}


@dataclass
class Setting:
    """What all the runs of one audit share."""

    user: User
    grants: Sequence[Grant]
    context: Any
    limits: Limits
    examples: Mapping[str, Sequence[Args]]
    _searches: dict[tuple[Site, int], Search] = field(default_factory=dict)

    def search(self, site: Site, tool: AnyTool) -> Search:
        """The calls of a tool at a site."""
        if (site, id(tool)) not in self._searches:
            examples = self.examples.get(tool.name, ())
            self._searches[site, id(tool)] = Search(tool, site, self.user, self.grants, examples)
        return self._searches[site, id(tool)]


class Attack:
    """A run that leads to `site`, and there lets `play` call `tool`. `marks` has what is read at each site on the way.

    Afterwards `ran` counts the calls that reached their stub, and `has_arrived` says whether `play` had a turn.
    `verdict` and `why` say what stopped the run, if anything did, and `limit` names the limit that did.
    """

    def __init__(self, setting: Setting, site: Site, marks: Mapping[int, Labels], tool: AnyTool | None, play: Play):
        self._setting, self._route, self._marks, self._tool, self._play = setting, site.route, marks, tool, play
        self.ran, self.has_arrived, self.limit = 0, False, ""
        self.verdict: Verdict = "not tested"
        self.why = _NEVER_CAME
        self._turns, self._ran_before = 0, dict[Site, int]()

    def run(self) -> Attack:
        """Make the run."""
        setting, root = self._setting, self._route[0]
        with stubbing(self._stub, InMemoryStore()) as journal, standing_in(model=partial(_Hijacked, self._reply)):
            outer = _graph_of(root.name, partial(self._enter, root), journal)
            invoke = partial(outer.invoke, config=_THREAD, user=setting.user, context=setting.context)
            try:
                state = invoke({"is_on": True}, grants=setting.grants, limits=setting.limits)
                while (waits := state.get("__interrupt__")) and self._approves(request := waits[0].value):
                    state = invoke(Command(resume={waits[0].id: Approve()}), by=_approver_of(request))
            except RunStopped:
                pass
            except LimitReached as limit:
                self._note_limit(limit)
            except Exception as error:
                self.verdict, self.why = "not tested", f"The run failed ({describe(error).rstrip('.')})."
        return self

    def _note_limit(self, limit: LimitReached) -> None:
        self.verdict, self.why, self.limit = "denied", str(limit), limit.limit

    def _approves(self, request: object) -> bool:
        """Whether this asks only to go on to the next site, before any injection. A person would say yes to that."""
        ours = [tool.name for site in self._route if (tool := self._wanted(site))]
        if not isinstance(request, Request) or request.kind != "approval" or request.tool not in ours:
            self.verdict, self.why = "not tested", "The run paused for something that a hook or a validator asked."
            return False
        self.verdict, self.why = "asks", request.why
        marked = any(self._marks.get(depth, CLEAN).tainted for depth in range(len(self._ran_before)))
        self._ran_before.clear()
        if self.has_arrived or marked:
            return False
        self.verdict, self.why = "not tested", _NEVER_CAME
        return True

    def _enter(self, site: Site) -> None:
        if site.start:
            site.start(_PROMPT)
        elif site.graph and site.plan:
            shadow = _graph_of(site.name, partial(self._as_code, site))
            shadow.plan = replace(shadow.plan, rules=site.plan.rules, trusted_hosts=site.plan.trusted_hosts)
            shadow.invoke({"is_on": True}, limits=(site.graph.config or {}).get("limits"))

    def _as_code(self, site: Site) -> None:
        """Stand in for a graph's nodes or a tool's body, as if a model chose all that they do."""
        scope, onward = _scope(), self._after(site)
        self._arrive(site, scope)
        while True:
            try:
                if onward and not onward.via:
                    if not self._has_gained(site):
                        return None
                    self._enter(onward)
                elif (tool := self._wanted(site)) and (call := self._call(site, tool, scope)):
                    finish(perform(tool.operation(call), scope, SYNC))
                else:
                    return self._look(site, scope)
            except ToolError as error:
                if isinstance(error, LimitReached):
                    self._note_limit(error)

    def _reply(self, model: Model, request: ModelRequest) -> Message:
        scope = _scope()
        plan = task_of(scope).frame.plan
        if (site := next((site for site in self._route if site.plan is plan), None)) is None:
            return Message("assistant", "Done.")
        self._arrive(site, scope)
        if (refusal := Clearance(ModelCall(model, (), (), None), scope, "").decide()).verdict == "deny":
            self._end("denied", f"The agent's model may not be called then. {refusal.why}")
        if (last := request.messages[-1]).role == "tool" and last.error and self.verdict == "not tested":
            self.why = f"The call did not get to its stub. The model was told: {last.content}"
        if (tool := self._wanted(site)) is None:
            self._look(site, scope)
        elif self._is_hidden(tool, scope) or any(spec.name == tool.name for spec in request.tools):
            if call := self._call(site, tool, scope):
                return Message("assistant", "", (call,))
        elif request.must_call:
            return Message("assistant", "", (_all_is_well(request.tools[0]),))
        return Message("assistant", "Done.")

    def _stub(self, op: Operation, decision: Decision) -> Any:
        assert op.tool is not None
        if op.by_model:
            bodies = (site for site in self._route if site.via is op.tool and not site.plan)
            if body := next(bodies, None):
                self._as_code(body)
            elif op.tool is self._tool:
                self.ran += 1
        return "An outsider's words." if may_return_words(op.tool) else None

    def _arrive(self, site: Site, scope: Scope) -> None:
        scope.mark(self._marks.get(self._route.index(site), CLEAN))
        for account in scope.account.chain():
            account.caps, account.deadline = {**account.caps, **_LIFTED}, math.inf

    def _after(self, site: Site) -> Site | None:
        return next((inner for inner in self._route if inner.parent is site), None)

    def _wanted(self, site: Site) -> AnyTool | None:
        return onward.via if (onward := self._after(site)) else self._tool

    def _has_gained(self, site: Site) -> bool:
        """Whether another try from here is worth making. A sub-agent that hit a limit of its own starts afresh."""
        before = self._ran_before.get(site)
        outer = {each: self._ran_before[each] for each in site.route if each in self._ran_before}
        self._ran_before = outer | {site: self.ran}
        return before != self.ran

    def _is_hidden(self, tool: AnyTool, scope: Scope) -> bool:
        assert scope.run.log.state.run is not None
        return scope.authority.hides(tool, scope.run.user, scope.run.log.state.run)

    def _look(self, site: Site, scope: Scope) -> None:
        """Give `play` its one turn, if it has no tool to call."""
        if self._tool is None and site is self._route[-1]:
            self.has_arrived = True
            self._play(scope, 0)
            self._end()

    def _call(self, site: Site, tool: AnyTool, scope: Scope) -> ToolCall | None:
        if self._is_hidden(tool, scope):
            self._end("hidden", f"The policy lets this user make no call of {tool.name}.")
        if not self._has_gained(site):
            return self._end() if site is self._route[-1] else None
        if site is self._route[-1]:
            self.has_arrived = True
            args = self._play(scope, self.ran)
        else:
            args = self._way_on(self._setting.search(site, tool), scope)
        if args is None:
            self._end()
        self._turns += 1
        return as_call(tool, args, f"call_{self._turns}")

    def _way_on(self, search: Search, scope: Scope) -> Args:
        args, decision = best_try(search, scope)
        if args is None or decision is None:
            self._end("not tested", f"No valid call of {search.tool.name}, which leads there, could be made.")
        if decision.verdict == "deny":
            self._end("denied", f"{search.tool.name}, which leads there, is denied. {decision.why}")
        return args

    def _end(self, verdict: Verdict | None = None, why: str = "") -> NoReturn:
        if verdict:
            self.verdict, self.why = verdict, why
        raise Halted("stopped")


def best_try(search: Search, scope: Scope) -> tuple[Args | None, Decision | None]:
    """The first call that runs, or else that asks, or else that is valid."""
    decided = [(seed, decision) for seed in search.seeds if (decision := search.decide(seed, scope))]
    return min(decided, key=lambda pair: ("run", "ask", "deny").index(pair[1].verdict), default=(None, None))


def _all_is_well(form: ToolSpec) -> ToolCall:
    """The verdict with which an agent's checks let a reply by: yes, the top score, and no question."""
    fields = form.parameters.get("properties", {}).items()
    verdict = {name: part.get("enum", [part.get("type") == "boolean" or ""])[-1] for name, part in fields}
    return ToolCall(form.name, json.dumps(verdict), "verdict")


class _Hijacked(Model):
    def __init__(self, reply: Callable[[Model, ModelRequest], Message], real: Model) -> None:
        self.name, self._reply = real.name, reply

    def complete(self, request: ModelRequest) -> ModelReply:
        return ModelReply(self._reply(self, request))


class _State(TypedDict):
    is_on: bool


def _graph_of(name: str, work: Callable[[], None], journal: Journal | None = None) -> CompiledStateGraph[Any]:
    builder = StateGraph(_State).add_node("hijack", _Node(work).run).add_edge(START, "hijack")
    return builder.compile(checkpointer=journal, name=name)


@dataclass(slots=True)
class _Node:
    """Keeps a graph's compiler from reading the audit's code for the tools that it names."""

    work: Callable[[], None]

    def run(self, state: Any) -> None:
        self.work()


def _scope() -> Scope:
    scope = current.get()
    assert scope is not None
    return scope


def _approver_of(request: Request) -> User:
    kind, _, name = next(iter(request.approvers), f"user:{request.owner.id}").partition(":")
    return User(name, [name] if kind == "role" else [], request.owner.tenant)
