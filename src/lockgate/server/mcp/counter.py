"""Takes one call that came over HTTP: tells a repeat from a new call, and has the workers run it.

A call has a slip in the journal until its result is handed over, so any server knows a repeat of it.
"""

from __future__ import annotations

import asyncio
import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
from starlette.concurrency import run_in_threadpool

from lockgate.core.errors import did_you_mean
from lockgate.gate.ledger import DEFAULTS
from lockgate.journal.cards import Card
from lockgate.server.http import starting
from lockgate.server.http.hub import HangUp
from lockgate.server.http.outcomes import Standing, standing_of
from lockgate.server.http.replies import trouble_from
from lockgate.server.http.visits import Visit
from lockgate.server.mcp import replies
from lockgate.server.mcp.desk import MAX_WAITING
from lockgate.server.mcp.menu import Item, Menu
from lockgate.server.mcp.replies import Reply
from lockgate.server.mcp.states import DAY
from lockgate.server.refusals import Invalid, NotFound, Refusal, TooMany
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.shapes import to_json

_KEPT_SECONDS, _REJECTED_SECONDS = 7 * DAY, 300
_POLL_SECONDS = 0.2
_MAX_NAME = 128
_WHERE = "GET /approvals on the server"


class _Call(NamedTuple):
    """`is_repeat` is whether an earlier request made it."""

    item: Item
    slip: Card
    run: ServedRun
    is_repeat: bool


class Counter:
    """Serves one request. An unfinished call is answered with where it stands after `wait` seconds."""

    def __init__(self, visit: Visit, menu: Menu, wait: float) -> None:
        self._menu = menu
        self._visit, self._site, self._user, self._wait = visit, visit.site, visit.user, wait
        self._slips = visit.site.journal.cards("mcp_calls")
        self._subject = f"mcp {visit.user.tenant}\n{visit.user.id}"

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Reply:
        """Make a call, or join the same one if its result is still owed. Cancelling this stops a run that it began."""
        try:
            self._visit.front.hub.check_room(self._user)
            with anyio.CancelScope(shield=True):  # A run that is accepted must be known, in order to be stopped.
                call = await run_in_threadpool(self._begin, name[:_MAX_NAME], arguments)
            try:
                return await self._await(call)
            except asyncio.CancelledError:
                if not call.is_repeat:
                    with anyio.CancelScope(shield=True):
                        await run_in_threadpool(self._site.runs.cancel, call.run, "interrupt", self._user)
                raise
        except Exception as error:
            trouble = trouble_from(error)
            return Reply(replies.BROKEN if trouble.status >= 500 else trouble.detail)

    def _begin(self, name: str, arguments: Mapping[str, Any]) -> _Call:
        site, user, menu = self._site, self._user, self._menu(self._visit)
        if (item := menu.get(name)) is None:
            raise Invalid(f"There is no tool {name!r}.{did_you_mean(name, menu)}")
        start, thread = Start(item.input(arguments)), item.thread(arguments)
        id = site.journal.derive_id(user.tenant, user.id, item.assistant.id, json.dumps(arguments, sort_keys=True))
        self._slips.remove_due(now := site.journal.clock())
        with site.annex.transaction(self._subject, durable=True):
            if (earlier := self._slips.get(id)) is None or self._came_to_nothing(earlier):
                self._check_patience()
                earlier, once = None, str(uuid.uuid4())
                self._slips.put(slip := Card(id, user, {"once": once}, now + _KEPT_SECONDS))
            else:
                slip = earlier
        if "run" in slip.data:
            if run := site.runs.find(slip.data["run"]):
                return _Call(item, slip, run, is_repeat=True)
            self._slips.remove(id)
            raise NotFound(replies.erased(None).text)
        try:
            run = starting.start_run(
                *(self._visit, thread, item.assistant.id, start, {"untrusted": True}),
                if_missing="create" if thread else "create unlisted",
                once=slip.data["once"],
            )
        except Refusal:
            if earlier is None:
                self._slips.remove(id)
            raise
        self._amend(slip, run=run.id)
        return _Call(item, slip, run, earlier is not None)

    def _came_to_nothing(self, slip: Card) -> bool:
        """Whether a call was stopped before it had acted, so that it may as well be made anew."""
        run = self._site.runs.find(slip.data["run"]) if "run" in slip.data else None
        if run is None or run.status != "interrupted":
            return False
        standing = standing_of(self._site, run)
        return standing is None or (standing.run.status == "stopped" and not standing.run.usage.actions)

    def _check_patience(self) -> None:
        """A model must not be able to bury a person in requests."""
        site, slips = self._site, self._slips.of(self._user.tenant, self._user.id)
        if len(slips) < MAX_WAITING:
            return
        runs = filter(None, (site.runs.find(slip.data["run"]) for slip in slips if "run" in slip.data))
        threads = filter(None, (site.threads.at(run.place) for run in runs))
        if len({thread.place.number for thread in threads if thread.status == "interrupted"}) >= MAX_WAITING:
            raise TooMany(f"{MAX_WAITING} calls wait for a person already, so this one did not run. Tell the user.")

    async def _await(self, call: _Call) -> Reply:
        found = await run_in_threadpool(self._look, call) if call.is_repeat else call.run
        was_over = isinstance(found, _Result)
        with suppress(TimeoutError, HangUp):
            async with asyncio.timeout(self._wait):
                while not isinstance(found, Reply | _Result):
                    if found is None:
                        await asyncio.sleep(_POLL_SECONDS)
                    else:
                        await self._visit.end_of(found)
                    found = await run_in_threadpool(self._look, call)
        if isinstance(found, _Result):
            return await run_in_threadpool(self._hand_over, call, found, was_over)
        return found if isinstance(found, Reply) else replies.unfinished(())

    def _look(self, call: _Call) -> _Result | Reply | ServedRun | None:
        """The call's result, or what it waits for, or else the run to follow. None while one is about to begin."""
        site = self._site
        if (run := site.runs.find(call.run.id)) is None:
            return _Result(replies.erased(None), site.journal.clock())
        if run.is_open:
            return run
        if (standing := standing_of(site, run)) is None:
            return _Result(Reply(f"{_why_over(run)} It changed nothing."), run.updated)
        if standing.run.status in ("paused", "running"):
            if later := site.runs.open_on(run.place):
                return later[-1]
            if standing.is_stirred:
                return None
            if standing.pending:
                return replies.unfinished(standing.pending, _WHERE)
            if standing.run.status == "running" and not run.error:
                return None
        return _Result(_reply_to(call.item, standing, run), standing.run.last_active, standing.run.reason == "rejected")

    def _hand_over(self, call: _Call, result: _Result, was_over: bool) -> Reply:
        if call.slip.data.get("was_told"):
            return result.reply._replace(note=replies.NOT_ASKED_AGAIN)
        if result.is_rejected:
            self._amend(call.slip, self._site.journal.clock() + _REJECTED_SECONDS, was_told=True)
        else:
            self._amend(call.slip, 0)
        notes = (result.reply.note, replies.ended_earlier(result.time) if was_over else "")
        return result.reply._replace(note=" ".join(filter(None, notes)))

    def _amend(self, slip: Card, due: float | None = None, **data: Any) -> None:
        """Change a slip, unless a later call has taken its place."""
        with self._site.annex.transaction(self._subject):
            if (now := self._slips.get(slip.id)) and now.data["once"] == slip.data["once"]:
                self._slips.put(now._replace(data={**now.data, **data}, due=now.due if due is None else due))


class _Result(NamedTuple):
    """How a call ended, and when."""

    reply: Reply
    time: float
    is_rejected: bool = False


def _why_over(run: ServedRun) -> str:
    return f"The call failed with {': '.join(run.error)}" if run.error else "The call was stopped."


def _reply_to(item: Item, standing: Standing, run: ServedRun) -> Reply:
    state = standing.run
    if state.status == "done":
        text = standing.answer if item.is_chat else to_json(standing.output).decode()
        return Reply(text, False, replies.progress(standing.pending, _WHERE) if standing.pending else "")
    if state.status == "paused":
        return Reply(f"The call ended at a breakpoint, in thread {run.place.name!r}. Tell the user.")
    if state.status == "running":
        return Reply(f"{_why_over(run)} {replies.may_have_acted(state)}")
    if state.reason in DEFAULTS:
        return Reply(f"The call reached its limit of {state.reason}. {replies.may_have_acted(state)}")
    return replies.cut_short(state, {})
