from datetime import UTC, datetime

import pytest

from lockgate import Agent, ToolError, UsageError, tool
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.clock import clock


@pytest.mark.parametrize(
    ("default", "args", "told"),
    [
        ("UTC", {}, "2030-07-01T23:30:00+00:00 (Monday, UTC)"),
        ("Europe/Paris", {}, "2030-07-02T01:30:00+02:00 (Tuesday, Europe/Paris)"),
        ("UTC", {"timezone": "america/new york"}, "2030-07-01T19:30:00-04:00 (Monday, America/New_York)"),
        ("UTC", {"timezone": "Tokyo"}, "Did you mean 'Asia/Tokyo'?"),
    ],
)
def test_it_tells_the_journal_s_time_and_labels_nothing(lockgate_clock, default, args, told):
    lockgate_clock.now = datetime(2030, 7, 1, 23, 30, tzinfo=UTC).timestamp()
    note = tool(lambda: None, name="note", effect="write")
    model = ScriptedModel([call("clock", **args), call("note"), "Done."])
    run = Agent(model, tools=[clock(default), note]).run("Go.")
    assert run.messages[2].content.endswith(told)
    assert run.status == "done"
    assert not clock().private


@pytest.mark.parametrize("name", ["", "Europe", "../zone.tab", "zone.tab", "localtime", "a\0", "x" * 9999])
def test_only_a_listed_zone_is_opened(name):
    with pytest.raises(ToolError, match="There is no time zone"):
        clock()(name)
    with pytest.raises(UsageError, match="There is no time zone"):
        clock(name)
