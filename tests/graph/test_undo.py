"""The order in which actions are taken back, and when none is."""

import threading

import pytest
from agent.office import scripted

from lockgate import Happened, Reject, UsageError, tool
from lockgate.gate.scope import current
from lockgate.testing import call


def test_the_action_that_ended_last_is_undone_first(drive):
    undone, has_begun = [], threading.Event()

    @tool(effect="write", undo=lambda name: undone.append(name))
    def put(name: str) -> None:
        has_begun.set()
        log = current.get().run.log
        while name == "slow":
            with log.lock:
                if any(entry.status == "ok" for entry in log.state.entries[""].values()):
                    return
            threading.Event().wait(0.001)

    @tool(effect="read")
    def later() -> None:
        has_begun.wait()
        put("quick")

    agent = drive(scripted([call("put", name="slow"), call("later")], "Done.", tools=[put, later]))
    agent.run("Go", thread="t")
    agent.undo("t")
    assert undone == ["slow", "quick"]


@pytest.mark.parametrize(("answer", "expected"), [(Happened(), ["a"]), (Reject(end=True), [])])
def test_an_unknown_outcome_must_be_answered_first(drive, answer, expected):
    undone = []

    @tool(effect="write", undo=lambda name: undone.append(name))
    def put(name: str) -> None:
        raise ConnectionResetError

    agent = drive(scripted(call("put", name="a"), "Done.", tools=[put]))
    [request] = agent.run("Go", thread="t").pending
    with pytest.raises(UsageError, match="put was cut short"):
        agent.undo("t")
    agent.resume("t", {request.id: answer})
    assert (agent.undo("t").status, undone) == ("done", expected)
