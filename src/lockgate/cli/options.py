"""The options that several commands share, and the journal and user that they name."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from lockgate.cli.screen import Screen
from lockgate.core import settings
from lockgate.core.errors import JournalError, UsageError, did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.users import User
from lockgate.journal.journal import Journal, resolve_user
from lockgate.server.footprint import roles_of

F = TypeVar("F", bound=Callable[..., Any])

_SQLITE = "sqlite:///"
# A scheme that has lost part of its "://", a user and a host with no scheme, or libpq's name=value form.
_LIKE_A_URL = re.compile(r"[a-zA-Z][\w+]+(:|;/|//)|[^/]+@|(host|hostaddr|port|dbname|user|password|service)=")


@dataclasses.dataclass(frozen=True)
class Options:
    """The shared options, as given. A command that lacks one leaves its default."""

    journal: str | None = None
    user: str | None = None
    tenant: str | None = None
    roles: Sequence[str] = ()
    model: str | None = None
    limits: Limits | None = None
    files: Sequence[str] = ()
    as_json: bool = False

    def who(self, journal: Journal) -> User:
        """The user whom the command acts as, with the roles of their account on the server, if they have one."""
        default = resolve_user(journal.default_user)
        user = default if self.user in (None, default.id) else journal.user(self.user)
        user = User(user.id, user.roles | set(self.roles), default.tenant if self.tenant is None else self.tenant)
        return User(user.id, user.roles | roles_of(journal, user), user.tenant)

    def open_journal(self) -> Journal:
        """The journal, which must exist. Whoever types a command is the OS user, wherever the journal is."""
        return Journal(self.journal, create=False, default_user=resolve_user(None))

    def open_or_create(self, screen: Screen) -> Journal:
        """The journal. If it has to be made, that is said, since a wrong name would otherwise go unnoticed."""
        with suppress(JournalError):  # Any fault but its absence comes again.
            return self.open_journal()
        journal = Journal(self.journal, default_user=resolve_user(None))
        screen.err.line(("Created a new journal ", "yellow"), f"at {journal.url}. The server must use the same one.")
        return journal

    def open_for_listing(self, screen: Screen | None) -> Journal:
        """The journal or, if there is none yet, an empty one in memory. Looking creates no file and no key."""
        url = self.journal or settings.journal_url()
        path = os.path.expanduser(url.removeprefix(_SQLITE))
        try:
            is_new = url.startswith(_SQLITE) and not os.path.getsize(path)
        except FileNotFoundError:
            is_new = True
        except OSError as error:  # A journal that is out of reach must not pass for one in which nothing waits.
            raise JournalError(
                f"Cannot read the journal at {path}: {error.strerror}. Fix its folder, or set LOCKGATE_HOME."
            ) from None
        if is_new and screen:
            screen.err.line((f"There is no journal at {path} yet.", "dim"))
        return Journal("memory://") if is_new else self.open_journal()


def shared(*names: str) -> Callable[[F], F]:
    """Give a command these options, and `--journal` and `--json`. It collects them as `Options(**given)`."""

    def decorate(command: F) -> F:
        for name in reversed((*names, "journal", "json")):
            command = _OPTIONS[name](command)
        return command

    return decorate


def option(name: str) -> Callable[[F], F]:
    """Give a command one of the shared options."""
    return _OPTIONS[name]


def _journal_url(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value == "":  # Most likely an unset shell variable, which must not fall back to the default journal.
        raise click.BadParameter("it is empty.")
    if value and "://" not in value and _LIKE_A_URL.match(value) and not os.path.isfile(value):
        raise click.BadParameter(  # It may hold a password, so it is not repeated.
            "it looks like a mistyped URL. Write postgresql://user@host/database or sqlite:///path/to/file.db. "
            "If a file is meant, put ./ before its name."
        )
    return value if value is None or "://" in value else f"{_SQLITE}{Path(value).expanduser().absolute()}"


def _files(context: click.Context, parameter: click.Parameter, values: Sequence[str]) -> list[str]:
    return [os.path.realpath(os.path.expanduser(value)) for value in values]


def _limits(context: click.Context, parameter: click.Parameter, values: Sequence[str]) -> Limits:
    known = [field.name for field in dataclasses.fields(Limits)]
    given: dict[str, Any] = {}
    for name, _, number in (value.partition("=") for value in values):
        if name not in known:
            raise click.BadParameter(f"{name!r} is not one of {', '.join(known)}.{did_you_mean(name, known)}")
        try:
            given[name] = int(number) if number.isdecimal() else float(number)
        except ValueError:
            raise click.BadParameter(f"{number!r} is not a number. Write, for example, {name}=100.") from None
    try:
        return Limits(**given)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None


_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "user": click.option("--user", metavar="ID", help="Act as this user, not as the OS user."),
    "tenant": click.option("--tenant", metavar="ID", help="The user's tenant."),
    "role": click.option("--role", "roles", metavar="ROLE", multiple=True, help="A role of the user. Repeatable."),
    "model": click.option("--model", metavar="PROVIDER:NAME", help="Use this model in place of the agent's."),
    "limit": click.option(
        "--limit", "limits", metavar="NAME=N", multiple=True, callback=_limits, help="Set a limit. Repeatable."
    ),
    "file": click.option(
        "--file", "files", metavar="PATH", multiple=True, callback=_files, help="A file for a flow. Repeatable."
    ),
    "journal": click.option("--journal", metavar="URL", callback=_journal_url, help="The journal's URL, or its file."),
    "json": click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout."),
}

IDENTITY = ("user", "tenant", "role")
RUNNING = (*IDENTITY, "model", "limit")
RESUMING = (*RUNNING, "file")
"""A flow that was let read a file outside its folder needs that again in each process."""
