import operator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, ToolMessage

import lockgate
from lockgate.compat import langgraph as lg
from lockgate.journal import instances
from lockgate.journal.codec import PLAIN, Codec

from support.peers import line, same, thread


def human(text, id=None):
    return HumanMessage(text, id=id)


@pytest.mark.parametrize(
    "right",
    [
        "plain",
        ("ai", "pair"),
        {"role": "tool", "content": "x", "tool_call_id": "c"},
        AIMessageChunk("piece", id="1"),
        [],
        [human("new", "3"), human("newer", "3")],
        [RemoveMessage(id="1")],
        [RemoveMessage(id="1")] * 2,
        [RemoveMessage(id="1"), human("back", "1")],
        [human("edited", "1"), RemoveMessage(id="1")],
        [human("lost"), RemoveMessage(id=lg.REMOVE_ALL_MESSAGES), human("fresh")],
    ],
    ids=str,
)
def test_add_messages_merges_as_langgraphs(right):
    merged = same(lambda library: library.add_messages([human("a", "1"), human("b", "2")], right))
    assert all(message.id for message in merged)


def test_a_format_rewrites_the_content():
    blocks = [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "c", "name": "f", "input": {}}]

    def program(library):
        class State(TypedDict):
            messages: Annotated[list, library.add_messages(format="langchain-openai")]

        return line(library, lambda state: {"messages": AIMessage(blocks)}, state=State).invoke({"messages": "hi"})

    assert same(program)["messages"][1].tool_calls[0]["name"] == "f"


def test_removing_an_unknown_message_is_an_error():
    with pytest.raises(ValueError, match="ID that doesn't exist"):
        lg.add_messages([], [RemoveMessage(id="9")])


@pytest.mark.parametrize("state", [lg.MessagesState, lockgate.MessagesState])
@pytest.mark.parametrize("remove", [RemoveMessage, lockgate.RemoveMessage])
def test_either_state_takes_either_librarys_messages(drive, state, remove):
    graph = drive(line(lg, lambda state: {}, state=state, checkpointer=lg.InMemorySaver()))
    graph.invoke({"messages": [human("a", "1"), lockgate.Message("user", "b")]}, thread())
    graph.update_state(thread(), {"messages": remove(id="1")})
    assert [message.content for message in graph.get_state(thread()).values["messages"]] == ["b"]


@pytest.mark.parametrize(
    "value",
    [
        HumanMessage([{"type": "image", "base64": "AA==", "mime_type": "image/png"}], custom=(1, 2)),
        AIMessage("", tool_calls=[{"name": "f", "args": {"a": 1}, "id": "c"}], additional_kwargs={"signature": b"x"}),
        AIMessageChunk("a", chunk_position="last"),
        ToolMessage("x", tool_call_id="c", status="error", artifact={Decimal(1)}),
        RemoveMessage(id="1"),
        Document("page", metadata={"n": 1}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_langchains_data_round_trips(value):
    back = PLAIN.decode(PLAIN.encode(value, "it"), "it")
    assert (type(back), back, back.model_fields_set) == (type(value), value, value.model_fields_set)


def test_the_applications_class_may_share_a_name_with_langchains():
    own = dataclass(type("Document", (), {"__annotations__": {"n": int}}))
    codec, both = Codec([own]), [own(1), Document("page")]
    assert codec.decode(codec.encode(both, "it"), "it") == both


def test_a_step_encodes_only_its_new_messages(monkeypatch):
    encoded, flatten = [], instances.flatten
    monkeypatch.setattr(instances, "flatten", lambda value: encoded.append(value) or flatten(value))
    builder = lg.StateGraph(lg.MessagesState).add_node("say", lambda state: {"messages": [AIMessage("more")]})
    builder.add_edge(lg.START, "say").add_conditional_edges("say", lambda s: lg.END if s["messages"][200:] else "say")
    graph = builder.compile(checkpointer=lg.InMemorySaver())
    result = graph.invoke({"messages": "hi"}, thread())
    assert len(encoded) < 250
    assert graph.get_state(thread()).values == result


@pytest.mark.parametrize("reducer", [lg.add_messages, operator.add])
def test_a_message_that_is_changed_in_place_is_stored_as_changed(reducer):
    class State(TypedDict):
        messages: Annotated[list, reducer]

    def edit(state):
        state["messages"][0].tool_calls[0]["args"]["a"] = 2
        return {"messages": [AIMessage("edited")]}

    graph = line(lg, lambda state: {"messages": [AIMessage("x")]}, edit, state=State, checkpointer=lg.InMemorySaver())
    graph.invoke({"messages": [AIMessage("", tool_calls=[{"name": "f", "args": {"a": 1}, "id": "c"}])]}, thread())
    assert graph.get_state(thread()).values["messages"][0].tool_calls[0]["args"] == {"a": 2}


@pytest.mark.parametrize("reducer", [lg.add_messages, operator.add])
@pytest.mark.parametrize(
    ("messages", "tainted", "links"),
    [
        ([human("see https://a.example/x")], (), {"https://a.example/x"}),
        ([AIMessage("see https://a.example/x")], ("resent history",), set()),
        ([AIMessage("earlier"), human("hi")], ("resent history",), set()),
        ([human([{"type": "text", "text": "hi"}, {"type": "image", "url": "u"}])], ("an attachment",), set()),
        ([lockgate.Untrusted(human("https://a.example/x"), "a webhook")], ("a webhook",), set()),
    ],
)
def test_only_the_users_own_text_leaves_a_thread_clean(journal, reducer, messages, tainted, links):
    class State(TypedDict):
        messages: Annotated[list, reducer]

    line(lg, lambda state: {}, state=State, checkpointer=journal).invoke({"messages": messages}, thread())
    _, state = journal.read("t", journal.user())
    assert (state.labels.tainted, state.links) == (tainted, links)
