"""`lockgate stop`: ends runs, in whichever process they are, and empties a server's queue of them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import click

from lockgate.cli.documents import fields_of
from lockgate.cli.failures import Exit
from lockgate.cli.options import IDENTITY, Options, shared
from lockgate.cli.screen import Channel, Screen
from lockgate.core.errors import LockgateError, ThreadNotFound
from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.journal.records import End
from lockgate.journal.state import ThreadState
from lockgate.server.footprint import Footprint

_PATIENCE_SECONDS = 5.0
_POLL_SECONDS = 0.05


@dataclass
class Stop:
    """A thread whose latest `run` `was` in one status, and now is in another. `cancelled` counts its queued runs."""

    thread: str
    owner: User
    run: str | None = None
    was: str | None = None
    status: str | None = None
    cancelled: int = 0
    error: str | None = None


@click.command()
@click.argument("thread", required=False)
@click.option("--all", "every_thread", is_flag=True, help="Stop all your runs that are running, queued or paused.")
@click.option("--everyone", is_flag=True, help="With --all: those of every user and tenant. For the operator.")
@shared(*IDENTITY)
@click.pass_obj
def stop(screen: Screen, /, thread: str | None, every_thread: bool, everyone: bool, **given: Any) -> Exit:
    """End a run and its sub-agents, in whichever process they are.

    A paused run's approvals are rejected, and a server's queued runs are cancelled. A stopped run can be resumed.
    """
    if (thread is not None) == every_thread:
        raise click.UsageError("Give either a THREAD or --all.")
    if everyone and not every_thread:
        raise click.UsageError("--everyone goes with --all. For another user's thread, give --user.")
    options = Options(**given)
    with options.open_journal() as journal:
        user = options.who(journal)
        owner = None if everyone else user
        stops = stop_runs(journal, owner, user, thread)
        if options.as_json:
            screen.out.json([fields_of(one) | {"tenant": one.owner.tenant} for one in stops])
        elif not stops:
            screen.err.line(f"Nothing is running or paused{'' if everyone else f' for {user.id}'}.")
        code = show_stops(screen, stops, None if options.as_json else screen.out)
        _mention_schedules(screen, journal, owner, thread)
    return code


def stop_runs(journal: Journal, owner: User | None, by: User, thread: str | None = None) -> list[Stop]:
    """Stop one of a user's threads, all of them or, with no `owner`, everyone's. Waits for the runs to end."""
    served = Footprint(journal)
    stops = [Stop(thread, owner)] if owner and thread is not None else _unfinished(journal, served, owner)
    for one in stops:  # The whole queue goes first, since a worker that is freed takes the next run.
        with _noting_failure(one):
            one.cancelled = served.cancel(one.thread, one.owner, by, queued_only=True)
    for one in stops:
        _ask(journal, served, one, by)
    if owner is None:
        with suppress(LockgateError):  # A stop must work though the settings are broken. Each thread records its own.
            journal.note("all runs stopped", by, runs=len(stops), cancelled=sum(one.cancelled for one in stops))
    _confirm(journal, stops)
    return stops


def show_stops(screen: Screen, stops: list[Stop], channel: Channel | None) -> Exit:
    """Print the errors and, on `channel`, what was stopped."""
    for one in stops:
        if channel:
            _show(channel, one)
        if one.error:
            screen.error(one.error)
    return Exit.ERROR if any(one.error for one in stops) else Exit.OK


def _unfinished(journal: Journal, served: Footprint, user: User | None) -> list[Stop]:
    # In the order in which a run moves, so that none slips between two lists.
    found = served.busy(user)
    found += [(run.thread, run.owner) for run in journal.runs(status="running", user=user)]
    found += [(run.thread, run.owner) for run in journal.runs(status="paused", user=user)]
    return list({(owner.tenant, owner.id, thread): Stop(thread, owner) for thread, owner in found}.values())


@contextmanager
def _noting_failure(one: Stop) -> Iterator[None]:
    """What is broken must not keep anything else running."""
    try:
        yield
    except LockgateError as error:
        one.error = one.error or str(error)


def _ask(journal: Journal, served: Footprint, one: Stop, by: User) -> None:
    with _noting_failure(one):
        try:
            state = journal.read(one.thread, one.owner)[1]
            one.run = state.run.id if state.run else None
            one.was = one.status = _status(state)
        except ThreadNotFound:
            if not served.knows(one.thread, one.owner):
                raise
    with _noting_failure(one):  # A worker may have claimed a run that it has yet to begin.
        claimed = served.cancel(one.thread, one.owner, by)
        one.cancelled += max(0, claimed - (one.was == "running"))
    with _noting_failure(one), suppress(ThreadNotFound):
        journal.stop(one.thread, user=one.owner, by=by)


def _confirm(journal: Journal, stops: list[Stop]) -> None:
    """Wait until each run has recorded its end."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for one in stops:
        while one.run and not one.error:
            with _noting_failure(one):
                one.status = _status_now(journal, one)
            if one.status != "running":
                break
            if time.monotonic() >= deadline:
                one.error = (
                    f"Thread {one.thread!r} was told to stop, and will start no action, but its process has not "
                    "answered. It may be frozen, or in C code that holds the GIL. Kill it, and stop the thread again."
                )
            time.sleep(_POLL_SECONDS)


def _status(state: ThreadState) -> str | None:
    return "done" if state.run and state.run.status == "done" and not state.waiting() else state.status


def _status_now(journal: Journal, one: Stop) -> str | None:
    """That of the run which was told to stop. A client or a schedule may have started another since."""
    stored, state = journal.read(one.thread, one.owner)
    if state.run and state.run.id == one.run:
        return _status(state)
    ends = [r.body.status for r in stored.records() if isinstance(r.body, End) and r.actor.run == one.run]
    return ends[-1] if ends else "stopped"


def _show(channel: Channel, one: Stop) -> None:
    whose = f"thread {one.thread} of {one.owner.id}"
    if one.cancelled:
        channel.line(("Cancelled ", "bold"), f"{one.cancelled} queued run{'s' * (one.cancelled > 1)} in {whose}.")
    if one.error:
        return
    if one.status == "stopped" and one.was != "stopped":
        channel.line(("Stopped ", "bold"), f"{whose}, which was {one.was}.")
    elif one.was == "paused":
        channel.line(("Withdrew ", "bold"), f"the requests that {whose} had left with staff.")
    elif not one.cancelled:
        latest = f"Its latest run is {one.status}." if one.status else "It has yet to run."
        channel.line(f"Nothing is running in {whose}. {latest}")


def _mention_schedules(screen: Screen, journal: Journal, owner: User | None, thread: str | None) -> None:
    if times := [card.due for card in Footprint(journal).schedules(owner, thread) if card.due is not None]:
        count = "1 schedule" if len(times) == 1 else f"{len(times)} schedules"
        screen.err.line(
            (f"{count} will still start runs, ", "bold yellow"),
            f"next at {datetime.fromtimestamp(min(times)).astimezone():%Y-%m-%d %H:%M %Z}. An owner deletes theirs "
            "with `client.crons.delete`, and `lockgate users set NAME --disable` holds back all of a user's.",
        )
