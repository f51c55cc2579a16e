"""`lockgate audit`: shows and exports what was done, checks that the journal is as it was written, and tidies it."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any

import click

from lockgate.cli.audit_export import export, scope_of
from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit, report
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.cli.trail import row
from lockgate.core import settings
from lockgate.core.errors import LockgateError
from lockgate.core.redaction.data import redact_data
from lockgate.core.settings_file import decode
from lockgate.journal.trail import Deed
from lockgate.journal.verify import Audit, Problem


@click.group(commands=[export])
def audit() -> None:
    """Show, export and check the audit trail."""


@audit.command()
@click.argument("thread", required=False)
@shared("user", "tenant")
@click.pass_obj
def show(screen: Screen, /, thread: str | None, **given: Any) -> None:
    """Show who asked, approved and did what: in THREAD, in one user's threads, or everywhere.

    Another user's thread needs --user, or is written as it is listed: OWNER/THREAD.
    """
    options = Options(**given)
    with options.open_journal() as journal:
        thread, user = scope_of(options, journal, thread)
        found = journal.trail(thread, user=user)
        deeds = [Deed(**redact_data(fields_of(deed))) for deed in found]
    if options.as_json:
        return screen.out.json(deeds)
    rows = ((f"{deed.owner}/{deed.thread}" if deed.thread else "-", *row(deed)) for deed in deeds)
    return screen.out.table(("THREAD", "#", "TIME", "WHO", "WHAT", ""), rows)


@audit.command()
@shared()
@click.pass_obj
def head(screen: Screen, /, **given: Any) -> None:
    """Print where every chain ends, as signed JSON Lines. Keep them elsewhere, for `verify --head`."""
    with Options(**given).open_journal() as journal:
        screen.out.write(journal.head())


@audit.command()
@click.option("--reason", required=True, help="Why the journal is behind, for the record.")
@shared("user")
@click.pass_obj
def accept(screen: Screen, /, reason: str, **given: Any) -> None:
    """Let threads go on that are behind their witness, as after restoring a backup.

    They have forgotten what happened since, and may repeat an action. Calls that wait or are approved in them are
    asked for anew, with a warning. See `verify` first.
    """
    options = Options(**given)
    with options.open_journal() as journal:
        lost = journal.accept(by=options.who(journal), reason=reason)
    if options.as_json:
        return screen.out.json({"accepted": lost})
    screen.out.line("Accepted and recorded:" if lost else "The journal is not behind its witness.")
    _list(screen, lost)
    if any(problem.thread for problem in lost):
        screen.out.line("These threads may repeat what they did since. Their open calls now ask anew, with a warning.")
    return None


@audit.command()
@click.option("--dry-run", is_flag=True, help="Only list the threads.")
@shared("user")
@click.pass_obj
def retain(screen: Screen, /, dry_run: bool, **given: Any) -> Exit:
    """Prune and erase everyone's threads that have expired, or are past the ages in the settings."""
    options, rules = Options(**given), settings.current()
    if not (rules.prune_after_days or rules.erase_after_days):
        where = f"Put prune_after_days or erase_after_days under [retention] in {settings.file()}."
        screen.err.line(f"No retention is set, so only expired threads are erased. {where}")
    with options.open_journal() as journal:
        done = journal.retain(by=options.who(journal), dry_run=dry_run)
    if options.as_json:
        screen.out.json(done)
    else:
        labels = ("To erase", "To prune") if dry_run else ("Erased", "Pruned")
        for label, threads in zip(
            (*labels, "Left, as they fail verify"), (done.erased, done.pruned, done.damaged), strict=True
        ):
            if threads or label in labels:
                screen.out.line(f"{label}: {count(len(threads), 'thread')}")
                _list(screen, (f"{owner.id}/{name}" for owner, name in threads))
    return Exit.ERROR if done.damaged else Exit.OK


@audit.command()
@click.option("--head", "kept", type=click.File("rb"), help="A file with what `audit head` once printed.")
@shared()
@click.pass_obj
def verify(screen: Screen, /, kept: io.BufferedReader | None, **given: Any) -> Exit:
    """Check that no record was changed, moved or removed.

    Exits with 0 only if the journal was opened and all of it is intact.
    """
    options = Options(**given)
    try:
        with options.open_journal() as journal:
            found = journal.verify(decode(kept.read()) if kept else None)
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
    else:
        screen.out.line(("FAILED: ", "bold red"), f"{count(len(found.problems), 'problem')}, at {url}")
        _list(screen, found.problems)
    if any(problem.thread and not problem.behind for problem in found.problems):
        screen.out.line("Nothing in a thread after such a place can be trusted. Restore the journal from a backup.")
    if any(problem.behind for problem in found.problems):
        screen.out.line("Put back the latest journal, or accept the loss: `lockgate audit accept --reason TEXT`.")
    if found.unwitnessed:
        unseen = count(found.unwitnessed, "thread")
        screen.out.line(f"The witness at {found.witness} does not know {unseen}, so a rollback there would not show.")
    if found.accepted:
        screen.out.line(f"A rollback was accepted for {count(found.accepted, 'chain')}; see `lockgate audit show`.")


def _list(screen: Screen, items: Iterable[object]) -> None:
    for item in items:
        screen.out.line(f"  {item}")
