import pytest

from lockgate.flows import NodeFailed
from lockgate.testing import call

from support.flows import compiled
from support.tool_nodes import as_step, as_tool, calling, problems


@pytest.mark.parametrize(("expression", "result"), [("0.1 + 0.2", "0.3"), ("10 ** -9", "0.000000001")])
def test_a_sum_is_exact_and_written_out_even_in_a_dry_run(drive, expression, result):
    app = drive(compiled(as_step("calculator", "text", "expression")))
    assert app.run(expression).output == app.run(expression, dry_run=True).output == result


def test_a_bad_sum_names_its_node():
    with pytest.raises(NodeFailed, match=r"^n: .*divides by zero"):
        compiled(as_step("calculator", expression="1 / 0")).run()


def test_an_agent_calculates_and_reads_the_clock(drive):
    assert "42" in drive(calling(as_tool("calculator"), call("n", expression="6 * 7"))).run("Go").output
    assert "+09:00" in drive(calling(as_tool("clock", timezone="Asia/Tokyo"), call("n"))).run("Go").output


def test_the_clock_keeps_to_its_zone_which_a_caller_may_tweak():
    app = compiled(as_step("clock", timezone="Asia/Tokyo"))
    assert "+09:00" in app.run().output
    assert "+05:30" in app.run(tweaks={"n": {"timezone": "Asia/Kolkata"}}).output
    assert "Did you mean 'Europe/Paris'" in problems(as_step("clock", timezone="Paris"))
