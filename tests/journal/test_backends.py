"""What every backend must do."""

import os
import signal
import time
from types import SimpleNamespace

import pytest

from lockgate import Approve, InvalidAnswer, Journal, JournalError, ThreadBusy
from lockgate.core.errors import Tampered, WrongKey
from lockgate.journal import leases

from support.errand import ERRAND, ONE_MAIL, ONE_NOTE, World, approve, run_and_wait, send_input, take_rations
from support.postgres import query
from support.processes import Child, racing
from support.stored import count_to, sql

NEW_KEY = "a new key, of at least thirty-two characters"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], autouse=True)
def url(request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path / 'journal.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres")
    monkeypatch.setenv("WORLD_JOURNAL", url)
    return url


@pytest.fixture
def world(url, tmp_path):
    with World(tmp_path) as world:
        yield world


def test_an_agent_with_approvals_does_each_thing_once(world, drive):
    assert world.see_through(drive(world.agent(ERRAND))).output == "All done."
    assert sorted(mark.split()[0] for mark in world.marks) == ["charge", "copy", "mail", "note", "receipt"]
    assert [(info.id, info.status) for info in world.journal.threads()] == [("t", "done")]
    assert world.journal.verify(world.journal.head()).ok


def test_a_call_approved_by_two_processes_at_once_runs_once(world, tmp_path):
    world.agent(ONE_MAIL).run("Go", thread="t", context=world)
    [request] = world.journal.pending()
    with racing(approve, *[(tmp_path, request.id, "answer")] * 2) as children:
        outcomes = [child.receive() for child in children]
    outcomes.remove("done")
    assert isinstance(outcomes[0], InvalidAnswer)
    assert world.marks == ["mail"]
    assert world.journal.verify().ok


def test_of_two_writers_one_is_told_that_the_thread_is_busy(tmp_path):
    with racing(send_input, (tmp_path, "a", "raise"), (tmp_path, "b", "raise")) as children:
        heard = [child.receive() for child in children]
    heard.remove("running")
    assert isinstance(heard[0], ThreadBusy)


def test_a_writer_whose_lease_lapsed_is_fenced_off(world, tmp_path, monkeypatch):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "in the model") as child:
        child.receive()
        with pytest.raises(ThreadBusy):
            world.agent(ONE_NOTE).resume("t", context=world)
        monkeypatch.setattr(leases, "time", SimpleNamespace(time=lambda: time.time() + 60, sleep=time.sleep))
        assert world.agent(ONE_NOTE).resume("t", context=world).output == "Noted."
        records = list(world.journal.records("t"))
        child.send()
        error = child.receive()
    assert isinstance(error, JournalError)
    assert "another has taken over" in str(error)
    assert (world.marks, list(world.journal.records("t"))) == (["note"], records)


def test_a_run_killed_in_an_action_resumes_and_does_not_repeat_it(world, tmp_path):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "after the effect note") as child:
        child.receive()
        child.signal(signal.SIGKILL)
        child.exit_code()
    assert [run.thread for run in world.journal.runs(status="orphaned")] == ["t"]
    run = world.agent(ONE_NOTE).resume("t", context=world)
    assert ([request.kind for request in run.pending], world.marks) == (["unknown_outcome"], ["note"])


def test_a_stop_reaches_another_process(world, tmp_path):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "in the model") as child:
        child.receive()
        world.journal.stop("t")
        assert child.receive() == "stopped"


def test_processes_that_start_at_once_share_a_quota_and_leave_no_gaps(tmp_path):
    with racing(take_rations, *[(tmp_path, name) for name in "abcd"]) as children:
        assert [child.receive() for child in children] == ["done"] * 4
    with World(tmp_path) as world:
        assert world.marks == ["ration"] * 5
        assert [note.body.event for note in world.journal.notes()].count("asked") == 12
        report = world.journal.verify()
        assert (report.problems, report.threads) == ([], 12)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE lockgate_records SET actor = 'user:eve' WHERE id = 4294967298",
        "DELETE FROM lockgate_records WHERE id = (SELECT max(id) FROM lockgate_records)",
        "UPDATE lockgate_threads SET status = 'done'",
    ],
)
def test_tampering_is_found(world, url, change):
    [request] = world.agent(ONE_MAIL).run("Go", thread="t", context=world).pending
    sql(world.journal, change) if url.startswith("sqlite") else query(url, change)
    assert [problem.thread for problem in world.journal.verify().problems] == ["t"]
    with pytest.raises(Tampered):
        world.agent(ONE_MAIL).resume("t", {request.id: Approve()}, context=world)
    assert world.marks == []


def test_a_long_thread_is_pruned_and_erased(world):
    journal = world.journal
    graph, config = count_to(journal, 600, line="a line")
    journal.prune("t")
    assert len(graph.get_state(config).values["lines"]) == 600
    assert len(list(graph.get_state_history(config))) == 1
    journal.erase("t")
    assert (journal.threads(), [info.id for info in journal.threads(status="erased")]) == ([], ["t"])
    assert set(journal._database.wrapping(1)[1]) == {0}
    count_to(journal, 1)
    assert graph.get_state(config).values["n"] == 1
    assert journal.verify().ok


def test_idle_threads_are_pruned_once(world, monkeypatch):
    count_to(world.journal, 3)
    world.journal.clock = lambda: time.time() + 3 * 86400
    monkeypatch.setenv("LOCKGATE_RETENTION_PRUNE_AFTER_DAYS", "1")
    assert [len(world.journal.retain().pruned) for _ in range(2)] == [1, 0]


def test_secrets_are_set_replaced_and_removed(world):
    vault, user = world.journal.vault, world.journal.user()
    for value in ("the first value", "the second value"):
        vault.set("smtp", value)
        assert vault.value_for("smtp", user, "mail") == value
    vault.remove("smtp")
    assert vault.list() == ()


def test_a_rotated_journal_opens_with_the_new_key_alone(world, url):
    count_to(world.journal, 3)
    with Journal(url, keys=[os.environ["LOCKGATE_KEY"], NEW_KEY]) as other:
        other.rotate_key(NEW_KEY, by="ops")
    with pytest.raises(WrongKey):
        count_to(world.journal, 1, thread="under the old key")
    with Journal(url, keys=NEW_KEY) as rotated:
        assert rotated.export("t", user=world.journal.user())["state"]["n"] == 3
        assert rotated.verify().ok


def test_a_closed_connection_is_made_anew_in_the_middle_of_a_run(world):
    world.hook = lambda point: world.journal.close()
    assert world.agent(ONE_NOTE).run("Go", context=world).output == "Noted."
