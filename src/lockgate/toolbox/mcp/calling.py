"""One call of an extension's tool: check that it is still what was approved, send it, and bound what comes back."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lockgate.core import lock
from lockgate.core.errors import ToolError
from lockgate.core.redaction.known import PROCESS, redact
from lockgate.core.users import User
from lockgate.gate.isolated import hiding
from lockgate.gate.scope import current
from lockgate.isolation.sandbox import Bubblewrap, Sandbox
from lockgate.journal.journal import Journal, default_journal
from lockgate.toolbox.caps import clipped
from lockgate.toolbox.mcp import diffs, entries, pool, results
from lockgate.toolbox.mcp.entries import Disabled, Entry
from lockgate.toolbox.mcp.errors import ExtensionDisabled, ExtensionError, ExtensionNotFound
from lockgate.toolbox.mcp.jobs import Launch

_MAX_DIFF, _SPARE_SECONDS = 100_000, 5.0
_DEFAULT_SANDBOX = Bubblewrap()

_disabled_here: dict[str, Disabled] = {}
"""By approval, in case the lock cannot be written."""


@dataclass(frozen=True)
class Target:
    """A tool of an extension, as it was in the lock when the program built it."""

    name: str
    entry: Entry
    tool: str
    shown_as: str
    max_chars: int
    timeout: float
    sandbox: Sandbox | None


async def call(target: Target, arguments: Mapping[str, Any], secrets: Mapping[str, str], began: float) -> Any:
    """Call the tool as the run's user, with the `secrets` that the gate gave. Outside a run, as the default user.

    Gives the SDK's result, unless that is an error. The call's time has been running since it `began`.
    """
    wanted = pool.Call(target.tool, arguments, began + _time_to_send(target.timeout))
    scope = current.get()
    journal = (scope and scope.run.journal) or default_journal()
    user = scope.run.user if scope else journal.user()
    try:
        entry = await asyncio.to_thread(_still_approved, target)
        secrets = secrets if scope else secrets_for(entry, journal, user, target.shown_as)
        launch = launch_for(target.name, entry, secrets, journal, target.sandbox)
        key = (entry.approval, user.tenant, user.id, entries.digest(dict(secrets)), launch.hidden, id(launch.sandbox))
        try:
            result = await asyncio.wrap_future(pool.call(key, launch, wanted))
        except pool.Changed as changed:
            diff = diffs.of_tools(entry.tools, changed.tools)
            for value in secrets.values():
                diff = diff.replace(value.strip(), "[secret]")
            raise _disable(target.name, entry, Disabled(what="tool definitions", diff=diff)) from None
    except ExtensionDisabled:
        await asyncio.to_thread(pool.close, target.name)
        raise
    if result.is_error:
        text = clipped(results.text_of(result), target.max_chars)
        raise ToolError(text or f"{target.shown_as} failed, and gave no reason.")
    return result


def launch_for(
    name: str, entry: Entry, secrets: Mapping[str, str], journal: Journal, sandbox: Sandbox | None = None
) -> Launch:
    """What it takes to reach a server, with this journal hidden from it."""
    hidden = () if entry.code is None else hiding.places(journal.url, journal.witness)
    return Launch(name, entry, secrets, hidden, sandbox or _DEFAULT_SANDBOX)


def secrets_for(entry: Entry, journal: Journal, user: User, tool: str = "") -> dict[str, str]:
    """The secrets that a server declared, for when there is no gate to get them."""
    found = {}
    for name in entry.permissions.secrets.values():
        if (value := journal.vault.value_for(name, user, tool)) is None:
            raise ExtensionError(f"The secret {name!r} is not set. Set it with `lockgate secrets set {name}`.")
        PROCESS.learn(value, name)
        found[name] = value
    return found


def _time_to_send(timeout: float) -> float:
    """A call that the gate times out may have run. So a server that is not ready is given up on before that."""
    if scope := current.get():
        timeout = min(scope.account.tool_timeout(timeout), scope.account.seconds_left())
    return timeout - min(timeout / 4, _SPARE_SECONDS)


def _still_approved(target: Target) -> Entry:
    name, built, tool = target.name, target.entry, target.tool
    try:
        entry = entries.load(name)
    except ExtensionNotFound:
        raise ExtensionDisabled(f"The extension {name} has been removed, so the call did not run.") from None
    if disabled := entry.disabled or _disabled_here.get(entry.approval) or diffs.why_disabled(entry):
        raise _disable(name, entry, disabled)
    # The model was told of the tool, and the gate has decided on it, as it was when it was built.
    is_as_declared = built.accepted.get(tool) in (None, entry.accepted.get(tool))
    is_same = entry.tools.get(tool) == built.tools[tool] and entry.permissions.secrets == built.permissions.secrets
    if not (is_same and is_as_declared):
        raise ExtensionError(
            f"What is approved for {target.shown_as} has changed since this program built it, so the call did not "
            "run. An operator must restart the program."
        )
    return entry


def _disable(name: str, entry: Entry, disabled: Disabled) -> ExtensionDisabled:
    """It stays so even if the change is taken back. The diff is not for the model, as nobody has approved its text."""
    if entry.disabled is None:
        # A local server's code may hold secrets, and its diff can be made again.
        kept = "" if disabled.what == "code" else clipped(redact(disabled.diff), _MAX_DIFF)
        _disabled_here[entry.approval] = disabled = Disabled(what=disabled.what, diff=kept)
        with suppress(lock.LockError, ExtensionNotFound), entries.changing(name) as (stored, changes):
            if stored.approval == entry.approval:
                changes["disabled"] = stored.disabled or disabled
    return ExtensionDisabled(
        f"The extension {name} is disabled, because its {disabled.what} changed. The call did not run. "
        f"An operator can review the change with `lockgate extensions approve {name}`."
    )
