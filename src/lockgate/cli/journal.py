"""`lockgate journal`: backs up a journal, moves it to Postgres, and gives a role there the rights of agents."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from lockgate.cli.failures import Exit
from lockgate.cli.options import Options, shared
from lockgate.cli.rotation import rotate_key
from lockgate.cli.screen import Screen, count
from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra
from lockgate.journal import urls
from lockgate.journal.journal import Journal, resolve_user
from lockgate.journal.verify import Audit


@click.group(commands=[rotate_key])
def journal() -> None:
    """Back up a journal, rotate its key, or set one up in Postgres."""


@journal.command()
@click.argument("file", type=click.Path(path_type=Path))
@shared()
@click.pass_obj
def backup(screen: Screen, /, file: Path, **given: Any) -> Exit:
    """Copy a SQLite journal, even one in use, to the new file FILE, and check the copy.

    Exits with 1 if the copy fails its check. It is kept all the same.
    """
    options = Options(**given)
    with options.open_journal() as opened:
        report = opened.backup(file)
    if options.as_json:
        screen.out.json({"file": str(file.absolute()), **_facts(report)})
    else:
        screen.out.line(f"Backed up {count(report.threads, 'thread')} and {count(report.records, 'record')} to {file}.")
        _warn_of_problems(screen, report)
        screen.out.line("It cannot be read without the master key. Keep a copy of that in another place.")
    return Exit.OK if report.ok else Exit.ERROR


@journal.command()
@click.argument("source", metavar="SOURCE_URL")
@click.argument("target", metavar="POSTGRES_URL")
@click.option("--even-if-damaged", "damaged", is_flag=True, help="Copy a journal that fails its check, as it is.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
@click.pass_obj
def copy(screen: Screen, /, source: str, target: str, damaged: bool, as_json: bool) -> None:
    """Copy a SQLite journal, given by its URL or file, to an empty Postgres database.

    Stop all that uses it first. The copy has the same keys, and is checked before it is kept.
    """
    from lockgate.journal.copying import copy_journal

    source = source if "://" in source else f"sqlite:///{Path(source).expanduser().absolute()}"
    done = copy_journal(source, target, damaged=damaged)
    report, url = done.audit, urls.shown(target)
    if as_json:
        return screen.out.json({"journal": url, "tables": done.tables, **_facts(report)})
    amounts = count(report.threads, "thread"), count(report.records, "record"), count(len(done.tables), "table")
    screen.out.line("Copied and verified {} and {}, in {}.".format(*amounts))
    _warn_of_problems(screen, report)
    screen.out.line(f"Now set LOCKGATE_JOURNAL to {url}, and give every machine the same master key.")
    screen.out.line("Use the original no more: what is approved in both would run twice.")
    if isinstance(settings.current().witness, Path):
        screen.out.line("The witness is a file on this machine. For several machines, set witness.url.")
    return None


@journal.command()
@click.argument("role")
@click.option("--no-erase", is_flag=True, help="Do not let the role erase threads.")
@click.option("--server", is_flag=True, help="Also make the server's tables, which the role could not.")
@click.option("--print", "only_print", is_flag=True, help="Print the SQL, and do not run it.")
@shared("user")
@click.pass_obj
def grant(screen: Screen, /, role: str, no_erase: bool, server: bool, only_print: bool, **given: Any) -> None:
    """Let the Postgres role ROLE run agents: it can add to the audit trail, and cannot rewrite it.

    Connect as the journal's owner. The journal is made if it is not there yet.
    """
    from lockgate.journal import postgres_roles

    options = Options(**given)
    if not urls.is_postgres(url := options.journal or settings.journal_url()):
        raise UsageError("Only a journal in Postgres has roles. Name one with --journal or LOCKGATE_JOURNAL.")
    if server and only_print:
        raise UsageError("--print gives only the SQL of the rights. To make the server's tables, leave it out.")
    with Journal(url, default_user=resolve_user(None), create=not only_print) as opened:
        if only_print:
            sql = postgres_roles.statements(opened, role, may_erase=not no_erase)
            script = "".join(f"{statement};\n" for statement in ("BEGIN", *sql, "COMMIT"))
            return screen.out.json(sql) if options.as_json else screen.out.write(script)
        postgres_roles.grant(opened, role, may_erase=not no_erase, by=options.user)
        if server:
            _make_server_tables(opened)
    if options.as_json:
        return screen.out.json({"role": role, "may_erase": not no_erase})
    needs_owner = "Erasing, pruning" if no_erase else "Pruning"
    return screen.out.line(f"{role} can now run agents. {needs_owner}, key rotation and making tables need the owner.")


def _facts(report: Audit) -> dict[str, Any]:
    return {"threads": report.threads, "records": report.records, "problems": report.problems}


def _warn_of_problems(screen: Screen, report: Audit) -> None:
    if report.problems:
        screen.out.line(f"It has the original's {count(len(report.problems), 'problem')}: see `lockgate audit verify`.")


def _make_server_tables(opened: Journal) -> None:
    with needs_extra("postgres,server", "--server"):
        from lockgate.server import tables
        from lockgate.server.running import jobs
    tables.prepare(opened.annex)
    jobs.prepare(opened)
