"""Requests as people see them, and the way back for their answers.

Every answer goes through the thread's inbox, whoever holds the thread. The inbox takes one note per
request, so of two answers given at once exactly one counts, and the other is told.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from lockgate.core.errors import InvalidAnswer
from lockgate.core.requests import AnyAnswer, Approve, Edit, Request
from lockgate.core.users import User
from lockgate.journal.codec import DISPLAY, Codec, pack, unpack
from lockgate.journal.records import Answered, Ask
from lockgate.journal.state import Entry, ThreadState
from lockgate.journal.thread import Thread

_VERDICTS = {cls.__name__: cls for cls in AnyAnswer.__args__}


def to_request(ask: Ask, asker: str, thread: str, owner: User, codec: Codec = DISPLAY) -> Request:
    """A recorded request as its public value."""
    return Request(
        id=ask.id,
        kind=ask.kind,
        thread=thread,
        owner=owner,
        agent=asker.partition(":")[2],
        why=ask.why,
        tool=ask.tool,
        effect=ask.effect,
        args=json.loads(ask.args),
        preview=ask.preview,
        value=None if ask.value is None else codec.lenient().decode(ask.value, "a question"),
        approvers=tuple(ask.approvers),
        expires=None if ask.expires is None else datetime.fromtimestamp(ask.expires, UTC),
    )


def is_expired(ask: Ask, now: float) -> bool:
    """Whether it is too late to answer."""
    return ask.expires is not None and ask.expires <= now


def pending(thread: Thread, state: ThreadState, now: float, codec: Codec = DISPLAY) -> list[Request]:
    """The thread's requests that can still be answered."""
    answered = {subject for subject, _ in thread.database.unread(thread.row.id)}
    roles = state.run.terms.roles if state.run and state.run.terms else ()
    return [
        to_request(ask, entry.asker, thread.name, User(thread.owner.id, roles, thread.owner.tenant), codec)
        for ask, entry in state.waiting()
        if ask.id not in answered and not is_expired(ask, now)
    ]


def submit(
    thread: Thread, state: ThreadState, answers: Mapping[str, AnyAnswer], by: User, now: float, codec: Codec
) -> None:
    """Check `by`'s answers and post them: all of them, or with `InvalidAnswer` none."""
    asks = {ask.id: ask for ask, _ in state.waiting()}
    with thread.database.transaction(about=thread.subject):
        for id, answer in answers.items():
            if id not in asks:
                others = f"Waiting: {', '.join(asks)}." if asks else "Nothing is waiting there."
                raise InvalidAnswer(
                    f"Thread {thread.name!r} has no open request {id!r}; it may be answered already. {others}"
                )
            to_request(asks[id], "", thread.name, thread.owner).check(answer, by)
            if is_expired(asks[id], now):
                raise InvalidAnswer(f"Request {id} expired, which rejects it. Resume with no answer to go on.")
            if not post(thread, id, answer, f"user:{by.id}", codec):
                raise InvalidAnswer(f"Request {id} has been answered already. Resume with no answer to go on.")


def post(thread: Thread, id: str, answer: AnyAnswer, actor: str, codec: Codec) -> bool:
    """Leave an answer for the thread's writer. False if the request has one already."""
    verdict = next(name for name, cls in _VERDICTS.items() if isinstance(answer, cls))
    fields = [getattr(answer, field.name) for field in dataclasses.fields(answer)]
    if isinstance(answer, Approve) and not isinstance(answer.for_run, bool):
        fields = [answer.for_run.to_data()]
    value = codec.encode([dict(answer.args)] if isinstance(answer, Edit) else fields, f"the answer to {id}")
    note = thread.cipher.seal(pack([actor, verdict, value]), id.encode())
    return thread.database.post(thread.row.id, id, note)


def unread(thread: Thread, state: ThreadState) -> Iterator[tuple[str, str, Answered | None]]:
    """The subject and author of each unread note, with its record if it answers an open request."""
    asks = {ask.id: ask for ask, _ in state.waiting()}
    for subject, note in thread.database.unread(thread.row.id):
        plain = thread.cipher.open(note, subject.encode())
        if plain is not None and (ask := asks.get(subject)):
            actor, verdict, value = unpack(plain)
            yield subject, actor, Answered(ask.ns, ask.key, ask.id, verdict, value)
        else:
            yield subject, "", None


def answer_of(entry: Entry, codec: Codec) -> AnyAnswer | None:
    """The entry's answer, if it has one that nothing has acted on yet."""
    if entry.status != "answered" or entry.answer is None:
        return None
    return read_answer(entry.answer, codec)


def read_answer(answered: Answered, codec: Codec) -> AnyAnswer:
    """A recorded answer as its public value. A grant in it is still data."""
    cls, values = _VERDICTS[answered.verdict], codec.decode(answered.value, f"the answer to {answered.id}")
    answer: AnyAnswer = cls(**dict(zip(cls.__slots__, values, strict=False)))
    return answer
