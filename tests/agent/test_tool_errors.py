import pytest
from agent.office import MAIL, approve_all, asked, results, scripted

from lockgate import To, ToolError, tool
from lockgate.testing import call


@tool(effect="read")
def price(item: str) -> int:
    if item == "?":
        raise ToolError("Name an item: tea or milk.")
    return {"tea": 3}[item]


def test_a_failure_says_what_went_wrong_and_what_to_do(drive):
    run = drive(scripted(*(call("price", item=item) for item in ("te", "?", "tea")), "3", tools=[price])).run("Go")
    assert results(run) == [
        "price failed (KeyError: 'te'). Correct the arguments if they were the cause. "
        "Otherwise try another way, or tell the user.",
        "Name an item: tea or milk.",
        "3",
    ]


@pytest.mark.parametrize("goes_on", [True, False])
def test_it_reads_the_same_after_a_pause_or_new_input(office, goes_on):
    plain = results(scripted(call("price", item="te"), "Oh.", tools=[price]).run("Go"))[0]
    agent = office.agent([call("price", item="te"), MAIL], "Oh.", tools=[price])
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run)) if goes_on else agent.run("Stop", thread=run.thread)
    assert results(run)[0] == plain


def test_a_corrected_call_is_a_new_one_that_is_validated_and_asks_again():
    sent = []

    @tool(effect="send")
    def send(to: To[str]) -> None:
        if "@" not in to:
            raise ValueError("no such mailbox")
        sent.append(to)

    agent = scripted(call("send", to="x"), call("send", to=5), call("send", to="y@example.com"), "Sent.", tools=[send])
    first = agent.run("Go")
    run = agent.resume(first.thread, approve_all(first))
    assert (asked(run), run.pending[0].args, sent) == ([("approval", "send")], {"to": "y@example.com"}, [])
    run = agent.resume(run.thread, approve_all(run))
    assert "It may have done part of its work" in results(run)[0]
    assert "are invalid" in results(run)[1]
    assert sent == ["y@example.com"]
