"""Offers tools and agents to MCP clients, behind the gate. Only `protocol` and `stdio` need the `mcp` extra."""

from lockgate.server.mcp.desk import Desk
from lockgate.server.mcp.offer import Offer

__all__ = ["Desk", "Offer"]
