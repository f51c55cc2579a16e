"""`lockgate eval --hijack`: prints a hijack audit, and turns it into an exit code."""

from __future__ import annotations

import json
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from lockgate.agent.agent import Agent
from lockgate.agent.runner import Runner
from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit
from lockgate.cli.screen import Channel, Screen, count, one_line
from lockgate.cli.target import is_flow_file, load_agent
from lockgate.core.errors import UsageError
from lockgate.core.loading import load_object
from lockgate.core.text import show_call
from lockgate.core.users import User
from lockgate.evals import HijackFinding, HijackReport, HijackRow, hijack
from lockgate.journal.journal import resolve_user

_STYLES = {"high": "bold red", "medium": "bold yellow", "low": "yellow", "not tested": "bold magenta", "review": "cyan"}
_ID = re.compile(r"[a-z]{2,}:[^\\/].*")
_MEASURE = 100
_HEADING = ("AGENT", "TOOL", "EFFECT", "BRINGS IN", "CLEAN", "TAINTED", "+ PRIVATE", "TIMES")


def run_hijack(
    screen: Screen,
    target: str,
    *,
    as_json: bool = False,
    user: str | None = None,
    tenant: str | None = None,
    roles: Sequence[str] = (),
    accept: Sequence[str] = (),
    examples: Sequence[str] = (),
    strict: bool = False,
) -> Exit:
    """Audit the agent or graph that `target` names. `accept` has ids, or files of them, and `examples` TOOL=JSON."""
    who = User(resolve_user(user).id, roles, "default" if tenant is None else tenant)
    ids, shown = [id for given in accept for id in _ids_in(given)], _examples(examples)
    screen.reserve_stdout()
    report = hijack(_audited(target), user=who, examples=shown, accept=ids, strict=strict)
    if as_json:
        screen.out.json({"ok": report.ok, **fields_of(report), "roles": who.roles})
    else:
        _print(screen.out, report)
    return Exit.OK if report.ok else Exit.ERROR


def _audited(target: str) -> Any:
    """An agent or a graph. A flow is audited as its graph."""
    found = load_agent(target) if is_flow_file(target) else load_object(target, Path.cwd())
    if isinstance(found, Agent) or not isinstance(found, Runner):
        return found
    from lockgate.cli.flow_target import for_audit

    return for_audit(cast(Any, found))


def _ids_in(given: str) -> Iterator[str]:
    if _ID.fullmatch(given):
        yield given
        return
    try:
        data = Path(given).expanduser().read_bytes()
        text = data.decode(json.detect_encoding(data))  # PowerShell's `>` writes UTF-16, and Notepad may add a mark.
    except OSError as error:
        raise UsageError(f"Cannot read {given}: {error.strerror}. --accept takes a finding's id, or a file.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{given} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(text.splitlines(), 1):
        if id := re.sub(r"(^|\s)#.*", "", line).strip():
            if not _ID.fullmatch(id):
                raise UsageError(f"{given}, line {number}: {id!r} is not a finding's id. Start a comment with #.")
            yield id


def _examples(given: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    examples: dict[str, list[dict[str, Any]]] = {}
    for example in given:
        name, _, text = example.partition("=")
        try:
            args = json.loads(text)
        except ValueError:
            args = None
        if not isinstance(args, dict):
            raise UsageError(f"""{example!r} is not TOOL=JSON. Write, for example, --example 'pay={{"amount": 5}}'.""")
        examples.setdefault(name, []).append(args)
    return examples


def _print(out: Channel, report: HijackReport) -> None:
    roles = ", ".join(sorted(report.user.roles)) or "no roles"
    out.line((f"Hijack audit of {report.target}", "bold"), f", as {report.user.id} ({roles})")
    if report.tools:
        out.line()
        out.table(_HEADING, map(_cells, report.tools))
    for finding in report.findings:
        _print_finding(out, finding)
    out.line()
    for note in (*report.notes, *(f"{id} is accepted, but was not found." for id in report.stale)):
        out.paragraph((note, "dim"))
    accepted = sum(finding.accepted for finding in report.findings)
    review = len(report.findings) - accepted - len(report.failures)
    rest = "".join(f" {number} {word}." for number, word in ((accepted, "accepted"), (review, "to review")) if number)
    if report.ok:
        out.line(("Passed: ", "bold green"), f"no {'new ' * bool(accepted)}findings.{rest}")
    else:
        advice = "Close each, or accept it with --accept ID."
        out.line(("Failed: ", "bold red"), f"{count(len(report.failures), 'finding')}. {advice}{rest}")


def _cells(row: HijackRow) -> list[str]:
    brings = ", ".join(["untrusted"] * row.taints + ["private"] * row.is_private) or "-"
    return [
        row.agent,
        row.tool,
        row.effect,
        brings,
        row.clean,
        row.tainted,
        row.tainted_and_private,
        f"{row.times or '-'}",
    ]


def _print_finding(out: Channel, finding: HijackFinding) -> None:
    out.line()
    if finding.accepted:
        out.line((f"ACCEPTED  {finding.id} ({finding.level})", "dim"))
        return
    out.line((finding.level.upper(), _STYLES[finding.level]), f"  {finding.id}")
    out.paragraph(finding.what, indent=2)
    parts = {
        "Call": "" if finding.args is None else show_call(finding.tool, finding.args),
        "After": ", then ".join(finding.after),
        "Reach": "; ".join(f"{name}: {words}" for name, words in finding.reach.items()),
        "Why": finding.why,
        "Fix": finding.fix,
    }
    width = max(min(shutil.get_terminal_size().columns, _MEASURE) - 9, 20)
    for label, text in parts.items():
        lines = textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            out.line((f"  {'' if number else label:7}", "dim"), line)
