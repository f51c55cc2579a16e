"""Processes that contend for one thread."""

import signal
import time
from types import SimpleNamespace

import pytest

from lockgate import InvalidAnswer, Journal, JournalError, ThreadBusy
from lockgate.journal import leases

from support.drivers import DRIVERS
from support.errand import ONE_MAIL, ONE_NOTE, World, approve, open_journal, run_and_wait, send_input
from support.processes import Child, racing

ROUNDS = 5


@pytest.mark.parametrize("ways", [("resume", "resume"), ("answer", "answer"), ("resume", "answer")], ids="-".join)
def test_a_call_approved_by_two_processes_at_once_runs_once(tmp_path, ways):
    for round in range(ROUNDS):
        folder = tmp_path / str(round)
        with World(folder) as world:
            request = world.agent(ONE_MAIL).run("Go", thread="t", context=world).pending[0]
            with racing(approve, *[(folder, request.id, way) for way in ways]) as children:
                outcomes = [child.receive() for child in children]
            outcomes.remove("done")
            assert isinstance(outcomes[0], InvalidAnswer | ThreadBusy)
            assert world.marks == ["mail"]
            assert [record.kind for record in world.journal.records("t")].count("answered") == 1
            assert world.journal.verify().ok


def test_of_two_inputs_at_once_one_runs_and_the_other_is_told_the_thread_is_busy(tmp_path):
    for round in range(ROUNDS):
        folder = tmp_path / str(round)
        with racing(send_input, (folder, "a", "raise"), (folder, "b", "raise")) as children:
            heard = [child.receive() for child in children]
            winner = heard.index("running")
            assert isinstance(heard[1 - winner], ThreadBusy)
            children[winner].send()
            assert children[winner].receive() == f"re: {'ab'[winner]}"
        with World(folder) as world:
            assert [m.content for m in world.agent([]).get("t").messages] == ["ab"[winner], f"re: {'ab'[winner]}"]


def test_inputs_that_wait_for_the_thread_run_one_after_the_other(tmp_path):
    with racing(send_input, *[(tmp_path, text, "wait") for text in "abc"]) as children:
        assert [child.receive() for child in children] == ["re: a", "re: b", "re: c"]
    with World(tmp_path) as world:
        texts = [message.content for message in world.agent([]).get("t").messages]
        assert sorted(texts[::2]) == ["a", "b", "c"]
        assert texts[1::2] == [f"re: {text}" for text in texts[::2]]
        assert world.journal.verify().ok


def set_lease_clock(monkeypatch, now):
    monkeypatch.setattr(leases, "time", SimpleNamespace(time=lambda: now, sleep=time.sleep))


def test_a_dead_holders_lease_is_taken_before_it_lapses(tmp_path, monkeypatch):
    set_lease_clock(monkeypatch, time.time())
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "in the model") as child, World(tmp_path) as world:
        child.receive()
        agent = world.agent(ONE_NOTE)
        assert [run.orphaned for run in world.journal.runs(status="running")] == [False]
        with pytest.raises(ThreadBusy):
            agent.resume("t", context=world)

        child.signal(signal.SIGKILL)
        assert child.exit_code() == -signal.SIGKILL
        assert [run.thread for run in world.journal.runs(status="orphaned")] == ["t"]
        assert agent.resume("t", context=world).output == "Noted."
        assert world.marks == ["note"]


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("point", ["in the model", "after the effect note"])
def test_a_frozen_holder_that_wakes_after_its_lease_lapsed_is_fenced_off(tmp_path, monkeypatch, driver, point):
    script = [ONE_NOTE[0], *ONE_NOTE]
    with Child(run_and_wait, tmp_path, driver, script, point) as child, World(tmp_path) as world:
        child.receive()
        with world.journal._database.transaction():  # So that it is not frozen while it has the file locked.
            child.signal(signal.SIGSTOP)
        agent = world.agent(script)
        with pytest.raises(ThreadBusy):
            agent.resume("t", context=world)

        set_lease_clock(monkeypatch, time.time() + leases.LEASE_SECONDS + 1)
        run = agent.resume("t", context=world)
        if point == "in the model":
            assert (run.status, world.marks) == ("done", ["note", "note"])
        else:
            assert ([request.kind for request in run.pending], world.marks) == (["unknown_outcome"], ["note"])
        marks, records = world.marks, list(world.journal.records("t"))

        child.signal(signal.SIGCONT)
        child.send()
        error = child.receive()
        assert isinstance(error, JournalError)
        assert "another has taken over" in str(error)
        assert (world.marks, list(world.journal.records("t"))) == (marks, records)
        assert [thread.status for thread in world.journal.threads()] == [run.status]
        assert world.journal.verify().ok


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_stop_from_another_process_ends_a_run_that_is_stuck_in_a_tool(tmp_path, driver):
    with Child(run_and_wait, tmp_path, driver, ONE_NOTE, "before the effect note") as child, World(tmp_path) as world:
        child.receive()
        world.journal.stop("t")
        assert child.receive() == "stopped"
        end = list(world.journal.records("t"))[-1]
        assert (end.body.status, end.actor.name) == ("stopped", f"user:{world.journal.user().id}")
        assert [request.kind for request in world.agent(ONE_NOTE).resume("t").pending] == ["unknown_outcome"]


@pytest.mark.parametrize("driver", DRIVERS)
def test_no_action_starts_after_a_stop_from_another_process(tmp_path, driver):
    with Child(run_and_wait, tmp_path, driver, ONE_NOTE, "in the model") as child, World(tmp_path) as world:
        child.receive()
        world.journal.stop("t")
        child.send()
        assert (child.receive(), world.marks) == ("stopped", [])
        assert (world.agent(ONE_NOTE).resume("t", context=world).status, world.marks) == ("done", ["note"])


def test_processes_that_make_the_journal_and_its_key_at_once_agree_on_both(tmp_path, monkeypatch):
    monkeypatch.delenv("LOCKGATE_KEY")
    for round in range(ROUNDS):
        monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / str(round)))
        with racing(open_journal, *[(None,)] * 3) as children:
            assert [child.receive() for child in children] == ["done"] * 3
        with Journal() as journal:
            assert (journal.verify().ok, len(journal.threads())) == (True, 3)
