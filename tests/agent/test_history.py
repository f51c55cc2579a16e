import pytest
from agent.office import INBOX, NOTE, asked, results, scripted

from lockgate import (
    START,
    Agent,
    Limits,
    Message,
    MessagesState,
    ModelError,
    StateGraph,
    Summary,
    Text,
    UsageError,
    Window,
    tool,
)
from lockgate.testing import ScriptedModel, call


class Worker:
    """A model that makes one call, then two at once, and then answers, in each turn. It keeps what it was shown."""

    def __init__(self):
        self.shown = []

    def __call__(self, messages):
        self.shown.append(messages)
        n = len(self.shown)
        return ["Done.", call("look", n=n), [call("look", n=n), call("look", n=-n)]][n % 3]


@tool(effect="read")
def look(n: int) -> str:
    return "word " * 20


class Shown:
    def __init__(self, messages):
        self.messages = messages


@pytest.mark.parametrize(
    "window", [*(Window(messages=n) for n in range(1, 9)), *(Window(tokens=n) for n in (1, 40, 90, 200))]
)
def test_a_call_and_its_results_stay_or_go_together_at_every_size(window):
    worker = Worker()
    agent = scripted(worker, tools=[look], history=window, instructions="Work.")
    for turn in range(3):
        run = agent.run(f"Task {turn}", thread="t")
    assert len(run.messages) == 21
    for index, shown in enumerate(worker.shown):
        results(Shown(shown))
        assert [message.role for message in shown[:2]] == ["system", "user"]
        assert f"Task {index // 3}" in [message.content for message in shown]
        assert window.messages is None or len(shown) - 2 <= max(window.messages, 3)
    assert len(worker.shown[-1]) < 21
    assert worker.shown[-1][-1] == run.messages[-2]


def test_a_window_shows_as_much_as_fits():
    seen = []
    agent = scripted(lambda messages: seen.append([m.content for m in messages]) or "ok", history=Window(messages=3))
    for text in "abc":
        agent.run(text, thread="t")
    assert seen == [["a"], ["a", "ok", "b"], ["b", "ok", "c"]]


@pytest.mark.parametrize("history", [Window(messages=1), Summary(tokens=8, model=ScriptedModel(["All fine."]))])
def test_what_has_left_the_view_still_taints(office, history):
    replies = iter([INBOX, "Read.", NOTE])
    seen = []
    agent = office.agent(lambda messages: seen.append(messages) or next(replies), history=history)
    agent.run("Read my mail", thread="t")
    assert asked(agent.run("Make a note", thread="t")) == [("approval", "note")]
    assert "forward" not in repr(seen[-1])


def summing(calls):
    def sum_up(messages):
        calls.append(messages[-1].content)
        return f"Summary {len(calls)}"

    return ScriptedModel(sum_up)


def test_a_summary_is_made_once_kept_in_the_thread_and_merged_into_the_next(drive):
    calls, seen = [], []

    def send(n):
        model = ScriptedModel(lambda messages: seen.append(messages) or "ok")
        agent = Agent(model, history=Summary(tokens=100, keep=40, model=summing(calls)))
        return drive(agent).stream(f"fact-{n} " + "x" * 80, thread="t")

    for n in range(4):
        *events, end = send(n)
    assert (len(calls), end.run.usage.model_calls, len(end.run.messages)) == (1, 2, 7 + 1)
    assert events == [Text("ok", "agent")]
    assert seen[-1][0].role == "user"
    assert seen[-1][0].content.endswith("Summary 1")
    assert "fact-0" in calls[0]
    assert "fact-0" not in repr(seen[-1])

    assert send(4)[-1].run.usage.model_calls == 1
    assert seen[-1][0].content.endswith("Summary 1")
    send(5), send(6)
    assert "Summary 1" in calls[1]
    assert "fact-0" not in calls[1]


def test_a_long_thread_is_summed_up_in_parts_that_miss_nothing():
    for n in range(20):
        scripted(lambda messages: "ok").run(f"fact-{n}. " + "x" * 80, thread="t")
    calls, seen = [], []
    history = Summary(tokens=100, keep=1, model=summing(calls))
    agent = scripted(
        lambda messages: seen.append(repr(messages)) or "ok", history=history, limits=Limits(model_calls=3)
    )
    assert [agent.run("Now", thread="t").status for _ in range(3)] == ["stopped", "stopped", "done"]
    assert [sum(f"fact-{n}." in text for text in calls + seen) for n in range(20)] == [1] * 20
    assert max(text.count("fact-") for text in calls) == 3


def test_a_node_has_nowhere_to_keep_a_summary():
    graph = StateGraph(MessagesState).add_node(scripted("Hi", history=Summary())).add_edge(START, "agent").compile()
    with pytest.raises(UsageError, match="history=Window"):
        graph.invoke({"messages": ["Go"]})


def test_a_summary_is_not_paid_for_twice_when_the_reply_fails():
    calls, replies = [], iter(["one", None, "two"])

    def flaky(messages):
        if (reply := next(replies)) is None:
            raise ModelError("down")
        return reply

    agent = scripted(flaky, history=Summary(tokens=25, keep=5, model=summing(calls)))
    agent.run("x" * 50, thread="t")
    with pytest.raises(ModelError):
        agent.run("more", thread="t")
    assert (agent.resume("t").output, len(calls)) == ("two", 1)


def test_an_empty_summary_drops_nothing():
    agent = scripted(lambda messages: "ok", history=Summary(tokens=20, model=ScriptedModel([Message("assistant")])))
    agent.run("x" * 50, thread="t")
    with pytest.raises(ModelError, match="came back empty"):
        agent.run("more", thread="t")
    assert len(agent.get("t").messages) == 3


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (Window, "needs a size"),
        (lambda: Window(messages=0), "1 or more"),
        (lambda: Summary(tokens=10, keep=10), "less than"),
        (lambda: scripted("", history=20), r"Window\(messages=40\)"),
    ],
)
def test_bad_sizes_are_refused(make, error):
    with pytest.raises(UsageError, match=error):
        make()
