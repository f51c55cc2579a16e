"""Keeps a thread that has lost its run's context from being taken for the default user's own code."""

from __future__ import annotations

import threading

from lockgate.core.errors import OutsideRun
from lockgate.core.users import User
from lockgate.gate.secrets.shield import live_shields
from lockgate.journal.journal import resolve_user


def unless_stray(default: User, what: str) -> User:
    """The user of code that is in no run and names none. Raises if that code may be working for someone else's run."""
    if threading.current_thread() is threading.main_thread():
        return default
    for shield in live_shields.copy():
        user, journal = shield.user, shield.journal
        unnamed = resolve_user(journal.default_user if journal else None)
        if all((user.tenant, user.id) != (other.tenant, other.id) for other in (default, unnamed)):
            raise OutsideRun(
                f"{what} was used on a thread that is in no run, while runs for other users are under way. "
                "If a tool or a node started that thread, run its work with contextvars.copy_context().run. "
                "Otherwise name the user, with .of(user)."
            )
    return default
