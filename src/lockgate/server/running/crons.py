"""Schedules. Any server may fire one, and the id of the run makes sure that each time is run once."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from lockgate.core.errors import JournalError, LockgateError, Tampered
from lockgate.core.users import User
from lockgate.journal.annex import Place
from lockgate.journal.cards import Card, Cards
from lockgate.server.refusals import Invalid, NotFound, TooMany
from lockgate.server.running import admission
from lockgate.server.running.orders import Start
from lockgate.server.running.sizes import check_size
from lockgate.server.site import Site

MOST_PER_USER = 100

log = logging.getLogger("lockgate.server")


@dataclass(frozen=True, slots=True)
class Cron:
    """`order` has the fields of each run's `Order`. With no `thread`, each run gets its own, listed if `keep`.

    `due` is when it next fires, if ever. `error` says why it could not, the last time that it was due.
    """

    id: str
    owner: User
    assistant: str
    schedule: str
    created: float
    updated: float
    order: Mapping[str, Any]
    input: Any = None
    thread: str | None = None
    timezone: str | None = None
    end: float | None = None
    enabled: bool = True
    keep: bool = False
    due: float | None = None
    error: str | None = None


def of(site: Site, owner: User) -> list[Cron]:
    """A user's schedules."""
    return [_cron(card) for card in _cards(site).of(owner.tenant, owner.id)]


def find(site: Site, id: str) -> Cron | None:
    """A schedule, whoever's it is."""
    card = _cards(site).get(id)
    return _cron(card) if card else None


def get(site: Site, id: str, owner: User) -> Cron:
    """One of a user's schedules."""
    cron = find(site, id)
    if cron is None or (cron.owner.tenant, cron.owner.id) != (owner.tenant, owner.id):
        raise NotFound(f"You have no cron {id!r}. Check the id.")
    return cron


def add(site: Site, cron: Cron) -> Cron:
    """Store a new schedule."""
    if len(of(site, cron.owner)) >= MOST_PER_USER:
        raise TooMany(f"You have {MOST_PER_USER} crons, which is the limit. Delete some.", 60)
    with site.annex.transaction(f"cron {cron.id}", durable=True):
        return _save(site, cron)


def change(site: Site, id: str, owner: User, **changes: Any) -> Cron:
    """Change a schedule. It next fires as if it were new."""
    with site.annex.transaction(f"cron {id}", durable=True):
        return _save(site, replace(get(site, id, owner), **changes, updated=site.journal.clock()))


def remove(site: Site, cron: Cron) -> None:
    """Delete a schedule."""
    with site.annex.transaction(f"cron {cron.id}", durable=True):
        _cards(site).remove(cron.id)


def remove_on(site: Site, place: Place) -> None:
    """Delete the schedules of a thread."""
    for cron in of(site, place.owner):
        if cron.thread == place.name:
            remove(site, cron)


def fire_due(site: Site) -> None:
    """Queue a run for each schedule whose time has come. Times that passed while no server was up count as one."""
    for cron in map(_cron, _cards(site).due(site.journal.clock(), 100)):
        try:
            _fire(site, cron)
            error = None
        except LockgateError as refusal:
            if isinstance(refusal, JournalError) and not isinstance(refusal, Tampered):
                raise
            log.warning("Cron %s of %r did not run: %s", cron.id, cron.owner.id, error := str(refusal))
        with site.annex.transaction(f"cron {cron.id}"):
            if (card := _cards(site).get(cron.id)) and card.due == cron.due:
                _save(site, replace(_cron(card), error=error))


def next_time(schedule: str, timezone: str | None, after: float) -> float:
    """When a schedule of five fields next fires."""
    try:
        zone = ZoneInfo(timezone or "UTC")
    except (KeyError, ValueError, OSError):
        raise Invalid(f"{timezone!r} is not a time zone. Use a name such as Europe/Paris.") from None
    try:
        if len(schedule.split()) != 5:
            raise CronSimError("it needs five fields")
        return next(CronSim(schedule, datetime.fromtimestamp(after, zone))).timestamp()
    except (CronSimError, StopIteration, ValueError) as error:
        why = str(error).lower() or "it never fires"
        raise Invalid(f"{schedule!r} is not a schedule: {why}. Write, for example, '0 9 * * MON-FRI'.") from None


def _fire(site: Site, cron: Cron) -> None:
    account, id = admission.runner(site, cron.owner), str(uuid.uuid5(uuid.UUID(cron.id), str(cron.due)))
    assistant = site.assistants.get(cron.assistant, account.user)
    metadata = {**cron.order.get("metadata", {}), "cron_id": cron.id}
    order = admission.order_for(assistant, **{**cron.order, "metadata": metadata})
    new: admission.IfMissing = "create" if cron.keep else "create unlisted"
    admission.submit(
        *(site, account, cron.thread or id, assistant.now.graph_id, order, Start(cron.input)),
        if_missing="reject" if cron.thread else new,
        metadata=metadata,
        id=id,
    )


def _save(site: Site, cron: Cron) -> Cron:
    due = next_time(cron.schedule, cron.timezone, site.journal.clock())
    cron = replace(cron, due=due if cron.enabled and (cron.end is None or due <= cron.end) else None)
    data = {key: value for key, value in asdict(cron).items() if key not in ("id", "owner", "due")}
    check_size("A cron", [cron.order, cron.input])
    _cards(site).put(Card(cron.id, cron.owner, data, cron.due))
    return cron


def _cards(site: Site) -> Cards:
    return site.journal.cards("crons")


def _cron(card: Card) -> Cron:
    return Cron(card.id, card.owner, **card.data, due=card.due)
