"""An edit before it is made: whether it may be offered at all, and what its approver is shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from lockgate.core.errors import ToolError
from lockgate.core.users import User
from lockgate.flows.assistant.drafts import Draft
from lockgate.flows.assistant.operations import Operation, applied, only_renamed
from lockgate.flows.checks import check, check_shape
from lockgate.flows.describing import describe_node
from lockgate.flows.diffs import diff
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.leaks import without_secrets
from lockgate.flows.risk.analysis import ActionRisk, Risk, RiskPath, analyse
from lockgate.flows.standing import StandingGrants
from lockgate.flows.wiring import Wiring
from lockgate.journal.journal import Journal
from lockgate.toolbox.files.diffs import spelled_out

MAX_DIFF_CHARS = 200_000

_MOST_LISTED, _MOST_SHOWN = 30, 500
_SUPPLIED = {"model", "secret", "file", "flow", "server"}
"""The widgets and settings that name something which the user sets up outside the flow."""


@dataclass(frozen=True)
class Bench:
    """A flow, with the surroundings in which its changes are judged."""

    draft: Draft
    host: FlowHost
    journal: Journal
    user: User
    _scans: list[tuple[Flow, tuple[Flow, list[Problem]]]] = field(default_factory=list, init=False)

    def scanned(self, flow: Flow) -> tuple[Flow, list[Problem]]:
        """`without_secrets`, which reads all of a flow's text, done once for each."""
        if (scan := next((scan for each, scan in self._scans if each is flow), None)) is None:
            self._scans.append((flow, scan := without_secrets(flow, catalog=self.host.catalog)))
        return scan

    def problems(self, flow: Flow) -> list[Problem]:
        """A check's message may quote a value, so these are of the flow without its credentials."""
        clean, leaks = self.scanned(flow)
        return [*leaks, *check(clean, host=self.host, journal=self.journal, user=self.user)]

    def risk(self, flow: Flow) -> Risk:
        """Under those of the draft's standing grants that would hold for `flow`."""
        grants = StandingGrants(self.journal).current(self.draft.key, flow, host=self.host, tenant=self.user.tenant)
        return analyse(flow, host=self.host, grants=grants)

    def edited(self, operations: Sequence[Operation]) -> Flow:
        """The flow after an edit. Raises `ToolError` if that changes nothing, or adds an error or a credential."""
        new = applied(self.draft.flow, operations, self.host.catalog)
        if not (found := diff(self.draft.flow, new)):
            raise ToolError("The flow is like that already, so there is nothing to change.")
        if len(str(found)) > MAX_DIFF_CHARS:
            raise ToolError(f"The edit is too large to show: over {MAX_DIFF_CHARS:,} characters. Make it in parts.")
        old = only_renamed(self.draft.flow, operations, self.host.catalog)
        if faults := self._new_credentials(old, new) or self._new_errors(old, new):
            raise ToolError(f"Nothing was changed, since the flow would have new problems:\n{listed(faults)}")
        return new

    def preview(self, new: Flow) -> str:
        """The whole diff, the risks that it adds, and what would still keep the flow from running."""
        sections: dict[str, Sequence[object]] = {
            "New risks": list(_new_risks(self.risk(self.draft.flow), self.risk(new))),
            "Standing grants that end": sorted(self._granted(self.draft.flow) - self._granted(new)),
            "Still to do": self.problems(new),
        }
        remarks = (f"{title}:\n{listed(lines, _MOST_SHOWN)}" for title, lines in sections.items() if lines)
        return spelled_out("\n\n".join([str(diff(self.draft.flow, new)), *remarks]))

    def _granted(self, flow: Flow) -> set[str]:
        held = StandingGrants(self.journal).list(self.draft.key, flow, host=self.host, tenant=self.user.tenant)
        return {each.node for each in held if each.is_current}

    def _new_credentials(self, old: Flow, new: Flow) -> list[Problem]:
        found, before, after = diff(old, new), self.scanned(old)[1], self.scanned(new)[1]
        written = {
            (id, None if change.field == "title" else change.field.removeprefix("values."))
            for id, changes in [(None, found.about), *found.changed.items()]
            for change in changes
        }
        return [leak for leak in after if leak not in before or (leak.node, leak.field) in written]

    def _new_errors(self, old: Flow, new: Flow) -> list[Problem]:
        before = set(self.problems(old))
        of_shape = set(check_shape(Wiring(self.scanned(new)[0], self.host))[1])
        errors = (problem for problem in self.problems(new) if not problem.is_warning and problem not in before)
        return [error for error in errors if error in of_shape or not self._is_for_the_user(new, error)]

    def _is_for_the_user(self, flow: Flow, error: Problem) -> bool:
        """Whether what a node lacks is a key, a file or the like, which no edit could supply."""
        if error.node is None or error.field is None or error.field in _SUPPLIED:
            return True
        node = flow.node(error.node)
        form = describe_node(node.type, node.values, self.host.catalog)
        return any(f["name"] == error.field and f["widget"] in _SUPPLIED for f in form["settings"] + form["inputs"])


def listed(items: Iterable[object], most: int = _MOST_LISTED) -> str:
    """A line for each, so that none can pass for a heading or a line of a diff."""
    lines = [f"* {' '.join(_worded(item).split())}" for item in items]
    left = len(lines) - len(lines[:most])
    return "\n".join([*lines[:most], *[f"* and {left:,} more"] * bool(left)])


def _worded(item: object) -> str:
    return f"(warning) {item}" if isinstance(item, Problem) and item.is_warning else str(item)


def _new_risks(old: Risk, new: Risk) -> Iterator[str]:
    """Each action that is new, has another guard, or can be reached from another source or by another way."""
    known = {(path.source, path.tool, path.route) for path in old.paths}
    fresh = [p for p in new.paths if (p.source, p.tool, p.route) not in known and not p.needs_attachment]
    for action in new.actions:
        paths = [path for path in fresh if (path.action, path.tool) == (action.node, action.tool)]
        if paths or action not in old.actions:
            yield f"{action.tool} ({action.effect}): {_reach(paths)} {_guard(action)}"
    yield from (f"{node} (unknown): {why}" for node, why in new.unknown.items() if node not in old.unknown)
    if new.left_out:
        yield f"{new.left_out:,} more paths were not compared."


def _reach(paths: Sequence[RiskPath]) -> str:
    kinds = {"untrusted text": [p for p in paths if p.untrusted], "private data": [p for p in paths if p.private]}
    said = [f"{kind} from {', '.join(path.source for path in each)}" for kind, each in kinds.items() if each]
    return f"It can get {' and '.join(said)}." if said else ""


def _guard(action: ActionRisk) -> str:
    is_steady = action.when_clean.verdict == action.at_worst.verdict
    return action.at_worst.text if is_steady else f"{action.when_clean.text} At worst: {action.at_worst.text}"
