"""A run that passes from worker to worker is carried out once."""

import pytest

from lockgate.core.errors import JournalError
from lockgate.server.refusals import Gone
from lockgate.server.running import attempt, chores

from support.serving import OPERATOR, says
from support.sites import USER

ELSEWHERE = "another-machine 1 1"


def test_a_worker_that_wakes_after_its_turn_does_nothing(site):
    site.submit("ask", {})
    site.work()
    run = site.submit("ask", command={"resume": "red"})
    frozen = site.claim(run.id)
    site.runs.hand_back(frozen.run, crashed=True)
    site.work()
    site.submit("ask", {})
    site.work()

    frozen.carry_out()

    assert site.values("ask") == {"log": ["red", "after"]}
    assert site.threads.find("t1", USER).status == "interrupted"
    assert (site.runs.find(run.id).status, site.runs.find(run.id).turn) == ("success", 2)


def test_a_run_whose_end_could_not_be_recorded_is_not_run_again(site, monkeypatch):
    end, failures = site.runs.end, [JournalError("The database went away.")]
    monkeypatch.setattr(attempt, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(
        site.runs, "end", lambda *args: (_ for _ in ()).throw(failures.pop()) if failures else end(*args)
    )
    site.submit("echo", {}, modes=["updates"])

    [run] = site.work()

    assert (run.status, failures, site.values("echo")) == ("success", [], {"log": ["echo"]})
    assert [event.name for event in site.events.read(run, 0)] == ["metadata", "updates"]


def test_a_run_on_another_machine_is_rescued_only_once_its_lease_has_lapsed(site, monkeypatch):
    run = site.submit("echo", {})
    site.claim(run.id, ELSEWHERE)

    chores.rescue(site)
    assert site.runs.find(run.id).status == "running"
    monkeypatch.setattr("lockgate.journal.leases.LEASE_SECONDS", -1)
    chores.rescue(site)

    assert (site.runs.find(run.id).status, site.runs.find(run.id).crashes) == ("offered", 1)


def test_a_run_that_keeps_killing_its_workers_is_given_up(site):
    run = site.submit("echo", {})
    for _ in range(attempt.MOST_CRASHES + 1):
        site.runs.hand_back(site.claim(run.id).run, crashed=True)

    [ended] = site.work()

    assert (ended.status, ended.error[0], site.values("echo")) == ("error", "WorkerLost", {})


def test_a_rollback_that_comes_as_the_run_ends_is_still_done(site, monkeypatch):
    run, end = site.submit("echo", {}), site.runs.end

    def cancel_first(*args):
        monkeypatch.setattr(site.runs, "end", end)
        site.runs.cancel(run, "rollback", USER)
        return end(*args)

    monkeypatch.setattr(site.runs, "end", cancel_first)

    assert site.work()[-1].status == "interrupted"
    assert not site.values("echo").get("log")


def test_a_queued_run_of_a_user_who_was_disabled_does_not_run(site):
    site.submit("echo", {})
    site.accounts.change(USER, by=OPERATOR, disabled=True)

    [run] = site.work()

    assert (run.error[0], site.values("echo")) == ("Forbidden", {})


def test_a_queued_answer_counts_only_if_its_sender_could_approve(site, tmp_path):
    site.submit("agent", says("mail someone"))
    site.work()
    [request] = site.journal.pending(by=USER)

    site.submit("agent", command={"resume": {request.id: {"type": "approve"}}})

    assert site.work()[0].error[0] == "Forbidden"
    assert not (tmp_path / "mail").exists()


def test_an_approval_that_expires_is_a_rejection_and_the_run_goes_on(site):
    site.submit("agent", says("mail someone"))
    site.work()
    chores.follow_answers(site)
    assert site.work() == []

    site.journal.clock.advance(25 * 3600)
    chores.follow_answers(site)

    assert len(site.work()) == 1
    assert "nobody answered in time" in site.values("agent")["messages"][-1].content
    assert site.asks.stirred(10) == []


def test_old_events_are_dropped_and_said_to_be_gone(site):
    site.submit("echo", {}, modes=["values"], wants_result=True)
    [run] = site.work()

    site.events.forget_before(run.updated)
    assert (len(site.events.read(run, 1)), site.runs.result_of(run)) == (1, b'{"log":["echo"]}')
    site.events.forget_before(run.updated + 1)

    assert site.runs.result_of(run) is None
    with pytest.raises(Gone, match="no longer kept"):
        site.events.read(run, 1)


def test_nothing_of_a_run_is_stored_in_the_clear_and_all_goes_with_its_thread(site):
    site.submit("echo", {"data": "plain-words"}, modes=["values"], metadata={"note": "plain-words"}, wants_result=True)
    site.work()
    site.submit("echo", {"data": "plain-words"})

    def rows():
        return [
            row for table in ("served", "runs", "events") for row in site.annex.all(f"SELECT * FROM lockgate_{table}")
        ]

    assert len(rows()) == 4
    assert "plain-words" not in repr(rows())
    site.journal.erase("t1", user=USER)
    chores.tidy(site)
    assert rows() == []
