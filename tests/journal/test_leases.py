"""One writer at a time, within a process. `tests/durability` has the same between processes."""

import threading
import time
from contextlib import closing

import pytest

from lockgate import Journal, JournalError, ThreadBusy
from lockgate.journal import leases
from lockgate.journal.records import Label

from support.stored import count_to, sql


@pytest.fixture
def take(journal):
    count_to(journal, 1)
    return lambda: closing(journal.open("t", journal.user()))


def write(log, text):
    log.append(Label(links=[text]), log.actor("lockgate"))
    log.flush()


def test_a_held_thread_is_busy_for_writers_but_open_to_readers(journal, take):
    with take(), Journal(journal.url) as second:
        with pytest.raises(ThreadBusy, match="'t' is busy"):
            count_to(second, 2)
        assert second.export("t")["state"]["n"] == 1
        count_to(second, 1, thread="another")
    count_to(journal, 2)
    assert journal.export("t")["state"]["n"] == 2


def test_a_holder_on_another_machine_is_waited_for_until_its_lease_lapses(journal, take):
    sql(journal, "UPDATE lockgate_threads SET holder = 'elsewhere 1 2 3', expires = ?", time.time() + 1000)
    with pytest.raises(ThreadBusy):
        take()
    sql(journal, "UPDATE lockgate_threads SET expires = ?", time.time() - 1)
    with take() as log:
        write(log, "mine")
    assert journal.verify().ok


@pytest.mark.parametrize("act", [lambda journal: count_to(journal, 2), lambda j: j.prune("t"), lambda j: j.erase("t")])
def test_a_writer_whose_lease_was_taken_can_add_nothing(journal, take, act):
    with take() as stale:
        stale.lease.drop()
        act(journal)
        stored = sql(journal, "SELECT * FROM lockgate_records"), sql(journal, "SELECT * FROM lockgate_threads")
        with pytest.raises(JournalError, match="another has taken over"):
            write(stale, "late")
    assert (sql(journal, "SELECT * FROM lockgate_records"), sql(journal, "SELECT * FROM lockgate_threads")) == stored
    assert journal.verify().ok


def test_a_lease_is_renewed_while_its_holder_does_nothing(journal, take, monkeypatch):
    renewed, renew = threading.Event(), journal._database.renew
    monkeypatch.setattr(journal._database, "renew", lambda *args: (renew(*args), renewed.set())[0])
    with take() as log:
        first = log.lease.row.expires
        monkeypatch.setattr(leases, "LEASE_SECONDS", 1000)
        assert renewed.wait(60)
        assert sql(journal, "SELECT expires > ? FROM lockgate_threads", first + 900) == [(1,)]


def test_nothing_can_be_written_after_the_thread_is_let_go(take):
    with take() as log:
        pass
    with pytest.raises(JournalError, match="has ended"):
        write(log, "late")


def test_a_late_poll_does_not_reopen_a_closed_journal(journal, take, monkeypatch):
    database, poller = journal._database, threading.current_thread()
    reserved = database.reserved

    def late():
        if threading.current_thread() is poller:
            log.close()
            journal.close()
        return reserved()

    with take() as log:
        monkeypatch.setattr(database, "reserved", late)
        leases._keeper._poll()
        assert database._connection is None
