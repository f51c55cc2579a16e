"""The two ways to follow a run: its events as they come, or its last state."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from functools import partial
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool

from lockgate.graph.types import INTERRUPT
from lockgate.server.http.fields import Object
from lockgate.server.http.hub import HangUp
from lockgate.server.http.live import EVENT_STREAM, PULSE, Live, sse
from lockgate.server.http.replies import trouble_from
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph import states
from lockgate.server.langgraph.partials import Partials
from lockgate.server.running.runs import ServedRun
from lockgate.server.running.threads import no_thread
from lockgate.server.shapes import to_json
from lockgate.server.site import Site


def path_of(run: ServedRun) -> str:
    """Where a run is."""
    return f"/threads/{quote(run.place.name, safe='')}/runs/{run.id}"


def error_of(run: ServedRun) -> Object | None:
    """What went wrong in a run, if anything."""
    return {"error": run.error[0], "message": run.error[1]} if run.error else None


def events(visit: Visit, run: ServedRun, after: int = 0, modes: Collection[str] = (), *, cancels: bool) -> Live:
    """A run's events after a number: all, or those of some modes. If it `cancels`, leaving stops the run."""
    names = {"metadata", *(mode.removesuffix("-tuple") for mode in modes)}

    def is_wanted(name: str) -> bool:
        return not modes or name.partition("|")[0].partition("/")[0] in names

    async def chunks() -> AsyncGenerator[bytes, None]:
        partials = Partials()
        try:
            # A reply so far is made of pieces from before `after` too.
            async with aclosing(visit.follow(run, 0 if "messages" in run.order.modes else after)) as stream:
                async for now, first, batch, _ in stream:
                    if batch:
                        told = partials.joined(enumerate(batch, first + 1))
                        yield b"".join(sse(*one, id) for id, one in told if id > after and is_wanted(one.name))
                    elif now.is_open:
                        yield PULSE
                    elif now.error:
                        yield sse("error", to_json(error_of(now)))
        except HangUp:
            raise
        except Exception as error:
            yield sse("error", to_json(_as_error(error)))

    return _reply(visit, run, chunks(), EVENT_STREAM, "stream", cancels)


def result(visit: Visit, run: ServedRun, *, cancels: bool) -> Live:
    """A run's last state. Until then it sends blank lines, so that proxies keep the connection."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(visit.follow(run, None)) as stream:
                async for now, _, _, kept in stream:
                    yield b"\n" if now.is_open else kept or await run_in_threadpool(_last_state, visit.site, now)
        except HangUp:
            raise
        except Exception as error:
            yield to_json({"__error__": _as_error(error)})

    return _reply(visit, run, chunks(), "application/json", "join", cancels)


def _reply(
    visit: Visit, run: ServedRun, chunks: AsyncGenerator[bytes, None], type: str, again: str, cancels: bool
) -> Live:
    headers = {"Content-Location": path_of(run), "Location": f"{path_of(run)}/{again}"}
    on_leave = partial(visit.site.runs.cancel, run, "interrupt", visit.user) if cancels else None
    return Live(chunks, type, headers, on_leave)


def _last_state(site: Site, run: ServedRun) -> bytes:
    if run.error:
        return to_json({"__error__": error_of(run)})
    if (thread := site.threads.at(run.place)) is None:
        raise no_thread(run.place.name)
    state = states.snapshot(site, thread, {})
    values, pause = state["values"], {INTERRUPT: state["interrupts"]}
    return to_json((values | pause if isinstance(values, dict) else pause) if state["interrupts"] else values)


def _as_error(error: Exception) -> Object:
    trouble = trouble_from(error)
    return {"error": "ServerError" if trouble.status >= 500 else type(error).__name__, "message": trouble.detail}
