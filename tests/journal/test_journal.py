"""Opening a journal, and finding things in it."""

import stat
from contextlib import closing

import pytest

from lockgate import Approve, InvalidAnswer, Journal, JournalError, ThreadNotFound, UsageError, User
from lockgate.journal import records
from lockgate.journal.thread import Thread

from support.stored import bytes_of, count_to, mailer, path_of, sql


def refusal(url=None, **options):
    with pytest.raises(JournalError) as raised:
        Journal(url, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_only_its_owner_can_read_the_file(journal):
    count_to(journal, 1)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path_of(journal).parent.iterdir()}
    assert modes == {"journal.db": 0o600, "journal.db-wal": 0o600, "journal.db-shm": 0o600}


def test_a_record_of_a_later_kind_asks_for_an_upgrade(journal, monkeypatch):
    count_to(journal, 1)
    monkeypatch.delitem(records.BODIES, "end")
    with pytest.raises(JournalError, match="written by a later Lockgate"):
        journal.export("t")


@pytest.mark.parametrize("table", ["threads (id)", "meta (a)", "meta (a, b, c)"])
def test_another_programs_database_is_refused(journal, table):
    journal.close()
    path_of(journal).unlink()
    sql(journal, f"CREATE TABLE lockgate_{table}")
    assert "is not a Lockgate journal" in refusal(journal.url)


def test_a_file_that_is_no_database_is_refused_and_left_as_it_is(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("My notes.\n" * 50)
    assert "not a SQLite database" in refusal(f"sqlite:///{path}")
    assert path.read_text() == "My notes.\n" * 50


def test_a_damaged_file_is_reported(journal):
    count_to(journal, 300)
    journal.close()
    path_of(journal).write_bytes(bytes_of(journal)[:8192])
    assert "the file is damaged" in refusal(journal.url)


def test_a_folder_that_cannot_be_written_is_named_with_the_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Permissions would not stop root; nobody can make a folder inside a file.
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / "file"))
    assert refusal().startswith(f"Cannot create the journal at {tmp_path / 'file'}")
    assert "Point LOCKGATE_HOME" in refusal()
    assert "cannot be opened for writing" in refusal(f"sqlite:///{tmp_path}")
    monkeypatch.delenv("LOCKGATE_KEY")
    assert "Cannot write the key file" in refusal(f"sqlite:///{tmp_path / 'journal.db'}")


def test_a_journal_that_is_not_there_is_not_made_unless_asked(tmp_path):
    assert "There is no journal" in refusal(f"sqlite:///{tmp_path / 'journal.db'}", create=False)
    assert list(tmp_path.iterdir()) == []


def test_a_url_of_another_kind_is_refused_without_its_password():
    with pytest.raises(UsageError, match="sqlite:///") as raised:
        Journal("mysql://ada:hunter2@localhost/db")
    assert "hunter2" not in str(raised.value)


def test_a_closed_journal_opens_again_when_it_is_used(journal):
    count_to(journal, 1)
    journal.close()
    assert [info.id for info in journal.threads()] == ["t"]


@pytest.mark.parametrize("other", [User("bob"), User("Ada"), User("ad"), User("a%"), User("ada", tenant="other")])
def test_the_threads_of_another_user_do_not_exist(journal, other):
    agent = mailer()
    request = agent.run("Go", thread="t", user="ada").pending[0]
    before = journal.export("t", user="ada")
    assert (journal.threads(user=other), journal.runs(user=other), journal.pending(by=other)) == ([], [], [])
    for use in (journal.records, journal.export, journal.prune, journal.erase, journal.stop, agent.get, agent.resume):
        with pytest.raises(ThreadNotFound, match="has no thread 't'"):
            use("t", user=other)
    for named in (request, request.id):
        with pytest.raises(InvalidAnswer):
            journal.answer(named, Approve(), by=other)
    assert agent.run("Mine", thread="t", user=other).messages[0].content == "Mine"
    journal.erase("t", user=other)
    assert journal.threads(user="ada", status="erased") == []
    assert journal.export("t", user="ada") == before


def test_threads_are_listed_by_their_last_use_and_can_be_filtered(journal):
    def ids(**filters):
        return [info.id for info in journal.threads(**filters)]

    agent = mailer()
    request = agent.run("Go", thread="a").pending[0]
    journal.clock.advance(1)
    agent.run("Go", thread="b")
    journal.clock.advance(1)
    count_to(journal, 1, thread="c")
    assert ids() == ["c", "b", "a"]
    journal.clock.advance(1)
    agent.resume("a", {request.id: Approve()})
    assert (ids(), ids(status="paused"), ids(graph="mailer")) == (["a", "c", "b"], ["b"], ["a", "b"])
    assert journal.threads()[0].updated.timestamp() == pytest.approx(journal.clock(), abs=1e-3)
    assert (ids(limit=2), ids(limit=1, graph="mailer"), ids(limit=1, status="paused")) == (["a", "c"], ["a"], ["b"])
    with pytest.raises(UsageError, match="above 0"):
        ids(limit=0)
    with pytest.raises(UsageError, match="not a status"):
        ids(status="finished")


def leave(journal, thread, *bodies):
    """Add records to a thread, and give its log, which is still open."""
    log = journal.open(thread, journal.user(), create=True)
    for body in bodies:
        log.append(body, records.Actor("user:ada", "run"))
    log.flush()
    return log


def test_only_threads_that_wait_are_read_to_find_what_waits(journal, monkeypatch):
    start, failure = records.Start("graph", {}), records.End("failed", None, 1, 0.0)
    leave(journal, "failed", start, failure).close()
    leave(journal, "asking", start, records.Ask("", "key", b"", "id", "question", ()), failure).close()
    journal.prune("asking")
    read, load = set(), Thread.load
    monkeypatch.setattr(Thread, "load", lambda thread: read.add(thread.name) or load(thread))
    assert [request.thread for request in journal.pending()] == ["asking"]
    assert (journal.runs(status="orphaned", user=journal.user()), read) == ([], {"asking"})


def test_an_orphaned_run_is_still_found_after_the_retention_has_looked_at_it(journal, monkeypatch):
    count_to(journal, 1)
    leave(journal, "t", records.Start("graph", {})).lease.drop()
    journal.clock.advance(days=2)
    monkeypatch.setenv("LOCKGATE_RETENTION_ERASE_AFTER_DAYS", "1")
    assert journal.retain().erased == []
    assert [run.thread for run in journal.runs(status="orphaned")] == ["t"]
    assert [info.status for info in journal.threads()] == ["running"]


def test_a_thread_that_is_running_is_listed_as_in_use_now(journal):
    count_to(journal, 1)
    journal.clock.advance(days=100)
    with closing(journal.open("t", journal.user())) as log:
        log.append(records.Resume({}), log.actor("user:ada"))
        log.flush()
        [info] = journal.threads(status="running")
    assert info.updated.timestamp() == pytest.approx(journal.clock(), abs=1e-3)
