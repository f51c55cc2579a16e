"""The gate. Every effect of every run goes through `perform`, in this order:

    return the recorded result, if there is one → validate the arguments → decide → ask, if needed →
    reserve budget → record the intent → execute → label the result → record it

An effect is known by its place in the run, never by an id that a model chose. Nothing executes before its
intent is written, so an intent with no result means that the call may or may not have happened.
"""

from __future__ import annotations

import json
import os
from typing import Any, NoReturn

from lockgate.core.errors import CallRefused, ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.requests import Edit, Happened, Reject, RequestKind
from lockgate.gate.decision import decide
from lockgate.gate.operation import Operation
from lockgate.gate.scope import Pause, Scope, SubScope, current, effect_key
from lockgate.gate.uncertainty import MAY_HAVE_HAPPENED, is_uncertain, why_rejected
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted
from lockgate.journal import inbox
from lockgate.journal.records import Answered, Ask, Intent, Refused, Result
from lockgate.journal.state import Entry

APPROVAL_SECONDS = 24 * 3600
IDEMPOTENT_ATTEMPTS = 3


async def perform(op: Operation, scope: Scope, driver: Driver) -> Any:
    """Pass one effect through the gate, and return its result.

    Raises `CallRefused` if it will not run, `Pause` if it waits for an answer, and `Halted` if the run ends.
    """
    try:
        scope.check()
        passage = Passage(op, scope)
        if passage.is_settled():
            return passage.replay()
        passage.validate()
        passage.clear()
        return passage.replay() if passage.is_settled() else await passage.execute(driver)
    except (Pause, Halted) as signal:
        scope.unwinding = signal
        raise


class Passage:
    """One effect on its way through the gate."""

    def __init__(self, op: Operation, scope: Scope) -> None:
        self.op, self.scope, self.run = op, scope, scope.run
        self.run.ensure_recorded()
        self.ns, key, self.path = scope.place
        with self.run.log.lock:
            self.key = effect_key(key, scope.effects)
            scope.effects += 1
        self.displaced = None
        if self.entry.call != op.call:
            self.displaced = self.entry
            self.key += f"~{op.call.hex()}"

    @property
    def entry(self) -> Entry:
        """What the journal knows of this effect."""
        return self.run.log.state.entry(self.ns, self.key) or Entry(self.op.call)

    def is_settled(self) -> bool:
        """Whether the journal already holds this effect's outcome."""
        entry = self.entry
        if entry.status == "error":
            # A failed call is free to run again only if it changes nothing and used up no approval.
            return entry.category == "action" or entry.ask is not None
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
        self.op.edited = self._edit()
        self.scope.read(Labels(tuple(entry.result.tainted), tuple(entry.result.private)))
        if isinstance(entry.result.value, str):
            raise ToolError(entry.result.value)
        return self.op.replay(entry.result.value, self.scope)

    def validate(self) -> None:
        """Check the arguments. An edit that fails goes back to whoever made it."""
        edit = self.op.edited = self._edit()
        try:
            self.op.validate(edit)
        except CallRefused as refusal:
            if edit is None or self.entry.status != "answered":
                self._refuse(str(refusal))
            self.op.validate(None)
            self._ask("approval", f"The edit was not accepted, so this is the call as it was. {refusal}")

    def clear(self) -> None:
        """Return only if the call may run, or a person has supplied its result."""
        op, entry = self.op, self.entry
        if entry.status == "asked":
            self._pause()
        match inbox.answer_of(entry, self.scope.codec):
            case Reject(reason):
                self._refuse(why_rejected(entry, reason))
            case Happened(result):
                self._record_result(result, CLEAN)
            case None if entry.status == "started" and not op.idempotent:
                self._ask("unknown_outcome", f"The run was cut short during this call. {MAY_HAVE_HAPPENED}")
            case None if entry.status in ("new", "error"):
                if self.displaced is not None and op.args is not None:
                    self._ask_in_place_of(self.displaced)
                decision = decide(op.effect, op.args or {}, self.scope.labels, self.run.log.state.links)
                if decision.asks:
                    self._ask("approval", decision.why)

    async def execute(self, driver: Driver) -> Any:
        """Run the call. One that timed out or lost its connection is tried again only if that is safe."""
        # A body that waits for effects of its own must not hold the slot that they need.
        needs_slot = self.op.category != "agent" and not self.scope.holds_slot
        if needs_slot:
            await self.run.slots.acquire(driver, self.run.halt)
        try:
            for attempts_left in reversed(range(IDEMPOTENT_ATTEMPTS)):
                try:
                    return await self._attempt(driver)
                except _Uncertain as cause:
                    if not (self.op.idempotent and attempts_left):
                        self._ask("unknown_outcome", f"{cause}. {MAY_HAVE_HAPPENED}")
        finally:
            if needs_slot:
                self.run.slots.release()

    async def _attempt(self, driver: Driver) -> Any:
        await self._record_intent(driver)
        body = SubScope(self.scope, self.key, holds_slot=self.op.category != "agent")
        token = current.set(body)
        try:
            value = await self.op.execute(body, driver)
            if body.unwinding is not None:
                raise body.unwinding
        except Pause as pause:
            self._record_pause(pause)
            raise
        except Exception as error:
            if body.unwinding is not None:
                raise body.unwinding from None
            if self.op.category == "action" and is_uncertain(error):
                raise _Uncertain(describe(error).rstrip(".")) from error
            labels = self.op.error_labels().union(body.seen)
            self._record(Result(self.ns, self.key, "error", describe(error), *labels))
            self.scope.read(labels)
            raise
        finally:
            current.reset(token)
            body.unwinding = Halted("overdue")  # A body that is still running can start nothing more.
        return self._record_result(value, body.seen)

    async def _record_intent(self, driver: Driver) -> None:
        op, log = self.op, self.run.log
        if op.category == "action" and log.stopper():  # Do not wait for the next poll to notice.
            self.run.halt.set("stopped")
        self.scope.check()
        self.scope.account.seconds_left()
        with log.lock:
            assert log.state.run is not None
            uncounted = op.args is not None and self.entry.category is None
            self.scope.account.reserve(log.state.run, op.category, op.call if uncounted else None)
            args = None if op.args is None else _json(op.args)
            self.scope.record(Intent(self.ns, self.key, op.call, op.category, op.name, args))
        if op.category == "action":
            await driver.call(lambda: log.flush(durable=True), False)
        else:
            log.flush()

    def _record_result(self, value: Any, seen: Labels) -> Any:
        kept = self.op.keep(value, self.scope)
        labels = kept.labels.union(seen)
        self._record(Result(self.ns, self.key, "ok", kept.encoded, *labels, kept.usage))
        self.scope.read(labels)
        if kept.error is not None:
            raise kept.error
        return kept.value

    def _record_pause(self, pause: Pause) -> None:
        # A body that calls `interrupt` knows that it will start again from its top. An action that was
        # paused by a call inside it does not, so it stays open and a person decides whether it may.
        if self.op.idempotent or all(request.kind == "question" for request in pause.requests):
            self._record(Result(self.ns, self.key, "paused", None))

    def _edit(self) -> dict[str, Any] | None:
        answered = self.entry.edit
        answer = answered and inbox.read_answer(answered, self.scope.codec)
        return dict(answer.args) if isinstance(answer, Edit) else None

    def _ask_in_place_of(self, displaced: Entry) -> NoReturn:
        why = "The task made a different call here the last time it ran"
        if displaced.status == "asked" and displaced.ask and displaced.ask.kind == "approval":
            withdrawn = self.scope.codec.encode(["the task no longer makes this call"], "a reason")
            self.scope.record(Answered(self.ns, displaced.ask.key, displaced.ask.id, "Reject", withdrawn))
        elif displaced.category is not None:
            why += ", and that one may have taken effect"
        self._ask("approval", why + ".")

    def _ask(self, kind: RequestKind, why: str) -> NoReturn:
        op, is_approval = self.op, kind == "approval"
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
            preview=op.preview(self.scope) if is_approval else None,
            approvers=op.approvers,
            expires=self.run.log.clock() + APPROVAL_SECONDS if is_approval else None,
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


def new_request_id() -> str:
    """An id that is short enough to type."""
    return os.urandom(6).hex()


def _json(args: dict[str, Any]) -> str:
    return json.dumps(args, ensure_ascii=False, separators=(",", ":"))
