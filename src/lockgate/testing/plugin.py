"""Fixtures and an option for pytest, which finds them through the package's entry point."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator

import pytest

from lockgate.core.settings_file import PREFIXES
from lockgate.journal.journal import Journal, default_journal
from lockgate.testing.clock import Clock


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the option that `Suite.as_test` reads."""
    parser.getgroup("lockgate").addoption(
        "--lockgate-evals",
        choices=("live", "record", "replay"),
        help="Run evaluation suites in this mode, in place of their own.",
    )


@pytest.fixture
def lockgate_clock() -> Clock:
    """The clock of `lockgate_journal`."""
    return Clock()


@pytest.fixture
def lockgate_journal(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch, lockgate_clock: Clock
) -> Iterator[Journal]:
    """A throwaway journal, with its own witness and clock. It is the default one, here and in subprocesses."""
    # Not by `mktemp`, which lists all earlier folders each time, and would slow every `tmp_path` of a large suite too.
    (homes := tmp_path_factory.getbasetemp() / "lockgate").mkdir(exist_ok=True)
    monkeypatch.setenv("LOCKGATE_HOME", tempfile.mkdtemp(dir=homes))
    # The same in every test, since a stream holds back what could be the start of a key.
    monkeypatch.setenv("LOCKGATE_KEY", hashlib.sha256(b"for tests only").hexdigest())
    for name in [name for name in os.environ if name.startswith(("LOCKGATE_JOURNAL", "LOCKGATE_NEW_KEY", *PREFIXES))]:
        monkeypatch.delenv(name)
    with default_journal() as journal:
        journal.clock = lockgate_clock
        yield journal
