"""Threads and processes that contend for a journal in Postgres."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lockgate import Journal
from lockgate.journal import postgres_connection

from support.databases import wait_for
from support.postgres import query

PATIENCE = 60


@contextmanager
def holding(enter):
    """Another thread stays within `enter()` for as long as this one stays within the block."""
    entered, leave = threading.Event(), threading.Event()

    def hold():
        with enter():
            entered.set()
            leave.wait(PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(hold)
        try:
            wait_for(lambda: entered.is_set() or held.done())
            yield
        finally:
            leave.set()
        held.result()


def wait_for_waiters(url, count=1):
    """Return once so many connections wait for a lock."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    wait_for(lambda: query(url, waiting)[0][0] >= count)


def queue_up(parent, url, subject, count, turn, idle):
    """In a `Child`: have many threads wait for one subject."""
    postgres_connection._TURN_SECONDS, postgres_connection._IDLE_SECONDS = turn, idle
    annex = Journal(url).annex

    def enter():
        with annex.transaction(subject):
            parent.recv()

    for _ in range(count):
        threading.Thread(target=enter).start()
    parent.recv()
