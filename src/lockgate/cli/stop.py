"""`lockgate stop`: ends runs, in whichever process they are."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit
from lockgate.cli.options import IDENTITY, Options, shared
from lockgate.cli.screen import Screen
from lockgate.core.errors import LockgateError
from lockgate.core.users import User
from lockgate.journal.journal import Journal

_PATIENCE_SECONDS = 5.0
_POLL_SECONDS = 0.05


@dataclass
class _Stop:
    """A thread whose latest run `was` in one status, and now is in another."""

    thread: str
    owner: User
    was: str | None = None
    status: str | None = None
    error: str | None = None


@click.command()
@click.argument("thread", required=False)
@click.option("--all", "every_thread", is_flag=True, help="Stop all your runs that are running or paused.")
@click.option("--everyone", is_flag=True, help="With --all: those of every user and tenant. For the operator.")
@shared(*IDENTITY)
@click.pass_obj
def stop(screen: Screen, /, thread: str | None, every_thread: bool, everyone: bool, **given: Any) -> Exit:
    """End a run and its sub-agents, in whichever process they are.

    A paused run's approvals are rejected. A stopped run can be resumed.
    """
    if (thread is not None) == every_thread:
        raise click.UsageError("Give either a THREAD or --all.")
    if everyone and not every_thread:
        raise click.UsageError("--everyone goes with --all. For another user's thread, give --user.")
    options = Options(**given)
    with options.open_journal() as journal:
        user = options.who(journal)
        stops = _unfinished(journal, None if everyone else user) if thread is None else [_Stop(thread, user)]
        for one in stops:
            _ask(journal, one, user)
        if everyone:
            with suppress(
                LockgateError
            ):  # A stop must work though the settings are broken. Each thread records its own.
                journal.note("all runs stopped", user, runs=len(stops))
        _confirm(journal, stops)
    if options.as_json:
        screen.out.json([fields_of(one) | {"tenant": one.owner.tenant} for one in stops])
    elif not stops:
        screen.err.line(f"Nothing is running or paused{'' if everyone else f' for {user.id}'}.")
    for one in stops:
        _show(screen, one, options.as_json)
    return Exit.ERROR if any(one.error for one in stops) else Exit.OK


def _unfinished(journal: Journal, user: User | None) -> list[_Stop]:
    runs = [*journal.runs(status="running", user=user), *journal.runs(status="paused", user=user)]
    return list({(run.user.tenant, run.user.id, run.thread): _Stop(run.thread, run.user) for run in runs}.values())


def _ask(journal: Journal, one: _Stop, by: User) -> None:
    """One thread that is broken must not keep the others running."""
    try:
        one.was = one.status = _status(journal, one)
        journal.stop(one.thread, user=one.owner, by=by)
    except LockgateError as error:
        one.error = str(error)


def _confirm(journal: Journal, stops: list[_Stop]) -> None:
    """Wait until each run has recorded its end."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for one in stops:
        while not one.error:
            one.status = _status(journal, one)
            if one.status != "running":
                break
            if time.monotonic() >= deadline:
                one.error = (
                    f"Thread {one.thread!r} was told to stop, and will start no action, but its process has not "
                    "answered. It may be frozen, or in C code that holds the GIL. Kill it, and stop the thread again."
                )
            time.sleep(_POLL_SECONDS)


def _status(journal: Journal, one: _Stop) -> str | None:
    state = journal.read(one.thread, one.owner)[1]
    return "done" if state.run and state.run.status == "done" and not state.waiting() else state.status


def _show(screen: Screen, one: _Stop, errors_only: bool) -> None:
    if one.error:
        screen.error(one.error)
    elif not errors_only:
        whose = f"thread {one.thread} of {one.owner.id}"
        if one.status == "stopped" and one.was != "stopped":
            screen.out.line(("Stopped ", "bold"), f"{whose}, which was {one.was}.")
        elif one.was == "paused":
            screen.out.line(("Withdrew ", "bold"), f"the requests that {whose} had left with staff.")
        else:
            screen.out.line(f"Nothing is running in {whose}. Its latest run is {one.status}.")
