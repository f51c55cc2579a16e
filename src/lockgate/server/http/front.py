"""The parts of a server that only the process which serves HTTP has."""

from __future__ import annotations

import asyncio

from lockgate.core.errors import UsageError
from lockgate.server.http.door import Door
from lockgate.server.http.hub import Hub
from lockgate.server.http.metrics import Metrics
from lockgate.server.http.turns import Turns
from lockgate.server.running.supervisor import Supervisor
from lockgate.server.site import Site


class Front:
    """`url` is where people reach the server, which links and cookies go by."""

    loop: asyncio.AbstractEventLoop

    def __init__(self, site: Site, supervisor: Supervisor, url: str, *, trusts_hook: bool = False) -> None:
        self.site, self.supervisor, self.url, self.auth = site, supervisor, url, site.load_auth()
        if trusts_hook and not (self.auth and self.auth.authenticator):
            raise UsageError("There is no `authenticate` hook to sign anyone in with. Name one, with --auth FILE:NAME.")
        self.door = Door(site, self.auth, trusts_hook=trusts_hook)
        self.hub, self.turns = Hub(site), Turns()
        self.metrics = Metrics(self)
