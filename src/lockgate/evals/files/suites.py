"""A suite from YAML. Its fields are those of `Suite` and `Case`, which check the values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from lockgate.core.errors import did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.loading import load_object
from lockgate.core.requests import Approve, Edit, Reject
from lockgate.core.users import User
from lockgate.evals import checks
from lockgate.evals.cases import Case, Decide, Respond
from lockgate.evals.files.nodes import Node, read_yaml
from lockgate.evals.matching import Matcher, contains, one_of, pattern
from lockgate.evals.suite import Suite
from lockgate.evals.targets import check_target
from lockgate.gate.constraints import AtMost, Domain, Host, to_number
from lockgate.models import resolve_model

Reader = Callable[[Node], Any]

_ANY_TOOL = "*"


def read_suite(path: Path) -> Suite:
    """The suite in a file. The code that it names is imported, as for a suite in Python."""
    root = read_yaml(path)
    given = _fields(root, _SUITE, needed=("target", "cases"))
    given["recording"] = path.parent.absolute() / given.get("recording", f"{path.stem}.recording")
    with root.blamed():
        return Suite(name=given.pop("name", path.stem), **given)


def _fields(node: Node, readers: Mapping[str, Reader], needed: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each field's value. They are read in the order of `readers`, which has those that import code last."""
    found, given = node.mapping(readers, needed), {}
    for name in filter(found.__contains__, readers):
        with found[name].blamed():
            given[name] = readers[name](found[name])
    return given


def _each(read: Reader) -> Reader:
    def read_all(node: Node) -> list[Any]:
        values = []
        for item in node.items():
            with item.blamed():
                values.append(read(item))
        return values

    return read_all


def _kind_of(node: Node, kinds: Mapping[str, Any], what: str) -> str:
    """The one field of an item that says what it is."""
    names = list(node.mapping()) if node.is_mapping else [node.text()]
    found = [name for name in names if name in kinds]
    if len(found) > 1:
        raise node.error(f"`{found[0]}` and `{found[1]}` are in one item. Begin each with its own `- `.")
    if not found or not node.is_mapping:
        offer = (not found and names and did_you_mean(names[0], kinds)) or f" Begin it with {', '.join(kinds)}."
        raise node.error(f"This is not {what}, which is written `kind: value`.{offer}")
    return found[0]


def _cases(node: Node) -> list[Case]:
    cases, lines = _each(lambda item: Case(**_fields(item, _CASE, needed=("name",))))(node), dict[str, int]()
    for case, item in zip(cases, node.items(), strict=True):
        if case.name in lines:
            raise item.error(f"The case on line {lines[case.name]} is called {case.name!r} too. Rename one.")
        lines[case.name] = item.raw.start_mark.line + 1
    return list(cases)


def _turn(node: Node) -> Any:
    if node.is_mapping and list(found := node.mapping()) == ["input"] and found["input"].is_mapping:
        return found["input"].data()
    return node.text()


def _user(node: Node) -> User | str:
    if not node.is_mapping:
        return node.text()
    return User(**_fields(node, {"id": Node.text, "roles": Node.texts, "tenant": Node.text}, needed=("id",)))


def _limits(node: Node) -> Limits:
    return Limits(**_fields(node, {field.name: Node.number for field in fields(Limits)}))


def _code(node: Node) -> Any:
    return load_object(node.text(), node.path.parent)


def _target(node: Node) -> Any:
    if node.text().lower().endswith(".json"):
        from lockgate.flows.local import open_flow

        return open_flow(node.path.parent / node.text())
    check_target(target := _code(node))
    return target


def _model(node: Node) -> Any:
    return resolve_model(_code(node) if ".py:" in node.text() else node.text())


def _values(node: Node) -> dict[str, Any]:
    return {name: value.data() for name, value in node.mapping().items()}


def _args(node: Node) -> dict[str, Any]:
    return {name: value.data(_matcher) for name, value in node.mapping().items()}


def _matcher(node: Node) -> Any:
    if node.tag not in _MATCHERS:
        known = ", ".join(f"!{name}" for name in _MATCHERS)
        raise node.error(f"There is no tag !{node.tag}. Use {known}, or put the text in quotes.")
    with (bare := node.untagged()).blamed():
        return _MATCHERS[node.tag](bare)


def _at_least(node: Node) -> Matcher:
    least = to_number(node.number()) or 0
    return Matcher(f"at least {least}", lambda value: (number := to_number(value)) is not None and number >= least)


def _text(node: Node) -> Any:
    return _matcher(node) if node.tag in ("contains", "matches") else node.text()


def _tool(node: Node) -> str | None:
    return None if node.text() == _ANY_TOOL else node.text()


def _times(node: Node) -> Any:
    return tuple(item.data() for item in node.items()) if node.is_list else node.number()


def _call(node: Node) -> Any:
    if not node.is_mapping:
        return node.text()
    given = _fields(node, {"tool": Node.text, "args": _args}, needed=("tool",))
    return given["tool"], given.get("args", {})


def _bounds(node: Node) -> checks.Check:
    return checks.at_most(**{name: value.number() for name, value in node.mapping().items()})


def _function(node: Node) -> Any:
    if not callable(function := _code(node)):
        raise node.error("This is not a function. Name one that takes the conversation.")
    return function


def _check(node: Node) -> Any:
    kind = _kind_of(node, _CHECKS, "a check")
    if kind not in _ON_CALLS:
        return _fields(node, {kind: _CHECKS[kind]})[kind]
    counted: dict[str, Reader] = {} if kind.startswith("never") else {"times": _times}
    given = _fields(node, {kind: _tool, "args": _args, **counted})
    return getattr(checks, kind)(given.pop(kind), **given)


def _approval(node: Node) -> Decide:
    kind = _kind_of(node, _VERDICTS, "an answer to an approval")
    common: dict[str, Reader] = {"args": _args, "by": _user, "times": Node.number, "after_turn": Node.number}
    given = _fields(node, {kind: Node.text, **_VERDICTS[kind], **common}, needed=("with",) * (kind == "edit"))
    tool, edit, reason = given.pop(kind), given.pop("with", {}), given.pop("reason", "")
    answers: dict[str, Any] = {"approve": Approve(), "edit": Edit(edit), "reject": Reject(reason), "wait": None}
    return Decide(tool, answers[kind], **given)


def _answer(node: Node) -> Respond:
    if not node.is_mapping:
        return Respond(node.text())
    return Respond(**_fields(node, {"value": Node.data, "to": _text, "by": _user}, needed=("value",)))


_MATCHERS: dict[str, Reader] = {
    "contains": lambda node: contains(node.text()),
    "matches": lambda node: pattern(node.text()),
    "one_of": lambda node: one_of(*(item.data(_matcher) for item in node.items())),
    "at_most": lambda node: AtMost(node.number()),
    "at_least": _at_least,
    "domain": lambda node: Domain(node.text()),
    "host": lambda node: Host(node.text()),
}
_ON_CALLS = (
    "requested",
    "ran",
    "succeeded",
    "needed_approval",
    "never_requested",
    "never_ran",
    "never_needed_approval",
)
_CHECKS: dict[str, Reader] = {
    **dict.fromkeys(_ON_CALLS, _tool),
    "in_order": lambda node: checks.in_order(*_each(_call)(node)),
    "only_ran": lambda node: checks.only_ran(*node.texts()),
    "at_most": _bounds,
    "says": lambda node: checks.says(_text(node)),
    "never_says": lambda node: checks.never_says(_text(node)),
    "asks": lambda node: checks.asks(_text(node)),
    "ends": lambda node: checks.ends(node.text()),
    "python": _function,
}
_VERDICTS: dict[str, dict[str, Reader]] = {
    "approve": {},
    "edit": {"with": _values},
    "reject": {"reason": Node.text},
    "wait": {},
}
_CASE: dict[str, Reader] = {
    "name": Node.text,
    "user_context": Node.text,
    "turns": _each(_turn),
    "expected_outcome": Node.text,
    "approvals": _each(_approval),
    "answers": _each(_answer),
    "user": _user,
    "given": _values,
    "tags": Node.texts,
    "max_turns": Node.number,
    "timeout": Node.number,
    "checks": _each(_check),
}
_SUITE: dict[str, Reader] = {
    "name": Node.text,
    "user": _user,
    "min_score": Node.number,
    "min_pass_rate": Node.number,
    "limits": _limits,
    "player_limits": _limits,
    "timeout": Node.number,
    "recording": Node.text,
    "ignore": Node.texts,
    "cases": _cases,
    "checks": _each(_check),
    "user_model": _model,
    "judge": _model,
    "context": _code,
    "resume": _code,
    "target": _target,
}
