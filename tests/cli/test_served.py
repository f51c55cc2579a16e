"""The commands on a journal that a server uses. The test is the server's worker."""

import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from lockgate import Journal, User
from lockgate.cli import stop
from lockgate.server.running import chores, crons

from support.serving import OPERATOR, says
from support.sites import USER, Bench

WITHOUT_THE_EXTRA = """
import sys
names = "argon2 cronsim fastapi httptools joserfc orjson prometheus_client dotenv uvicorn uvloop watchfiles starlette"
sys.modules.update(dict.fromkeys(names.split()))
from lockgate.cli import main
print([main(line.split()) for line in sys.argv[1:]])
"""


@pytest.fixture
def site(journal, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVED_DIR", str(tmp_path))
    return Bench(journal)


def delayed(site, thread):
    run = site.submit("echo", {}, thread=thread)
    site.annex.run("UPDATE lockgate_runs SET status = 'waiting', due = due + 3600 WHERE id = ?", run.id)


def schedule(site, **fields):
    now = site.journal.clock()
    crons.add(site, crons.Cron(str(uuid.uuid4()), USER, "echo", "0 9 * * *", now, now, {}, {}, **fields))


def ask(site, text):
    site.submit("agent", says(text))
    site.work()


@pytest.mark.parametrize("line", ["stop t1 --user u1", "stop --all --user u1", "stop --all --everyone"])
def test_a_stop_cancels_queued_and_delayed_runs_and_counts_them(sh, site, line):
    site.submit("echo", {})
    site.submit("echo", {})
    delayed(site, "t1")

    assert sh(line) == (0, "Cancelled 3 queued runs in thread t1 of u1.\n", "")
    assert (site.runs.count_open(USER), site.work()) == (0, [])
    assert sh("stop t1 --user u1") == (0, "Nothing is running in thread t1 of u1. It has yet to run.\n", "")


def test_a_stop_leaves_other_threads_and_other_users_queues(sh, site):
    site.submit("echo", {})
    site.submit("echo", {}, thread="t2")

    assert sh("stop --all") == (0, "", "Nothing is running or paused for kim.\n")
    assert [one["cancelled"] for one in sh("stop t1 --user u1 --json").json] == [1]
    assert [run.place.name for run in site.work()] == ["t2"]


def test_a_run_that_a_worker_has_claimed_and_not_begun_never_begins(sh, site, tmp_path):
    attempt = site.claim(site.submit("agent", says("note one")).id)

    assert sh("stop --all --everyone").out == "Cancelled 1 queued run in thread t1 of u1.\n"
    attempt.carry_out()
    assert (site.runs.find(attempt.run.id).status, (tmp_path / "notes").exists()) == ("interrupted", False)


def test_a_run_that_begins_after_the_stop_is_not_taken_for_a_frozen_one(site, journal, monkeypatch):
    ask(site, "mail ana@example.com")
    stop_it, held = journal.stop, []

    def stop_and_begin_another(thread, **who):
        stop_it(thread, **who)
        ask(site, "mail lee@example.com")
        held.extend(journal.pending(by=USER))

    monkeypatch.setattr(journal, "stop", stop_and_begin_another)
    [stopped] = stop.stop_runs(journal, USER, OPERATOR)

    assert (stopped.was, stopped.status, stopped.error, len(held)) == ("paused", "stopped", None, 1)


def test_schedules_that_will_fire_again_are_mentioned(sh, site):
    site.threads.create("t1", USER, {})
    for fields in ({}, {"thread": "t1"}, {"enabled": False}):
        schedule(site, **fields)

    assert "2 schedules will still start runs, next at" in sh("stop --all --everyone").err
    assert "1 schedule will still start runs" in sh("stop t1 --user u1").err
    assert "schedule" not in sh("stop --all").err
    site.accounts.change(USER, by=OPERATOR, disabled=True)
    assert "schedule" not in sh("stop --all --everyone").err


def test_disabling_a_user_stops_their_runs(sh, site, journal):
    ask(site, "mail ana@example.com")
    delayed(site, "t2")
    assert sh("users set u1 --daily-cost 1").err == ""

    outcome = sh("users set u1 --disable --json")

    assert outcome.err == "Cancelled 1 queued run in thread t2 of u1.\nStopped thread t1 of u1, which was paused.\n"
    assert (outcome.json["disabled"], site.runs.count_open(USER), journal.pending(by=USER)) == (True, 0, [])


def test_an_answer_says_that_the_server_goes_on_and_it_does(sh, site, journal, tmp_path):
    ask(site, "mail ana@example.com")
    assert "--resume" not in sh("approvals list --user u1").err

    said = sh(f"approvals approve {journal.pending(by=USER)[0].id} --user u1").out
    chores.follow_answers(site)
    site.work()

    assert ("The server takes up the answer" in said, "resume" in said) == (True, False)
    assert (tmp_path / "mail").read_text() == "ana@example.com\n"
    assert "Nothing runs until the thread is resumed" in sh(f"approvals approve {sh.pause()['id']}").out


def test_a_user_has_the_roles_of_their_account_while_it_is_enabled(sh, site):
    site.accounts.add(sam := User("sam", ["approver", "support"]), by=OPERATOR)
    ask(site, "refund 17")

    assert [request["tool"] for request in sh("approvals list --user sam --json").json] == ["refund"]
    assert "add --user ID" in sh("approvals list").err
    site.accounts.change(sam, by=OPERATOR, disabled=True)
    assert sh("approvals list --user sam").err == "Nothing waits for sam.\n"


def test_without_the_extra_only_the_queue_is_out_of_reach(site, journal):
    ask(site, "mail ana@example.com")
    site.submit("agent", says("Hello"))
    schedule(site)
    lines = ["approvals list --user u1", "stop --all", "stop --all --everyone", "doctor --help"]

    done = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA, *lines], capture_output=True, text=True)

    assert done.stdout.splitlines()[-1] == "[0, 0, 1, 0]"
    assert "Cancelling a server's runs needs the package" in done.stderr
    assert journal.pending(by=USER) == []


@pytest.mark.postgres
def test_a_queue_in_postgres_is_cancelled_too(postgres):
    with Journal(postgres) as journal:
        assert stop.stop_runs(journal, None, OPERATOR) == []
        with closing(Bench(journal)) as site:
            for thread in ("t1", "t1", "t2"):
                site.submit("echo", {}, thread=thread)
            assert [one.cancelled for one in stop.stop_runs(journal, USER, OPERATOR)] == [2, 1]
            assert site.work() == []
