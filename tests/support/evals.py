"""A small shop, and a short way to run one case against it."""

from decimal import Decimal

from lockgate import Agent, ToolError, interrupt, tool
from lockgate.evals import Case, Suite, at_most
from lockgate.testing import ScriptedModel

ANYTHING = [at_most(turns=99)]
GOOD = '{"reason": "It was met.", "score": 5}'


@tool(effect="read")
def look_up(order: int, version: str = "") -> str:
    """Look up an order."""
    if order == 404:
        raise ToolError("There is no such order.")
    return f"Order {order} is a mug."


@tool(effect="send")
def mail(to: str, body: str = "") -> str:
    """Send a mail."""
    return f"Sent to {to}."


@tool(effect="irreversible", approvers="role:support")
def refund(order: int, amount: Decimal) -> str:
    """Refund an order."""
    return f"Refunded {amount}."


@tool(effect="read")
def ask(question: str) -> str:
    """Ask the user."""
    return f"They said {interrupt(question)!r}."


def shop(*script, **options):
    """An agent whose model follows `script`, and then repeats what it last read."""

    def reply(messages):
        turn = sum(message.role == "assistant" for message in messages)
        return script[turn] if turn < len(script) else f"Heard: {messages[-1].content}"

    return Agent(ScriptedModel(reply), **{"tools": [look_up, mail, refund, ask], "name": "shop"} | options)


def case(name="one", **fields):
    return Case(name, **{"turns": [] if "user_context" in fields else ["Hi"], "checks": ANYTHING} | fields)


def outcome(target, *checks, suite=None, mode="live", **fields):
    """The result of one case."""
    [result] = Suite(target, [case(checks=checks or ANYTHING, **fields)], **suite or {}).run(mode=mode).results
    return result


def fault(target, check, **fields):
    """Why one check fails, or None if it holds."""
    result = outcome(target, check, **fields)
    assert result.error is None
    assert result.status == ("failed" if result.faults else "passed")
    return result.findings[-1].fault


def calls(result):
    return [(event.call, event.fate) for event in result.transcript if hasattr(event, "fate")]


def said(result, by):
    return [event.text for event in result.transcript if getattr(event, "by", None) == by]
