"""Whatever a server answers, the client gives the right value or one of its own errors."""

import json
from contextlib import suppress

import httpx2
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import AsyncClient, LockgateError, RemoteGraph
from lockgate.client import RunId, ServerError, remote, shapes
from lockgate.client.blocking import drained
from lockgate.client.link import BlockingLink

from support.odd_json import JSON, mutated
from support.properties import fuzzed

URL, WHEN = "http://127.0.0.1", "2030-01-02T03:04:05+00:00"
REQUEST = {"id": "ab", "kind": "approval", "thread_id": "t", "owner": "ada", "agent": "a", "why": "It sends."}
REQUEST |= {"tool": "mail", "args": {"to": "bo"}, "approvers": ["role:x"], "expires": WHEN}
ASKED = [{"id": "ab", "value": REQUEST}, {"id": "cd", "value": "Which?"}]
TASK = {"id": "1", "name": "a", "path": ["x"], "interrupts": ASKED, "checkpoint": {"checkpoint_ns": "a"}}
CALLING = {"type": "ai", "content": [{"type": "text", "text": "Hi"}], "tool_calls": [{"name": "f", "args": {}}]}
DAY = {"day": "2030-01-02", "runs": 1, "input_tokens": 2, "output_tokens": 3, "cost": 0.5}
ANSWERS = {
    shapes.thread_from: {"thread_id": "t", "status": "idle", "metadata": {}, "created_at": WHEN, "updated_at": WHEN},
    shapes.run_from: {"thread_id": "t", "run_id": "r", "assistant_id": "a", "status": "error", "created_at": WHEN},
    shapes.receipt_from: {"thread_id": "t", "run_id": None, "can_follow": False},
    shapes.spending_from: {"daily_cost": 1, "daily_tokens": 2, "days": [DAY]},
    shapes.request_from: REQUEST,
    shapes.state_from: {"values": {}, "next": ["a"], "tasks": [TASK], "checkpoint": {"checkpoint_id": "c"}},
    shapes.messages_from: [{"type": "human", "content": "Hello", "id": "1"}, CALLING],
}
EVENTS = [["values", {"n": 1, "__interrupt__": ASKED}], ["messages|a:1", [CALLING, {}]], ["error", {"error": "E"}]]


def client_of(*pieces):
    """An HTTP client whose every answer is a stream of these pieces."""
    headers = {"Content-Type": "text/event-stream"}
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, headers=headers, content=iter(pieces)))
    return httpx2.Client(transport=transport)


def parts_of(*pieces):
    with client_of(*pieces) as http:
        return list(drained(AsyncClient.over(BlockingLink(http, URL, None, None, 0)).follow(RunId("t", "r"))))


def spelled(events, newline="\n"):
    lines = (f"event: {name}\nid: {n}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n" for n, (name, data) in events)
    return ": hello\n\n".join(lines).replace("\n", newline).encode()


@fuzzed(40)
@given(st.lists(JSON, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 40))
@example(["a\u2028b\x85c\x1ed"], "\r\n", 1)
def test_events_come_whole_however_their_bytes_are_split(values, newline, size):
    stream = spelled(enumerate(("custom|a:1", value) for value in values), newline)

    parts = parts_of(*(stream[at : at + size] for at in range(0, len(stream), size)))

    expected = [("custom", ("a:1",), str(n), value) for n, value in enumerate(values)]
    assert [(part.mode, part.namespace, part.id, part.data) for part in parts] == expected


@st.composite
def damaged_streams(draw):
    stream = spelled(enumerate([name, draw(mutated(data) | st.just(data))] for name, data in EVENTS))
    at = draw(st.integers(0, len(stream)))
    return stream[:at] + draw(st.binary(max_size=4)) + stream[at + draw(st.integers(0, 4)) :]


@fuzzed(40)
@given(damaged_streams())
@example(b"event: messages\ndata: 5\n\n")
@example(b'event: values\ndata: {"__interrupt__": [{"id": [1], "value": 1}]}\n\n')
@example(b"event: values\ndata: " + b"[" * 100_000 + b"\n\n")
def test_a_damaged_stream_gives_chunks_or_a_clear_error(stream):
    graph, transport = RemoteGraph("a", url=URL, retries=0), client_of(stream)._transport
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote, "http_options", lambda timeout: {"transport": transport})
        with suppress(LockgateError):
            assert all(len(chunk) == 2 for chunk in graph.stream({}, stream_mode="messages"))
        with suppress(LockgateError):
            graph.invoke({})


def test_an_id_that_could_not_be_sent_back_is_refused():
    with pytest.raises(ServerError, match="could not be sent back"):
        parts_of("event: custom\nid: é\ndata: 1\n\n".encode())


@pytest.mark.parametrize("read", ANSWERS, ids=lambda read: read.__name__)
@fuzzed(10)
@given(data=st.data())
def test_a_damaged_answer_gives_a_value_or_a_clear_error(read, data):
    assert read(ANSWERS[read])
    with suppress(LockgateError):
        read(data.draw(mutated(ANSWERS[read])))


@pytest.mark.parametrize(
    ("read", "change"),
    [(shapes.state_from, {"next": "ab"}), (shapes.thread_from, {"thread_id": 5}), (shapes.run_from, {"run_id": None})],
)
def test_a_field_of_another_type_is_not_misread(read, change):
    with pytest.raises(ServerError, match="has an odd one"):
        read(ANSWERS[read] | change)
