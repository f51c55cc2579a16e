"""Serves agents, graphs and flows to many users. `Served` and `Auth` are what an application may give it."""

from lockgate.server.access.hooks import Auth
from lockgate.server.targets import Served

__all__ = ["Auth", "Served"]
