"""`lockgate audit`: checks that the journal is as it was written."""

from __future__ import annotations

from typing import Any

import click

from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit, report
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.core.errors import LockgateError
from lockgate.journal.verify import Audit, Problem


@click.group()
def audit() -> None:
    """Check the audit trail."""


@audit.command()
@shared()
@click.pass_obj
def verify(screen: Screen, /, **given: Any) -> Exit:
    """Check that no record was changed, moved or removed.

    Exits with 0 only if the journal was opened and all of it is intact.
    """
    options = Options(**given)
    try:
        with options.open_journal() as journal:
            found = journal.verify()
    except LockgateError as error:
        report(screen, error)
        found = Audit(problems=[Problem(str(error))])
    else:
        if not options.as_json:
            _print(screen, found, journal.url)
    if options.as_json:
        screen.out.json({"ok": found.ok} | fields_of(found))
    return Exit.OK if found.ok else Exit.ERROR


def _print(screen: Screen, found: Audit, url: str) -> None:
    if found.ok:
        covered = f"{count(found.records, 'record')} in {count(found.threads, 'thread')}"
        screen.out.line(("Intact: ", "bold green"), f"{covered}, at {url}")
        return
    screen.out.line(("FAILED: ", "bold red"), f"{count(len(found.problems), 'problem')}, at {url}")
    for problem in found.problems:
        screen.out.line(f"  {problem}")
    screen.out.line("Nothing in a thread after such a place can be trusted. Restore the journal from a backup.")
