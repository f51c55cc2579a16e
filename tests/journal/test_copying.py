"""Moving a journal from SQLite to Postgres."""

import sqlite3
from contextlib import closing

import pytest

from lockgate import Approve, Journal, JournalError, Tampered, ThreadBusy, UsageError, User
from lockgate.core.errors import WrongKey
from lockgate.journal.cards import Card
from lockgate.journal.copying import copy_journal
from lockgate.journal.postgres import PostgresDatabase
from lockgate.journal.witness import FileWitness
from lockgate.memory import JournalStore

from support.postgres import drop_connections, query
from support.stored import count_to, mailer, path_of, sql

pytestmark = pytest.mark.postgres

ADA = User("ada")
JOBS = (
    "CREATE TABLE lockgate_jobs (id TEXT PRIMARY KEY, tries INTEGER NOT NULL DEFAULT 0, due REAL, body BLOB)",
    "CREATE UNIQUE INDEX lockgate_jobs_due ON lockgate_jobs (due) WHERE due IS NOT NULL",
)
JOB = ("tab\t\\N ø?", -(2**63), 0.1 + 0.2, bytes(range(256)))


@pytest.fixture
def source(tmp_path):
    """A closed journal, with a thread that waits for approval and a table of an annex."""
    with Journal(f"sqlite:///{tmp_path / 'old.db'}", default_user=ADA) as journal:
        mailer(journal).run("Go", thread="waiting")
        journal.annex.ensure("lockgate_jobs", JOBS)
        journal.annex.run("INSERT INTO lockgate_jobs VALUES (?, ?, ?, ?)", *JOB)
    return journal


def tables_in(url):
    return query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")


def test_everything_is_there_and_a_paused_run_goes_on(source, postgres):
    with source:
        for name in ("pruned", "erased"):
            count_to(source, 3, thread=name)
        source.prune("pruned")
        source.erase("erased")
        source.vault.set("smtp", "a secret value")
        source.cards("keys").put(Card("k", ADA, {"n": 1}, 5.0))
        JournalStore(source).put(("notes",), "diet", {"text": "vegan"})
        source.answer(source.pending()[0], Approve())
        export, head = source.export_user(ADA), source.head()
    sql(source, "CREATE TABLE the_applications (id INTEGER)")
    before = path_of(source).read_bytes()

    done = copy_journal(source.url, postgres)

    assert path_of(source).read_bytes() == before
    assert (done.audit.threads, done.tables["lockgate_jobs"]) == (3, 1)
    assert sorted(done.tables) == sorted(name for (name,) in tables_in(postgres))
    assert "the_applications" not in done.tables
    with Journal(postgres, default_user=ADA) as new:
        assert (new.export_user(ADA), new.head()) == (export, head)
        assert new.vault.value_for("smtp", ADA, "mail") == "a secret value"
        assert new.cards("keys").due(5, 1)[0].data == {"n": 1}
        assert new.annex.all("SELECT * FROM lockgate_jobs") == [JOB]
        assert not new.annex.run("INSERT INTO lockgate_jobs VALUES ('b', 0, ?, NULL) ON CONFLICT DO NOTHING", JOB[2])
        assert mailer(new).resume("waiting").output == "Sent."
        assert new.annex.reserve("next", ADA).number == 4
        report = new.verify(head)
        assert (report.problems, report.unwitnessed) == ([], 0)


def test_the_witness_follows_the_copy_and_stops_the_original(source, postgres):
    copy_journal(source.url, postgres)
    with Journal(postgres, default_user=ADA) as new, source:
        answer = {new.pending()[0].id: Approve()}
        mailer(new).resume("waiting", answer)
        with pytest.raises(Tampered, match="behind its witness"):
            mailer(source).resume("waiting", answer)


def test_another_machine_starts_a_witness_of_its_own(source, postgres, tmp_path):
    copy_journal(source.url, postgres)
    with Journal(postgres, default_user=ADA, witness=FileWitness(tmp_path / "elsewhere.db")) as new:
        count_to(new, 1)
        report = new.verify()
        assert (report.problems, report.unwitnessed) == ([], 1)
        assert "witness found empty" in [note.body.event for note in new.notes()]


def test_a_database_that_has_a_journal_is_refused(source, postgres):
    with Journal(postgres, default_user=ADA) as theirs:
        count_to(theirs, 1)
        with pytest.raises(JournalError, match="cannot be merged"):
            copy_journal(source.url, postgres)
        assert [info.id for info in theirs.threads()] == ["t"]


def test_a_journal_that_is_in_use_is_refused(source, postgres):
    with source:
        with closing(source.open("waiting", ADA)), pytest.raises(ThreadBusy, match="'waiting' of 'ada' is running"):
            copy_journal(source.url, postgres)
        with pytest.raises(JournalError, match="Another program has the journal"):
            copy_journal(source.url, postgres)
    assert tables_in(postgres) == []


def test_nobody_writes_during_a_copy_and_one_that_is_cut_off_leaves_nothing(source, postgres, monkeypatch):
    load = PostgresDatabase.load

    def cut_off(self, table, rows):
        if table == "lockgate_jobs":
            with (
                closing(sqlite3.connect(path_of(source), timeout=0)) as other,
                pytest.raises(sqlite3.OperationalError, match="locked"),
            ):
                other.execute("DELETE FROM lockgate_jobs")
            drop_connections(postgres)
        load(self, table, rows)

    with monkeypatch.context() as patch:
        patch.setattr(PostgresDatabase, "load", cut_off)
        with pytest.raises(JournalError, match="Nothing was copied"):
            copy_journal(source.url, postgres)
    assert tables_in(postgres) == []
    assert copy_journal(source.url, postgres).tables["lockgate_jobs"] == 1


@pytest.mark.parametrize("change", ["tries = 'many'", "body = 'text'", "id = 'a' || char(0)", "id = x'00'"])
def test_a_value_that_postgres_would_not_give_back_stops_the_copy(source, postgres, change):
    sql(source, f"UPDATE lockgate_jobs SET {change}")
    with pytest.raises(JournalError, match="lockgate_jobs"):
        copy_journal(source.url, postgres)
    assert tables_in(postgres) == []


def test_a_damaged_journal_is_copied_only_on_request(source, postgres):
    sql(source, "UPDATE lockgate_records SET actor = 'user:eve' WHERE id = 4294967298")
    with pytest.raises(Tampered, match="--even-if-damaged"):
        copy_journal(source.url, postgres)
    problems = copy_journal(source.url, postgres, damaged=True).audit.problems
    with Journal(postgres) as new:
        assert new.verify().problems == problems != []


def test_it_takes_a_sqlite_journal_its_key_and_a_postgres_url(source, postgres, tmp_path):
    for origin, target in [(postgres, postgres), ("memory://", postgres), (source.url, source.url)]:
        with pytest.raises(UsageError, match="Postgres"):
            copy_journal(origin, target)
    with pytest.raises(JournalError, match="There is no journal"):
        copy_journal(f"sqlite:///{tmp_path / 'missing.db'}", postgres)
    with pytest.raises(WrongKey):
        copy_journal(source.url, postgres, keys="another key, of at least thirty-two characters")
    assert tables_in(postgres) == []
