"""The scripted model, the clock and the fixtures that applications test with."""

import os
from datetime import date
from decimal import Decimal

import pytest

from lockgate import Agent, Message, ModelError, ModelRequest, UsageError
from lockgate.testing import Clock, ScriptedModel, call

USER, ASSISTANT = Message("user", "Go"), Message("assistant", "Gone")


def reply(model, *messages):
    return model.complete(ModelRequest(list(messages))).message


def test_a_list_is_indexed_by_the_conversation_and_not_by_the_order_of_calls():
    model = ScriptedModel(["zero", "one", "two"])
    turns = [reply(model, *[USER, ASSISTANT] * n, USER).content for n in (2, 0, 1, 1, 2, 0)]
    assert turns == ["two", "zero", "one", "one", "two", "zero"]


def test_a_conversation_may_grow_in_place():
    model, messages = ScriptedModel(["zero", "one"]), [USER]
    messages += [model.complete(ModelRequest(messages)).message, USER]
    assert model.complete(ModelRequest(messages)).message.content == "one"


def test_one_reply_may_hold_text_and_calls_each_with_its_own_id():
    message = reply(ScriptedModel([["Looking.", call("a"), call("a")]]), USER)
    assert (message.content, [c.id for c in message.tool_calls]) == ("Looking.", ["call_0_0", "call_0_1"])


def test_a_call_takes_any_argument_name_and_rich_values():
    made = call("book", tool_name="x", day=date(2030, 1, 2), price=Decimal("1.10"))
    assert made.args == {"tool_name": "x", "day": "2030-01-02", "price": "1.10"}


def test_streamed_pieces_add_up_to_the_text():
    pieces = []
    ScriptedModel([" Two  words\n"]).complete(ModelRequest([USER], on_text=pieces.append))
    assert pieces == [" Two", "  words", "\n"]


def test_a_bad_script_says_what_to_give():
    with pytest.raises(UsageError, match="Put it in a list"):
        ScriptedModel("Hello")
    with pytest.raises(ModelError, match="The script gave None"):
        reply(ScriptedModel(lambda messages: None), USER)


def test_the_clock_moves_only_when_told():
    clock = Clock(now=100)
    clock.advance(1, minutes=1, hours=1, days=1)
    assert clock() == 100 + 1 + 60 + 3600 + 86400


def test_the_clock_starts_on_a_whole_second(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("time.time", lambda: 1798679706.3052459)  # As microseconds, this rounds up.
        assert Clock()() == 1798679706


def test_the_fixtures_journal_is_the_default_and_is_dated_by_its_clock(lockgate_journal, lockgate_clock):
    lockgate_clock.now = 1_000_000
    run = Agent(ScriptedModel(["Hi."])).run("Go")
    assert {record.time for record in lockgate_journal.records(run.thread)} == {1_000_000}
    assert os.environ["LOCKGATE_HOME"] in lockgate_journal.url
