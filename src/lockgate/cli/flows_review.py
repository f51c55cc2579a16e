"""The `lockgate flows` commands that look at flows and components, or give a node leave to act."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import click

from lockgate.cli.failures import Exit
from lockgate.cli.options import IDENTITY, Options, option, shared
from lockgate.cli.screen import Channel, Screen, count, on_one_line
from lockgate.flows import Catalog, Flow, Problem, checks
from lockgate.flows.describing import describe, describe_node
from lockgate.flows.leaks import without_secrets
from lockgate.flows.local import host_for, key_for
from lockgate.flows.risk import analyse
from lockgate.flows.standing import StandingGrant, StandingGrants
from lockgate.flows.templates import templates
from lockgate.journal.journal import Journal, resolve_user


@click.command()
@click.argument("file")
@shared(*IDENTITY, "model")
@click.pass_obj
def check(screen: Screen, /, file: str, **given: Any) -> Exit:
    """Find what would stop a run, and list what guards each action. Nothing runs.

    The exit code is 1 if there is an error.
    """
    options, flow = Options(**given), Flow.load(file)
    with options.open_for_listing(None) as journal:
        user = options.who(journal)
        host = host_for(file, model=options.model, journal=journal, tenant=user.tenant)
        problems = checks.check(flow, host=host, journal=journal, user=user)
        clean, _ = without_secrets(flow)  # A message may quote a value.
        standing = StandingGrants(journal).list(key_for(file), flow, host=host, tenant=user.tenant)
        risk = analyse(
            clean, host=host, grants=[grant for each in standing if each.is_current for grant in each.grants]
        )
    errors = sum(not problem.is_warning for problem in problems)
    if options.as_json:
        grants = [each.to_data() for each in standing]
        screen.out.json({"ok": not errors, "problems": problems, "risk": risk.to_data(), "grants": grants})
    else:
        _print_problems(screen.out, clean, problems, errors)
        screen.out.line()
        screen.out.line(("Actions, and what guards them", "bold"))
        screen.out.lines(str(on_one_line(risk)))
        for each in standing:
            screen.out.line()
            _print_grant(screen.out, each)
    return Exit.ERROR if errors else Exit.OK


@click.command()
@click.argument("file")
@click.argument("node")
@click.option(
    "--may-disclose", metavar="NODE", multiple=True, help="A node whose private data it may send. Repeatable."
)
@shared(*IDENTITY)
@click.pass_obj
def grant(screen: Screen, /, file: str, node: str, may_disclose: Sequence[str], **given: Any) -> None:
    """Let a node act unasked, at the destination that is typed into it, until it changes."""
    options, flow = Options(**given), Flow.load(file)
    with Journal(options.journal, default_user=resolve_user(None)) as journal:
        user = options.who(journal)
        host = host_for(file, journal=journal, tenant=user.tenant)
        made = StandingGrants(journal).give(key_for(file), flow, node, host=host, by=user, may_disclose=may_disclose)
    if options.as_json:
        screen.out.json(made.to_data())
    else:
        _print_grant(screen.out, made)
        if any("disclose" in warning for warning in made.warnings):
            screen.out.line("  To allow that, grant it again with --may-disclose NODE for each.")


@click.command()
@click.argument("file")
@click.argument("node")
@shared(*IDENTITY)
@click.pass_obj
def revoke(screen: Screen, /, file: str, node: str, **given: Any) -> None:
    """Take a node's standing grant away."""
    options = Options(**given)
    with options.open_for_listing(screen) as journal:
        StandingGrants(journal).revoke(key_for(file), node, by=options.who(journal))
    if options.as_json:
        screen.out.json({"node": node, "revoked": True})
    else:
        screen.out.line(("Revoked ", "bold"), f"the standing grant of {node}.")


@click.command()
@click.argument("type", required=False)
@option("json")
@click.pass_obj
def components(screen: Screen, /, type: str | None, as_json: bool) -> None:
    """List the components, or show the settings and ports of one."""
    catalog = Catalog.installed()
    if type is None:
        all = describe(catalog)
        rows = ((each["type"], each["category"], each["summary"]) for each in all)
        return screen.out.json(all) if as_json else screen.out.table(("TYPE", "CATEGORY", "SUMMARY"), rows)
    one = describe_node(type, {}, catalog)
    if as_json:
        return screen.out.json({key: value for key, value in one.items() if key != "problem"})
    screen.out.line((type, "bold"), f": {one['summary']}")
    screen.out.line()
    parts = ((side[:-1], part) for side in ("settings", "inputs", "outputs") for part in one[side])
    return screen.out.table(("NAME", "IS", "KIND", "DEFAULT", "ABOUT"), (_cells(*each) for each in parts))


@click.command("templates")
@option("json")
@click.pass_obj
def list_templates(screen: Screen, /, as_json: bool) -> None:
    """List the flows that `new` can start from."""
    known = templates().items()
    if as_json:
        screen.out.json([{"template": key, "name": flow.name, "description": flow.description} for key, flow in known])
    else:
        screen.out.table(("TEMPLATE", "DESCRIPTION"), ((key, flow.description) for key, flow in known))


def _print_problems(out: Channel, flow: Flow, problems: Sequence[Problem], errors: int) -> None:
    for problem in problems:
        out.line(("warning: ", "yellow") if problem.is_warning else ("error: ", "bold red"), str(problem))
    verdict = (f"cannot run, with {count(errors, 'error')}", "bold red") if errors else ("can run", "bold green")
    out.line(f"The flow {flow.name!r} ", verdict, ".")


def _print_grant(out: Channel, given: StandingGrant) -> None:
    out.line((f"Standing grant for {given.node}", "bold"), f", from {given.by} on {given.given.astimezone():%Y-%m-%d}")
    for tool, bounds in given.to_data()["bounds"].items():
        out.line(f"  {tool}: {'; '.join(f'{name} is {wanted}' for name, wanted in bounds.items()) or 'any call'}")
    if given.may_disclose:
        out.line(f"  It may disclose: {', '.join(given.may_disclose)}")
    for warning in given.warnings if given.is_current else ["The node has changed, so the grant no longer holds."]:
        out.line((f"  {warning}", "yellow"))


def _cells(side: str, part: dict[str, Any]) -> list[str]:
    schema = part.get("schema", {})
    kind = part.get("kind") or " | ".join(map(str, schema.get("enum", ()))) or schema.get("type") or part["widget"]
    default = "" if part.get("default") is None else json.dumps(part["default"], ensure_ascii=False)
    return [part["name"], side, kind, "required" if part.get("required") else default, part.get("help", "")]
