"""`lockgate doctor`: which protections are in force on this machine, and how to mend the rest."""

from __future__ import annotations

from typing import Any

import click

from lockgate.cli.checkup import examine
from lockgate.cli.failures import Exit
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen
from lockgate.core import settings

_STYLES = {"ok": "bold green", "note": "bold yellow", "fail": "bold red"}


@click.command()
@shared()
@click.pass_obj
def doctor(screen: Screen, /, **given: Any) -> Exit:
    """Show which protections are in force, and how to mend the rest.

    It creates and changes nothing. Exits with 1 if a check fails. A note is something that could be stronger.
    """
    options = Options(**given)
    findings = list(examine(options.journal or settings.journal_url()))
    is_well = all(finding.status != "fail" for finding in findings)
    if options.as_json:
        screen.out.json({"ok": is_well, "checks": findings})
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            status = f"{finding.status:<6}", _STYLES[finding.status]
            screen.out.line(status, (f"{finding.name:<{width}}  ", "bold"), finding.found)
            if finding.fix:
                screen.out.line(" " * (width + 8), (finding.fix, "cyan"))
    return Exit.OK if is_well else Exit.ERROR
