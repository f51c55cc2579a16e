"""MCP over HTTP."""

from lockgate.server.http.routing import router

routes = router("mcp")
