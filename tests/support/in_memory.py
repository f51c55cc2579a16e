"""Fixtures for a `conftest.py` whose tests stay in one process. A journal in memory opens in a quarter of the time."""

import pytest

from lockgate.core import settings


@pytest.fixture
def in_memory(monkeypatch):
    monkeypatch.setattr(settings, "journal_url", lambda: "memory://")


@pytest.fixture
def lockgate_journal(in_memory, lockgate_journal):
    return lockgate_journal
