"""What one run must keep secret, and the reach of that: its tasks, its logs, its streams and the error that ends it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from lockgate.core.attachments import Attachment
from lockgate.core.errors import JournalError, OutsideRun
from lockgate.core.messages import Message
from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import PROCESS, in_run
from lockgate.core.redaction.redactor import Redactor
from lockgate.core.users import User
from lockgate.gate.scope import Scope
from lockgate.gate.secrets import leaks
from lockgate.gate.switches import opt_outs
from lockgate.journal.journal import Journal
from lockgate.journal.records import Noted
from lockgate.journal.vault import names_by_value

_BLIND = Redactor({}, patterns=False)
_BATCH = 256

live_shields: set[Shield] = set()
"""One for each run that is under way in this process."""


class Shield:
    """Within its `with` block, `redact` also knows the user's secrets and what is minted. Calling it gives a redactor.

    Its `opt_outs` are those at the run's start, so nothing in the run can add to them. `has_attachments` says
    whether any message that it has passed to a model had one.
    """

    def __init__(self, user: User, journal: Journal | None) -> None:
        self.opt_outs = opt_outs()
        self.user, self.journal = user, journal
        self._lock = threading.Lock()
        self._is_vault_read = self._is_noted = self.has_attachments = False
        self._own: dict[str, str] = {}
        self._built: tuple[Redactor | None, Redactor] = (None, _BLIND)
        self._sent: dict[str, tuple[list[Message], list[Message]]] = {}

    def __enter__(self) -> Self:
        leaks.guard_logging()
        self._outer = in_run.get()
        in_run.set(self)
        live_shields.add(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        live_shields.discard(self)
        if in_run.get() is self:  # A run that is dropped is closed from another context.
            in_run.set(self._outer)
        if isinstance(error, Exception):
            with suppress(JournalError):  # If the vault cannot be read, no tool was given any of it.
                self()
            self._is_vault_read = True
            if (clean := leaks.scrubbed(error, self())) is not error:
                try:
                    raise clean
                finally:
                    clean.__context__ = None

    def __call__(self) -> Redactor:
        if not self._is_vault_read and self.journal is not None:
            self._read_vault(self.journal)
        shared = _BLIND if "skip_redaction" in self.opt_outs else PROCESS.redactor()
        base, redactor = self._built
        if base is not shared:
            with self._lock:
                self._built, self._sent = (shared, redactor := shared.knowing(self._own)), {}
        return redactor

    def learn(self, value: str, name: str) -> None:
        """Redact `value` for the rest of the run."""
        with self._lock:
            if value not in self._own:
                self._own[value] = name
                self._built = self._built[0], self._built[1].knowing({value: name})

    def attend(self, scope: Scope) -> None:
        """An effect is at the gate, so the run has a journal by now, and a thread to note its opt-outs in."""
        if not self._is_noted:
            with scope.run.log.lock:
                if not self._is_noted:
                    self._is_noted, self.journal = True, self.journal or scope.run.journal
                    for name in sorted(self.opt_outs):
                        scope.record(Noted("protection off", {"name": name}))

    def for_model(self, conversation: str, messages: Sequence[Message]) -> list[Message]:
        """`messages` redacted. Only those are read that a conversation has gained since it was last sent."""
        redactor = self()
        seen, clean = self._sent.pop(conversation, ([], []))
        new = messages[len(seen) :]
        seen += new
        if seen != messages:
            seen, clean, new = list(messages), [], messages
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            clean += batch if _is_plain(batch, redactor) else [self._redacted(message, redactor) for message in batch]
        self._sent[conversation] = seen, clean
        return clean.copy()

    def _redacted(self, message: Message, redactor: Redactor) -> Message:
        if _is_plain([message], redactor):
            return message
        self.has_attachments |= bool(message.attachments)
        return replace(
            message,
            content=redactor(message.content),
            tool_calls=map_text(message.tool_calls, redactor),
            attachments=tuple(_redacted_file(file, redactor) for file in message.attachments),
        )

    def _read_vault(self, journal: Journal) -> None:
        for value, name in names_by_value(journal.shelf("secrets"), self.user).items():
            self.learn(value, name)
        self._is_vault_read = True


def _is_plain(messages: Sequence[Message], redactor: Redactor) -> bool:
    """Whether there is no secret and no attachment in them. One long text is read far sooner than many short ones."""
    texts = []
    for message in messages:
        if message.attachments:
            return False
        texts.append(message.content)
        for call in message.tool_calls:
            texts.append(call.arguments)
    text = "\n".join(texts)
    return redactor(text) is text


def _redacted_file(file: Attachment, redactor: Redactor) -> Attachment:
    text, name = file.text, file.name and redactor(file.name)
    if text is not None and (clean := redactor(text)) is not text:
        return Attachment(clean.encode(), name)
    return file if name is file.name else Attachment(file.data, name)


def current_shield() -> Shield:
    """The shield of the run that the calling code is in."""
    if not isinstance(shield := in_run.get(), Shield):
        raise OutsideRun("This code has lost the context of its run. Start threads with contextvars.copy_context().")
    return shield
