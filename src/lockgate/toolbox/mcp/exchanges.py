"""Tells whether an HTTP server really answered a call with an error.

The SDK makes up an error for a reply that it cannot use, and that looks just like one of the server's own. So the
reply itself is looked at. With no evidence, the call may have run.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import ContextVar
from http import HTTPStatus

import httpx2
from mcp.types import ErrorData, JSONRPCError, jsonrpc_message_adapter

_FOLLOWED = frozenset({307, 308})
# Each says that the request was turned away. A 303, a 408 or a 409 can also come after the work was done.
_REFUSALS = _FOLLOWED | {400, 401, 402, 403, 404, 405, 406, 407, 410, 411, 413, 414, 415, 421, 429, 431}


class Exchange:
    """What came back for one call. `status` is 0 until there is a reply."""

    def __init__(self) -> None:
        self.status = 0
        self._id: object = None
        self._type, self._body = "", bytearray()

    @property
    def is_refused(self) -> bool:
        """Whether the status proves that the call did not run."""
        return self.status in _REFUSALS

    def sending(self, request: httpx2.Request) -> None:
        """Take note of a request. After a redirect the call is sent anew, and the earlier reply proves nothing."""
        if request.method == "POST" and self.status in _FOLLOWED:
            self.status, self._type, self._body = 0, "", bytearray()

    async def watch(self, response: httpx2.Response) -> None:
        """Take note of a response that came in the course of the call, before its body is read."""
        request = response.request
        if request.method == "POST":
            message = json.loads(await request.aread())
            if message.get("method") != "tools/call":
                return
            self._id, self.status = message["id"], response.status_code
        elif "last-event-id" not in request.headers:  # With that, it is the rest of the call's stream.
            return
        self._type, self._body = response.headers.get("content-type", "").lower(), bytearray()
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Copied(response.stream, self._body)

    def error(self) -> ErrorData | None:
        """The JSON-RPC error that was sent for this call, if one was."""
        if self.status >= HTTPStatus.INTERNAL_SERVER_ERROR:  # A gateway may put its own failure in that form.
            return None
        with suppress(ValueError, httpx2.SSEError):
            for text in self._messages():
                message = jsonrpc_message_adapter.validate_json(text, by_name=False)
                # A request may be turned away before its id is read.
                if isinstance(message, JSONRPCError) and (message.id == self._id or self.is_refused):
                    return message.error
        return None

    def _messages(self) -> list[str | bytes]:
        if not self._type.startswith("text/event-stream"):
            return [bytes(self._body)]
        reply = httpx2.Response(HTTPStatus.OK, headers={"content-type": self._type}, content=bytes(self._body))
        reply.request = httpx2.Request("POST", "/")
        events = httpx2.EventSource(reply, max_event_size=None)
        return [event.data for event in events if event.event == "message" and event.data]


present: ContextVar[Exchange | None] = ContextVar("lockgate_exchange", default=None)
"""The SDK sends each request in the context of the task that made it."""


class _Copied(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, copy: bytearray) -> None:
        self._stream, self._copy = stream, copy

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._copy += chunk
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
