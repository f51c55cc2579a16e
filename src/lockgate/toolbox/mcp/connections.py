"""One connection to a server. A task of its own opens and closes it, so that any other may use it or end it.

The SDK is given no callback for sampling, roots or elicitation, so it offers none and refuses each such request.
A server's instructions, logs, prompts and resources are never read.
"""

from __future__ import annotations

import asyncio
import contextvars
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

from mcp import Client, ConnectionClosedError, MCPError
from mcp.types import CONNECTION_CLOSED, REQUEST_TIMEOUT, CallToolResult, ErrorData, Implementation, JSONRPCRequest

from lockgate.core.errors import LockgateError, ToolError
from lockgate.toolbox.mcp import exchanges
from lockgate.toolbox.mcp.entries import Definitions
from lockgate.toolbox.mcp.errors import ExtensionError, ExtensionLost
from lockgate.toolbox.mcp.jobs import Launch
from lockgate.toolbox.mcp.transports import Wire, over_http, over_stdio

T = TypeVar("T")

MAX_TOOLS, MAX_DEFINITIONS = 500, 2_000_000


class _Failed(Exception):
    """Something went wrong with a request. It keeps `cause` apart, where the gate does not look for a lost line."""

    def __init__(self, cause: BaseException | None) -> None:
        self.cause = cause


class Connection:
    """Starts to connect at once. All its methods run on the loop on which it was made."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self._wire = launch, Wire()
        self._client: Client | None = None
        self._failure: BaseException | None = None
        self._opened = asyncio.Event()
        self._is_closing = False
        # It outlives the run that first needed it, so it must hold nothing of that run.
        self.task = asyncio.create_task(self._live(), context=contextvars.Context())

    def close(self, *, kill: bool = False) -> None:
        """Have it closed. `task` ends once nothing is left of it."""
        self._wire.must_kill |= kill
        if not self._is_closing:
            self._is_closing = True
            self.task.cancel()

    async def definitions(self, deadline: float) -> Definitions:
        """The tools that the server lists now. Raises `ExtensionError`, with nothing about it that says "lost"."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                return await self._request(self._list)
        except TimeoutError:
            why, said = "it did not list its tools in time", ""
        except _Failed as failed:
            why, said = self._why(failed.cause), str(next(_causes(failed.cause), ""))
        raise ExtensionError(f"The extension {self.launch.name} is not available: {why.rstrip('.')}.", said)

    @property
    def stderr(self) -> str:
        """The last of what a sandboxed server has written there."""
        return self._wire.stderr.decode(errors="replace").strip()

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> CallToolResult:
        """Send one call, once. `Client.call_tool` would send it again in some cases."""
        name, exchange = self.launch.name, exchanges.Exchange()
        _check_sendable(arguments)

        async def send(client: Client) -> object:
            exchanges.present.set(exchange)
            return await client.session.call_tool(tool, dict(arguments), allow_input_required=True)

        try:
            result = await self._request(send)
        except _Failed as failed:
            cause = failed.cause
        else:
            if isinstance(result, CallToolResult):
                return result
            raise ToolError(f"The extension {name} asked for more input, which Lockgate does not pass on.")
        if (answer := self._error_in(exchange, cause)) is not None:
            return CallToolResult.model_validate({"content": [{"type": "text", "text": answer}], "isError": True})
        why = self._why(cause, exchange.status).rstrip(".")
        raise ExtensionLost(f"The extension {name} gave no answer to the call: {why}.")

    def _error_in(self, exchange: exchanges.Exchange, cause: BaseException | None) -> str | None:
        """The error with which the server answered a call that failed. None if it may have run all the same."""
        if self.launch.entry.source.kind == "http":
            error = exchange.error()
        else:  # From a pipe, the SDK's own errors are of subclasses.
            error = cause.error if type(cause) is MCPError else None
        if exchange.is_refused:
            refusal = f"The extension {self.launch.name} refused the call, with HTTP status {exchange.status}."
            return error.message if error else refusal
        return error.message if error and not _is_relayed_loss(error) else None

    async def _live(self) -> None:
        transport = over_http if self.launch.entry.source.kind == "http" else over_stdio
        me = Implementation(name="lockgate", version="1")
        try:
            # A call that has run must not fail for its result, and a server's schema can take any time to check.
            async with Client(
                transport(self.launch, self._wire), client_info=me, cache=None, validate_tool_results=False
            ) as self._client:
                self._opened.set()
                await asyncio.Future()
        except Exception as error:
            self._failure = error
        finally:
            self._is_closing = True

    async def _request(self, make: Callable[[Client], Awaitable[T]]) -> T:
        """Raises `_Failed`, also as soon as the connection ends."""

        async def attempt() -> T:
            await self._opened.wait()
            assert self._client is not None
            return await make(self._client)

        work = asyncio.create_task(attempt())
        try:
            await asyncio.wait([work, self.task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        if work.cancelled() or work.exception():
            raise _Failed(self._failure or (None if work.cancelled() else work.exception()))
        return work.result()

    @staticmethod
    async def _list(client: Client) -> Definitions:
        tools: Definitions = {}
        cursor, size = None, 0
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                if tool.name in tools:
                    raise ExtensionError("it lists two tools of one name")
                tools[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
                size += len(json.dumps(tools[tool.name]))
            if len(tools) > MAX_TOOLS or size > MAX_DEFINITIONS:
                break
            if not (cursor := page.next_cursor):
                return tools
        raise ExtensionError(f"it lists more than {MAX_TOOLS} tools, or {MAX_DEFINITIONS:,} bytes of definitions")

    def _why(self, error: BaseException | None, status: int = 0) -> str:
        causes = list(_causes(error))
        if own := next((cause for cause in causes if isinstance(cause, LockgateError)), None):
            return str(own)
        if status:
            return f"its reply, with HTTP status {status}, could not be used"
        if self._wire.fault:
            return self._wire.fault
        if any(type(cause).__name__ in ("ConnectError", "ConnectTimeout") for cause in causes):
            return "no connection could be made"
        is_cut = error is None or any(isinstance(cause, ConnectionClosedError) for cause in causes)
        return "the connection was closed" if is_cut else "its answer was an error, or was not valid MCP"


def _is_relayed_loss(error: ErrorData) -> bool:
    """A server that stands in front of another passes on its own SDK's errors. Many use -32000 for any error."""
    is_closed = error.code == CONNECTION_CLOSED and "connection closed" in error.message.lower()
    return is_closed or error.code == REQUEST_TIMEOUT


def _check_sendable(arguments: Mapping[str, Any]) -> None:
    """A message is encoded only once it is on its way, where a failure would take the connection with it."""
    try:
        json.dumps(dict(arguments), ensure_ascii=False, allow_nan=False, default=str).encode()
        JSONRPCRequest(jsonrpc="2.0", id=0, method="", params={"arguments": dict(arguments)}).model_dump_json()
        return
    except UnicodeError:
        fault = "half of a surrogate pair"
    except (ValueError, TypeError, RuntimeError):
        fault = "a value that JSON cannot carry, or one that is nested too deeply"
    raise ToolError(f"The arguments hold {fault}, so the call was not sent. Take that out.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _causes(member)
    elif error is not None:
        yield error
        yield from _causes(error.__cause__)
