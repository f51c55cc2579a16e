import pytest

from lockgate.server.mcp import desk, job

from support.desks import Office


@pytest.fixture
def office(journal, monkeypatch):
    for module in (desk, job):
        monkeypatch.setattr(module, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(desk, "_ATTEND_SECONDS", 0.02)
    return Office(journal)
