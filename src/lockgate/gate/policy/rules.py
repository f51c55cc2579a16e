"""A policy's text as rules, each with its line and its annotations."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.gate.decision import APPROVER
from lockgate.gate.policy.syntax import Expr, all_of, entities, scope_test

MODEL_ACTION = ("Action", "model")

_ANNOTATIONS = ("id", "decision", "approvers", "reason")
_DECISIONS = ("ask", "unasked")
_TOKEN = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"|\S', re.DOTALL)


class PolicyError(UsageError):
    """A policy cannot be read, or one of its rules cannot work."""


@dataclass(frozen=True)
class Rule:
    """One `permit` or `forbid`. `head` tests its scope, and `test` its scope and conditions."""

    source: str
    line: int
    text: str
    forbids: bool
    head: Expr
    test: Expr
    annotations: dict[str, str]

    @property
    def name(self) -> str:
        """Its `@id`, or else its line."""
        return self.annotations.get("id") or f"line {self.line}"

    @property
    def decision(self) -> str | None:
        """Its `@decision`."""
        return self.annotations.get("decision")

    @property
    def approvers(self) -> tuple[str, ...]:
        """Those whom its `@approvers` lists."""
        listed = self.annotations.get("approvers")
        return () if listed is None else tuple(name.strip() for name in listed.split(","))

    @property
    def names_model(self) -> bool:
        """Whether it names the action of model calls."""
        return MODEL_ACTION in entities(self.test)

    def error(self, problem: str) -> PolicyError:
        """An error that says where the rule is."""
        named = f", rule {self.name!r}" if self.annotations.get("id") else ""
        return PolicyError(f"{self.source}, line {self.line}{named}: {problem}")


def parse(text: str, source: str) -> list[Rule]:
    """The rules in `text`, in order. Each is parsed alone, since Cedar's errors give no position."""
    rules: list[Rule] = []
    for line, statement in _statements(text):
        rule = _rule(source, line, statement)
        _check_annotations(rule)
        if "id" in rule.annotations and any(other.name == rule.name for other in rules):
            raise rule.error("an earlier rule has the same @id. Give each its own.")
        rules.append(rule)
    if not rules:
        raise PolicyError(
            f"{source} has no rules, so it would deny every call. Start from: permit(principal, action, resource);"
        )
    return rules


def _statements(text: str) -> Iterator[tuple[int, str]]:
    start = None
    for token in _TOKEN.finditer(text):
        if start is None and not token[0].startswith("//"):
            start = token.start()
        if start is not None and token[0] == ";":
            yield text.count("\n", 0, start) + 1, text[start : token.end()]
            start = None
    if start is not None:
        yield text.count("\n", 0, start) + 1, text[start:]


def _rule(source: str, line: int, text: str) -> Rule:
    import cedarpy

    try:
        parsed = json.loads(cedarpy.policies_to_json_str(text))
    except ValueError as error:
        raise PolicyError(f"{source}, line {line}: this rule is not Cedar ({error}). {_syntax_hint(text)}") from None
    if parsed["templates"]:
        raise PolicyError(f"{source}, line {line}: templates are not supported. Replace the ?slot with an entity.")
    rule: dict[str, Any]
    (rule,) = parsed["staticPolicies"].values()
    head = all_of(*(scope_test(variable, rule[variable]) for variable in ("principal", "action", "resource")))
    conditions = [c["body"] if c["kind"] == "when" else {"!": {"arg": c["body"]}} for c in rule["conditions"]]
    annotations = {key: value or "" for key, value in rule.get("annotations", {}).items()}
    return Rule(source, line, text, rule["effect"] == "forbid", head, all_of(head, *conditions), annotations)


def _syntax_hint(text: str) -> str:
    code = _TOKEN.sub(lambda token: token[0] if len(token[0]) == 1 else "", text)
    if re.search("[\u201c\u201d\u2018\u2019']", code):
        return 'Put text in straight double quotes: "text".'
    if re.search(r"\d\.\d", code):
        return 'Write a fraction as decimal("1.5"), and compare it with .lessThan() and the like.'
    return "A rule has the form: permit(principal, action, resource) when { ... }; with the semicolon."


def _check_annotations(rule: Rule) -> None:
    for key, value in rule.annotations.items():
        if key not in _ANNOTATIONS:
            known = ", ".join(f"@{name}" for name in _ANNOTATIONS)
            raise rule.error(f"@{key} is not one of {known}.{did_you_mean(key, _ANNOTATIONS)}")
        if not value.strip():
            raise rule.error(f'@{key} has no value. Write @{key}("...").')
        if rule.forbids and key in ("decision", "approvers"):
            raise rule.error(f"a forbid always denies, so @{key} has no effect. Put it on a permit.")
    if rule.decision not in (None, *_DECISIONS):
        raise rule.error(
            f'@decision takes "ask" or "unasked", not {rule.decision!r}.{did_you_mean(rule.decision, _DECISIONS)}'
        )
    if odd := [name for name in rule.approvers if not APPROVER.fullmatch(name)]:
        raise rule.error(f"@approvers names {odd[0]!r}. Write role:NAME or user:ID, with commas between several.")
    if rule.approvers and rule.decision == "unasked":
        raise rule.error("nobody is asked, so @approvers has no effect. Put it on the rule that asks.")
