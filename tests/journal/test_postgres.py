"""What only a journal in Postgres does."""

import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import psycopg
import pytest

from lockgate import Agent, Journal, JournalError, ThreadBusy, UsageError
from lockgate.core import settings
from lockgate.core.errors import WrongKey
from lockgate.journal import keys, leases, postgres_connection
from lockgate.testing import ScriptedModel

from support.errand import ONE_NOTE, World
from support.postgres import drop_connections, query
from support.stored import count_to, mailer

pytestmark = pytest.mark.postgres


@pytest.fixture
def world(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_JOURNAL", postgres)
    with World(tmp_path) as world:
        yield world


def on_records(url, body, *, at_commit=False):
    """Have the server run `body` for each new record."""
    query(url, f"CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$")
    when = "DEFERRABLE INITIALLY DEFERRED" if at_commit else ""
    query(
        url,
        f"CREATE CONSTRAINT TRIGGER hook AFTER INSERT ON lockgate_records {when} FOR EACH ROW EXECUTE FUNCTION hook()",
    )


def test_a_key_is_never_made(postgres, monkeypatch):
    monkeypatch.delenv("LOCKGATE_KEY")
    with pytest.raises(WrongKey, match=r"LOCKGATE_KEY.*token_urlsafe"):
        Journal(postgres)
    assert not (settings.config_folder() / "master.key").exists()
    keys.for_new_journal(None)
    with Journal(postgres) as journal, pytest.raises(WrongKey, match="Every machine needs the new key"):
        journal.rotate_key(by="ops")


def test_a_call_must_name_its_user(postgres):
    with Journal(postgres) as journal:
        agent = Agent(ScriptedModel(["Hello."]), journal=journal)
        with pytest.raises(UsageError, match="default_user"):
            agent.run("Hi")
        assert agent.run("Hi", user="ada").output == "Hello."


def test_looking_creates_nothing(postgres):
    with pytest.raises(JournalError, match="There is no journal"):
        Journal(postgres, create=False)
    assert query(postgres, "SELECT to_regclass('lockgate_meta')") == [(None,)]


def test_the_password_is_not_shown(postgres, tmp_path):
    with Journal(postgres) as journal:
        mailer(journal).run("Go", thread="t", user="ada")
        shown = repr(journal) + journal.url
    with pytest.raises(JournalError, match=r"password authentication failed.*Check") as caught:
        Journal(postgres.replace("Pa55", "Pa55-wrong"))
    shown += "".join(traceback.format_exception_only(caught.value))
    for command in (["approvals", "list", "--user", "ada"], ["audit", "verify"], ["doctor"]):
        words = [sys.executable, "-m", "lockgate", *command, "--journal", postgres]
        shown += (out := subprocess.run(words, capture_output=True, text=True).stdout)
        assert "postgresql://app@/test" in out
    assert "Pa55" not in shown
    assert not any(b"Pa55" in file.read_bytes() for file in settings.home().rglob("*") if file.is_file())


def test_a_connection_that_drops_between_writes_is_made_anew(world, postgres, drive):
    world.hook = lambda point: drop_connections(postgres)
    assert drive(world.agent(ONE_NOTE)).run("Go", context=world).output == "Noted."
    drop_connections(postgres)
    assert (world.marks, world.journal.verify().ok) == (["note"], True)


def test_a_transaction_that_is_cut_off_stores_nothing_even_if_it_goes_on(world, postgres):
    shelf = world.journal.shelf("quotas")

    def write():
        with shelf.alone():
            shelf.put(["a"], 1)
            drop_connections(postgres)
            for name in "bc":
                with suppress(JournalError):
                    shelf.put([name], 1)

    with pytest.raises(JournalError, match="is not stored"):
        write()
    assert shelf.items() == []


def test_an_action_does_not_run_if_the_commit_of_its_intent_is_in_doubt(world, postgres, monkeypatch):
    monkeypatch.setattr(postgres_connection, "_OUTAGE_SECONDS", 0)
    agent = world.agent(ONE_NOTE)
    die = "PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(60)"
    world.hook = lambda point: on_records(postgres, die, at_commit=True)
    with pytest.raises(JournalError, match="may or may not be stored"):
        agent.run("Go", thread="t", context=world)
    assert world.marks == []
    world.hook = lambda point: None
    query(postgres, "DROP FUNCTION hook CASCADE")
    assert (agent.resume("t", context=world).output, world.marks) == ("Noted.", ["note"])


def test_a_run_whose_records_were_lost_goes_no_further(world, postgres):
    world.hook = lambda point: query(postgres, "DELETE FROM lockgate_records")
    with pytest.raises(JournalError, match="has lost record"):
        world.agent(ONE_NOTE).run("Go", context=world)
    assert world.marks == []


def test_an_append_waits_for_a_takeover_that_is_under_way_and_is_turned_away(world, postgres):
    with closing(psycopg.connect(postgres)) as taker, ThreadPoolExecutor() as pool:
        world.hook = lambda point: taker.execute("UPDATE lockgate_threads SET fence = fence + 1")
        run = pool.submit(world.agent(ONE_NOTE).run, "Go", context=world)
        while not run.done() and not query(postgres, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
        taker.commit()
        with pytest.raises(JournalError, match="another has taken over"):
            run.result()
    assert world.marks == []


def test_commits_are_synced_whatever_the_default_and_the_session_is_left_as_it_was(postgres):
    with Journal(f"{postgres}&options=-csynchronous_commit%3Doff", default_user="ada") as journal:
        on_records(postgres, "ASSERT current_setting('synchronous_commit') = 'on'", at_commit=True)
        count_to(journal, 20)
        left = """SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings WHERE source = 'session'
                  UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"""
        assert journal._database._all(left) == []


def test_a_machine_whose_clock_is_ahead_does_not_take_a_live_lease(world, postgres, monkeypatch):
    count_to(world.journal, 1)
    now = "extract(epoch FROM now())"
    query(postgres, f"UPDATE lockgate_threads SET holder = 'elsewhere 1 1 1', expires = {now} + 600")
    ahead = SimpleNamespace(time=lambda: time.time() + 3600, sleep=time.sleep, monotonic=time.monotonic)
    for module in (leases, postgres_connection):
        monkeypatch.setattr(module, "time", ahead)
    with pytest.raises(ThreadBusy):
        world.journal.prune("t")
    query(postgres, f"UPDATE lockgate_threads SET expires = {now} - 1")
    world.journal.prune("t")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_a_connection_of_its_own(world):
    backend = "SELECT pg_backend_pid()"
    parents = world.journal._database._all(backend)
    if not (child := os.fork()):
        try:
            world.journal.note("forked", is_shared=world.journal._database._all(backend) == parents)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert list(world.journal.notes())[-1].body.facts == {"is_shared": False}
