"""`lockgate stop` and Ctrl-C end runs in other processes."""

import json
import os
import signal
from contextlib import contextmanager

import pytest
from cli.shell import _run

from support.processes import Child
from support.sandbox import is_locked
from support.stuck import until

APP = """
import fcntl, time
KEY = os.environ["LOCKGATE_KEY"]

def hang():
    fcntl.flock(os.open("lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)
    time.sleep(300)

def stuck(isolate):
    slow = tool(lambda: hang(), name="slow", effect="write", isolate=isolate)
    return Agent(ScriptedModel([call("slow"), "Done."]), tools=[slow])

here, apart = stuck(False), stuck(True)
"""


@contextmanager
def running(sh, agent):
    """Gives the process of a run that is stuck. It prints to the file `out`."""
    sh.app(APP)
    streams = [os.devnull, sh.folder / "out", os.devnull]
    with Child(_run, sh.folder, ["run", f"app.py:{agent}", "Go", "--thread", "t", "--json"], streams) as process:
        until(lambda: is_locked(sh.folder / "lock"))
        yield process


def statuses(journal):
    return sorted((run.owner.id, run.status) for run in journal.runs())


@pytest.mark.parametrize(("agent", "how"), [("here", "--all"), ("apart", "t"), ("here", "Ctrl-C"), ("apart", "Ctrl-C")])
def test_a_run_in_another_process_ends_while_its_tool_is_stuck(sh, agent, how):
    with running(sh, agent) as process:
        if how == "Ctrl-C":
            process.signal(signal.SIGINT)
        else:
            assert sh(f"stop {how}") == (0, "Stopped thread t of kim, which was running.\n", "")
        code = process.receive()
    run = json.loads((sh.folder / "out").read_text())
    assert (code, run["status"]) == (130 if how == "Ctrl-C" else 1, "stopped")
    assert "Its outcome is unknown" in run["messages"][-1]["content"]
    assert not is_locked(sh.folder / "lock")


def test_a_process_that_does_not_answer_is_reported_and_stops_when_it_wakes(sh, journal):
    with running(sh, "here") as process:
        process.signal(signal.SIGSTOP)
        outcome = sh("stop t --json")
        process.signal(signal.SIGCONT)
        process.receive()
    assert (outcome.code, outcome.json[0]["status"], "has not answered" in outcome.error) == (1, "running", True)
    assert statuses(journal) == [("kim", "stopped")]


def test_all_means_ones_own_runs_unless_the_operator_says_everyones(sh, journal):
    sh.pause()
    sh.pause("--user ana")
    [stopped] = sh("stop --all --json").json
    assert (stopped["thread"], stopped["owner"], stopped["was"], stopped["status"]) == (
        ("t", "kim", "paused", "stopped")
    )
    assert statuses(journal) == [("ana", "paused"), ("kim", "stopped")]
    assert sh("stop --all") == (0, "", "Nothing is running or paused for kim.\n")
    assert sh("stop --all --everyone").out == "Stopped thread t of ana, which was paused.\n"
    assert (statuses(journal)[0], journal.pending(by="ana"), sh.sent) == (("ana", "stopped"), [], [])
    assert list(journal.notes())[-1].actor.name == "user:kim"


def test_a_thread_that_is_finished_is_left_alone_and_anothers_is_not_found(sh):
    sh("run app.py:echo Hi --thread t")
    assert sh("stop t") == (0, "Nothing is running in thread t of kim. Its latest run is done.\n", "")
    assert sh("stop t --user ana").error.startswith("User 'ana' has no thread 't'.")


@pytest.mark.parametrize("line", ["stop", "stop t --all", "stop --everyone", "stop t --everyone"])
def test_an_unclear_target_stops_nothing(sh, line):
    assert sh(line).code == 2
