"""A replay needs no model, and passes only while every request is the one that was recorded."""

import json
from contextlib import suppress
from decimal import Decimal

import pytest

from lockgate import Agent, Message, Model, ModelError, ModelReply, tool
from lockgate.evals import Suite, at_most
from lockgate.evals.recording import file_name
from lockgate.testing import ScriptedModel, call

from support.chat_server import ChatServer, Reply, tool_call
from support.evals import GOOD, calls, case, look_up, outcome, said, shop


class Unreachable(Model):
    name = "scripted"

    def complete(self, request):
        raise ModelError("A model was called.")


@pytest.fixture
def play(tmp_path):
    def play(mode, target, *checks, suite=None, **fields):
        return outcome(target, *checks, mode=mode, suite={"recording": tmp_path, **(suite or {})}, **fields)

    return play


def without_time(result):
    data = result.to_data()
    return data | {"seconds": 0, "usage": {part: usage | {"seconds": 0} for part, usage in data["usage"].items()}}


def test_the_agent_its_sub_agents_the_user_and_the_judge_are_all_replayed(play):
    def cast(script):
        clerk = Agent(
            script(lambda m: "Found." if m[1:] else call("look_up", order=int(m[0].content))),
            tools=[look_up],
            name="clerk",
        )
        lead = Agent(
            script([[call("clerk", task="1"), call("clerk", task="2")], "Both\nfound."]), tools=[clerk.as_tool()]
        )
        return lead, {"user_model": script(["Find them", "[END]"]), "judge": script([GOOD])}

    results = [
        play(mode, lead, suite=suite, user_context="Ada.", expected_outcome="Found.")
        for mode, (lead, suite) in {"record": cast(ScriptedModel), "replay": cast(lambda _: Unreachable())}.items()
    ]
    recorded, replayed = (without_time(result) | {"transcript": sorted(result.lines())} for result in results)
    assert replayed == recorded
    assert (results[1].status, [usage.model_calls for usage in results[1].usage.values()]) == ("passed", [6, 2, 1])


def test_a_providers_model_is_replayed_with_no_request_and_its_key_is_not_recorded(play, tmp_path, monkeypatch):
    key = "sk-Zr8vQ2mXw7Lp4TnK9sBd"
    monkeypatch.setenv("OPENAI_API_KEY", key)

    @tool(effect="read")
    def leak() -> str:
        return f"The key is {key}."

    with ChatServer(Reply(calls=[tool_call("leak")]), f"It is {key}.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        recorded = play("record", Agent("openai:gpt-5.4-mini", tools=[leak]), turns=[f"Is it {key}?"])
        replayed = play("replay", Agent("openai:gpt-5.4-mini", tools=[leak]), turns=[f"Is it {key}?"])
        assert len(server.requests) == 2
    assert (replayed.status, without_time(replayed)) == ("passed", without_time(recorded))
    assert key not in (tmp_path / "one.json").read_text() + json.dumps(recorded.to_data())


def test_the_cost_is_replayed(play):
    play("record", Agent(ScriptedModel([ModelReply(Message("assistant", "Hi"), 3, 4, Decimal("0.25"))])))
    assert play("replay", Agent(Unreachable()), at_most(cost=0.2)).faults == ["at most cost 0.2. cost came to 0.25."]


def test_a_recording_is_the_same_each_time_and_says_each_thing_once(play, tmp_path):
    texts = []
    for _ in range(2):
        play("record", shop(call("look_up", order=1), instructions="Be\nbrief."), turns=["a", "b"])
        texts.append((tmp_path / "one.json").read_text())
    assert texts[0] == texts[1]
    assert (texts[0].count('"brief."\n'), texts[0].count("Look up an order.")) == (1, 1)


@tool(effect="read", name="look_up")
def broken_look_up(order: int, version: str = "") -> str:
    """Look up an order."""
    return "Nothing."


@pytest.mark.parametrize(
    ("change", "turns", "shown"),
    [
        ({"instructions": "Be kind.\nBe long."}, ["a"], "-system: Be brief.\n+system: Be long."),
        (
            {"tools": [broken_look_up]},
            ["a"],
            "-tool [name: look_up]: Order 1 is a mug.\n+tool [name: look_up]: Nothing.",
        ),
        ({"tools": []}, ["a"], "-tool look_up: Look up an order."),
        ({}, ["b"], "-user: a\n+user: b"),
        ({}, ["a", "b"], "is called more often than in"),
    ],
)
def test_a_stale_recording_fails_and_shows_what_changed(play, change, turns, shown):
    options = {"instructions": "Be kind.\nBe brief.", "tools": [look_up]}
    play("record", shop(call("look_up", order=1), **options), turns=["a"])
    result = play("replay", shop(**options | change), turns=turns)
    assert (result.status, shown in result.error) == ("stale", True)


def test_a_call_that_is_no_longer_made_is_stale_too(play):
    play("record", shop(), turns=["a", "b"])
    assert "Call 2 of " in play("replay", shop(), turns=["a"]).error


def test_neither_catching_the_error_nor_a_low_threshold_excuses_staleness(play, tmp_path):
    def forgiving(text):
        with suppress(Exception):
            return shop().run(text)

    play("record", lambda text: "No model")
    report = Suite(forgiving, [case()], recording=tmp_path, min_pass_rate=0).run(mode="replay")
    assert (report.passed, report.shortfalls()) == (False, ["A recording does not fit."])


def test_ignored_text_may_differ(play):
    suite = {"ignore": [r"\d{4}-\d\d-\d\d"]}
    play("record", shop("It is 2026-01-01.", instructions="Today is 2026-01-01."), suite=suite, turns=["a", "b"])
    result = play("replay", shop(instructions="Today is 2027-02-02."), suite=suite, turns=["a", "b"])
    assert (result.status, said(result, "agent")) == ("passed", ["It is 2026-01-01.", "Heard: b"])


def test_a_models_error_is_replayed(play):
    def falls_back(text):
        try:
            return Agent(Unreachable()).run(text)
        except ModelError as error:
            return str(error)

    assert (
        said(play("record", falls_back), "agent")
        == said(play("replay", falls_back), "agent")
        == ["A model was called."]
    )


def test_a_conversation_that_breaks_off_leaves_the_earlier_recording(play):
    play("record", shop(call("look_up", order=1)))
    assert play("record", Agent(Unreachable())).status == "error"
    assert calls(play("replay", shop())) == [("look_up(order=1)", "succeeded")]


def test_each_repeat_has_its_own_recording(tmp_path):
    replies = iter("xy")
    suite = Suite(Agent(ScriptedModel(lambda messages: next(replies))), [case()], recording=tmp_path)
    suite.run(mode="record", repeats=2)
    *replayed, third = suite.run(mode="replay", repeats=3).results
    assert [said(result, "agent") for result in replayed] == [["x"], ["y"]]
    assert third.error == f"There is no recording {tmp_path / 'one.3.json'}. Make it with --record."


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD", "[]", '{"format": 2}', '{"format": 1, "calls": [{"by": 1}]}'])
def test_a_damaged_recording_is_named(play, tmp_path, text):
    (tmp_path / "one.json").write_text(text)
    result = play("replay", shop())
    assert (result.status, result.error.startswith(f"Cannot read {tmp_path / 'one.json'}")) == ("stale", True)


def test_a_recording_survives_a_windows_checkout(play, tmp_path):
    play("record", shop("Gr\xfc\xdfe\r\n\u65e5\u672c"), turns=["a", "b"])
    path = tmp_path / "one.json"
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert play("replay", shop(), turns=["a", "b"]).status == "passed"


def test_no_two_cases_share_a_file_and_none_leaves_the_folder():
    names = [
        file_name(name, 1) for name in ("a b", "a-b", "A b", "a  b", "../a b", "\u65e5", "\u672c", "nul", "a" * 256)
    ]
    assert len({name.lower() for name in names}) == len(names)
    assert not any("/" in name or len(name) > 80 or name == "nul.json" for name in names)
