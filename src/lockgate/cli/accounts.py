"""`lockgate users` and `lockgate keys`: who may call the server. They work on the journal, so no server need be up."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from lockgate.cli.failures import Exit
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.serve import PORT
from lockgate.cli.stop import show_stops, stop_runs
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.users import User
from lockgate.journal.journal import Journal, resolve_user
from lockgate.server.access.accounts import KEY_DAYS, Accounts, link_to, shape_of_account, shape_of_key
from lockgate.server.access.roles import ROLES, SCOPES

_roles = click.option("--role", "role_names", metavar="ROLE", multiple=True, help=f"{', '.join(ROLES)} or your own.")


class _Desk(NamedTuple):
    journal: Journal
    accounts: Accounts
    options: Options
    operator: User

    def user(self, name: str, roles: Sequence[str] = ()) -> User:
        return User(name, roles, "default" if self.options.tenant is None else self.options.tenant)


@contextmanager
def _opened(given: dict[str, Any], screen: Screen | None = None, *, create: bool = False) -> Iterator[_Desk]:
    """With a `screen`, a journal that is not there counts as an empty one or, with `create`, is made."""
    options = Options(**given)
    if screen is None:
        journal = options.open_journal()
    else:
        journal = options.open_or_create(screen) if create else options.open_for_listing(screen)
    with journal:
        yield _Desk(journal, Accounts(journal), options, resolve_user(None))


@click.group()
def users() -> None:
    """Add, change and list the server's users."""


@users.command("add")
@click.argument("name")
@_roles
@shared("tenant")
@click.pass_obj
def add_user(screen: Screen, /, name: str, role_names: Sequence[str], **given: Any) -> None:
    """Add a user, by default a runner. Then give them a link, a password or a key."""
    _note_own_roles(screen, role_names)
    with _opened(given, screen, create=True) as desk:
        account = desk.accounts.add(desk.user(name, role_names or ["runner"]), by=desk.operator)
    _show(screen, desk, [shape_of_account(account)], _USER_COLUMNS, is_one=True)


@users.command("list")
@shared("tenant")
@click.pass_obj
def list_users(screen: Screen, /, **given: Any) -> None:
    """List the users of all tenants, or of one."""
    with _opened(given, screen) as desk:
        _show(screen, desk, [shape_of_account(one) for one in desk.accounts.of(desk.options.tenant)], _USER_COLUMNS)


@users.command("set")
@click.argument("name")
@_roles
@click.option("--disable/--enable", "disabled", default=None, help="Disabling stops their runs, keys and logins.")
@click.option("--daily-cost", metavar="DOLLARS", help="Their cap in place of the server's, or `default`.")
@click.option("--daily-tokens", metavar="N", help="Their cap in place of the server's, or `default`.")
@shared("tenant")
@click.pass_obj
def set_user(screen: Screen, /, name: str, role_names: Sequence[str], disabled: bool | None, **given: Any) -> Exit:
    """Change a user. The roles that you name take the place of all that they had."""
    changes: dict[str, Any] = {} if disabled is None else {"disabled": disabled}
    for cap, kind in (("daily_cost", float), ("daily_tokens", int)):
        if (text := given.pop(cap)) is not None:
            changes[cap] = _cap(text, kind)
    if not changes and not role_names:
        raise click.UsageError("Say what to change.")
    _note_own_roles(screen, role_names)
    with _opened(given) as desk:
        account = desk.accounts.change(desk.user(name), by=desk.operator, roles=role_names or None, **changes)
        stops = stop_runs(desk.journal, account.user, desk.operator) if disabled else []
    _show(screen, desk, [shape_of_account(account)], _USER_COLUMNS, is_one=True)
    return show_stops(screen, stops, screen.err)


@users.command("password")
@click.argument("name")
@shared("tenant")
@click.pass_obj
def set_password(screen: Screen, /, name: str, **given: Any) -> None:
    """Set a user's password, from a prompt or from standard input. Their logins end."""
    with _opened(given) as desk:
        desk.accounts.get(user := desk.user(name))
        if sys.stdin.isatty():
            password = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
        else:
            password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        desk.accounts.set_password(user, password, by=desk.operator)
    _confirm(screen, desk, f"{name} has a new password.")


@users.command("link")
@click.argument("name")
@click.option("--url", help="Where the server is. The default is LOCKGATE_PUBLIC_URL, else this machine.")
@shared("tenant")
@click.pass_obj
def make_link(screen: Screen, /, name: str, url: str | None, **given: Any) -> None:
    """Print a link that signs a user in once, within an hour."""
    with _opened(given) as desk:
        token = desk.accounts.link(desk.user(name), by=desk.operator)
    link = link_to(url or os.environ.get("LOCKGATE_PUBLIC_URL") or f"http://127.0.0.1:{PORT}", token)
    screen.out.json({"link": link}) if desk.options.as_json else screen.out.write(f"{link}\n")


@users.command("sign-out")
@click.argument("name")
@shared("tenant")
@click.pass_obj
def sign_out(screen: Screen, /, name: str, **given: Any) -> None:
    """End all of a user's logins."""
    with _opened(given) as desk:
        user = desk.accounts.get(desk.user(name)).user
        for login in desk.accounts.logins.of(user.tenant, user.id):
            desk.accounts.sign_out(login, by=desk.operator)
    _confirm(screen, desk, f"{name} is signed out everywhere.")


@click.group()
def keys() -> None:
    """Make, list and revoke the server's API keys."""


@keys.command("create")
@click.option("--user", "name", metavar="NAME", required=True, help="Whose key it is. A new name is added as a runner.")
@click.option("--scope", "scopes", type=click.Choice(SCOPES), multiple=True, help="In place of read and run.")
@click.option("--days", type=float, default=KEY_DAYS, show_default=True, help="How long it lasts.")
@click.option("--name", "label", default="", help="What it is for.")
@shared("tenant")
@click.pass_obj
def create_key(screen: Screen, /, name: str, scopes: Sequence[str], days: float, label: str, **given: Any) -> None:
    """Print a new key, and nothing else, on standard output. It cannot approve without `--scope approve`."""
    with _opened(given, screen, create=True) as desk, desk.accounts.together():
        if is_new := desk.accounts.find(user := desk.user(name, ["runner"])) is None:
            desk.accounts.add(user, by=desk.operator)
        text, key = desk.accounts.create_key(user, by=desk.operator, scopes=scopes or None, days=days, name=label)
    if is_new:
        screen.err.line(f"Added {name} as a runner.")
    screen.out.json(shape_of_key(key) | {"key": text}) if desk.options.as_json else screen.out.write(f"{text}\n")


@keys.command("list")
@click.option("--user", "name", metavar="NAME", help="Only this user's.")
@shared("tenant")
@click.pass_obj
def list_keys(screen: Screen, /, name: str | None, **given: Any) -> None:
    """List the keys that have not expired. Their text is not stored."""
    with _opened(given, screen) as desk:
        found = desk.accounts.keys.of(desk.user(name).tenant if name else desk.options.tenant, name)
        _show(
            screen, desk, [shape_of_key(key) for key in found], ("id", "user", "tenant", "scopes", "expires_at", "name")
        )


@keys.command("revoke")
@click.argument("id")
@shared()
@click.pass_obj
def revoke_key(screen: Screen, /, id: str, **given: Any) -> None:
    """End a key, given its id or its text."""
    with _opened(given) as desk:
        if (key := desk.accounts.keys.get(id) or desk.accounts.keys.check(id)) is None:
            raise UsageError("There is no such key. `lockgate keys list` shows their ids.")
        desk.accounts.revoke_key(key, by=desk.operator)
    _confirm(screen, desk, f"Key {key.id} of {key.owner.id} is revoked.")


_USER_COLUMNS = ("user", "tenant", "roles", "source", "disabled", "daily_cost", "daily_tokens")


def _cap(text: str, kind: type[float]) -> float | None:
    try:
        if text == "default" or 0 <= kind(text) < 10**15:
            return None if text == "default" else kind(text)
    except ValueError:
        pass
    raise click.UsageError(f"A cap is a number, 0 or more, or `default`. {text!r} is neither.")


def _note_own_roles(screen: Screen, roles: Sequence[str]) -> None:
    """Such a role is usual beside one of the server's, unless it is a slip."""
    for role in sorted(set(roles) - set(ROLES)):
        if (guess := did_you_mean(role, ROLES)) or ROLES.keys().isdisjoint(roles):
            screen.err.line(f"The role {role!r} permits nothing by itself; policies and tools may name it.{guess}")


def _confirm(screen: Screen, desk: _Desk, text: str) -> None:
    screen.out.json({"done": True}) if desk.options.as_json else screen.out.line(text)


def _show(screen: Screen, desk: _Desk, shapes: list[Any], columns: Sequence[str], *, is_one: bool = False) -> None:
    if desk.options.as_json:
        return screen.out.json(shapes[0] if is_one else shapes)
    rows = [[_cell(shape[column]) for column in columns] for shape in shapes]
    return screen.out.table([column.removesuffix("_at").replace("_", " ") for column in columns], rows)


def _cell(value: object) -> str:
    if isinstance(value, bool | None):
        return "yes" if value else ""
    return ", ".join(value) if isinstance(value, list) else str(value)
