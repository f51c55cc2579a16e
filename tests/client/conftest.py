import pytest

from lockgate.client import link

from support.relays import relay_to


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(link, "_FIRST_SECONDS", 0)


@pytest.fixture
def person(shared):
    return shared.person(scopes="all")


@pytest.fixture
def relay(shared):
    with relay_to(shared.server.url) as relay:
        yield relay
