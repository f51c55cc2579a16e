"""Tools that reach the web, all through the guarded client."""

from lockgate.toolbox.web.apis import api
from lockgate.toolbox.web.pages import fetch
from lockgate.toolbox.web.searching import search

__all__ = ["api", "fetch", "search"]
