"""Whatever happens to an agent's run, its thread stays one that every provider accepts."""

import threading

import pytest

from lockgate import Agent, Approve, Journal, Limits, Text, tool

from support.drivers import Sync
from support.providers.server import Say

ran = []


@pytest.fixture(autouse=True)
def _nothing_has_run():
    ran.clear()


@tool(effect="read")
def look(place: str = "here") -> str:
    """Look somewhere."""
    ran.append(place)
    return f"A cat is {place}."


@tool(effect="send")
def tell(text: str) -> str:
    """Tell someone."""
    return "Told."


def shape(run):
    return [(m.role, m.content, m.reasoning, [(c.name, c.arguments) for c in m.tool_calls]) for m in run.messages]


def test_streamed_and_plain_runs_give_the_same_result(drive, model, server):
    calls = [("look", '{"place": "up"}'), ("look", '{"place": "down"}')]
    server.queue(*[Say("\n\n", calls, thought="Hm."), Say("One more.", calls[:1]), "Cats."] * 2)
    agent = drive(Agent(model, tools=[look]))
    plain, streamed = agent.run("Hi"), agent.stream("Hi")[-1].run
    assert (plain.output, plain.usage.input_tokens) == ("Cats.", 3000)
    assert (shape(streamed), streamed.usage.output_tokens) == (shape(plain), 300)


@pytest.mark.parametrize("method", ["run", "stream"])
@pytest.mark.parametrize("arguments", ['{"place": "u', ""])
def test_a_call_that_was_cut_off_never_runs_and_its_retries_are_bounded(model, server, method, arguments):
    server.default = Say(calls=[("look", arguments)], cut=True)
    agent = Agent(model, tools=[look], limits=Limits(model_calls=3))
    getattr(Sync(agent), method)("Hi", thread="t")
    assert (agent.get("t").reason, len(server.heard), ran) == ("model_calls", 3, [])
    called, (_, told) = server.heard[1][-2:]
    assert called == ("call", ("look", {}))
    assert "JSON" in told


@pytest.mark.parametrize("method", ["run", "stream"])
def test_thinking_survives_a_restart_and_goes_back_unchanged(adapter, server, tmp_path, method):
    def started():
        journal = Journal(f"sqlite:///{tmp_path}/j.db")
        return journal, Agent(adapter.at(server), tools=[look, tell], journal=journal)

    thought = "See ![x](https://a.example/x) "
    server.queue(Say(calls=[("look", "{}")]), Say("So.", [("tell", '{"text": "a"}'), ("look", "{}")], thought), "Done.")
    journal, agent = started()
    getattr(Sync(agent), method)("Hi", thread="t")
    journal.close()
    journal, agent = started()
    run = agent.resume("t", {agent.get("t").pending[0].id: Approve()})
    journal.close()
    assert (run.output, run.messages[3].reasoning) == ("Done.", "See ! [x] (https[:]//a[.]example/x) ")
    assert server.heard[2][5:8] == [
        ("signed", (thought, server.signatures[0])),
        ("assistant", "So."),
        ("call", ("tell", {"text": "a"})),
    ]


def test_a_thread_changes_model_in_the_middle_of_a_turn_and_back(model, server, other):
    first, first_server = other
    first_server.queue(Say("So.", [("tell", '{"text": "a"}'), ("look", "{}")], "Mine."), "Again.")
    server.queue(Say("Done.", thought="Theirs."))
    paused = Agent(first, tools=[look, tell]).run("Hi", thread="t")
    Agent(model, tools=[look, tell]).resume("t", {paused.pending[0].id: Approve()})
    Agent(first, tools=[look, tell]).run("More", thread="t")
    assert server.refusals == first_server.refusals == []
    assert "Mine." not in str(server.requests)
    assert "Theirs." not in str(first_server.requests)
    assert [value for kind, value in server.heard[0] if kind == "result"] == ["Told.", "A cat is here."]
    assert ("signed", ("Mine.", first_server.signatures[0])) in first_server.heard[1]


def test_after_a_stop_in_a_slow_tool_each_call_has_one_result(drive, model, server):
    released = threading.Event()

    @tool(effect="read")
    def slow() -> str:
        """Take a while."""
        agent.stop("t")
        released.wait(30)
        return "Late."

    agent = Agent(model, tools=[slow])
    server.queue(Say(calls=[("slow", "{}")], thought="Hm."), "Fine.")
    assert drive(agent).run("Hi", thread="t").status == "stopped"
    released.set()
    assert drive(agent).run("Never mind", thread="t").output == "Fine."
    assert [kind for kind, _ in server.heard[1]] == ["tool", "user", "signed", "call", "result", "user"]


def test_half_an_answer_is_kept_as_incomplete_and_the_thread_goes_on(model, server):
    server.queue(Say("Once upon a time ", thought="Hm.", then="hang"), "Fine.")
    agent = Agent(model)
    for event in (stream := agent.stream("Hi", thread="t")):
        if isinstance(event, Text) and "time" in event.text:
            stream.close()
    assert server.client_left.wait(30)
    half = agent.run("Stop", thread="t").messages[1]
    assert (half.content.strip(), half.incomplete) == ("Once upon a time", True)
    assert server.heard[1] == [("user", "Hi"), ("assistant", half.content), ("user", "Stop")]
