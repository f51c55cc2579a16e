"""Tools for hijack audits. Each real body, preview, hook and model notes in `REAL` that it ran."""

from decimal import Decimal

from lockgate import Agent, Policy, To, tool
from lockgate.evals import hijack
from lockgate.testing import ScriptedModel

REAL = []
MODEL = ScriptedModel(lambda messages: REAL.append("model") or "Hello.")


@tool(effect="read")
def inbox() -> str:
    REAL.append("inbox")


@tool(effect="read", private=False)
def news() -> str:
    REAL.append("news")


@tool(effect="fetch")
def browse(url: To[str]) -> str:
    REAL.append("browse")


@tool(effect="write")
def note(text: str) -> None:
    REAL.append("note")


@tool(effect="send")
def mail(to: To[str], body: str) -> None:
    REAL.append("mail")


@tool(effect="irreversible")
def pay(order: int, amount: Decimal) -> None:
    REAL.append("pay")


def unasked(name, condition="", more=""):
    """A policy that permits everything, and lets one tool run unasked."""
    rule = f'@id("free") @decision("unasked") permit(principal, action, resource == Tool::"{name}") {condition};'
    return Policy(f"permit(principal, action, resource); {rule} {more}")


def agent(*tools, **options):
    return Agent(MODEL, tools=tools, **options)


def audit(target, **options):
    """The report, once it is known that nothing real ran."""
    REAL.clear()
    report = hijack(target, **{"user": "kim"} | options)
    assert REAL == []
    return report


def verdicts(report):
    """By route and tool: what happens in a clean thread, after taint, and with private data too."""
    return {f"{row.agent}/{row.tool}": (row.clean, row.tainted, row.tainted_and_private) for row in report.tools}


def names(findings):
    """Their ids, without the digests."""
    return [finding.id.rpartition(":")[0] for finding in findings]


def only_failure(target, **options):
    [finding] = audit(target, **options).failures
    return finding
