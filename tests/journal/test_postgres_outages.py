"""Runs on a journal in Postgres whose connections drop and whose server restarts, also behind PgBouncer."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import psycopg
import pytest

from lockgate import Agent, Journal, JournalError
from lockgate.journal import postgres_connection
from lockgate.testing import ScriptedModel

from support.crowds import PATIENCE
from support.errand import ERRAND, ONE_NOTE, World
from support.postgres import drop_connections, query

pytestmark = pytest.mark.postgres


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, postgres_server, postgres):
    # PgBouncer holds a query that arrives just as the server goes, and some tests restart it only once one has failed.
    with postgres_server.pooler(postgres, wait=2) if request.param == "pgbouncer" else nullcontext(postgres) as url:
        yield url


@pytest.fixture
def world(url, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_JOURNAL", url)
    monkeypatch.setattr(postgres_connection, "_OUTAGE_SECONDS", PATIENCE)
    with World(tmp_path) as world:
        yield world


def once_at(point, act):
    """A hook for a `World`."""
    acts = [act]
    return lambda reached: reached == point and acts and acts.pop()()


def test_connections_that_drop_during_every_model_call_cost_nothing(world, postgres):
    calls = []

    def hook(point):
        if point == "in the model":
            calls.append(point)
            world.journal.runs()
            drop_connections(postgres)

    world.hook = hook
    assert world.see_through(world.agent(ERRAND)).output == "All done."
    assert sorted(mark.split()[0] for mark in world.marks) == ["charge", "copy", "mail", "note", "receipt"]
    assert (len(calls), world.journal.verify().problems) == (len(ERRAND), [])


def test_a_run_goes_on_after_the_server_is_restarted_during_a_model_call(world, postgres_server):
    world.hook = once_at("in the model", lambda: postgres_server.restart("fast"))
    assert (world.agent(ONE_NOTE).run("Go", context=world).output, world.marks) == ("Noted.", ["note"])
    assert world.journal.verify().ok


def test_the_result_of_an_action_waits_for_a_server_that_crashed(world, postgres_server, monkeypatch):
    def sleep(seconds):
        if seconds and is_down:
            is_down.clear()
            postgres_server.start()
        time.sleep(seconds)

    is_down = []
    monkeypatch.setattr(postgres_connection, "time", SimpleNamespace(**vars(time) | {"sleep": sleep}))
    world.hook = once_at("after the effect note", lambda: is_down.append(postgres_server.stop("immediate")))
    try:
        assert (world.agent(ONE_NOTE).run("Go", context=world).output, world.marks) == ("Noted.", ["note"])
        assert not is_down
    finally:
        sleep(0.01)
    assert world.journal.verify().ok


def test_a_run_fails_during_a_long_outage_and_is_resumed_after_it(world, postgres_server, monkeypatch):
    agent = world.agent(ONE_NOTE)
    world.hook = once_at("in the model", lambda: postgres_server.stop("fast"))
    with monkeypatch.context() as patch:
        patch.setattr(postgres_connection, "_OUTAGE_SECONDS", 0)
        try:
            with pytest.raises(JournalError, match="Cannot use the journal"):
                agent.run("Go", thread="t", context=world)
        finally:
            postgres_server.start()
    assert world.marks == []
    assert (agent.resume("t", context=world).output, world.marks) == ("Noted.", ["note"])


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_append_whose_answer_is_lost_is_stored_once(world, monkeypatch, is_stored):
    execute, lost = psycopg.Connection.execute, set()

    def lose_first_answer(connection, statement, values=None):
        if "INSERT INTO lockgate_records" in statement and values not in lost:
            lost.add(values)
            if is_stored:
                execute(connection, statement, values)
            connection.close()
        return execute(connection, statement, values)

    monkeypatch.setattr(psycopg.Connection, "execute", lose_first_answer)
    assert (world.agent(ONE_NOTE).run("Go", context=world).output, world.marks) == ("Noted.", ["note"])
    assert lost
    assert world.journal.verify().ok


def test_more_runs_than_connections_wait_for_their_models_at_once(postgres_server, postgres):
    busy, runs = [], 24
    lingering = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'"
    together = threading.Barrier(runs, lambda: busy.extend(query(postgres, lingering)), PATIENCE)

    def reply(messages):
        together.wait()
        return "Hello."

    with (
        postgres_server.pooler(postgres, size=2) as url,
        Journal(url, default_user="ada") as journal,
        ThreadPoolExecutor(runs) as threads,
    ):
        agent = Agent(ScriptedModel(reply), journal=journal)
        assert {run.output for run in threads.map(agent.run, ["Hi"] * runs)} == {"Hello."}
        assert (busy, journal.verify().problems, len(journal.threads())) == ([(0,)], [], runs)
