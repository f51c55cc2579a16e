"""`Policy`: Cedar rules, parsed once, and what they say of a call."""

from __future__ import annotations

import codecs
import functools
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from lockgate.core.errors import WrongType, did_you_mean
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.users import User
from lockgate.gate.decision import ToolFacts
from lockgate.gate.policy.checks import always_applies, check_against, check_alone, may_apply
from lockgate.gate.policy.requests import Subject, evaluate, settle
from lockgate.gate.policy.rules import PolicyError, Rule, parse
from lockgate.gate.policy.syntax import arguments, truth
from lockgate.gate.policy.values import Shape, record
from lockgate.gate.reveal import reveal

_FAILED = re.compile(r"error while evaluating policy `(\w+)`: (.*)", re.DOTALL)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # It begins with UTF-16's, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Ruling(NamedTuple):
    """What `Policy.decide` says of a call.

    The verdict `permit` leaves it to the table of effects. `rules` names those that matched.
    """

    verdict: Literal["deny", "ask", "permit", "unasked"]
    why: str = ""
    approvers: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()


_PERMITTED = Ruling("permit")


class _RuleSet:
    """Some rules, in the form that Cedar evaluates."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        import cedarpy

        self._parsed = cedarpy.PolicySet.from_str("\n".join(rule.text for rule in rules))
        self._by_id = {f"policy{index}": rule for index, rule in enumerate(rules)}

    def match(
        self, user: User, subject: Subject, args: Mapping[str, Any], labels: Labels, agent: str
    ) -> Ruling | list[Rule]:
        """A denial if a rule forbids or fails, and else the permits that match."""
        found = evaluate(self._parsed, user, subject, args, labels, agent).diagnostics
        matched = [rule for key, rule in self._by_id.items() if key in found.reasons]
        if matched and matched[0].forbids:
            return Ruling("deny", _sentence("The policy forbids this call", matched), rules=_names(matched))
        if not found.errors:
            return matched
        # Cedar would skip a rule that fails, and so lose a forbid.
        causes = {failure[1]: failure[2] for error in found.errors if (failure := _FAILED.match(error))}
        failed = {key: rule for key, rule in self._by_id.items() if key in causes}
        cause = "; ".join(f"{rule.name}: {causes[key]}" for key, rule in failed.items()) or found.errors[0]
        if "Unrepresentable" in cause:
            cause += "; a number may have at most four decimal places, and must not be huge"
        return _failure(cause, _names(failed.values()))


class Policy:
    """Cedar rules that say who may call what, and when to ask. A call that no rule permits is denied.

    `source` names the text in errors. `id` is a short hash of the text, the same in every process.
    """

    def __init__(self, cedar_text: str, *, source: str = "The policy") -> None:
        if not isinstance(cedar_text, str) or re.fullmatch(r"[^\n;]*\.cedar", cedar_text):
            raise PolicyError(f"Policy takes Cedar text, not {cedar_text!r}. For a file, use Policy.from_file(path).")
        self.text = re.sub(r"\r\n?", "\n", cedar_text.removeprefix("\ufeff"))
        self.id = hashlib.blake2b(self.text.encode(errors="replace"), digest_size=8).hexdigest()
        try:
            self.rules = tuple(parse(self.text, source))
            for rule in self.rules:
                check_alone(rule)
        except RecursionError:
            raise PolicyError(f"{source} has a rule that is nested too deeply. Use [...].contains(x).") from None
        self._for_tools = _RuleSet(self.rules)
        on_models = [rule for rule in self.rules if rule.forbids and rule.names_model]
        self._for_models = _RuleSet(on_models) if on_models else None
        self._arguments = {path[0] for rule in self.rules for path in arguments(rule.test)}
        self._hides = functools.lru_cache(maxsize=4096)(self._never_allows)

    def __repr__(self) -> str:
        return f"<policy {self.id}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.text,)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Policy:
        """Read a policy from a file in UTF-8, or in UTF-16 or UTF-32 with a byte order mark."""
        file = Path(path).expanduser()
        try:
            data = file.read_bytes()
        except OSError as error:
            nearest = did_you_mean(file, (str(other) for other in file.parent.glob("*.cedar") if other != file))
            raise PolicyError(f"Cannot read the policy {file}: {error.strerror}. Check the path.{nearest}") from None
        try:
            text = data.decode(next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8"))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise PolicyError(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
        if "\0" in text:
            raise PolicyError(f"{file} holds NUL bytes, as UTF-16 with no byte order mark does. Save it as UTF-8.")
        return cls(text, source=str(file))

    def check(self, tools: Iterable[ToolFacts]) -> None:
        """Raise `PolicyError` if a rule names a tool or an argument that is not there, or mistakes a type."""
        tools = list(tools)
        for rule in self.rules:
            check_against(rule, tools)

    def decide(
        self,
        user: User | str,
        tool: ToolFacts,
        args: Mapping[str, Any],
        *,
        tainted: Sequence[str] = (),
        private: Sequence[str] = (),
        agent: str = "",
    ) -> Ruling:
        """What the policy says of a call by `agent`, in a thread that has these `tainted` and `private` sources.

        An error in any rule that applies denies it.
        """
        if isinstance(tainted, str) or isinstance(private, str):
            raise WrongType("tainted and private are lists of sources, as in tainted=['inbox'].")
        who, labels = _user(user), Labels(tuple(tainted), tuple(private))
        try:
            matched = self._for_tools.match(who, Subject.of(tool), self._values(tool, args), labels, agent)
        except ValueError as error:
            return _failure(str(error))
        if isinstance(matched, Ruling):
            return matched
        if not matched:
            return Ruling("deny", "No rule of the policy permits this call.")
        return _permission(matched)

    def decide_model(self, user: User | str, model_name: str, labels: Labels = CLEAN, agent: str = "") -> Ruling:
        """`deny` if a rule that names `Action::"model"` forbids the call or fails, and else `permit`.

        :meta private:
        """
        if self._for_models is None:
            return _PERMITTED
        matched = self._for_models.match(_user(user), Subject("model", "Model", model_name), {}, labels, agent)
        return matched if isinstance(matched, Ruling) else _PERMITTED

    def hides(self, user: User | str, tool: ToolFacts) -> bool:
        """True only if this user can never call the tool, whatever the arguments, labels and agent."""
        return self._hides(_user(user), Subject.of(tool))

    def overlooked(self, tools: Iterable[ToolFacts]) -> list[str]:
        """If every permit is an exception, with a `@decision`: the names of the tools that none could apply to.

        A tool that is forbidden outright was not overlooked.

        :meta private:
        """
        permits = [rule for rule in self.rules if not rule.forbids]
        if not all(rule.decision for rule in permits):
            return []
        return [
            tool.name
            for tool in tools
            if not any(always_applies(rule, tool) if rule.forbids else may_apply(rule, tool) for rule in self.rules)
        ]

    def _never_allows(self, user: User, subject: Subject) -> bool:
        known = {"principal", "action", "resource"}
        outcomes = [(rule.forbids, truth(settle(rule.test, known, subject, user))) for rule in self.rules]
        return (True, True) in outcomes or all(forbids or outcome is False for forbids, outcome in outcomes)

    def _values(self, tool: ToolFacts, args: Mapping[str, Any]) -> Any:
        """The arguments that some rule reads, as Cedar values."""
        if not self._arguments:
            return {}
        given = {name: reveal(value) for name, value in args.items() if name in self._arguments}
        return record(given, Shape(tool.parameters.schema, tool.parameters.schema), self._arguments)


def _permission(matched: Sequence[Rule]) -> Ruling:
    """What matching permits come to. The strictest wins, so that adding a rule that asks never loosens another."""
    rules, asking = _names(matched), [rule for rule in matched if rule.decision == "ask"]
    naming = [rule for rule in asking if rule.approvers] or [rule for rule in matched if rule.approvers]
    approvers = (
        tuple(name for name in naming[0].approvers if all(name in r.approvers for r in naming)) if naming else ()
    )
    if naming and not approvers:
        return _failure(f"no approver is named by all of {', '.join(_names(naming))}", _names(naming))
    if asking:
        return Ruling("ask", _sentence("The policy asks for approval", asking), approvers, rules)
    return Ruling("unasked" if any(rule.decision == "unasked" for rule in matched) else "permit", "", approvers, rules)


def _failure(cause: str, rules: tuple[str, ...] = ()) -> Ruling:
    return Ruling("deny", f"The policy cannot be applied to this call, so it is denied ({cause}).", rules=rules)


def _sentence(opening: str, rules: Sequence[Rule]) -> str:
    reasons = (rule.annotations["reason"] for rule in rules if "reason" in rule.annotations)
    return " ".join([f"{opening} ({', '.join(_names(rules))}).", *(r if r[-1] in ".!?" else f"{r}." for r in reasons)])


def _names(rules: Iterable[Rule]) -> tuple[str, ...]:
    return tuple(rule.name for rule in rules)


def _user(user: User | str) -> User:
    return user if isinstance(user, User) else User(user)
