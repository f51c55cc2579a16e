"""Torn writes, and files of a later Lockgate: each is a clear error, and nothing further is lost."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lockgate import Approve, Journal, JournalError, Tampered, WrongKey
from lockgate.core import settings
from lockgate.journal import instances
from lockgate.journal.state import ThreadState

from support.postgres import query
from support.stored import bytes_of, mailer, path_of, sql

PAGE = 4096


def approve(journal):
    [request] = journal.pending()
    return mailer(journal).resume("t", {request.id: Approve()})


@pytest.fixture
def paused(journal):
    mailer().run("Go", thread="t")
    journal.close()
    return journal


def tear(journal, table):
    """Zero the second half of a table's or an index's page."""
    [(page,)] = sql(journal, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with path_of(journal).open("r+b") as file:
        file.seek(page * PAGE - PAGE // 2)
        file.write(bytes(PAGE // 2))


def test_a_torn_page_of_records_stops_the_thread(paused):
    tear(paused, "lockgate_records")
    with pytest.raises(JournalError, match="from a backup"):
        approve(paused)


def test_a_torn_index_hides_no_request_from_verify(paused):
    tear(paused, "lockgate_unfinished")
    assert "the file is damaged" in str(paused.verify().problems[-1])


def test_what_a_torn_log_has_lost_is_not_done_again(paused, tmp_path):
    approve(paused)
    shutil.copy(path_of(paused), torn := tmp_path / "torn.db")
    log = Path(f"{path_of(paused)}-wal").read_bytes()
    Path(f"{torn}-wal").write_bytes(log[: len(log) // 2])
    with Journal(f"sqlite:///{torn}") as journal:
        assert [(problem.thread, problem.behind) for problem in journal.verify().problems] == [("t", True)]
        with pytest.raises(Tampered, match=r"behind its witness.*Put back the latest journal"):
            mailer(journal).resume("t")


@pytest.mark.parametrize("damage", [lambda data: data[: PAGE + 100], lambda data: b"?" * 50 + data[50:]], ids=range(2))
def test_a_torn_witness_stops_runs_until_it_is_moved_away(paused, damage):
    file = Path(str(paused.witness))
    file.write_bytes(torn := damage(file.read_bytes()))
    with pytest.raises(JournalError, match=r"Cannot use the witness at .*damaged.*move it away"):
        approve(paused)
    paused.close()
    assert file.read_bytes() == torn
    file.unlink()
    assert approve(paused).status == "done"


@pytest.mark.parametrize("length", [10, 40])
def test_a_torn_key_file_is_named_and_left(tmp_path, monkeypatch, length):
    monkeypatch.delenv("LOCKGATE_KEY")
    Journal(url := f"sqlite:///{tmp_path}/journal.db").close()
    file = settings.config_folder() / "master.key"
    file.write_bytes(torn := file.read_bytes()[:length])
    with pytest.raises(WrongKey, match=r"[Rr]estore .*master\.key"):
        Journal(url)
    assert file.read_bytes() == torn


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_journal_of_a_later_format_is_refused_and_left_as_it_is(paused, mode):
    sql(paused, "UPDATE lockgate_meta SET value = value + 1 WHERE name = 'format'")
    sql(paused, f"PRAGMA journal_mode = {mode}")
    before = bytes_of(paused)
    with pytest.raises(JournalError, match=r"has format 2, and this Lockgate reads format 1\. Upgrade"):
        Journal(paused.url)
    assert bytes_of(paused) == before


@pytest.mark.postgres
def test_so_is_one_in_postgres(postgres):
    Journal(postgres).close()
    query(postgres, "UPDATE lockgate_meta SET value = '2' WHERE name = 'format'")
    before = query(postgres, "SELECT * FROM lockgate_meta"), query(postgres, "SELECT * FROM lockgate_notes")
    with pytest.raises(JournalError, match=r"has format 2, and this Lockgate reads format 1\. Upgrade"):
        Journal(postgres)
    assert (query(postgres, "SELECT * FROM lockgate_meta"), query(postgres, "SELECT * FROM lockgate_notes")) == before


def test_so_is_a_witness(paused):
    with closing(sqlite3.connect(file := Path(str(paused.witness)))) as later:
        later.execute("PRAGMA user_version = 2")
    before = file.read_bytes()
    with pytest.raises(JournalError, match=r"witness at .* has format 2.*Upgrade"):
        approve(paused)
    paused.close()
    assert file.read_bytes() == before


def test_a_snapshot_with_a_later_field_asks_for_an_upgrade(monkeypatch):
    flatten = instances.flatten
    monkeypatch.setattr(instances, "flatten", lambda value: [flatten(value)[0] | {"later": 1}, *flatten(value)[1:]])
    with pytest.raises(JournalError, match="written by a later Lockgate"):
        ThreadState.restore(ThreadState().snapshot())
