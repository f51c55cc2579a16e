"""`interrupt`: a node asks a person something, and the run waits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lockgate.core.errors import OutsideRun
from lockgate.core.requests import Answer
from lockgate.gate.run import RunContext
from lockgate.gate.scope import Pause, current
from lockgate.gate.standing import new_request_id
from lockgate.journal import inbox
from lockgate.journal.records import Answered, Ask


def interrupt(value: Any) -> Any:
    """Pause the run with a question, and return the answer once it is resumed with one.

    The node then starts again from its top. Its tool and model calls replay rather than repeat, and its
    questions get their answers in order.
    """
    scope = current.get()
    if scope is None:
        raise OutsideRun("interrupt() was called outside a run. Call it from a node or a tool.")
    scope.check()
    run, (ns, task, path) = scope.run, scope.place
    key = f"{task}?{scope.questions}"
    scope.questions += 1
    entry = run.log.state.entry(ns, key)
    ask = entry.ask if entry and entry.ask else Ask(ns, key, b"", new_request_id(), "question", path)
    if entry is None and run.resumable:
        scope.record(ask._replace(value=scope.codec.encode(value, "the value given to interrupt()")))
        _give_early_answer(run, ask)
        entry = run.log.state.entry(ns, key)
    if entry and isinstance(answer := inbox.answer_of(entry, scope.codec), Answer):
        scope.read(run.log.state.labels)  # The answer may have come marked as untrusted.
        return answer.value
    request = inbox.to_request(ask._replace(value=None), scope.account.actor.name, run.thread, run.user)
    return scope.unwind(Pause([replace(request, value=value)]))


def _give_early_answer(run: RunContext, ask: Ask) -> None:
    with run.log.lock:
        if (early := run.early) and ask.path[0][1] in early.tasks:
            run.early = None
            run.log.append(Answered(ask.ns, ask.key, ask.id, "Answer", early.value), early.by)
