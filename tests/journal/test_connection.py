"""What a SQLite connection does while another has the file locked."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from lockgate import JournalError
from lockgate.journal import connection


@pytest.fixture
def pair(tmp_path):
    """Our connection, and one that is in the middle of a write."""
    with closing(connection.Connection(tmp_path / "db")) as ours:
        with ours.transaction():
            ours._run("CREATE TABLE notes (text)")
        with closing(sqlite3.connect(ours.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield ours, other


def test_a_write_waits_for_the_lock_and_is_made_once(pair, monkeypatch):
    ours, other = pair
    pauses = []
    clock = SimpleNamespace(monotonic=lambda: 1, sleep=lambda s: pauses.append(s) or len(pauses) < 3 or other.commit())
    monkeypatch.setattr(connection, "time", clock)
    ours._run("INSERT INTO notes VALUES ('mine')")
    assert (len(pauses), ours._all("SELECT text FROM notes")) == (3, [("mine",)])


def test_a_write_gives_up_in_the_end_and_says_why(pair, monkeypatch):
    monkeypatch.setattr(connection, "_BUSY_SECONDS", 0.01)
    with pytest.raises(JournalError, match="another program has kept it locked"), pair[0].transaction():
        pass
