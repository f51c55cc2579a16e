"""The gate. Every effect of every run goes through `perform`, in this order:

    return the recorded result, if there is one → validate the arguments → decide → ask, if needed →
    reserve budget → record the intent → execute → label the result → record it

An effect is known by its place in the run, never by an id that a model chose. Nothing executes before its
intent is written, so an intent with no result means that the call may or may not have happened.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any, NoReturn

from lockgate.core.errors import CallRefused, JournalError, ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.requests import Edit, Happened, Reject, RequestKind
from lockgate.gate.decision import decide
from lockgate.gate.observing import is_observing
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.scope import Pause, Scope, SubScope, effect_key
from lockgate.gate.uncertainty import MAY_HAVE_HAPPENED, is_uncertain, why_rejected
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted
from lockgate.journal import inbox
from lockgate.journal.codec import Codec
from lockgate.journal.records import Answered, Ask, Intent, Refused, Result
from lockgate.journal.state import Entry

APPROVAL_SECONDS = 24 * 3600
IDEMPOTENT_ATTEMPTS = 3

_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_CUT_SHORT = f"The run was cut short during this call. {MAY_HAVE_HAPPENED}"


async def perform(op: Operation, scope: Scope, driver: Driver) -> Any:
    """Pass one effect through the gate, and return its result.

    Raises `CallRefused` if it will not run, `Pause` if it waits for an answer, and `Halted` if the run ends.
    """
    try:
        scope.check()
        passage = Passage(op, scope, driver)
        passage.heed_answer()
        if passage.is_settled():
            return passage.replay()
        await passage.validate()
        await passage.clear()
        return await passage.execute()
    except (Pause, Halted) as signal:
        scope.unwind(signal)


class Passage:
    """One effect on its way through the gate."""

    would_ask: str | None = None

    def __init__(self, op: Operation, scope: Scope, driver: Driver) -> None:
        self.op, self.scope, self.run, self.driver = op, scope, scope.run, driver
        self.run.ensure_recorded()
        self.ns, key, self.path = scope.place
        with self.run.log.lock:
            self.key = effect_key(key, scope.effects)
            scope.effects += 1
        self.displaced = None
        if self.entry.call != op.call:
            self.displaced = self.entry
            self.key += f"~{op.call.hex()}"
        op.edited = edited_arguments(self.entry, scope.codec)

    @property
    def entry(self) -> Entry:
        """What the journal knows of this effect."""
        return self.run.log.state.entry(self.ns, self.key) or Entry(self.op.call)

    def heed_answer(self) -> None:
        """Go on waiting for an answer, or act on one that settles the call without running it."""
        entry = self.entry
        if entry.status == "asked":
            self._pause()
        match inbox.answer_of(entry, self.scope.codec):
            case Reject(reason):
                self._refuse(why_rejected(entry, reason))
            case Happened(result):
                self._record_result(self.op.keep(result, self.scope), CLEAN)

    def is_settled(self) -> bool:
        """Whether the journal already holds this effect's outcome."""
        entry = self.entry
        if entry.status == "error":
            # A failed call is free to run again only if it changes nothing and used up no approval.
            return self.op.error_is_result or entry.category == "action" or entry.ask is not None
        if entry.status == "ok" and entry.category == "agent":
            # One that kept no result has it in its own last checkpoint, and is entered again.
            return entry.result is not None and entry.result.value is not None
        return entry.status in ("ok", "refused")

    def replay(self) -> Any:
        """Give the recorded outcome again."""
        entry = self.entry
        if entry.status == "refused":
            raise CallRefused(entry.reason)
        assert entry.result is not None
        self.scope.read(Labels(tuple(entry.result.tainted), tuple(entry.result.private)))
        if isinstance(entry.result.value, str):
            raise ToolError(entry.result.value)
        return self.op.replay(entry.result.value, self.scope)

    async def validate(self) -> None:
        """Check the arguments. An edit that fails goes back to whoever made it."""
        op, entry = self.op, self.entry
        try:
            op.validate(op.edited)
        except CallRefused as refusal:
            if entry.status == "started" and op.category == "action":
                # They were valid once. It may be this very call that changed what the validator looks at.
                self._ask("unknown_outcome", _CUT_SHORT)
            if entry.answer is None or entry.answer.verdict != "Edit" or entry.status != "answered":
                self._refuse(str(refusal))
            op.edited = None
            await self.validate()
            await self._ask_approval(f"The edit was not accepted, so this is the call as it was. {refusal}")

    async def clear(self) -> None:
        """Return only if the call may run."""
        op, status = self.op, self.entry.status
        if status == "started" and not op.idempotent:
            self._ask("unknown_outcome", _CUT_SHORT)
        if self._is_not_as_approved():
            await self._ask_approval("The arguments no longer come to the values that were approved.")
        if status not in ("new", "error"):
            return
        if self.displaced is not None and op.args is not None:
            await self._ask_approval(self._take_place_of(self.displaced))
        decision = decide(op.effect, op.args or {}, self.scope.labels, self.run.log.state.links)
        if decision.asks:
            if not is_observing():
                await self._ask_approval(decision.why)
            self.would_ask = decision.why
        if self.scope.unwinding is not None:  # Code that caught a pause is going on as if it had its answer.
            raise self.scope.unwinding

    async def execute(self) -> Any:
        """Run the call. One that timed out or lost its connection is tried again only if that is safe."""
        # A body that waits for effects of its own must not hold the slot that they need.
        needs_slot = self.op.category != "agent" and not self.scope.holds_slot
        if needs_slot:
            await self.run.slots.acquire(self.driver, self.run.halt)
        try:
            for attempts_left in reversed(range(IDEMPOTENT_ATTEMPTS)):
                try:
                    return await self._attempt()
                except _Uncertain as cause:
                    if not (self.op.idempotent and attempts_left):
                        self._ask("unknown_outcome", f"{cause}. {MAY_HAVE_HAPPENED}")
        finally:
            if needs_slot:
                self.run.slots.release()

    async def _attempt(self) -> Any:
        op = self.op
        if op.category == "action":
            await self.driver.call(self._record_intent, False)  # It waits for the disk, so not on an event loop.
        else:
            self._record_intent()
        body = SubScope(self.scope, self.key, holds_slot=op.category != "agent")
        try:
            with body:
                value = await op.execute(body, self.driver)
            kept = op.keep(value, self.scope)
        except Exception as error:
            if op.category == "action" and is_uncertain(error):
                raise _Uncertain(describe(error).rstrip(".")) from error
            labels = op.error_labels().union(body.seen)
            self._record(Result(self.ns, self.key, "error", describe(error), *labels))
            self.scope.read(labels)
            raise
        except BaseException as signal:
            self._record_interruption(signal)
            raise
        self._record_result(kept, body.seen)
        if kept.error is not None:
            raise kept.error
        return kept.value

    def _record_intent(self) -> None:
        op, log, account = self.op, self.run.log, self.scope.account
        # One hold of the lock: no other call can spend the same budget, or write this intent without a sync.
        with log.lock:
            if op.category == "action" and log.stopper():  # Do not wait for the next poll to notice.
                self.run.halt.set("stopped")
            self.scope.check()
            account.seconds_left()
            assert log.state.run is not None
            uncounted = op.args is not None and self.entry.category is None
            account.reserve(log.state.run, op.category, op.call if uncounted else None)
            args = None if op.args is None else _json(op.args)
            self.scope.record(Intent(self.ns, self.key, op.call, op.category, op.name, args, self.would_ask))
            log.flush(durable=op.category == "action")

    def _record_result(self, kept: Kept, seen: Labels) -> None:
        labels = kept.labels.union(seen)
        self.scope.record(Result(self.ns, self.key, "ok", kept.encoded, *labels, kept.usage))
        if self.op.category == "action" or not self.scope.commit_follows:
            self.run.log.flush()
        self.scope.read(labels)

    def _record_interruption(self, signal: BaseException) -> None:
        if isinstance(signal, Pause):
            # A body that calls `interrupt` knows that it will start again from its top. An action that was
            # paused by a call inside it does not, so it stays open and a person decides whether it may.
            if self.op.idempotent or all(request.kind == "question" for request in signal.requests):
                self._record(Result(self.ns, self.key, "paused", self.op.unfinished()))
        elif (part := self.op.unfinished()) is not None:
            with suppress(JournalError):  # The run may have ended without waiting for this call.
                self._record(Result(self.ns, self.key, "paused", part))

    def _is_not_as_approved(self) -> bool:
        """The same call can validate to other values, after a change to the code or to what a validator reads."""
        entry = self.entry
        if entry.status != "answered" or not (entry.ask and entry.answer) or entry.answer.verdict != "Approve":
            return False
        return bool(json.loads(entry.ask.args) != json.loads(_json(self.op.args or {})))

    def _take_place_of(self, displaced: Entry) -> str:
        """Withdraw the request of the call that stood here before, and say why this one asks."""
        why = "The task made a different call here the last time it ran"
        if displaced.status == "asked" and displaced.ask and displaced.ask.kind == "approval":
            withdrawn = self.scope.codec.encode(["the task no longer makes this call"], "a reason")
            self.scope.record(Answered(self.ns, displaced.ask.key, displaced.ask.id, "Reject", withdrawn))
        elif displaced.category is not None:
            why += ", and that one may have taken effect"
        return why + "."

    async def _ask_approval(self, why: str) -> NoReturn:
        # A preview runs only on the first entry, so what it reads must not shift the numbers of later effects.
        with SubScope(self.scope, f"{self.key}|preview") as aside:
            preview = await self.op.preview(aside, self.driver)
        self._ask("approval", why, preview)

    def _ask(self, kind: RequestKind, why: str, preview: str | None = None) -> NoReturn:
        op = self.op
        ask = Ask(
            self.ns,
            self.key,
            op.call,
            new_request_id(),
            kind,
            self.path,
            why=why,
            tool=op.name,
            effect=op.effect or "undeclared",
            args=_json(op.args or {}),
            preview=preview,
            approvers=op.approvers,
            expires=self.run.log.clock() + APPROVAL_SECONDS if kind == "approval" else None,
        )
        self._record(ask)
        self._pause()

    def _pause(self) -> NoReturn:
        entry = self.entry
        assert entry.ask is not None
        raise Pause([inbox.to_request(entry.ask, entry.asker, self.run.thread, self.run.user)])

    def _refuse(self, reason: str) -> NoReturn:
        self._record(Refused(self.ns, self.key, self.op.call, self.op.name, reason))
        raise CallRefused(reason)

    def _record(self, body: Ask | Refused | Result) -> None:
        self.scope.record(body)
        self.run.log.flush()


class _Uncertain(Exception):
    """An action ended in a way that does not tell whether it happened."""


def edited_arguments(entry: Entry, codec: Codec) -> dict[str, Any] | None:
    """The arguments that an approver put in the place of a call's own, if one did."""
    answer = entry.edit and inbox.read_answer(entry.edit, codec)
    return dict(answer.args) if isinstance(answer, Edit) else None


def new_request_id() -> str:
    """An id that is short enough to type."""
    return os.urandom(6).hex()
