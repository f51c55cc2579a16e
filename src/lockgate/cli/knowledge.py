"""`lockgate knowledge`: the documents that agents search. The package is imported only when a command runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit
from lockgate.cli.hints import Hints
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.core.errors import Tampered, UsageError, did_you_mean
from lockgate.core.users import User
from lockgate.journal.journal import Journal, resolve_user

if TYPE_CHECKING:
    from lockgate.memory.knowledge import IngestReport, KnowledgeBase

F = TypeVar("F", bound=Callable[..., Any])

_NO_EMBEDDER = "none"
_MOST_NAMED = 10

_embedder = click.option(
    "--embedder", metavar="PROVIDER:NAME", help=f"Not the local default. With {_NO_EMBEDDER}, keywords alone."
)


@click.group()
def knowledge() -> None:
    """Keep the documents that agents search."""


def _owned(command: F) -> F:
    command = shared("user", "tenant")(command)
    return click.option("--tenant-wide", is_flag=True, help="The base that all users of the tenant share.")(command)


def _row_number(context: click.Context, parameter: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value == "auto":
        return value
    if not value.isdecimal():
        raise click.BadParameter(f"{value!r} is not a row. Give its number, 0 for none, or auto.")
    return int(value)


@knowledge.command()
@click.argument("name")
@click.argument("paths", nargs=-1)
@_embedder
@click.option("--reembed", is_flag=True, help="First change the base over to this embedder.")
@click.option("--chunk-tokens", type=int, default=256, metavar="N", help="The most tokens in a chunk.")
@click.option("--encoding", metavar="NAME", help="Of text files, if the guess is wrong.")
@click.option("--delimiter", metavar="CHAR", help="Of CSV files, if the guess is wrong.")
@click.option(
    "--header-row", callback=_row_number, metavar="N", help="The row with a table's column names, or 0 for none."
)
@_owned
@click.pass_obj
def ingest(
    screen: Screen,
    /,
    name: str,
    paths: Sequence[str],
    embedder: str | None,
    reembed: bool,
    chunk_tokens: int,
    tenant_wide: bool,
    **given: Any,
) -> int:
    """Take in files and folders, or what has changed in them. Exits with 1 if any could not be read.

    A file remembers its --encoding, --delimiter and --header-row. Give `auto` to have one guessed again.
    """
    if not paths and not reembed:
        raise click.UsageError("Give the knowledge base's name, and then files or folders.")
    reading = {option: given.pop(option) for option in ("encoding", "delimiter", "header_row")}
    options = _options(given, tenant_wide)
    with Journal(options.journal, default_user=resolve_user(None)) as journal:
        base = _base(name, journal, options, tenant_wide, embedder, chunk_tokens=chunk_tokens, must_exist=not paths)
        changed = base.reembed() if reembed else None
        report = base.ingest(paths, **reading) if paths or changed is None else changed
        owner, hints = options.who(journal), Hints(journal.url)
    if changed and changed is not report:
        report.embedded += changed.embedded
    _show_report(screen, options, name, report)
    if report.missing and not options.as_json:
        gone, flags = sorted(set(map(_topmost_gone, report.missing))), ["--tenant-wide"] if tenant_wide else []
        which = "them" if len(gone) <= _MOST_NAMED else "the first of them"
        screen.err.line(
            f"Searches still find {count(len(report.missing), 'document')} with no file. To remove {which}:"
        )
        screen.err.line((f"  {hints.remove_documents(name, gone[:_MOST_NAMED], owner, *flags)}", "cyan"))
    return Exit.ERROR if report.failed else Exit.OK


@knowledge.command()
@click.argument("name")
@click.argument("query", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(min=1), default=5, metavar="N", help="The most passages to show.")
@_embedder
@_owned
@click.pass_obj
def search(
    screen: Screen,
    /,
    name: str,
    query: Sequence[str],
    top: int,
    embedder: str | None,
    tenant_wide: bool,
    **given: Any,
) -> None:
    """Show the passages that an agent would find."""
    options = _options(given, tenant_wide)
    with options.open_journal() as journal:
        passages = _base(name, journal, options, tenant_wide, embedder).search(" ".join(query), limit=top)
    if options.as_json:
        return screen.out.json([fields_of(passage) for passage in passages])
    for passage in passages:
        screen.out.line((str(passage), "bold"), (f"  {passage.score:.2f}  [{passage.marker}]", "dim"))
        screen.out.block(passage.text, indent=4)
    return None if passages else screen.err.line("No passage matches.")


@knowledge.command("list")
@click.argument("name", required=False)
@_owned
@click.pass_obj
def list_(screen: Screen, /, name: str | None, tenant_wide: bool, **given: Any) -> None:
    """List a base's documents or, with no name, the bases that a user can search."""
    options = _options(given, tenant_wide)
    with options.open_for_listing(screen) as journal:
        if name is None:
            return _list_bases(screen, journal, options, tenant_wide)
        found = _base(name, journal, options, tenant_wide).documents()
    if options.as_json:
        return screen.out.json([fields_of(info) for info in found])
    if not found:
        return screen.err.line(f"{name} is empty. Add to it with `lockgate knowledge ingest {name} PATH`.")
    rows = (
        (d.source, f"{d.chunks:,}", f"{d.updated.astimezone():%Y-%m-%d %H:%M}", ", ".join(d.tainted)) for d in found
    )
    return screen.out.table(("SOURCE", "CHUNKS", "UPDATED", "TAINTED BY"), rows)


@knowledge.command()
@click.argument("name")
@click.argument("sources", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Destroy the whole base, and its keys.")
@_owned
@click.pass_obj
def remove(
    screen: Screen, /, name: str, sources: Sequence[str], everything: bool, tenant_wide: bool, **given: Any
) -> None:
    """Remove documents, given as files, folders or names. The files themselves stay."""
    if bool(sources) == everything:
        raise click.UsageError("Give either the documents to remove, or --all.")
    options = _options(given, tenant_wide)
    with options.open_journal() as journal:
        base = _base(name, journal, options, tenant_wide)
        if everything:
            base.drop()
        removed = base.remove(sources) if sources else []
    if options.as_json:
        screen.out.json({"name": name, "dropped": everything, "removed": removed})
    else:
        screen.out.line(
            f"Destroyed {name}." if everything else f"Removed {count(len(removed), 'document')} from {name}."
        )


def _options(given: dict[str, Any], tenant_wide: bool) -> Options:
    if tenant_wide and given["user"] is not None:
        raise click.UsageError("A knowledge base is one user's or the whole tenant's. Give --user or --tenant-wide.")
    return Options(**given)


def _base(
    name: str,
    journal: Journal,
    options: Options,
    tenant_wide: bool,
    embedder: str | None = _NO_EMBEDDER,
    *,
    must_exist: bool = True,
    **settings: Any,
) -> KnowledgeBase:
    from lockgate.memory.knowledge import KnowledgeBase

    user = options.who(journal)
    if must_exist:
        with suppress(Tampered):  # A damaged base says so when it is used, and must not stop its own removal.
            _check_exists(name, journal, user, tenant_wide)
    spec, tenant = False if embedder == _NO_EMBEDDER else embedder, user.tenant if tenant_wide else None
    return KnowledgeBase(name, embedder=spec, journal=journal, shared_with=tenant, **settings).of(user)


def _check_exists(name: str, journal: Journal, user: User, tenant_wide: bool) -> None:
    from lockgate.memory.knowledge.library import names_in

    if name in (known := names_in(journal, user, shared=tenant_wide)):
        return
    whose = f"Tenant {user.tenant!r} shares" if tenant_wide else f"User {user.id!r} has"
    hint = did_you_mean(name, known) or " `lockgate knowledge list` shows those that there are."
    if not tenant_wide and name in names_in(journal, user, shared=True):
        hint = " The tenant shares one: add --tenant-wide."
    raise UsageError(f"{whose} no knowledge base {name!r}.{hint}")


def _list_bases(screen: Screen, journal: Journal, options: Options, tenant_wide: bool) -> None:
    from lockgate.memory.knowledge.library import summaries

    user = options.who(journal)
    found = [base for is_shared in (False, True)[tenant_wide:] for base in summaries(journal, user, shared=is_shared)]
    if options.as_json:
        screen.out.json([base._asdict() for base in found])
    elif found:
        rows = (
            (b.name, b.user or f"(all of {b.tenant})", f"{b.documents:,}", f"{b.chunks:,}", b.embedder or _NO_EMBEDDER)
            for b in found
        )
        screen.out.table(("NAME", "USER", "DOCUMENTS", "CHUNKS", "EMBEDDER"), rows)
    else:
        screen.err.line("There are no knowledge bases. Make one with `lockgate knowledge ingest NAME PATH`.")


def _topmost_gone(path: str) -> str:
    """A missing file, or the folder that went with it."""
    return path if os.path.lexists(folder := os.path.dirname(path)) or folder == path else _topmost_gone(folder)


def _show_report(screen: Screen, options: Options, name: str, report: IngestReport) -> None:
    if options.as_json:
        return screen.out.json(fields_of(report))
    for source, why in report.skipped.items():
        screen.err.line((f"skipped {source}: {why}", "dim"))
    for source, notes in report.notes.items():
        screen.err.line((f"note on {source}: {' '.join(notes)}", "dim"))
    for source, why in report.failed.items():
        screen.error(why if source in why else f"{source}: {why}")
    embedded = f" {count(report.embedded, 'chunk')} embedded." if report.embedded else ""
    return screen.out.line(f"{name}: {report}.{embedded}")
