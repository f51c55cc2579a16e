"""Backing up a journal that is in use, and going on from the backup."""

import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

import pytest

from lockgate import Approve, Journal, JournalError, JournalStore, Tampered, UsageError, User
from lockgate.journal.cards import Card
from lockgate.server import tables

from support.stored import THREAD, mailer, path_of, sql

ADA = User("ada")


def approve(journal, thread):
    agent = mailer(journal)
    return agent.resume(thread, {agent.get(thread).pending[0].id: Approve()})


def furnish(journal):
    """Two paused threads, a secret, a memory, and what a server keeps: a card, and tables of its own."""
    for thread in ("idle", "active"):
        mailer(journal).run("Go", thread=thread)
    journal.vault.set("smtp", "hunter2")
    JournalStore(journal).put(("notes",), "tea", {"kind": "green"})
    journal.cards("accounts").put(Card("ada", ADA, {"roles": ["admin"]}))
    tables.prepare(journal.annex)
    journal.annex.ensure("jobs", ["CREATE TABLE lockgate_jobs (id TEXT)"])
    journal.annex.run("INSERT INTO lockgate_jobs VALUES ('queued')")


@contextmanager
def in_use(journal):
    """Within the block, one run follows another."""
    begun, over = Event(), Event()

    def write():
        for number in count():
            mailer(journal).run("Go", thread=f"busy {number}")
            begun.set()
            if over.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            assert begun.wait(60)
            yield
        finally:
            over.set()
        writing.result()


def assert_restored(journal):
    assert journal.vault.value_for("smtp", ADA, "mail") == "hunter2"
    assert JournalStore(journal).get(("notes",), "tea").value == {"kind": "green"}
    assert journal.cards("accounts").get("ada").data == {"roles": ["admin"]}
    assert journal.annex.all("SELECT id FROM lockgate_jobs") == [("queued",)]
    assert {problem.behind for problem in journal.verify().problems} == {True}
    assert approve(journal, "idle").status == "done"
    with pytest.raises(Tampered, match="'active' is behind its witness"):
        approve(journal, "active")
    journal.accept(reason="restored")
    assert (approve(journal, "active").status, journal.verify().problems) == ("done", [])


def test_a_backup_of_a_journal_in_use_has_everything_and_the_witness_knows_what_it_lacks(journal, tmp_path):
    journal.default_user = ADA
    furnish(journal)
    with in_use(journal):
        report = journal.backup(backup := tmp_path / "backup.db")
    assert (report.ok, report.threads >= 3) == (True, True)
    assert (list(tmp_path.iterdir()), stat.S_IMODE(backup.stat().st_mode)) == ([backup], 0o600)
    approve(journal, "active")
    journal.close()
    shutil.copy(backup, path_of(journal))
    with Journal(journal.url, default_user=ADA) as restored:
        assert_restored(restored)


@pytest.mark.postgres
def test_so_does_a_dump_of_postgres(postgres, postgres_server, tmp_path):
    programs, dump, empty = postgres_server._programs, tmp_path / "dump", postgres_server.new_database()
    with Journal(postgres, default_user=ADA) as journal:
        furnish(journal)
        with in_use(journal):
            subprocess.run([programs / "pg_dump", "--format=custom", f"--file={dump}", postgres], check=True)
        approve(journal, "active")
        with pytest.raises(UsageError, match="pg_dump"):
            journal.backup(tmp_path / "backup.db")
    subprocess.run([programs / "pg_restore", "--single-transaction", f"--dbname={empty}", dump], check=True)
    with Journal(empty, default_user=ADA) as restored:
        assert_restored(restored)


def test_a_backup_overwrites_nothing_and_joins_no_other_files_log(journal, tmp_path):
    (tmp_path / "old.db-wal").touch()
    for taken in (path_of(journal), tmp_path / "old.db"):
        with pytest.raises(UsageError, match="is there already"):
            journal.backup(taken)
    with pytest.raises(JournalError, match=r"Cannot write .*No such file"):
        journal.backup(tmp_path / "nowhere" / "backup.db")


def test_a_backup_of_a_broken_journal_is_kept_and_says_so(journal, tmp_path):
    mailer().run("Go", thread="t")
    sql(journal, f"UPDATE lockgate_records SET actor = 'user:eve' WHERE {THREAD} = 1")
    assert [problem.thread for problem in journal.backup(tmp_path / "backup.db").problems] == ["t"]
    assert (tmp_path / "backup.db").exists()
