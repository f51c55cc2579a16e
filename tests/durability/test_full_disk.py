"""The system refuses the journal's writes, as it does on a full disk."""

import pytest

from lockgate import JournalError

from support.drivers import DRIVERS
from support.errand import ONE_NOTE, World, history, run_out_of_space
from support.processes import Child


def fill_up(folder, driver, point):
    with Child(run_out_of_space, folder, driver, point) as child:
        outcome = child.receive()
        assert child.exit_code() == 0
    return outcome


@pytest.fixture
def whole(tmp_path):
    """The records of a run with room to spare, and its history."""
    with World(tmp_path / "whole") as world:
        run = world.see_through(world.agent(ONE_NOTE))
        return list(world.journal.records("t")), history(run)


def intent_in(records):
    return next(record.seq for record in records if record.kind == "intent" and record.body.name == "note")


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_tool_whose_intent_cannot_be_written_does_not_run(tmp_path, whole, driver):
    error, passed = fill_up(tmp_path, driver, f"before record {intent_in(whole[0])}")
    assert isinstance(error, JournalError)
    assert "disk is full" in str(error)
    assert "\n" not in str(error)
    assert "before the effect note" not in passed
    with World(tmp_path) as world:
        run = world.agent(ONE_NOTE).resume("t", context=world)
        assert (history(run), world.marks) == (whole[1], ["note"])


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_result_that_cannot_be_written_is_an_unknown_outcome(tmp_path, driver):
    error, _ = fill_up(tmp_path, driver, "after the effect note")
    assert isinstance(error, JournalError)
    with World(tmp_path) as world:
        run = world.agent(ONE_NOTE).resume("t", context=world)
        assert [(request.kind, request.tool) for request in run.pending] == [("unknown_outcome", "note")]
        assert world.marks == ["note"]


def test_a_disk_that_fills_at_any_record_loses_nothing_that_was_recorded(tmp_path, whole):
    records, messages = whole
    for record in records:
        folder = tmp_path / str(record.seq)
        error, passed = fill_up(folder, "sync", f"before record {record.seq}")
        assert isinstance(error, JournalError), record
        with World(folder) as world:
            audit = world.journal.verify()
            assert (audit.ok, audit.records) == (True, sum(point.startswith("after record") for point in passed))
            assert (history(world.see_through(world.agent(ONE_NOTE))), world.marks) == (messages, ["note"])
