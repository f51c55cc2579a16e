import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, TypedDict

from pydantic import BaseModel

from lockgate import START, Approve, Send, StateGraph, interrupt, register_type

from support.stored import count_to, mailer

CONFIG = {"configurable": {"thread_id": "t"}}


def exported(journal):
    document = journal.export("t")
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    return document


def bodies(document, kind):
    return [record["body"] for record in document["records"] if record["kind"] == kind]


def test_an_export_has_the_conversation_and_who_approved_what(journal):
    agent = mailer()
    request = agent.run("Go", thread="t").pending[0]
    assert [(ask["id"], ask["args"]) for ask in exported(journal)["waiting"]] == [(request.id, {"text": "a letter"})]
    run = agent.resume("t", {request.id: Approve()})

    document, owner = exported(journal), journal.user().id
    assert [document[key] for key in ("id", "owner", "graph", "status", "waiting")] == [
        "t",
        owner,
        "mailer",
        "done",
        [],
    ]
    assert [message["content"] for message in document["state"]["messages"]] == [m.content for m in run.messages]
    assert document["labels"]["tainted"]
    assert [record["seq"] for record in document["records"]] == list(range(1, journal.verify().records + 1))
    [answer] = [record for record in document["records"] if record["kind"] == "answered"]
    assert (answer["actor"], answer["body"]["verdict"]) == (f"user:{owner}", "Approve")
    assert "sent a letter" in json.dumps(bodies(document, "result"))


def test_the_steps_of_an_export_add_up_to_its_state(journal):
    count_to(journal, 450, line="a line")
    document, state = exported(journal), {}
    for step in bodies(document, "step"):
        for key, change in step["changes"].items():
            state[key] = state[key] + change["append"] if "append" in change else change["set"]
    assert state == document["state"] == {"n": 450, "lines": ["a line"] * 450}
    assert len(json.dumps(document)) < 450 * 500


def test_a_pruned_thread_exports_its_state_and_its_trail(journal):
    mailer().run("Go", thread="t")
    before = exported(journal)
    journal.prune("t")
    after = exported(journal)
    assert after | {"records": []} == before | {"records": []}
    assert (bodies(after, "step"), bodies(after, "intent")) == ([], bodies(before, "intent"))


def test_values_of_any_type_are_exported_with_no_class(journal):
    class Size(Enum):
        BIG = 1

    @dataclass(frozen=True)
    class Spot:
        x: int

    @register_type
    class ExportedOrder(BaseModel):
        size: Size
        spots: set[Spot]

    class State(TypedDict):
        value: Any

    value = [
        ExportedOrder(size=Size.BIG, spots={Spot(1)}),
        {1: "a", "1": "b"},
        b"\xff",
        Decimal("1.10"),
        date(2020, 1, 2),
        float("nan"),
    ]
    graph = StateGraph(State).add_node("pass", lambda state: None).add_edge(START, "pass").compile(checkpointer=journal)
    graph.invoke({"value": value}, CONFIG)
    order = {"size": "BIG", "spots": [{"x": 1}]}
    assert exported(journal)["state"] == {"value": [order, [[1, "a"], ["1", "b"]], "/w==", "1.10", "2020-01-02", "nan"]}


def test_work_in_flight_is_exported(journal):
    class State(TypedDict):
        text: str

    inner = StateGraph(State).add_node("ask", lambda state: {"text": interrupt({"about": state["text"]})})
    outer = StateGraph(State).add_node("inner", inner.add_edge(START, "ask").compile())
    outer.add_conditional_edges(START, lambda state: [Send("inner", {"text": "sent"})])
    outer.compile(checkpointer=journal).invoke({"text": "go"}, CONFIG)
    document = exported(journal)
    assert list(document["subgraphs"].values()) == [{"text": "sent"}]
    assert [ask["value"] for ask in document["waiting"]] == [{"about": "sent"}]
    assert [{"node": "inner", "input": {"text": "sent"}}] in [step["tasks"] for step in bodies(document, "step")]
