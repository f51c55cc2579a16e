"""All that a server or a worker is made of, on one journal."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.loading import load_object
from lockgate.core.redaction.data import map_text
from lockgate.core.users import User
from lockgate.gate.secrets.shield import Shield
from lockgate.journal.journal import Journal
from lockgate.server import tables
from lockgate.server.access.accounts import Accounts
from lockgate.server.access.hooks import Hooks, hooks_of
from lockgate.server.flows.library import Library, assisted_by
from lockgate.server.project import Project
from lockgate.server.refusals import Invalid, NotFound, Refusal
from lockgate.server.running.asks import Asks
from lockgate.server.running.assistants import Assistants
from lockgate.server.running.bell import Bell
from lockgate.server.running.dispatch import dispatch_for
from lockgate.server.running.events import Events
from lockgate.server.running.files import Files
from lockgate.server.running.halts import Halts
from lockgate.server.running.receivers import Receivers
from lockgate.server.running.runs import Runs, ServedRun
from lockgate.server.running.spend import Spend
from lockgate.server.running.threads import ServedThread, Threads
from lockgate.server.settings import ServerSettings
from lockgate.server.tables import FLOWS
from lockgate.server.targets import Target

if TYPE_CHECKING:
    from lockgate.server.flows.assisting import Assisting
    from lockgate.server.flows.editions import Editions
    from lockgate.server.flows.served import ServedFile
    from lockgate.server.flows.versions import Versions

T = TypeVar("T")


class Site:
    """Imports the application, and makes the server's tables if they are not there."""

    def __init__(self, journal: Journal, project: Project, settings: ServerSettings) -> None:
        if journal.url.startswith("memory:"):
            raise UsageError("A server's workers could not reach a journal in memory. Use SQLite or Postgres.")
        self.journal, self.project, self.settings, self.annex = journal, project, settings, journal.annex
        self.targets, self.store = project.load(journal)
        self.files = Files(journal, settings)
        self._from_files = {name: self._open_file(name, path) for name, path in project.flows.items()}
        self.targets |= {name: file.target for name, file in self._from_files.items()}
        tables.prepare(self.annex)
        self.bell = Bell()
        self.dispatch = dispatch_for(journal, self.bell)
        self.accounts = Accounts(journal)
        self.library = Library(journal)
        self.assistants = Assistants(journal, self.targets, self.library)
        self.threads = Threads(self.annex)
        self.runs = Runs(self.annex, self.bell, self.dispatch.offer)
        self.events = Events(self.annex, self.bell)
        self.asks = Asks(journal)
        self.spend = Spend(self.annex, settings)
        self.halts = Halts(journal)
        self.receivers = Receivers(journal, settings)
        self.backlog = (-1.0, 0)
        """When the open runs were last counted, and how many there were."""

    @cached_property
    def versions(self) -> Versions:
        """What stored flows hold. Flows are slow to import, so a worker does that only when it gets one."""
        from lockgate.server.flows.versions import Versions

        return Versions(self.journal, self.settings)

    @cached_property
    def editions(self) -> Editions:
        """Stored flows, ready to run."""
        from lockgate.server.flows.editions import Editions

        return Editions(self.journal, self.store, self.files, self.library, self.versions)

    @cached_property
    def assisting(self) -> Assisting:
        """The Assistant of each stored flow."""
        from lockgate.server.flows.assisting import Assisting

        return Assisting(self)

    @property
    def graphs(self) -> list[str]:
        """Those whose runs its workers take."""
        return [*self.targets, FLOWS]

    def target(self, name: str) -> Target:
        """What the application serves under a name."""
        if name not in self.targets:
            served = did_you_mean(name, self.targets) or f" It serves {', '.join(self.targets) or 'only flows'}."
            raise Invalid(f"This server has no graph {name!r}.{served}")
        return self.targets[name]

    def target_for(self, name: str, user: User) -> Target:
        """That, or the latest version of a stored flow that the user may run, or the Assistant of one they may edit."""
        if assisted_by(name):
            return self.assisting.to_run(name, user)
        if not name.startswith(FLOWS):
            return self.target(name)
        return self.editions.latest(self.library.flow(name.removeprefix(FLOWS), user, "run"), user)

    def target_of(self, run: ServedRun) -> Target:
        """What a run is of."""
        if assisted_by(run.graph):
            return self.assisting.to_read(run.graph)
        if not run.order.edition:
            return self.target(run.graph)
        if target := self.editions.recorded(run.order.edition, run.order.until):
            return target
        raise NotFound(f"The flow of run {run.id} was deleted. The thread's audit trail says what it did.")

    def target_to_run(self, run: ServedRun, user: User) -> Target:
        """That, if its user may still run it, and with the standing grants that a flow has now."""
        if run.order.edition:
            return self.editions.to_run(run.order, user)
        file = self._from_files.get(run.graph)
        return file.to_run(user, run.order.tweaked or ()) if file else self.target_for(run.graph, user)

    def target_on(self, thread: ServedThread) -> Target | None:
        """The graph that reads a thread, if it has one yet and that is still served."""
        if not (thread.graph or "").startswith(FLOWS):
            name = thread.graph or thread.metadata.get("graph_id")
            return self.targets.get(name) if isinstance(name, str) else None
        if thread.graph and assisted_by(thread.graph):
            return self.assisting.to_read(thread.graph)
        with suppress(Refusal, UsageError):  # Its version may be gone, and then the latest reads it.
            if last := self.runs.last_begun(thread.place):
                return self.target_of(last)
        with suppress(Refusal, UsageError):
            return self.target_for(thread.graph or "", self.accounts.get(thread.place.owner).user)
        return None

    def redacted(self, value: T, user: User) -> T:
        """A value without the secrets that a user's runs are given."""
        return map_text(value, Shield(user, self.journal)())

    def note(self, event: str, by: User, **facts: Any) -> None:
        """Put what a user did outside any thread in their tenant's trail. That cannot be erased, so give it no text."""
        self.journal.note(event, by, user=by.id, tenant=by.tenant, **facts)

    def load_auth(self) -> Hooks | None:
        """The application's hooks, if it has any."""
        return self.project.auth and hooks_of(load_object(self.project.auth[1], Path(self.project.auth[0])))

    def close(self) -> None:
        """Let go of the database."""
        self.dispatch.close()
        self.journal.close()

    def _open_file(self, name: str, path: str) -> ServedFile:
        from lockgate.server.flows.served import ServedFile

        return ServedFile(name, path, self.journal, self.store, self.files)
