"""Where an effect stands in the journal: finding its entry, and recording that it waits or is refused."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any, NoReturn

from lockgate.core.errors import CallRefused
from lockgate.core.labels import Labels
from lockgate.core.redaction.known import redact
from lockgate.core.redaction.patterns import without_key_bodies
from lockgate.core.redaction.redactor import marker
from lockgate.core.requests import APPROVAL_SECONDS, Answer, Edit, RequestKind
from lockgate.gate.decision import RUNS
from lockgate.gate.operation import Operation
from lockgate.gate.previews import Preview
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Pause, Scope, SubScope
from lockgate.gate.secrets.shield import current_shield
from lockgate.gate.stand_ins import stub_for
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halted
from lockgate.journal import inbox
from lockgate.journal.codec import Codec
from lockgate.journal.records import Answered, Ask, Refused, Result, Skipped
from lockgate.journal.state import Entry

_NEW = Entry(b"")
_UNATTENDED = Preview("No preview was made, since this run denies whatever needs approval.")
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Standing:
    """One effect's place in its run. If another call was recorded there, that one is `displaced`."""

    decision = RUNS

    def __init__(self, op: Operation, scope: Scope, driver: Driver) -> None:
        self.op, self.scope, self.run, self.driver = op, scope, scope.run, driver
        self.run.ensure_recorded()
        self.stub = stub_for(op, self.run.journal)
        current_shield().attend(scope)
        self.ns, key, self.path = scope.place
        self.key = scope.next_key()
        self.displaced: Entry | None = None
        self.look_up()
        if op.category == "action":
            self._follow_shift(key)
        elif self.entry is not _NEW and self.entry.call != op.call:
            self._displace()
        op.edited = edited_arguments(self.entry, scope.codec) if self.entry.edit else None

    def look_up(self) -> None:
        """Find `entry`, which is what the journal knows of this effect. Once there is one, it keeps up by itself."""
        self.entry = self.run.log.state.entry(self.ns, self.key) or _NEW

    @property
    def recorded_args(self) -> str:
        """The arguments as JSON. Those that code chose may hold a secret; a model's must be shown as they are."""
        text = _as_json(self.op.args or {})
        return text if self.op.by_model else redact(text)

    def _follow_shift(self, scope_key: str) -> None:
        """Find an action under its old number, if the task has made more or fewer calls before it this time."""
        with self.run.log.lock:
            met = self.scope.actions = self.scope.actions or set()
            entries = self.run.log.state.entries.get(self.ns, {})
            own = (key for key, e in entries.items() if e.call == self.op.call and key.rpartition("|")[0] == scope_key)
            if earlier := [key for key in own if key not in met]:
                self.key = self.key if self.key in earlier else earlier[0]
                self.look_up()
            elif self.key in entries:
                self._displace()
            met.add(self.key)

    def _displace(self) -> None:
        self.displaced = self.entry
        self.key += f"~{self.op.call.hex()}"
        self.look_up()

    @property
    def _approvers(self) -> Sequence[str]:
        return self.decision.approvers or self.op.approvers

    def _is_not_as_approved(self) -> bool:
        """The same call can validate to other values, after a change to the code or to what a validator reads."""
        entry = self.entry
        if entry.status != "answered" or not (entry.ask and entry.answer) or entry.answer.verdict != "Approve":
            return False
        return bool(json.loads(entry.ask.args) != json.loads(self.recorded_args))

    def _take_place_of(self, displaced: Entry) -> str:
        """Withdraw the request of the call that stood here before, and say why this one asks."""
        why = "The task made a different call here the last time it ran"
        if displaced.status == "asked" and displaced.ask and displaced.ask.precedes_call:
            withdrawn = self.scope.codec.encode(["the task no longer makes this call"], "a reason")
            self.scope.record(Answered(self.ns, displaced.ask.key, displaced.ask.id, "Reject", withdrawn))
        elif displaced.category is not None:
            why += ", and that one may have taken effect"
        return why + "."

    async def _ask_approval(self, why: str) -> NoReturn:
        self.run.log.flush()  # The step before may be waiting to share this call's commit.
        preview = await self._preview()
        if preview is not None:
            preview = preview._replace(text=redact(without_key_bodies(preview.text, marker("private-key"))))
        if self.run.log.state.was_restored:
            why += " The thread was restored from an older copy, so check that this was not done before."
        self._ask("approval", why, preview)

    async def _preview(self) -> Preview | None:
        if self.stub:
            return None
        if self.run.is_unattended:
            return _UNATTENDED if self.op.tool and self.op.tool.preview else None
        # A preview runs only on the first entry, so what it reads must not shift the numbers of later effects.
        with SubScope(self.scope, f"{self.key}|preview") as aside:
            try:
                return await self.op.preview(aside, self.driver)
            except CallRefused as refusal:  # Nobody is asked about a call that cannot work.
                self.scope.mark(self.op.error_labels())
                self._refuse(str(refusal))

    def _hear(self, question: str) -> Any:
        """A person's answer to the question. Until there is one, the run pauses."""
        entry, scope = self.entry, self.scope
        answer = entry.answer and inbox.read_answer(entry.answer, scope.codec)
        if not isinstance(answer, Answer):
            # It is shown like a reply, with nobody to approve it first.
            self._ask("question", "", value=scope.codec.encode(ReplyFilter(scope, ())(question), "a question"))
        if entry.ask and entry.ask.approvers:  # Only the owner's words are trusted.
            scope.mark(Labels((self.op.name,), (self.op.name,)))
        return answer.value

    def _ask(self, kind: RequestKind, why: str, preview: Preview | None = None, value: bytes | None = None) -> NoReturn:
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
            args=self.recorded_args,
            preview=preview.text if preview else None,
            value=value,
            approvers=self._approvers,
            expires=self.run.log.clock() + APPROVAL_SECONDS if kind == "approval" else None,
            by_model=op.by_model,
            fact=json.dumps(preview.fact if preview else None),
        )
        with self.run.log.lock:
            if self.run.is_winding_down:  # The caller has been told what the run waits for.
                raise Halted("ended")
            self._record(ask)
        self._pause()

    def _pause(self) -> NoReturn:
        entry = self.entry
        assert entry.ask is not None
        raise Pause([inbox.to_request(entry.ask, entry.asker, self.run.thread, self.run.user)])

    def _refuse(self, reason: str) -> NoReturn:
        reason = redact(reason)
        self._record(Refused(self.ns, self.key, self.op.call, self.op.name, reason))
        raise CallRefused(reason)

    def _record(self, body: Ask | Refused | Result | Skipped) -> None:
        self.scope.record(body)
        self.look_up()
        self.run.log.flush()


def edited_arguments(entry: Entry, codec: Codec) -> dict[str, Any] | None:
    """The arguments that an approver put in the place of a call's own, if one did."""
    answer = entry.edit and inbox.read_answer(entry.edit, codec)
    return dict(answer.args) if isinstance(answer, Edit) else None


def new_request_id() -> str:
    """An id that is short enough to type."""
    return os.urandom(6).hex()
