"""`Secret`: an argument that the gate fills in, from the vault or from a hook, at the moment of execution."""

from __future__ import annotations

import json
import shlex
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import UnionType
from typing import Annotated, Any, TypeAlias
from weakref import WeakKeyDictionary

from lockgate.core.errors import CallRefused, JournalError, ToolError, UsageError, describe
from lockgate.core.redaction.redactor import MIN_LENGTH, marker, marker_in
from lockgate.core.users import User
from lockgate.gate.operation import Operation
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.secrets.shield import current_shield
from lockgate.isolation.drivers import Driver, Overdue, is_async_callable
from lockgate.journal.journal import Journal
from lockgate.journal.records import Noted
from lockgate.journal.vault import checked_secret_name

Mint: TypeAlias = Callable[[User, str, dict[str, Any]], str | Awaitable[str]]


@dataclass(frozen=True, slots=True)
class Secret:
    """Marks a tool's argument that the model neither sees nor sets, as in `key: Annotated[str, Secret("smtp")]`.

    Its value is the vault's secret of that name or, with `mint`, what `mint(user, tool, args)` gives for this call.
    With `only_for`, it must have been stored for that very name, such as a host's, in the place of a tool's.
    """

    name: str
    mint: Mint | None = field(default=None, kw_only=True, hash=False)
    only_for: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        checked_secret_name(self.name)
        if self.mint is not None and not callable(self.mint):
            raise UsageError(f"mint for the secret {self.name!r} must be a function of (user, tool, args).")

    def stored(self, journal: Journal, user: User, tool: str) -> str | None:
        """The vault's value for a user's call of a tool.

        :meta private:
        """
        return journal.vault.value_for(self.name, user, self.only_for or tool, exact=self.only_for is not None)

    def why_missing(self, user: User, tool: str) -> str:
        """What to say when there is none.

        :meta private:
        """
        tenant = () if user.tenant == "default" else ("--tenant", user.tenant)
        scope = ("--tool", self.only_for or tool, "--user", user.id, *tenant)
        command = shlex.join(["lockgate", "secrets", "set", self.name, *scope])
        where = f" for {self.only_for}" if self.only_for else ""
        return f"{tool} needs the secret {self.name!r}, which is not set{where}. Set it with `{command}`."

    def injector(self, scope: Scope) -> str:
        """The value that the gate has got for the call whose body `scope` is. A preview gets a marker.

        :meta private:
        """
        return _held[scope][self] if scope in _held else marker(self.name)


_held: WeakKeyDictionary[Scope, dict[Secret, str]] = WeakKeyDictionary()


def secret_in(hint: Any) -> Secret | None:
    """The `Secret` that an annotation holds, if it does."""
    if hint is Secret or (isinstance(hint, str) and "Secret(" in hint):
        # It would otherwise be an argument like any other, for the model to choose.
        raise UsageError(
            f"Cannot read the annotation {hint}. Write Annotated[str, Secret('name')], with all that it names "
            "defined at the top of its module."
        )
    if isinstance(hint, Secret):
        return hint
    parts = typing.get_args(hint) if typing.get_origin(hint) in (Annotated, typing.Union, UnionType) else ()
    return next(filter(None, (secret_in(part) for part in parts if not isinstance(part, str))), None)


def refuse_markers(op: Operation) -> None:
    """Refuse an action that would write a marker in the place of a secret."""
    if op.category == "action" and op.args and (placeholder := marker_in(json.dumps(op.args))):
        raise CallRefused(
            f"The arguments for {op.name} hold {placeholder}, which stands for a secret that was withheld from you "
            "and is not its value. It did not run, since the placeholder would overwrite real data. Leave that part "
            "out or change only the rest, or ask the user to do it."
        )


def why_unprovided(op: Operation, scope: Scope) -> str | None:
    """What to say if the vault lacks a secret that the call needs."""
    try:
        for secret in op.secrets.values():
            if secret.mint is None:
                _from_vault(secret, op, scope)
    except CallRefused as refusal:
        return str(refusal)
    return None


async def inject(op: Operation, body: SubScope, driver: Driver) -> None:
    """Get the secrets of a call that is about to execute, and record their use."""
    values: dict[Secret, str] = {}
    for secret in dict.fromkeys(op.secrets.values()):
        value = await _minted(secret, op, body, driver) if secret.mint else _from_vault(secret, op, body)
        current_shield().learn(value, secret.name)
        values[secret] = value
        body.record(Noted("secret used", {"name": secret.name, "tool": op.name, "minted": secret.mint is not None}))
    body.run.log.flush()
    _held[body] = values


def _from_vault(secret: Secret, op: Operation, scope: Scope) -> str:
    journal, user, tool = scope.run.journal, scope.run.user, op.tool.name if op.tool else op.name
    assert journal is not None
    if (value := secret.stored(journal, user, tool)) is None:
        raise CallRefused(secret.why_missing(user, tool))
    return value


async def _minted(secret: Secret, op: Operation, body: SubScope, driver: Driver) -> str:
    assert secret.mint is not None
    args: Mapping[str, Any] = op.args or {}
    call = partial(secret.mint, body.run.user, op.name, json.loads(json.dumps(args)))
    timeout = min(body.account.tool_timeout(None), body.account.seconds_left())
    try:
        value = await driver.bounded(call, is_async_callable(secret.mint), timeout, body.run.halt)
        if isinstance(value, Awaitable):
            pending = value
            value = await driver.bounded(lambda: pending, True, timeout, body.run.halt)
    except JournalError:
        raise
    except Overdue:
        body.account.seconds_left()
        fault = f"it took more than {timeout:g} seconds"
    except Exception as error:
        fault = describe(error)
    else:
        if isinstance(value, str) and len(value.strip()) >= MIN_LENGTH:
            return value
        fault = f"its hook must return text of at least {MIN_LENGTH} characters"
    # Raised with no cause: a lost connection here does not make the call's outcome unknown.
    raise ToolError(f"{op.name} did not run, as the secret {secret.name!r} could not be minted ({fault}).")
