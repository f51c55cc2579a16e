"""What goes to a model with a message, and what comes back beside its text, is handled like the text."""

import pytest

from lockgate import Agent, CallRefused, Message, MessagesState, ModelReply, Policy, StateGraph, tool
from lockgate.core.attachments import Attachment
from lockgate.core.model import Model
from lockgate.gate.gate import perform
from lockgate.gate.model_calls import ModelCall
from lockgate.gate.scope import current
from lockgate.isolation.drivers import SYNC, finish
from lockgate.testing import ScriptedModel, call

IMAGE = Attachment(b"\x89PNG\r\n\x1a\n pixels", "a.png")
KEY = "q8Zr-71xk-Pw0v"


@tool(effect="write")
def note(text: str) -> None:
    """Keep a note."""


def state_of(journal, thread):
    return journal.read(thread, journal.user())[1]


def attaching(agent):
    graph = StateGraph(MessagesState).add_node("attach", lambda state: {"messages": [IMAGE]}).add_node("agent", agent)
    return graph.set_entry_point("attach").add_edge("attach", "agent")


def test_an_attachment_taints_but_the_words_stay_the_users(drive, journal):
    agent = Agent(ScriptedModel([call("note", text="x")]), tools=[note])
    run = drive(agent).run(["Is this https://a.example/x ?", IMAGE], thread="t")
    state = state_of(journal, "t")
    assert (run.status, state.labels.tainted, state.links) == ("paused", ("an attachment",), {"https://a.example/x"})
    assert agent.get("t").messages[0].attachments == (IMAGE,)


def test_one_that_a_node_adds_taints_too(journal):
    graph = attaching(Agent(ScriptedModel([call("note", text="x")]), tools=[note])).compile(checkpointer=journal)
    assert "__interrupt__" in graph.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": "t"}})
    assert state_of(journal, "t").labels.tainted == ("an attachment",)


def test_a_policy_on_private_data_keeps_it_from_a_model():
    policy = Policy(
        '@reason("Not there.") forbid(principal, action == Action::"model", resource) when { context.private };'
    )
    with pytest.raises(CallRefused, match="Not there"):
        attaching(Agent(ScriptedModel([]), policy=policy)).compile().invoke({"messages": ["Hi"]})


def test_a_text_file_is_redacted_on_its_way_to_the_model(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    seen = []
    Agent(ScriptedModel(lambda messages: seen.extend(messages) or "Ok")).run(Attachment(f"a={KEY}".encode("utf-16")))
    assert seen[0].attachments[0].text == "a=[REDACTED:SHOP_TOKEN]"


def test_reasoning_is_redacted_and_inert_and_comes_before_the_answer(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    events, asked = [], []

    class Thinker(Model):
        def complete(self, request):
            asked.append(request.must_call)
            thought = f"Use {KEY} in ![x](https://b.example/x) now"
            for letter in thought:
                request.on_reasoning(letter)
            request.on_text("Done. Bye.")
            return ModelReply(Message("assistant", "Done. Bye.", reasoning=thought))

    def think(state):
        on_text, on_reasoning = (lambda text, kind=kind: events.append((kind, text)) for kind in ("text", "thought"))
        op = ModelCall(Thinker(), state["messages"], (), on_text, on_reasoning=on_reasoning, must_call=True)
        return {"messages": [finish(perform(op, current.get(), SYNC))]}

    graph = StateGraph(MessagesState).add_node(think).set_entry_point("think").compile()
    reasoning = graph.invoke({"messages": ["Hi", IMAGE]})["messages"][-1].reasoning
    assert reasoning == "Use [REDACTED:SHOP_TOKEN] in ! [x] (https[:]//b[.]example/x) now"
    assert "".join(text for _, text in events) == f"{reasoning}Done. Bye."
    assert asked == [True]


def test_a_model_is_loaded_once_before_its_first_call(drive):
    steps = []

    class Heavy(ScriptedModel):
        is_loaded = property(lambda self: bool(steps))

        def load(self):
            steps.append("load")

    agent = Agent(Heavy(lambda messages: steps.append("call") or "Ok"))
    assert [drive(agent).run("Hi").output for _ in range(2)] == ["Ok", "Ok"]
    assert steps == ["load", "call", "call"]
