"""The client's calls. `blocking.Client` runs these same coroutines, over a link that never suspends them."""

from __future__ import annotations

import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Literal, Self, Unpack

import httpx2

from lockgate.client import shapes
from lockgate.client.errors import ServerError
from lockgate.client.following import Following, key_header, path_of, runs_path
from lockgate.client.link import RETRIES, TIMEOUT, AsyncLink, Link, http_options, path_to, senseless
from lockgate.client.sending import RunOptions, answer_as_json, as_conversation, body_for, plain
from lockgate.client.shapes import Receipt, Result, RunId, RunInfo, Spending, StreamPart, Thread
from lockgate.core.requests import AnyAnswer, Request
from lockgate.gate.labels import Intake
from lockgate.gate.scope import current
from lockgate.graph.types import INTERRUPT, Config, Interrupt, StateSnapshot


class AsyncClient:
    """A client of one server. Close it, or use it in `async with`.

    Args:
        timeout: Seconds of silence after which a connection counts as lost. A run may take any time.
        retries: How many failures in a row a call puts up with.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        self._link: Link = AsyncLink(httpx2.AsyncClient(**http_options(timeout)), url, api_key, headers, retries)

    @classmethod
    def over(cls, link: Link) -> Self:
        """The same calls, over a link of the caller's own.

        :meta private:
        """
        self = cls.__new__(cls)
        self._link = link
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections. Runs go on."""
        await self._link.close()

    async def create_thread(self, id: str | None = None, *, metadata: Mapping[str, Any] | None = None) -> Thread:
        """Make a thread, or get the one that has this id."""
        body = {"thread_id": id or str(uuid.uuid4()), "metadata": plain(metadata or {}), "if_exists": "do_nothing"}
        return shapes.thread_from(await self._link.call("POST", "/threads", body))

    async def get_thread(self, thread: str) -> Thread:
        """The thread of this id."""
        return shapes.thread_from(await self._link.call("GET", path_to("threads", thread)))

    async def threads(
        self, *, metadata: Mapping[str, Any] | None = None, status: str | None = None, limit: int = 10, offset: int = 0
    ) -> list[Thread]:
        """Your threads that have this metadata and status, the newest first."""
        wanted = ["thread_id", "status", "metadata", "created_at", "updated_at"]
        body = {"metadata": plain(metadata), "status": status, "limit": limit, "offset": offset, "select": wanted}
        return shapes.each(shapes.thread_from, await self._link.call("POST", "/threads/search", body))

    async def delete_thread(self, thread: str) -> None:
        """Erase a thread, with its runs."""
        await self._link.call("DELETE", path_to("threads", thread), repeatable=False)

    async def get_state(
        self, thread: str, checkpoint: Mapping[str, Any] | None = None, *, subgraphs: bool = False
    ) -> StateSnapshot:
        """A thread's latest checkpoint, or the one that the `configurable` of a snapshot's config names."""
        path = path_to("threads", thread, "state")
        if checkpoint:
            body = {"checkpoint": dict(checkpoint), "subgraphs": subgraphs}
            return shapes.state_from(await self._link.call("POST", f"{path}/checkpoint", body))
        return shapes.state_from(await self._link.call("GET", path, params={"subgraphs": subgraphs}))

    async def history(
        self,
        thread: str,
        *,
        limit: int = 10,
        before: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[StateSnapshot]:
        """A thread's checkpoints, the newest first. `before` names one, as for `get_state`."""
        body = _given(limit=limit, before=plain(before and {"configurable": before}), metadata=plain(metadata))
        return shapes.each(
            shapes.state_from, await self._link.call("POST", path_to("threads", thread, "history"), body)
        )

    async def update_state(
        self,
        thread: str,
        values: Any,
        *,
        as_node: str | None = None,
        checkpoint: Mapping[str, Any] | None = None,
        untrusted: bool | None = None,
    ) -> Config:
        """Write to a thread as a node would. `untrusted` is as for a run. Gives the config of the new checkpoint."""
        intake = Intake()
        body = {"values": plain(values, intake)} | _given(as_node=as_node, checkpoint=plain(checkpoint or None))
        if intake.labels.tainted or (current.get() is not None if untrusted is None else untrusted):
            body["untrusted"] = True
        path = path_to("threads", thread, "state")
        return shapes.config_from(await self._link.call("POST", path, body, repeatable=False))

    async def wait(self, assistant: str, input: Any = None, **options: Unpack[RunOptions]) -> Result:
        """Run to the end, or to a pause. Raises `RunFailed`.

        `input` is the graph's, a string for one message of the user's, a `Command`, or None to go on.

        Args:
            thread: With none, the run gets a new one, which searches do not list.
            untrusted: The input is not the user's own words. This is set if it holds an `Untrusted` value or an
                attachment, or if the call is made within a run.
            idempotency_key: The same key gives the same run.
            on_start: Is given the `RunId` once the server has accepted the run.
            **options: Also the protocol's `config`, `context`, `metadata`, `checkpoint_id`, `interrupt_before`,
                `interrupt_after`, `durability`, `multitask_strategy`, `after_seconds` and `webhook`.
        """
        body = _body(assistant, input, options)
        return await self._result(Following.new(self._link, body, options, resends=True))

    def stream(
        self,
        assistant: str,
        input: Any = None,
        *,
        modes: str | Sequence[str] = "updates",
        subgraphs: bool = False,
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[StreamPart, None]:
        """Run as `wait` does, and yield the events. None is missed or repeated, and leaving stops no run."""
        body = _body(assistant, input, options) | recording(modes, subgraphs)
        return Following.new(self._link, body, options, resends=True).parts()

    async def start(
        self,
        assistant: str,
        input: Any = None,
        *,
        modes: str | Sequence[str] = "updates",
        subgraphs: bool = False,
        **options: Unpack[RunOptions],
    ) -> RunInfo:
        """Start a run in the background, with the arguments of `wait`. The events of `modes` are kept for `follow`."""
        body, path = _body(assistant, input, options) | recording(modes, subgraphs), runs_path(options.get("thread"))
        run = shapes.run_from(await self._link.call("POST", path, body, headers=key_header(options)))
        if on_start := options.get("on_start"):
            on_start(run)
        return run

    async def join(self, run: RunId) -> Result:
        """Wait for a run to end. Raises `RunFailed`. One that an approver cannot follow is `answered` at once."""
        if isinstance(run, Receipt) and not run.can_follow:
            return Result(run, "answered", None)
        return await self._result(Following(self._link, run))

    def follow(self, run: RunId, *, after: str = "") -> AsyncGenerator[StreamPart, None]:
        """A run's events from the first, or from after the one with this id."""
        return Following(self._link, run).parts(after)

    async def get_run(self, run: RunId) -> RunInfo:
        """A run as it stands now."""
        return shapes.run_from(await self._link.call("GET", path_of(run)))

    async def runs(self, thread: str, *, limit: int = 10, offset: int = 0) -> list[RunInfo]:
        """A thread's runs, the newest first."""
        found = await self._link.call("GET", runs_path(thread), params={"limit": limit, "offset": offset})
        return shapes.each(shapes.run_from, found)

    async def cancel(self, run: RunId, *, action: Literal["interrupt", "rollback"] = "interrupt") -> bool:
        """Stop a run, without waiting for its end. False if it had ended already."""
        try:
            await self._link.call("POST", f"{path_of(run)}/cancel", params={"action": action})
        except ServerError as error:
            if error.status != 409:
                raise
            return False
        return True

    async def stop(self, thread: str) -> None:
        """Cancel a thread's runs, and reject the approvals that it waits for."""
        await self._link.call("POST", path_to("threads", thread, "stop"))

    async def approvals(self, *, limit: int = 100, offset: int = 0) -> list[Request]:
        """The requests that wait for you, of all kinds, the oldest first."""
        found = await self._link.call("GET", "/approvals", params={"limit": limit, "offset": offset})
        return shapes.each(shapes.request_from, found)

    async def answer(self, request: Request | str, answer: AnyAnswer) -> Receipt:
        """Answer a request, which needs the scope `approve`. Gives the run in which its thread goes on."""
        path = path_to("approvals", request.id if isinstance(request, Request) else request)
        return shapes.receipt_from(await self._link.call("POST", path, answer_as_json(answer), repeatable=False))

    async def usage(self, *, days: int = 30) -> Spending:
        """Your daily caps, and what you have used."""
        return shapes.spending_from(await self._link.call("GET", "/usage", params={"days": days}))

    async def _result(self, following: Following) -> Result:
        values = await following.result()
        if (run := following.run) is None:
            raise senseless("It does not name its run.")
        interrupts = shapes.interrupts_from(values.pop(INTERRUPT, ()) if isinstance(values, dict) else ())
        if interrupts:
            pending = [request for one in interrupts if (request := await self._request_in(one))]
            return Result(run, "paused", values, interrupts, pending)
        if (await self.get_run(run)).status == "interrupted":
            return Result(run, "stopped", values)
        # At a breakpoint nothing is asked, so only the thread shows it.
        return Result(run, "paused" if await self._is_at_breakpoint(run) else "done", values)

    async def _request_in(self, interrupt: Interrupt) -> Request | None:
        """A question's interrupt has only its value. None if that is no longer the caller's to answer."""
        if isinstance(interrupt.value, Request):
            return interrupt.value
        try:
            return shapes.request_from(await self._link.call("GET", path_to("approvals", interrupt.id)))
        except ServerError as error:
            if error.status not in (403, 404):
                raise
            return None

    async def _is_at_breakpoint(self, run: RunId) -> bool:
        if (await self.get_thread(run.thread)).status != "interrupted":
            return False
        is_latest = [one.id for one in await self.runs(run.thread, limit=1)] == [run.id]
        return is_latest and bool((await self.get_state(run.thread)).next)


def recording(modes: str | Sequence[str], subgraphs: bool) -> dict[str, Any]:
    """The part of a run's body that says which events to keep."""
    listed = [modes] if isinstance(modes, str) else list(modes)
    return {"stream_mode": listed, "stream_subgraphs": subgraphs, "stream_resumable": True}


def _body(assistant: str, input: Any, options: RunOptions) -> dict[str, Any]:
    body = body_for(assistant, input, options)
    return body | {"input": as_conversation(text)} if isinstance(text := body.get("input"), str) else body


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
