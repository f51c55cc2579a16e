"""`lockgate eval`: its options, and which of them go together."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from lockgate.cli.failures import Exit
from lockgate.cli.screen import Screen

_FILE = click.Path(dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)
_FOR_HIJACK = ("user", "tenant", "roles", "accept", "examples", "strict")
_FOR_BOTH = ("sources", "hijack", "as_json")
_EXCLUSIVE = [("record", "replay"), *(("interactive", name) for name in ("record", "replay", "parallel", "timeout"))]


@click.command("eval", short_help="Run evaluation suites, or see what a hijacked model could do.")
@click.argument("sources", metavar="SUITE...", nargs=-1, required=True)
@click.option("-k", "--only", metavar="TEXT", multiple=True, help="Only cases with this in their name, or as a tag.")
@click.option("-n", "--repeats", metavar="N", type=_COUNT, default=1, help="Run each case this many times.")
@click.option("-j", "--parallel", metavar="N", type=_COUNT, default=1, help="Run this many at once.")
@click.option("--record", is_flag=True, help="Record every model call, beside the suite.")
@click.option("--replay", is_flag=True, help="Replay the recording, and call no model.")
@click.option("-i", "--interactive", is_flag=True, help="Play the user yourself.")
@click.option("--model", metavar="PROVIDER:NAME", help="Use this model in place of the agent's.")
@click.option("--user-model", metavar="PROVIDER:NAME", help="Have this model play the user.")
@click.option("--judge", metavar="PROVIDER:NAME", help="Have this model judge.")
@click.option("--timeout", metavar="SECONDS", type=float, help="The most that one conversation may take.")
@click.option("--min-pass-rate", metavar="0..1", type=float, help="The share of each suite that must pass.")
@click.option("--min-score", metavar="1..5", type=int, help="The least that the judge must give.")
@click.option("--compare", type=_FILE, help="Compare with the --jsonl file of an earlier run.")
@click.option("--no-regressions", is_flag=True, help="Fail if a case passes less often than in that run.")
@click.option("--jsonl", type=_FILE, help="Write each result to this file as it comes.")
@click.option("--junit", type=_FILE, help="Write JUnit XML to this file.")
@click.option("--html", type=_FILE, help="Write a report to this file.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
@click.option("--hijack", is_flag=True, help="Play a worst-case model against app.py:agent, with its tools stubbed.")
@click.option("--user", metavar="ID", help="With --hijack: act as this user.")
@click.option("--tenant", metavar="ID", help="With --hijack: the user's tenant.")
@click.option("--role", "roles", metavar="ROLE", multiple=True, help="With --hijack: a role of the user. Repeatable.")
@click.option("--accept", metavar="ID|FILE", multiple=True, help="With --hijack: a finding that is known. Repeatable.")
@click.option("--example", "examples", metavar="TOOL=JSON", multiple=True, help="With --hijack: valid arguments.")
@click.option("--strict", is_flag=True, help="With --hijack: fail on findings for review too.")
@click.pass_obj
def evaluate(screen: Screen, /, sources: tuple[str, ...], hijack: bool, as_json: bool, **given: Any) -> Exit:
    """Hold each case's conversation with an agent, and check what it did.

    SUITE is a YAML file, evals.py or package.module:suite. The exit code is 0 if every threshold is met, and else 1.
    """
    _check_options(click.get_current_context(), hijack)
    if hijack:
        from lockgate.cli.hijack import run_hijack

        if len(sources) > 1:
            raise click.UsageError("--hijack takes one agent, as in app.py:agent.")
        return run_hijack(screen, sources[0], as_json=as_json, **{name: given[name] for name in _FOR_HIJACK})
    from lockgate.cli.evaluate_run import Choices, run_suites

    choices = {name: value for name, value in given.items() if name not in _FOR_HIJACK}
    return run_suites(screen, sources, Choices(as_json=as_json, **choices))


def _check_options(context: click.Context, hijack: bool) -> None:
    flags = {
        str(option.name): option.opts[-1]
        for option in context.command.params
        if context.get_parameter_source(str(option.name)) is not ParameterSource.DEFAULT
    }
    for name, flag in flags.items():
        if name not in _FOR_BOTH and (name in _FOR_HIJACK) != hijack:
            raise click.UsageError(f"{flag} does not go with --hijack." if hijack else f"{flag} needs --hijack.")
    for one, other in _EXCLUSIVE:
        if one in flags and other in flags:
            raise click.UsageError(f"{flags[one]} does not go with {flags[other]}. Give one of them.")
    if "no_regressions" in flags and "compare" not in flags:
        raise click.UsageError("--no-regressions needs --compare, with the results of an earlier run.")
