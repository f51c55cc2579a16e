"""The routes that Langflow's clients call."""

from lockgate.server.langflow import files, runs, workflows

ROUTERS = (runs.routes, workflows.routes, files.routes)
