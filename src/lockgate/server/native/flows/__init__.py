"""Routes for projects and their flows, and for what an editor of flows needs."""

from lockgate.server.native.flows import checks, files, flows, nodes, palette, projects, proposals, unattended, versions

ROUTERS = tuple(
    part.routes for part in (projects, flows, versions, proposals, checks, unattended, files, palette, nodes)
)
