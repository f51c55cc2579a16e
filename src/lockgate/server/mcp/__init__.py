"""Offers tools and agents to MCP clients. Only `protocol`, `stdio` and `exchange` need the `mcp` extra."""

from lockgate.server.mcp.desk import Desk
from lockgate.server.mcp.offer import Offer

__all__ = ["Desk", "Offer"]
