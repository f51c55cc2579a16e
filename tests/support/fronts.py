"""A server's routes in the test's own process, with any settings and hooks, on SQLite or Postgres."""

from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from lockgate import Journal, User
from lockgate.server.access.roles import SCOPES, permissions_of
from lockgate.server.app import build
from lockgate.server.http.front import Front
from lockgate.server.project import describe
from lockgate.server.running.supervisor import Supervisor
from lockgate.server.settings import ServerSettings

from support.serving import OPERATOR, TARGETS
from support.sites import USER, Bench

on_both_databases = pytest.mark.parametrize(
    "fronts", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


class Counter:
    """One server. `http` has a key of the site's one user, and `site.work()` stands for its workers."""

    def __init__(self, site, stack, url):
        self.site, self.url, self._stack = site, url, stack
        self.front = Front(site, Supervisor(site.project, 0, site.bell, lambda: None, lambda pid: False), url)
        self._app = build(self.front)
        self.http = stack.enter_context(self.client(USER))

    def client(self, user=None):
        """With a key that may do all that the user may. The user is made if need be."""
        client, accounts = TestClient(self._app, self.url, follow_redirects=False), self.site.accounts
        self._stack.callback(client.close)
        if user:
            accounts.find(user) or accounts.add(user, by=OPERATOR)
            scopes = permissions_of(user).intersection(SCOPES)
            client.headers["X-Api-Key"] = accounts.create_key(user, by=OPERATOR, scopes=scopes)[0]
        return client

    def admin(self, tenant="default"):
        return self.client(User("boss", ["admin"], tenant))


@pytest.fixture
def fronts(request, journal, tmp_path, monkeypatch):
    """Makes servers on one database. Their settings are given as the text of their variables."""
    monkeypatch.setenv("SERVED_DIR", str(tmp_path))
    url = request.getfixturevalue("postgres") if getattr(request, "param", None) == "postgres" else None

    def make(at="http://testserver", **settings):
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(f"LOCKGATE_{name.upper()}", str(value))
            given = ServerSettings.from_environment()
        own = stack.enter_context(Journal(url, clock=journal.clock))
        site = Replica(own, given)
        stack.callback(site.close)
        return Counter(site, stack, at)

    with ExitStack() as stack:
        yield make


class Replica(Bench):
    """A site whose user another may have made already."""

    def __init__(self, journal, settings):
        super(Bench, self).__init__(journal, describe(TARGETS), settings)
