"""The gate. Every effect of every run goes through `perform`, in this order:

    return the recorded result, if there is one → validate the arguments → decide → ask, if needed →
    reserve budget → record the intent → inject secrets and execute → redact and label the result → record it

An effect is known by its place in the run, never by an id that a model chose. Nothing executes before its
intent is written, so an intent with no result means that the call may or may not have happened.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from lockgate.core.errors import CallRefused, JournalError, ToolError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.redaction.data import redact_data
from lockgate.core.requests import Approve, Happened, Reject
from lockgate.gate.clearance import Clearance
from lockgate.gate.decision import RUNS, Decision
from lockgate.gate.links.citing import cited_in
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.scope import Pause, Scope, SubScope
from lockgate.gate.secrets.injection import inject, refuse_markers, why_unprovided
from lockgate.gate.standing import Standing
from lockgate.gate.switches import is_observing
from lockgate.gate.uncertainty import MAY_HAVE_HAPPENED, is_uncertain, why_no_result, why_rejected
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted
from lockgate.journal import inbox
from lockgate.journal.records import APART, Ask, Intent, Result, Skipped

IDEMPOTENT_ATTEMPTS = 3

_CUT_SHORT = f"The run was cut short during this call. {MAY_HAVE_HAPPENED}"
_EDIT_REFUSED = "The edit was not accepted, so this is the call as it was."


class _Grounds(NamedTuple):
    """Why a call runs with nobody's approval, as its `Intent` has it."""

    would_ask: str | None = None
    grant: str | None = None
    rules: tuple[str, ...] = ()


_NO_GROUNDS = _Grounds()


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
        if not await passage.clear():
            return passage.replay()
        try:
            return await passage.execute()
        except _Overtaken as overtaken:
            await passage.turn_back(overtaken.decision)
    except (Pause, Halted) as signal:
        scope.unwind(signal)


class Passage(Standing):
    """One effect on its way through the gate."""

    clearance: Clearance
    may_ask = False
    """Whether the call has yet to be let through, by the rules or by a person."""

    def heed_answer(self) -> None:
        """Go on waiting for an answer, or act on one that settles the call without running it."""
        entry = self.entry
        if entry.status == "new":
            return
        if entry.status == "moved":
            raise CallRefused(why_no_result(entry))
        if entry.status == "asked":
            self._pause()
        match inbox.answer_of(entry, self.scope.codec):
            case Reject(reason):
                self._refuse(why_rejected(entry, reason))
            case Happened(result):
                self._record_result(self._keep(result), CLEAN)

    def is_settled(self) -> bool:
        """Whether the journal already holds this effect's outcome."""
        entry = self.entry
        if entry.status == "error":
            # A failed call is free to run again only if it changes nothing and used up no approval.
            return self.op.error_is_result or entry.category == "action" or entry.ask is not None
        if entry.status == "ok" and entry.category == "agent":
            # One that kept no result has it in its own last checkpoint, and is entered again.
            return entry.result is not None and entry.result.value is not None
        return entry.status in ("ok", "refused", "skipped")

    def replay(self) -> Any:
        """Give the recorded outcome again."""
        entry = self.entry
        if entry.status == "refused":
            raise CallRefused(entry.reason)
        if entry.status == "skipped":
            return self.op.stand_in()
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
            refuse_markers(op)
        except CallRefused as refusal:
            if entry.status == "started" and op.category == "action":
                # They were valid once. It may be this very call that changed what the validator looks at.
                self._ask("unknown_outcome", _CUT_SHORT)
            if op.edited is None or entry.status != "answered" or not entry.answer or entry.answer.verdict != "Edit":
                self._refuse(str(refusal))
            op.edited = None
            await self.validate()
            await self._ask_approval(f"{_EDIT_REFUSED} {refusal}")

    async def clear(self) -> bool:
        """Return only if the call may run, or with False if a dry run goes on without it."""
        op, entry = self.op, self.entry
        if entry.status == "started" and not op.idempotent:
            self._ask("unknown_outcome", _CUT_SHORT)
        try:
            self.clearance = Clearance(op, self.scope, f"{self.ns}\0{self.key}")
        except CallRefused as refusal:
            self._refuse(str(refusal))
        decision = self.decision = self.clearance.decide()
        is_new, asks = entry.status in ("new", "error"), decision.asks
        if decision.verdict == "deny":
            await self.turn_back(decision)
        if not self.stub and (missing := why_unprovided(op, self.scope)):
            await self.turn_back(Decision("deny", missing))
        if (op.effect != "read" or op.question is not None) and self.run.is_dry:
            args = self.recorded_args
            self._record(Skipped(self.ns, self.key, op.call, op.name, op.effect or "undeclared", args, decision.why))
            return False
        if self._is_not_as_approved():
            await self._ask_approval("The arguments no longer come to the values that were approved.")
        if entry.status == "answered" and asks and entry.ask and entry.ask.kind == "approval":
            await self._check_approver(entry.ask)
        if is_new and self.displaced is not None and op.args is not None:
            await self._ask_approval(self._take_place_of(self.displaced))
        if is_new and op.call in self.run.log.state.overtaken:
            await self._ask_approval("This call was made before the state was edited, and may have taken effect.")
        self.may_ask = is_new and not (asks and is_observing())
        if self.may_ask and asks:
            await self.turn_back(decision)
        if is_new and self.scope.unwinding is not None:  # Code that caught a pause is going on as if it had its answer.
            raise self.scope.unwinding
        if op.question is not None:
            op.answer = self._hear(op.question)
        return True

    async def turn_back(self, decision: Decision) -> NoReturn:
        """Act on a decision that does not let the call run now."""
        self.decision = decision
        if decision.asks:
            await self._ask_approval(decision.why)
        has_begun = self.entry.category == "action"
        self._refuse(f"{decision.why} {MAY_HAVE_HAPPENED if has_begun else 'It did not run.'}")

    async def _check_approver(self, ask: Ask) -> None:
        """An edit, or a change of policy, can make a call one for somebody else to approve."""
        if set(ask.approvers) <= set(self._approvers) and bool(ask.approvers) == bool(self._approvers):
            return
        why = f"It needs the approval of {' or '.join(self._approvers) or 'its owner'}."
        if self.op.edited is not None:
            self.op.edited = None
            await self.validate()
            self.decision, why = self.clearance.decide(), f"{_EDIT_REFUSED} {why}"
        await self._ask_approval(why)

    async def execute(self) -> Any:
        """Run the call. One that timed out or lost its connection is tried again only if that is safe."""
        # A body that waits for effects of its own must not hold the slot that they need.
        needs_slot = self.op.category != "agent" and not self.scope.holds_slot
        if needs_slot:
            await self.scope.account.slots.acquire(self.driver, self.run.halt)
        try:
            for attempts_left in reversed(range(IDEMPOTENT_ATTEMPTS)):
                try:
                    return await self._attempt()
                except _Uncertain as cause:
                    if not (self.op.idempotent and attempts_left):
                        self._ask("unknown_outcome", f"{cause}. {MAY_HAVE_HAPPENED}")
        finally:
            self.run.acting.discard(self)
            if needs_slot:
                self.scope.account.slots.release()

    async def _attempt(self) -> Any:
        op = self.op
        if op.category == "action":
            await self.driver.call(self._record_intent, False)  # It waits for the disk, so not on an event loop.
        else:
            self._record_intent()
        body = SubScope(self.scope, self.key, holds_slot=op.category != "agent")
        try:
            with body:
                if op.secrets and not self.stub:
                    await inject(op, body, self.driver)
                value = self.stub(op, self.decision) if self.stub else await op.execute(body, self.driver)
            kept = self._keep(value)
        except Exception as error:
            if op.category == "action" and is_uncertain(error):
                raise _Uncertain(describe(error).rstrip(".")) from error
            labels = op.error_labels().union(body.seen)
            self._record(Result(self.ns, self.key, "error", op.explain(error), *labels))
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
            if op.category == "action":
                if self.run.is_winding_down:
                    raise Halted("ended")
                self.run.acting.add(self)
            account.seconds_left()
            assert log.state.run is not None
            uncounted = op.args is not None and self.entry.category is None
            account.reserve(log.state.run, op.category, op.call if uncounted else None)
            args = None if op.args is None else self.recorded_args
            is_plain = self.decision is RUNS and self.entry.ask is None and not self.clearance.can_change
            grounds = _NO_GROUNDS if is_plain or self.entry.category else self._claim()
            self.scope.record(Intent(self.ns, self.key, op.call, op.category, op.name, args, *grounds))
            self.look_up()
            log.flush(durable=op.category == "action")

    def _claim(self) -> _Grounds:
        """Decide once more, and spend what the call needs."""
        decision = self.clearance.claim(may_ask=self.may_ask) if self.clearance.can_change else self.decision
        if decision.verdict == "deny" or (decision.asks and self.may_ask):
            raise _Overtaken(decision)
        entry = self.entry
        if entry.ask is None or entry.answer is None:
            if decision.asks:
                return _Grounds(would_ask=decision.why)
            if decision.grant:
                return _Grounds(grant=decision.grant.id)
            return _Grounds(rules=self.clearance.sparing_rules(decision))
        answer = inbox.answer_of(entry, self.scope.codec)
        if isinstance(answer, Approve) and answer.for_run and self.ns != APART:  # A deferred call's run is over.
            self.scope.record(self.clearance.widened(answer, entry.ask.approvers))
        return _NO_GROUNDS

    def _keep(self, value: Any) -> Kept:
        op = self.op
        is_text_already = op.error_is_result and type(value) is str  # `keep` redacts the text that a model will read.
        return op.keep(value if op.tool is None or is_text_already else redact_data(value), self.scope)

    def _record_result(self, kept: Kept, seen: Labels) -> None:
        op, labels, cited = self.op, kept.labels.union(seen), None
        if op.category in ("tool", "action") and op.links != "inert":
            cited = cited_in(kept.value, op.args if self.scope.labels.tainted else None, offered=op.links == "offered")
        self.scope.record(Result(self.ns, self.key, "ok", kept.encoded, *labels, kept.usage, cited=cited))
        if self.op.category == "action" or not self.scope.commit_follows:
            self.run.log.flush()
        self.scope.read(labels)

    def _record_interruption(self, signal: BaseException) -> None:
        if isinstance(signal, Pause):
            # A body that calls `interrupt` knows that it will start again from its top. An action that was
            # paused by a call inside it does not, so it stays open and a person decides whether it may.
            entries = self.run.log.state.entries.get(self.ns, {})
            own = {entry.ask.id for key, entry in entries.items() if entry.ask and key.startswith(f"{self.key}?")}
            if self.op.idempotent or (signal.requests and own.issuperset(request.id for request in signal.requests)):
                self._record(Result(self.ns, self.key, "paused", self.op.unfinished()))
        elif (part := self.op.unfinished()) is not None:
            with suppress(JournalError):  # The run may have ended without waiting for this call.
                self._record(Result(self.ns, self.key, "paused", part))


class _Overtaken(Exception):
    """Since the call was cleared, another has used up the grant or the quota that it needs."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class _Uncertain(Exception):
    """An action ended in a way that does not tell whether it happened."""
