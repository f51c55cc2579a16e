"""All that a server or a worker is made of, on one journal."""

from __future__ import annotations

from pathlib import Path

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.loading import load_object
from lockgate.journal.journal import Journal
from lockgate.server import tables
from lockgate.server.access.accounts import Accounts
from lockgate.server.access.hooks import Auth, as_auth
from lockgate.server.project import Project
from lockgate.server.refusals import Invalid
from lockgate.server.running.asks import Asks
from lockgate.server.running.assistants import Assistants
from lockgate.server.running.bell import Bell
from lockgate.server.running.dispatch import dispatch_for
from lockgate.server.running.events import Events
from lockgate.server.running.files import Files
from lockgate.server.running.receivers import Receivers
from lockgate.server.running.runs import Runs
from lockgate.server.running.spend import Spend
from lockgate.server.running.threads import Threads
from lockgate.server.settings import ServerSettings
from lockgate.server.targets import Target


class Site:
    """Imports the application, and makes the server's tables if they are not there."""

    def __init__(self, journal: Journal, project: Project, settings: ServerSettings) -> None:
        if journal.url.startswith("memory:"):
            raise UsageError("A server's workers could not reach a journal in memory. Use SQLite or Postgres.")
        self.journal, self.project, self.settings, self.annex = journal, project, settings, journal.annex
        self.targets, self.store = project.load(journal)
        tables.prepare(self.annex)
        self.bell = Bell()
        self.dispatch = dispatch_for(journal, self.bell)
        self.accounts = Accounts(journal)
        self.assistants = Assistants(journal, self.targets)
        self.threads = Threads(self.annex)
        self.runs = Runs(self.annex, self.bell, self.dispatch.offer)
        self.events = Events(self.annex, self.bell)
        self.asks = Asks(journal)
        self.spend = Spend(self.annex, settings)
        self.files = Files(journal, settings)
        self.receivers = Receivers(journal, settings)
        self.backlog = (-1.0, 0)
        """When the open runs were last counted, and how many there were."""

    def target(self, name: str) -> Target:
        """What is served under a name."""
        if name not in self.targets:
            served = did_you_mean(name, self.targets) or f" It serves {', '.join(self.targets)}."
            raise Invalid(f"This server has no graph {name!r}.{served}")
        return self.targets[name]

    def load_auth(self) -> Auth | None:
        """The application's hooks, if it has any."""
        return self.project.auth and as_auth(load_object(self.project.auth[1], Path(self.project.auth[0])))

    def close(self) -> None:
        """Let go of the database."""
        self.dispatch.close()
        self.journal.close()
