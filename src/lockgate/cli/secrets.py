"""`lockgate secrets`: the values that tools are given. None is ever an argument of a command, or printed."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import click

from lockgate.cli.documents import fields_of
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen
from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.journal.journal import Journal, resolve_user
from lockgate.journal.vault import MAX_LENGTH, checked_secret_name

F = TypeVar("F", bound=Callable[..., Any])


@click.group()
def secrets() -> None:
    """Keep the secrets that tools are given."""


def _scoped(command: F) -> F:
    command = shared("user", "tenant")(command)
    command = click.option("--tenant-wide", is_flag=True, help="The secret of every user of the tenant.")(command)
    return click.option("--tool", metavar="NAME", help="The secret of this tool alone.")(command)


# Click's own complaint about a word too many would repeat it, and it is probably the value.
@secrets.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--file", type=click.File("rb"), help="Read the value from this file.")
@_scoped
@click.pass_obj
def set_(
    screen: Screen, /, name: str, file: BinaryIO | None, tool: str | None, tenant_wide: bool, **given: Any
) -> None:
    """Store a secret, or replace it. Its value comes from a hidden prompt, from stdin or from --file.

    A byte order mark is dropped, and so is the newline after a value of one line.
    """
    if click.get_current_context().args or "=" in name:
        raise click.UsageError(
            "A value is never an argument, where other programs and the shell's history see it. "
            "Type it at the prompt, pipe it in or use --file, and replace the one that was typed here."
        )
    options = _options(given, tenant_wide)
    checked_secret_name(name)
    value = _read_value(name, file)
    with Journal(options.journal, default_user=resolve_user(None)) as journal:
        user = options.who(journal)
        journal.vault.set(name, value, user=user, tool=tool, tenant_wide=tenant_wide, by=journal.user())
    _confirm(screen, options, "Stored", name, tool, user, tenant_wide)


@secrets.command()
@click.argument("name")
@_scoped
@click.pass_obj
def rm(screen: Screen, /, name: str, tool: str | None, tenant_wide: bool, **given: Any) -> None:
    """Remove the secret that was set with these options."""
    options = _options(given, tenant_wide)
    with options.open_journal() as journal:
        user = options.who(journal)
        journal.vault.remove(name, user=user, tool=tool, tenant_wide=tenant_wide, by=journal.user())
    _confirm(screen, options, "Removed", name, tool, user, tenant_wide)


@secrets.command("list")
@shared("user", "tenant")
@click.pass_obj
def list_(screen: Screen, /, **given: Any) -> None:
    """List the secrets that a user's runs can use, without their values."""
    options = Options(**given)
    with options.open_for_listing(screen) as journal:
        found = journal.vault.list(user=options.who(journal))
    if options.as_json:
        screen.out.json([fields_of(info) for info in found])
    elif found:
        rows = (
            (s.name, s.tool or "(any)", s.user or f"(all of {s.tenant})", f"{s.updated.astimezone():%Y-%m-%d %H:%M}")
            for s in found
        )
        screen.out.table(("NAME", "TOOL", "USER", "UPDATED"), rows)
    else:
        screen.err.line("There are no secrets. Add one with `lockgate secrets set NAME`.")


def _options(given: dict[str, Any], tenant_wide: bool) -> Options:
    if tenant_wide and given["user"] is not None:
        raise click.UsageError("A secret is one user's or the whole tenant's. Give --user or --tenant-wide.")
    return Options(**given)


def _read_value(name: str, file: BinaryIO | None) -> str:
    if file is None and sys.stdin.isatty():
        typed: str = click.prompt(f"Value of {name} (hidden)", hide_input=True, err=True)
        return typed
    data = (file or sys.stdin.buffer).read(4 * MAX_LENGTH + 8)
    try:
        # Windows' tools write a byte order mark, and some write UTF-16.
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"The value for the secret {name!r} is not UTF-8 text. Encode it as base64.") from None
    line = text.rstrip("\r\n")
    return text if "\n" in line else line  # A key file of several lines may need its last newline.


def _confirm(screen: Screen, options: Options, did: str, name: str, tool: str | None, user: User, wide: bool) -> None:
    if options.as_json:
        screen.out.json({"name": name, "tool": tool, "user": None if wide else user.id, "tenant": user.tenant})
    else:
        whose = f"every user of tenant {user.tenant}" if wide else user.id
        screen.out.line(f"{did} the secret {name} of {whose}, for {f'the tool {tool}' if tool else 'any tool'}.")
