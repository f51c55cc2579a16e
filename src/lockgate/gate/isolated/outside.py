"""The application's half of an isolated call."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from lockgate.core.errors import CodecError, ToolError, describe
from lockgate.core.labels import Labels
from lockgate.gate.isolated import hiding, inside, parcels
from lockgate.gate.isolated.replies import Reply
from lockgate.gate.scope import Scope
from lockgate.gate.tools import Tool
from lockgate.isolation import confinement
from lockgate.isolation.processes import Hire, Kind, WorkerLost
from lockgate.journal.codec import Codec, unpack


@contextmanager
def in_worker(
    tool: Tool[..., Any], fn: Callable[..., Any], scope: Scope, *, wants_text: bool
) -> Iterator[Callable[..., Any]]:
    """`fn` as a sync function that runs in a worker. A halt kills the call, and so does the end of the block."""
    hire, watchers = Hire(), scope.run.halt.watchers

    def remote(*args: Any, **kwargs: Any) -> Any:
        call = parcels.wrap(tool.name, partial(fn, *args, **kwargs))
        request = pickle.dumps(partial(inside.serve, tool.name, call, wants_text))
        codec = tool.codec | scope.codec
        try:
            with hire.of(_kind(tool, scope)) as worker:
                reply = _read(tool.name, worker.ask(request), codec.lenient() if wants_text else codec)
        except ToolError:
            scope.run.halt.check()  # That may be what killed it.
            raise
        scope.mark(reply.marks)
        if reply.status != "ok":
            raise (ToolError if reply.status == "error" else WorkerLost)(reply.body)
        return reply.body

    watchers.add(hire.call_off)
    try:
        yield remote
    finally:
        watchers.discard(hire.call_off)
        hire.end()


def kind_of(owner: tuple[str, ...], env: tuple[str, ...], places: tuple[str, ...]) -> Kind:
    """The kind of worker that gets these variables, and cannot see these places."""
    path = tuple(entry for entry in sys.path if isinstance(entry, str))
    return Kind(owner, confinement.scrubbed(env), confinement.existing(places), os.getcwd(), path)


def _kind(tool: Tool[..., Any], scope: Scope) -> Kind:
    journal, user = scope.run.journal, scope.run.user
    assert journal is not None
    places = hiding.places(journal.url, journal.witness)
    hiding.make_folders(places)
    # A secret stays in a worker's memory, so a worker is no more shared between tools than between users.
    return kind_of((user.tenant, user.id, tool.name), tool.env, places)


def _read(name: str, data: bytes, codec: Codec) -> Reply:
    """A reply with its parts checked and decoded."""
    try:
        reply = Reply(*unpack(data))
        marks = Labels(*(tuple(map(str.__str__, sources)) for sources in reply.marks))
        body = codec.decode(reply.body, f"the result of {name}") if reply.status == "ok" else str.__str__(reply.body)
    except CodecError as error:
        raise ToolError(f"{name} ran, but its result cannot be taken from its worker. {error}") from None
    except Exception as error:
        raise WorkerLost(f"The worker of {name} sent what is not a reply ({describe(error)}).") from None
    return Reply(reply.status, body, marks)
