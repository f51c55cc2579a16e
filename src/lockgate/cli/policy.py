"""`lockgate policy`: checks a policy file, and says what it decides for a call. No tool runs."""

from __future__ import annotations

import getpass
import json
from collections.abc import Sequence
from typing import Any

import click

from lockgate.cli.failures import Exit, report
from lockgate.cli.screen import Screen, count
from lockgate.cli.target import load_agent
from lockgate.core.errors import LockgateError, UsageError, did_you_mean
from lockgate.core.labels import Labels
from lockgate.core.users import User
from lockgate.gate.decision import EFFECTS, Case, Decision, Effect, judge
from lockgate.gate.policy import Policy
from lockgate.gate.tools import Tool

_VERDICTS = {"run": ("Runs", "bold green"), "ask": ("Asks", "bold yellow"), "deny": ("Denied", "bold red")}
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
_target = click.argument("target", metavar="[APP.py:AGENT]", required=False)


@click.group()
def policy() -> None:
    """Check a policy, and see what it decides."""


@policy.command()
@click.argument("file")
@_target
@_json
@click.pass_obj
def check(screen: Screen, /, file: str, target: str | None, as_json: bool) -> Exit:
    """Find the mistakes in a policy file.

    With an agent, the names and types of tools and arguments are checked too. Exits with 0 only if all is well.
    """
    screen.reserve_stdout()
    try:
        rules = Policy.from_file(file)
        tools = _checked_tools(rules, target)[1] if target else None
    except LockgateError as error:
        report(screen, error)
        if as_json:
            screen.out.json({"ok": False, "error": str(error)})
        return Exit.ERROR
    if as_json:
        names = None if tools is None else [tool.name for tool in tools]
        screen.out.json({"ok": True, "id": rules.id, "rules": [rule.name for rule in rules.rules], "tools": names})
    elif tools is None:
        unchecked = "To check tools and arguments too, add APP.py:AGENT."
        screen.out.line(("Valid: ", "bold green"), f"{count(len(rules.rules), 'rule')}. {unchecked}")
    else:
        screen.out.line(("Valid: ", "bold green"), f"{count(len(rules.rules), 'rule')}, {count(len(tools), 'tool')}.")
    return Exit.OK


def _object(context: click.Context, parameter: click.Parameter, text: str) -> str:
    try:
        if isinstance(json.loads(text), dict):
            return text
    except ValueError:
        pass
    raise click.BadParameter("""it is not a JSON object. Write, for example, '{"amount": 20}'.""")


@policy.command()
@click.argument("file")
@_target
@click.option("--tool", "name", metavar="NAME", required=True, help="The tool that is called.")
@click.option("--args", metavar="JSON", default="{}", callback=_object, help="The call's arguments.")
@click.option("--effect", type=click.Choice(EFFECTS), help="The tool's effect, if no agent is given.")
@click.option("--user", metavar="ID", help="The user, if not the OS user.")
@click.option("--tenant", metavar="ID", default="default", help="The user's tenant.")
@click.option("--role", "roles", metavar="ROLE", multiple=True, help="A role of the user. Repeatable.")
@click.option("--tainted", metavar="SOURCE", multiple=True, help="The thread has read untrusted text. Repeatable.")
@click.option("--private", metavar="SOURCE", multiple=True, help="The thread has read private data. Repeatable.")
@click.option("--agent", metavar="NAME", help="The name of the agent that calls, if not the given agent's.")
@_json
@click.pass_obj
def explain(screen: Screen, /, file: str, target: str | None, name: str, args: str, **given: Any) -> None:
    """Say whether a call would run, ask or be denied, and by which rules.

    Grants, quotas and the policies of sub-agents are left out.
    """
    if bool(target) == bool(given["effect"]):
        raise click.UsageError("Give either the agent that has the tool, as APP.py:AGENT, or the tool's --effect.")
    screen.reserve_stdout()
    rules = Policy.from_file(file)
    agent, tools = _checked_tools(rules, target) if target else ("agent", [_stand_in(name, given["effect"])])
    tool = _find(name, tools)
    shown = tool.parameters.validate(json.loads(args), args).shown
    user = User(getpass.getuser() if given["user"] is None else given["user"], given["roles"], given["tenant"])
    labels = Labels(given["tainted"], given["private"])
    decision = judge(Case(user, tool, shown, labels, (), policies=[rules], agent=given["agent"] or agent))
    if decision.verdict == "ask" and not decision.approvers:
        decision = decision._replace(approvers=tool.approvers)
    is_hidden = rules.hides(user, tool)
    if given["as_json"]:
        fields = {key: value for key, value in decision._asdict().items() if key != "grant"}
        screen.out.json(fields | {"hidden": is_hidden})
    else:
        _print(screen, decision, rules, is_hidden)


def _checked_tools(rules: Policy, target: str) -> tuple[str, list[Tool[..., Any]]]:
    """The agent's name, and its tools with those of its sub-agents."""
    agent = load_agent(target)
    tools = list(agent.subgraph().all_tools())
    rules.check(tools)
    return agent.name, tools


def _stand_in(name: str, effect: Effect) -> Tool[..., Any]:
    return Tool(lambda **args: None, name=name, effect=effect, schema={})


def _find(name: str, tools: Sequence[Tool[..., Any]]) -> Tool[..., Any]:
    names = [tool.name for tool in tools]
    if name not in names:
        hint = did_you_mean(name, names) or f" Its tools: {', '.join(names) or 'none'}."
        raise UsageError(f"The agent has no tool {name!r}.{hint}")
    return tools[names.index(name)]


def _print(screen: Screen, decision: Decision, rules: Policy, is_hidden: bool) -> None:
    word, style = _VERDICTS[decision.verdict]
    screen.out.line((f"{word}: ", style), decision.why or "nobody is asked.")
    if decision.verdict == "ask":
        screen.out.line(f"Answered by: {', '.join(decision.approvers) or 'the user'}")
    if is_hidden:
        screen.out.line("This user can never call the tool, so the model is not shown it.")
    for rule in rules.rules:
        if rule.name in decision.rules:
            screen.out.line((f"{rule.source}, line {rule.line}:", "dim"))
            screen.out.block(rule.text, 2)
