"""Offers as Procrastinate's jobs, and the bell by way of the database."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from lockgate import Journal, User
from lockgate.core.errors import JournalError
from lockgate.core.limits import Usage
from lockgate.journal import postgres_connection
from lockgate.journal.copying import copy_journal
from lockgate.journal.postgres_roles import grant
from lockgate.server import tables
from lockgate.server.running import postgres as dispatching
from lockgate.server.running.bell import CANCEL, Bell
from lockgate.server.running.dispatch import Shift, dispatch_for
from lockgate.server.running.orders import Order, Start
from lockgate.server.running.runs import Runs
from lockgate.server.running.spend import Spend
from lockgate.server.settings import ServerSettings

from support.postgres import query
from support.serving import KEY, PATIENCE, until

pytestmark = pytest.mark.postgres

ANN = User("ann")
LISTENERS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND starts_with(query, 'LISTEN')"


class Machine:
    """A process's share of a server. `begun` has the runs that it claimed, and they last until `leave`."""

    def __init__(self, stack, url):
        self._stack, self.journal = stack, stack.enter_context(Journal(url, keys=KEY))
        tables.prepare(self.journal.annex)
        self.bell, self.heard, self.begun = Bell(), queue.Queue(), queue.Queue()
        self.bell.listeners.append(self.heard.put)
        self.dispatch = stack.enter_context(closing(dispatch_for(self.journal, self.bell)))
        self.runs, self.leave = Runs(self.journal.annex, self.bell, self.dispatch.offer), threading.Semaphore(0)

    def add(self, thread, graph="echo"):
        return self.runs.add(self.journal.annex.reserve(thread, ANN), graph, Order(graph, {}, {}), Start())

    def work(self, *graphs, room=10):
        def attend(id):
            if self.runs.claim(id, "worker"):
                self.begun.put(id)
                self.leave.acquire()

        shift = Shift(self.runs, graphs or ["echo"], room, attend, threading.Event())
        (thread := threading.Thread(target=self.dispatch.deliver, args=[shift])).start()
        self._stack.callback(lambda: (shift.closing.set(), self.leave.release(room), thread.join()))

    def next(self):
        return self.begun.get(timeout=PATIENCE)


@pytest.fixture
def machine(postgres):
    with ExitStack() as stack:
        yield lambda url=postgres: Machine(stack, url)


def jobs(url):
    return query(url, "SELECT queueing_lock, queue_name, status::text FROM procrastinate_jobs ORDER BY id")


def age_runs(url):
    query(url, "UPDATE lockgate_runs SET updated = updated - 60")


def test_a_run_has_one_waiting_job_which_only_a_worker_of_its_graph_takes(machine, postgres):
    server, worker, long = machine(), machine(), "g" * 64
    other, run = server.add("t1", "other"), server.add("t2", long)
    server.dispatch.offer(other.id, "other")

    worker.work("echo", long)

    assert worker.next() == run.id
    until(lambda: jobs(postgres) == [(other.id, "other", "todo")], "the removal of the job")


def test_a_full_worker_leaves_jobs_to_others(machine):
    full, other = machine(), machine()
    runs = [full.add(f"t{number}").id for number in range(4)]
    full.work(room=2)
    assert {full.next(), full.next()} == set(runs[:2])

    other.work(room=1)
    assert other.next() == runs[2]
    full.leave.release()
    assert full.next() == runs[3]


def test_a_worker_is_woken_by_an_offer_and_a_cancel_from_elsewhere(machine, postgres, monkeypatch):
    monkeypatch.setattr(dispatching, "LOOK_SECONDS", 10 * PATIENCE)
    server, worker = machine(), machine()
    worker.work()
    until(lambda: query(postgres, LISTENERS), "listening")

    for thread in ("t1", "t2"):  # The first may be found by the look that a worker starts with.
        run = server.add(thread)
        assert worker.next() == run.id
    claimed = until(lambda: (found := server.runs.find(run.id)).status == "running" and found)
    server.runs.cancel(server.runs.begin(claimed, 0, claimed.order), "interrupt", ANN)

    until(lambda: CANCEL in worker.heard.queue, "hearing of the cancel")


def test_mending_offers_again_what_was_lost_and_drops_what_is_left_over(machine, postgres):
    server = machine()
    waiting, lost, taken, cancelled = (server.add(f"t{number}") for number in range(4))
    server.runs.cancel(cancelled, "interrupt", ANN)
    [(dead,)] = query(postgres, "INSERT INTO procrastinate_workers (last_heartbeat) VALUES ('2001-01-01') RETURNING id")
    query(postgres, f"DELETE FROM procrastinate_jobs WHERE queueing_lock = '{lost.id}'")
    query(postgres, f"UPDATE procrastinate_jobs SET status = 'doing', worker_id = {dead} WHERE id = 3")
    age_runs(postgres)

    server.dispatch.mend()

    assert jobs(postgres) == [(run.id, "echo", "todo") for run in (waiting, lost, taken)]
    assert query(postgres, "SELECT id FROM procrastinate_workers") == []


def test_runs_that_were_on_offer_in_sqlite_are_offered_after_a_copy(machine, postgres, tmp_path):
    with ExitStack() as stack:
        run = Machine(stack, source := f"sqlite:///{tmp_path / 'old.db'}").add("t1")
    copy_journal(source, postgres, keys=KEY)
    age_runs(postgres)
    (worker := machine()).work()

    worker.dispatch.mend()

    assert worker.next() == run.id


def test_a_worker_that_was_taken_for_dead_goes_on_within_its_room(machine, postgres):
    worker = machine()
    worker.work(room=2)
    assert worker.add("t1").id == worker.next()
    query(postgres, "DELETE FROM procrastinate_workers")

    second, third = worker.add("t2"), worker.add("t3")

    assert worker.next() == second.id
    assert jobs(postgres)[-1] == (third.id, "echo", "todo")


def test_a_worker_and_the_bell_outlast_a_long_outage(machine, postgres, postgres_server, monkeypatch, caplog):
    monkeypatch.setattr(postgres_connection, "_OUTAGE_SECONDS", 0)
    monkeypatch.setattr(dispatching.log, "handlers", [caplog.handler])
    server, worker = machine(), machine()
    server.dispatch.listen()
    worker.work()
    until(lambda: query(postgres, "SELECT id FROM procrastinate_workers"), "the worker's start")

    with postgres_server.stopped("immediate"):
        until(lambda: "cannot take runs" in caplog.text, "the worker's complaint")
        server.dispatch.offer("nothing", "echo")
    until(lambda: len(query(postgres, LISTENERS)) == 2, "listening again")

    worker.bell.ring("news")
    assert server.heard.get(timeout=PATIENCE) == "news"
    assert server.add("t1").id == worker.next()


def test_ringing_does_not_wait_for_a_connection(machine, postgres, monkeypatch):
    monkeypatch.setenv("LOCKGATE_POSTGRES_CONNECTIONS", "1")
    server, worker = machine(), machine()
    server.dispatch.listen()
    until(lambda: query(postgres, LISTENERS), "listening")

    with ThreadPoolExecutor(1) as other, worker.journal.annex.transaction("busy"):
        other.submit(worker.bell.ring, "news").result()
        assert server.heard.empty()

    assert server.heard.get(timeout=PATIENCE) == "news"


def test_behind_a_pooler_nothing_listens_and_workers_look_unasked(machine, postgres, postgres_server):
    before = set(threading.enumerate())
    with postgres_server.pooler(postgres, size=1) as url, ExitStack() as stack:
        server, worker = Machine(stack, url), Machine(stack, url)
        server.dispatch.listen()
        worker.work()
        assert server.add("t1").id == worker.next()

        until(lambda: all(one.name != "lockgate-listen" for one in set(threading.enumerate()) - before), "giving up")
        assert query(url, "SELECT pg_listening_channels()") == []
        assert server.add("t2").id == worker.next()


def test_first_starts_at_once_make_the_queue_once(machine, postgres):
    with ThreadPoolExecutor(4) as starts:
        machines = list(starts.map(machine, [postgres] * 4))

    assert [(machines[0].add("t1").id, "echo", "todo")] == jobs(postgres)


def test_a_role_that_cannot_make_the_queue_is_told_who_can(machine, postgres, postgres_server):
    role, url = postgres_server.new_role(postgres)
    with Journal(postgres, keys=KEY) as journal:
        tables.prepare(journal.annex)
        grant(journal, role, by="operator")

    with pytest.raises(JournalError, match="need the journal's owner"):
        machine(url)


def test_a_queue_of_another_version_stops_the_start(machine, postgres):
    machine()
    query(postgres, "ALTER FUNCTION procrastinate_register_worker_v1 RENAME TO procrastinate_register_worker_v0")

    with pytest.raises(JournalError, match=r"lacks procrastinate_register_worker_v1\. .* migrations in "):
        machine()


def test_charges_to_one_user_queue_for_a_lock_that_a_frozen_process_gives_up(machine, postgres):
    annex = machine().journal.annex
    spend, waits = Spend(annex, ServerSettings()), "SELECT locktype FROM pg_locks WHERE NOT granted"

    with ThreadPoolExecutor(1) as other, annex.transaction("a thread"):
        spend.add(ANN, Usage(), Usage(), runs=1)
        other.submit(spend.add, ANN, Usage(), Usage(), runs=1)
        assert until(lambda: query(postgres, waits), "waiting") == [("advisory",)]

    assert [day.runs for day in spend.days(ANN, 1)] == [2]
