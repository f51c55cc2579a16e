"""One exchange of MCP's streamable HTTP, carried out by the SDK. Nothing of it outlives its request."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from lockgate.core.extras import needs_extra
from lockgate.server.http.replies import trouble_from
from lockgate.server.http.visits import Visit
from lockgate.server.mcp.counter import Counter
from lockgate.server.mcp.menu import Item, Menu
from lockgate.server.mcp.protocol import hints_for, result_of
from lockgate.server.mcp.replies import INSTRUCTIONS
from lockgate.server.shapes import to_json

with needs_extra("mcp", "MCP over HTTP"):
    from mcp import MCPError, types
    from mcp.server.lowlevel import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_VERSION = version("lockgate")


class Exchange(Response):
    """Answers a message that the route has read already, within the server's limits."""

    def __init__(self, visit: Visit, menu: Menu, message: Mapping[str, Any], wait: float) -> None:
        self.status_code, self.raw_headers, self.background = 200, [], None
        self._visit, self._menu, self._message, self._wait = visit, menu, to_json(message), wait

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": self._message}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self.headers)
            await send(message)

        MutableHeaders(scope=scope)["content-length"] = str(size := len(self._message))
        server: Server[Any] = Server(
            "lockgate", version=_VERSION, instructions=INSTRUCTIONS, on_list_tools=self._list, on_call_tool=self._call
        )
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=size)
        async with manager.run():
            await manager.handle_request(scope, replay, send_marked)

    async def _list(self, context: object, params: object) -> types.ListToolsResult:
        try:
            tools = await run_in_threadpool(lambda: list(map(_described, self._menu(self._visit).values())))
        except Exception as error:
            raise MCPError(types.INTERNAL_ERROR, trouble_from(error).detail) from None
        return types.ListToolsResult(tools=tools)

    async def _call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return result_of(await Counter(self._visit, self._menu, self._wait).call(params.name, params.arguments or {}))


def _described(item: Item) -> types.Tool:
    """A graph's nodes may do anything, so it gets no hints, and MCP's defaults assume the worst."""
    hints = hints_for(agent.as_tool(name=item.name)) if (agent := item.target.agent) else None
    return types.Tool(name=item.name, description=item.description, input_schema=item.schema, annotations=hints)
