"""A worker that stalls at a chosen moment, while its run or its thread goes to another."""

from contextlib import closing

import pytest

from lockgate import Journal
from lockgate.server.running import attempt, calls, chores

from support.postgres import query
from support.serving import KEY
from support.sites import USER, Bench

pytestmark = pytest.mark.postgres


@pytest.fixture
def site(postgres, monkeypatch):
    monkeypatch.setattr(attempt, "_RETRY_SECONDS", 0)
    with closing(Bench(Journal(postgres, keys=KEY))) as site:
        yield site


@pytest.fixture
def stall(postgres, monkeypatch):
    """The next attempt stalls once it has read its thread. Its lease lapses, and `meanwhile` is called."""

    def arrange(meanwhile):
        prepare = calls.prepare

        def late(*args, **options):
            monkeypatch.setattr(calls, "prepare", prepare)
            call = prepare(*args, **options)
            query(postgres, "UPDATE lockgate_threads SET expires = 0; UPDATE lockgate_runs SET updated = 0")
            meanwhile()
            return call

        monkeypatch.setattr(calls, "prepare", late)

    return arrange


def test_a_run_that_another_has_finished_is_counted_once_and_not_reported_as_failed(site, stall, monkeypatch):
    monkeypatch.setattr(attempt.log, "error", lambda *said, **_: pytest.fail(str(said)))
    run = site.submit("echo", {})
    stall(lambda: (chores.rescue(site), site.work()))

    site.claim(run.id).carry_out()

    assert (site.runs.find(run.id).status, site.runs.find(run.id).turn) == ("success", 2)
    assert site.values("echo") == {"log": ["echo"]}
    assert [day.runs for day in site.spend.days(USER, 1)] == [1]


def test_a_run_whose_thread_was_only_borrowed_goes_on_in_the_same_turn(site, stall):
    site.submit("echo", {})
    stall(lambda: site.journal.open("t1", USER, create=True).close())

    [run] = site.work()

    assert (run.status, run.turn, site.values("echo")) == ("success", 1, {"log": ["echo"]})
