"""Many threads on one journal in Postgres: what runs side by side, what waits, and what never does."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import psycopg
import pytest

from lockgate import Agent, Journal, JournalError, ThreadBusy, UsageError, User
from lockgate.journal import leases, postgres_connection
from lockgate.testing import ScriptedModel

from support.crowds import PATIENCE, holding, queue_up, wait_for_waiters
from support.databases import wait_for
from support.postgres import drop_connections, query
from support.processes import Child
from support.stored import count_to

pytestmark = pytest.mark.postgres

ADA = User("ada")
KEYS = ["the first key, of at least thirty-two characters", "the second key, of at least thirty-two characters"]


@pytest.fixture
def stored(postgres):
    with Journal(postgres, default_user=ADA) as journal:
        yield journal


@pytest.fixture
def threads():
    with ThreadPoolExecutor(24) as pool:
        yield pool


def enter(annex, *subjects):
    with ExitStack() as stack:
        for subject in subjects:
            stack.enter_context(annex.transaction(subject))
        return annex.all("SELECT pg_backend_pid()")[0][0]


def test_transactions_about_different_subjects_run_side_by_side(stored, threads):
    together = threading.Barrier(3, timeout=PATIENCE)

    def meet(subject):
        with stored.annex.transaction(subject):
            together.wait()
            return enter(stored.annex, subject, None)

    assert len(set(threads.map(meet, "abc"))) == 3


@pytest.mark.parametrize(
    ("first", "second"),
    [(["a"], ["a"]), (["a"], [None]), ([None], ["a"]), (["a", "b"], ["b"]), (["a", None], ["b", None])],
    ids=str,
)
def test_a_transaction_waits_for_those_that_it_conflicts_with(stored, postgres, threads, monkeypatch, first, second):
    monkeypatch.setattr(postgres_connection, "_TURN_SECONDS", 0.02)

    def hold():
        stack = ExitStack()
        for subject in first:
            stack.enter_context(stored.annex.transaction(subject))
        return stack

    with holding(hold):
        waiter = threads.submit(enter, stored.annex, *second)
        turns = set()
        waiting = "SELECT waitstart FROM pg_locks WHERE NOT granted AND waitstart IS NOT NULL"
        wait_for(lambda: turns.update(query(postgres, waiting)) or len(turns) > 1)
        assert not waiter.done()
    assert waiter.result()


def test_a_transaction_is_its_threads_alone_and_a_nested_one_joins_it(stored, threads):
    shelf, told = stored.shelf("quotas"), []
    with suppress(KeyError), stored.annex.transaction("a"):
        with shelf.alone():
            shelf.put(["lost"], 1)
            stored.annex.after_commit(lambda: told.append("lost"))
        assert (shelf.get(["lost"]), threads.submit(shelf.get, ["lost"]).result()) == (1, None)
        threads.submit(shelf.put, ["kept"], 2).result()
        raise KeyError
    assert (shelf.items(), told) == ([(("kept",), 2)], [])


def test_thread_ids_have_no_gaps_though_some_are_rolled_back(stored, threads):
    def reserve(number):
        with suppress(KeyError), stored.annex.transaction(f"request {number}"):
            place = stored.annex.reserve(f"t{number % 30}", ADA)
            if number % 4 == 0:
                raise KeyError
            return place.number

    assert set(threads.map(reserve, range(60))) - {None} == set(range(1, 31))
    assert stored.verify().problems == []


def test_runs_go_on_beside_verifying_rotating_and_erasing(postgres, threads):
    with Journal(postgres, keys=KEYS, default_user=ADA) as journal:
        agent, rows = Agent(ScriptedModel(["Hello."]), journal=journal), journal.rows("shared")

        def work(number):
            assert agent.run("Hi", thread=f"t{number}").output == "Hello."
            with journal.annex.transaction(f"request {number}"):
                journal.note("served", number=number)
                with rows.alone():
                    rows.write({"count": (rows.get("count") or 0) + 1})
                if number % 3 == 0:
                    journal.erase(f"t{number}")
                if number % 10 == 1:
                    journal.rotate_key(KEYS[number // 10 % 2])
            if number % 10 == 6:
                journal.rotate_key(KEYS[number // 10 % 2])
                assert journal.verify().problems == []
            assert rows.get("count") > 0

        list(threads.map(work, range(36)))
        journal.rotate_key(KEYS[1])
    with Journal(postgres, keys=KEYS[1], default_user=ADA) as journal:
        assert (journal.verify().problems, len(journal.threads()), journal.rows("shared").get("count")) == ([], 24, 36)


def test_a_lease_is_not_taken_on_the_word_of_a_stale_row(stored):
    count_to(stored, 1)
    stale = stored._database.numbered(1)
    stored.erase("t")
    with pytest.raises(ThreadBusy):
        leases.Lease(stored._database, stale)


def test_with_every_connection_in_use_leases_are_renewed_and_others_are_told(postgres, monkeypatch):
    monkeypatch.setenv("LOCKGATE_POSTGRES_CONNECTIONS", "1")
    with Journal(postgres, default_user=ADA) as journal:
        count_to(journal, 1)
        with closing(journal.open("t", ADA)) as log, holding(partial(journal.annex.transaction, "a")):
            first = log.lease.row.expires
            monkeypatch.setattr(leases, "LEASE_SECONDS", 1000)
            wait_for(lambda: query(postgres, "SELECT expires FROM lockgate_threads")[0][0] > first + 900)
            with monkeypatch.context() as patch:
                patch.setattr(postgres_connection, "_WAIT_SECONDS", 0.01)
                with pytest.raises(JournalError, match="LOCKGATE_POSTGRES_CONNECTIONS"):
                    journal.runs()
        assert len(journal.threads()) == 1


def test_one_locked_thread_does_not_keep_the_others_from_being_renewed(stored, postgres, monkeypatch):
    for name in "ab":
        count_to(stored, 1, thread=name)
    renewed = "SELECT name FROM lockgate_threads WHERE expires > extract(epoch FROM now()) + 900 ORDER BY 1"
    with closing(stored.open("a", ADA)), closing(stored.open("b", ADA)):
        with psycopg.connect(postgres) as other:
            other.execute("SELECT FROM lockgate_threads WHERE name = 'a' FOR UPDATE")
            monkeypatch.setattr(leases, "LEASE_SECONDS", 1000)
            wait_for(lambda: query(postgres, renewed) == [("b",)])
        wait_for(lambda: query(postgres, renewed) == [("a",), ("b",)])


def test_a_frozen_process_holds_a_lock_once_and_not_once_for_each_of_its_threads(stored, postgres, monkeypatch):
    monkeypatch.setattr(postgres_connection, "_IDLE_SECONDS", PATIENCE)  # This one holds it while the child starts.
    with ExitStack() as stack:
        with stored.annex.transaction("a"):
            child = stack.enter_context(Child(queue_up, postgres, "a", 6, 0.3, 1))
            wait_for_waiters(postgres, 6)
            child.signal(signal.SIGSTOP)
        assert enter(stored.annex, "a")
        ended = "SELECT sessions_fatal FROM pg_stat_database WHERE datname = current_database()"
        assert query(postgres, ended)[0][0] <= 1


def test_a_write_that_gives_rows_is_never_sent_twice(stored, postgres):
    query(postgres, "CREATE SEQUENCE sent")
    die = "nextval('sent'), pg_terminate_backend(pg_backend_pid()), pg_sleep(60)"
    with pytest.raises(JournalError, match="Nothing of this write is stored"):
        stored.annex.all(f"UPDATE lockgate_meta SET value = value RETURNING {die}")
    assert query(postgres, "SELECT last_value FROM sent") == [(1,)]


def test_dead_connections_are_not_lent(stored, postgres):
    pool = stored._database._pool
    for session in [pool.take(1) for _ in range(3)]:
        pool.give_back(session)
    drop_connections(postgres)
    session = pool.take(1)
    assert session.execute("SELECT 1").fetchall() == [(1,)]
    pool.give_back(session)


def test_an_append_goes_through_under_a_stricter_default_isolation(postgres, threads):
    url = f"{postgres}&options=-cdefault_transaction_isolation%3Dserializable"
    with Journal(url, default_user=ADA) as journal, closing(psycopg.connect(postgres)) as other:

        def reply(messages):
            other.execute("UPDATE lockgate_threads SET expires = expires + 1")
            return "Hello."

        run = threads.submit(Agent(ScriptedModel(reply), journal=journal).run, "Hi")
        wait_for_waiters(postgres)
        other.commit()
        assert run.result().output == "Hello."


@pytest.mark.parametrize("size", ["0", "many", "-1"])
def test_a_bad_number_of_connections_is_refused(postgres_server, monkeypatch, size):
    monkeypatch.setenv("LOCKGATE_POSTGRES_CONNECTIONS", size)
    with pytest.raises(UsageError, match="whole number"):
        Journal(postgres_server.url("postgres"))
