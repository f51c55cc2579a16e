"""Stops and erases what a user has, whichever worker is at it."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import timedelta

from lockgate.core.errors import ThreadBusy, ThreadNotFound
from lockgate.core.users import User
from lockgate.journal.annex import Place
from lockgate.server.flows import editing
from lockgate.server.refusals import Conflict
from lockgate.server.running import crons
from lockgate.server.running.threads import ServedThread
from lockgate.server.site import Site

_PATIENCE_SECONDS = 5.0
_POLL_SECONDS = 0.05


def stop_thread(site: Site, place: Place, by: User) -> int:
    """Cancel a thread's runs, and reject the approvals that it waits for. Gives how many runs that was."""
    count = sum(site.runs.cancel(run, "interrupt", by) for run in site.runs.open_on(place))
    with suppress(ThreadNotFound):  # It never ran.
        site.journal.stop(place.name, user=place.owner, by=by)
    site.asks.reindex(place)
    return count


def stop_user(site: Site, user: User, by: User) -> int:
    """`stop_thread` for each thread of a user that is running, queued or paused."""
    places = {run.place.number: run.place for run in site.runs.open_of(user)}
    for info in site.journal.threads(user=user, status="paused"):
        if place := site.annex.find(info.id, user):
            places[place.number] = place
    return sum(stop_thread(site, place, by) for place in places.values())


def halt_tenant(site: Site, by: User, reason: str) -> int:
    """Cancel all the runs of a user's tenant, and let none start. Gives how many there were."""
    site.halts.begin(by, reason)
    return sum(site.runs.cancel(run, "interrupt", by) for run in site.runs.open_in(by.tenant))


def expire_thread(site: Site, thread: ServedThread) -> None:
    """Give a thread its lifetime now. One that is busy, or has yet to run, gets it with its next input."""
    if thread.lifetime:
        with suppress(ThreadBusy, ThreadNotFound):
            site.journal.expire(thread.place.name, timedelta(seconds=thread.lifetime), user=thread.place.owner)


def erase_thread(site: Site, place: Place) -> None:
    """Destroy a thread, with its runs and schedules."""
    crons.remove_on(site, place)
    for run in site.runs.open_on(place):
        site.runs.cancel(run, "interrupt", place.owner)
    _await_runs(site, [place])
    with suppress(ThreadNotFound):
        site.journal.erase(place.name, user=place.owner)
    site.threads.forget(place.number)


def erase_user(site: Site, user: User, by: User) -> None:
    """Destroy a user's account, keys, threads, memories and files."""
    site.accounts.change(user, by=by, disabled=True)
    runs = site.runs.open_of(user)
    for run in runs:
        site.runs.cancel(run, "interrupt", by)
    _await_runs(site, [run.place for run in runs])
    # The next account of this name is another person's.
    site.threads.unshare_with(user)
    site.assistants.unshare_with(user)
    site.spend.disown(user)
    editing.remove_all_of(site, user, by)
    with suppress(ThreadBusy):
        site.journal.erase_user(user, by=by)
        return site.threads.forget_erased()
    raise Conflict(f"{user.id!r} is erased, but for a thread that another program is running. Stop that, and repeat.")


def _await_runs(site: Site, places: list[Place]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while places := [place for place in places if site.annex.is_held(place.number)]:
        if time.monotonic() > deadline:
            raise Conflict(f"A run on thread {places[0].name!r} was cancelled, and has yet to end. Try again soon.")
        time.sleep(_POLL_SECONDS)
