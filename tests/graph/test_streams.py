"""The chunks of each stream mode, in both versions."""

import asyncio
from contextvars import Context
from unittest.mock import ANY

import pytest
from graph.kit import OTHER, THREAD, Log, One, asks, inc, line, says

from lockgate import GraphOutput, Interrupt, Message, MessagesState, ThreadBusy, Unsupported, UsageError


def work(state, writer):
    writer("working")
    return inc(state)


@pytest.fixture
def graph(drive, journal):
    return drive(line(One, work, lambda state: None).compile(journal))


@pytest.mark.parametrize(
    ("mode", "chunks"),
    [
        (None, [{"a": {"x": 2}}, {"b": None}]),
        ("values", [{"x": 1}, {"x": 2}]),
        ("custom", ["working"]),
        (["custom", "values"], [("values", {"x": 1}), ("custom", "working"), ("values", {"x": 2})]),
    ],
)
def test_a_mode_gives_its_chunks(graph, mode, chunks):
    assert graph.stream({"x": 1}, THREAD, stream_mode=mode) == chunks


def test_tasks_are_reported_as_they_start_and_end(graph):
    start, end, *_ = graph.stream({"x": 1}, THREAD, stream_mode="tasks")
    assert start == {"id": end["id"], "name": "a", "input": {"x": 1}, "triggers": ("branch:to:a",)}
    assert end == {"id": ANY, "name": "a", "error": None, "result": {"x": 2}, "interrupts": []}


def test_streamed_checkpoints_are_those_of_the_history(graph):
    chunks = graph.stream({"x": 1}, THREAD, stream_mode="checkpoints")
    assert [(c["config"], c["parent_config"], c["values"], tuple(c["next"]), c["metadata"]) for c in chunks] == [
        (s.config, s.parent_config, s.values, s.next, s.metadata) for s in reversed(graph.get_state_history(THREAD))
    ]


def test_debug_holds_both_with_their_steps(graph):
    assert [(chunk["step"], chunk["type"]) for chunk in graph.stream({"x": 1}, THREAD, stream_mode="debug")] == [
        (-1, "checkpoint"),
        (0, "checkpoint"),
        *[(step, kind) for step in (1, 2) for kind in ("task", "task_result", "checkpoint")],
    ]


def test_messages_come_with_their_node_and_only_when_new(drive):
    reply = Message("assistant", "Hello.")
    graph = drive(line(MessagesState, lambda state: {"messages": [reply]}, lambda state: state).compile())
    chunks = graph.stream({"messages": ["Hi"]}, stream_mode="messages")
    assert [(message.content, metadata["langgraph_node"]) for message, metadata in chunks] == [("Hello.", "a")]


def test_subgraphs_add_their_namespace(drive):
    graph = drive(line(One, line(One, work).compile()).compile())
    assert graph.stream({"x": 1}, stream_mode="custom") == []
    ((ns, mode, data),) = graph.stream({"x": 1}, stream_mode=["custom"], subgraphs=True)
    assert ([part.partition(":")[0] for part in ns], mode, data) == (["a"], "custom", "working")


def test_in_version_2_every_chunk_has_one_shape_and_interrupts_stand_apart(drive, journal):
    graph, asked = drive(line(Log, asks("Why?")).compile(journal)), (Interrupt("Why?", ANY),)
    assert graph.stream({"log": [1]}, THREAD, stream_mode=["values", "updates"], version="v2") == [
        {"type": "values", "ns": (), "data": {"log": [1]}, "interrupts": ()},
        {"type": "updates", "ns": (), "data": {"__interrupt__": asked}},
        {"type": "values", "ns": (), "data": {"log": [1]}, "interrupts": asked},
    ]
    assert graph.invoke(None, THREAD, version="v2") == GraphOutput({"log": [1]}, asked)


@pytest.mark.parametrize(
    ("keys", "values", "updates"),
    [
        ("x", [1], [{"a": 1}, {"b": None}]),
        (["x"], [{"x": 1}], [{"a": {"x": 1}}, {"b": None}]),
    ],
)
def test_output_keys_narrow_chunks_and_skip_steps_that_wrote_none_of_them(drive, keys, values, updates):
    class State(One, Log): ...

    graph = drive(line(State, lambda state: {"x": 1, "log": [1]}, lambda state: {"log": [2]}).compile())
    assert graph.stream({"log": [0]}, stream_mode="values", output_keys=keys) == values
    assert graph.invoke({"log": [0]}, stream_mode="updates", output_keys=keys) == updates
    assert graph.invoke({"log": [0]}, output_keys=keys) == values[-1]


def test_print_mode_prints_and_changes_no_result(drive, capsys):
    assert drive(line(One, inc).compile()).invoke({"x": 1}, print_mode="updates") == {"x": 2}
    assert capsys.readouterr().out == "[updates] {'a': {'x': 2}}\n"


def test_a_custom_chunk_arrives_while_its_node_still_runs(hold):
    ended = []

    def node(state, writer):
        writer("early")
        hold()
        ended.append(1)

    stream = line(One, node).compile().stream({}, stream_mode="custom")
    assert (next(stream), ended) == ("early", [])
    hold.released.set()
    assert (list(stream), ended) == ([], [1])


def test_a_caller_who_stops_reading_stops_the_run_which_can_go_on(journal):
    graph = line(One, inc, inc).compile(journal)
    stream = graph.stream({"x": 0}, THREAD)
    assert next(stream) == {"a": {"x": 1}}
    stream.close()
    assert graph.get_state(THREAD).next == ("b",)
    assert graph.invoke(None, THREAD) == {"x": 2}


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"stream_mode": "update"}, UsageError, "'update' is not a stream mode"),
        ({"output_keys": "y"}, UsageError, "output_keys names 'y'"),
        ({"version": "2"}, UsageError, "not a version"),
        ({"version": "v3"}, Unsupported, "no event stream"),
    ],
)
def test_a_stream_that_does_not_exist_is_refused(graph, options, kind, message):
    with pytest.raises(kind, match=message):
        graph.stream({"x": 1}, THREAD, **options)


def test_a_caller_who_turns_to_the_thread_again_ends_the_stream_that_it_left_open(journal):
    graph = line(Log, says("a"), says("b")).compile(journal)
    chunks = graph.stream({"log": []}, THREAD)
    next(chunks)
    assert graph.invoke({"log": ["again"]}, THREAD) == {"log": ["a", "again", "a", "b"]}
    assert list(chunks) == []

    async def main():
        async for _ in graph.astream({"log": []}, OTHER):
            break
        return await graph.ainvoke({"log": ["again"]}, OTHER)

    assert asyncio.run(main()) == {"log": ["a", "again", "a", "b"]}


def test_another_caller_still_finds_a_streaming_thread_busy(journal):
    graph = line(Log, says("a"), says("b")).compile(journal)
    chunks = graph.stream({"log": []}, THREAD)
    next(chunks)
    with pytest.raises(ThreadBusy):
        Context().run(graph.invoke, {"log": []}, THREAD)
    assert list(chunks) == [{"b": {"log": ["b"]}}]
