"""Narrow tools that are safe to hand to a hijacked model. None is on until it is passed to an agent."""

from lockgate.toolbox.web import api, fetch, search

__all__ = ["api", "fetch", "search"]
