"""A desk as an MCP server, for any transport. It offers tools and nothing else, and asks the client nothing."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from lockgate.core.extras import needs_extra
from lockgate.core.model import ToolSpec
from lockgate.core.users import User
from lockgate.gate.decision import is_action
from lockgate.gate.policy import PolicyError
from lockgate.gate.tools import Tool, with_callees
from lockgate.server.mcp.desk import Desk
from lockgate.server.mcp.replies import INSTRUCTIONS, NO_POLICY, Reply

with needs_extra("mcp", "The MCP server"):
    from mcp import MCPError, types
    from mcp.server.context import ServerRequestContext
    from mcp.server.lowlevel import Server


def mcp_server(desk: Desk, user_of: Callable[[ServerRequestContext[Any]], User]) -> Server[Any]:
    """The SDK's server for a desk. `user_of` gives the user whom the transport has authenticated for a request."""

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        try:
            specs = desk.offer.listed(user_of(context)).values()
        except PolicyError as error:  # Its words are for the operator.
            logging.getLogger("lockgate.mcp").warning("Cannot list the tools: %s", error)
            raise MCPError(types.INTERNAL_ERROR, NO_POLICY) from None
        return types.ListToolsResult(tools=[_described(spec, desk.offer.tools[spec.name]) for spec in specs])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        steps = itertools.count(1)

        async def tell(standing: str) -> None:
            await context.session.report_progress(next(steps), message=standing)

        return result_of(await desk.call(user_of(context), params.name, params.arguments or {}, tell))

    return Server(
        "lockgate",
        version=version("lockgate"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(spec: ToolSpec, tool: Tool[..., Any]) -> types.Tool:
    schema = {**spec.parameters, "type": "object"}
    return types.Tool(name=spec.name, description=spec.description, input_schema=schema, annotations=hints_for(tool))


def hints_for(tool: Tool[..., Any]) -> types.ToolAnnotations:
    """Running an agent or a program is a `read`, which would mislead a client. So all that they can call counts."""
    effects = {inner.effect for inner in _reach(tool)}
    only_reads = not any(map(is_action, effects))
    return types.ToolAnnotations(
        read_only_hint=only_reads,
        destructive_hint=not effects.isdisjoint(("irreversible", None)),
        idempotent_hint=only_reads,  # A tool's own `idempotent` holds under one key, and each call has its own.
        open_world_hint=not effects <= {"read", "write"},
    )


def _reach(tool: Tool[..., Any]) -> Iterator[Tool[..., Any]]:
    for inner in with_callees([tool]):
        yield inner
        if inner.plan is not None:
            yield from inner.plan.all_tools()


def result_of(reply: Reply) -> types.CallToolResult:
    """A reply as the SDK's result."""
    texts = [reply.text, reply.note] if reply.note else [reply.text]
    # Half a surrogate pair cannot be written as UTF-8, and would break the connection.
    whole = (text.encode(errors="replace").decode() for text in texts)
    return types.CallToolResult(content=[types.TextContent(text=text) for text in whole], is_error=reply.is_error)
