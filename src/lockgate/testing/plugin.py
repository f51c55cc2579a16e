"""Fixtures for pytest, which finds them through the package's entry point."""

from __future__ import annotations

import secrets
from collections.abc import Iterator

import pytest

from lockgate.journal.journal import Journal, default_journal
from lockgate.testing.clock import Clock


@pytest.fixture
def lockgate_clock() -> Clock:
    """The clock of `lockgate_journal`."""
    return Clock()


@pytest.fixture
def lockgate_journal(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch, lockgate_clock: Clock
) -> Iterator[Journal]:
    """A throwaway journal, with its own key and clock. It is also the default one, here and in subprocesses."""
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path_factory.mktemp("lockgate")))
    monkeypatch.setenv("LOCKGATE_KEY", secrets.token_urlsafe(32))
    monkeypatch.delenv("LOCKGATE_JOURNAL", raising=False)
    with default_journal() as journal:
        journal.clock = lockgate_clock
        yield journal
