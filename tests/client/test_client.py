"""The typed client, sync and async, against a real server and over connections that break."""

import asyncio
import inspect
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date

import pytest

from lockgate import (
    Answer,
    Approve,
    AsyncClient,
    Client,
    Command,
    Edit,
    Grant,
    InvalidAnswer,
    Message,
    Reject,
    Untrusted,
    UsageError,
)
from lockgate.client import ConnectionLost, RunFailed, RunId, ServerError, Unreachable

from support.serving import PATIENCE


class Awaited:
    """An async client, called as a sync one is."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self._client, name)(*args, **kwargs)
            return await result if inspect.isawaitable(result) else [item async for item in result]

        return lambda *args, **kwargs: self._runner.run(call(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def connect(request, person):
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def connect(url, key=person.key, **options):
            kind = Client if request.param == "sync" else lambda *a, **k: Awaited(AsyncClient(*a, **k), runner)
            stack.callback((client := kind(url, key, timeout=PATIENCE, **options)).close)
            return client

        yield connect


@pytest.fixture
def client(shared, person):
    """For what lies above the link, which is all that the two clients differ in."""
    with Client(shared.server.url, person.key, timeout=PATIENCE) as client:
        yield client


def test_both_clients_have_the_same_calls():
    def calls(kind):
        return {name: inspect.signature(call) for name, call in vars(kind).items() if name[0] != "_" and name != "over"}

    assert calls(Client) == calls(AsyncClient)


def test_a_conversation_on_a_thread(shared, connect):
    client = connect(shared.server.url)
    thread = client.create_thread("a b?", metadata={"topic": "x"})
    client.wait("agent", "one", thread=thread.id)

    result = client.wait("agent", {"messages": [Message("user", "two")]}, thread=thread.id)

    assert (result.status, result.output) == ("done", "You said: two")
    assert [message.role for message in result.messages] == ["user", "assistant"] * 2
    assert [one.id for one in client.threads(metadata={"topic": "x"})] == ["a b?"]
    assert [run.status for run in client.runs(thread.id)] == ["success"] * 2
    assert client.usage().days[0].runs == 2
    client.delete_thread(thread.id)
    with pytest.raises(ServerError, match="You have no thread") as caught:
        client.get_thread(thread.id)
    assert (caught.value.status, caught.value.detail[:18]) == (404, "You have no thread")


def test_a_breakpoint_an_update_and_the_history(client):
    assert client.wait("steps", {"log": []}, thread="t", interrupt_before=["second"]).status == "paused"
    client.update_state("t", {"log": ["mine"]})

    assert client.wait("steps", thread="t").values == {"log": ["first", "mine", "second", "third"]}
    earlier = client.history("t", limit=2)[1]
    assert client.get_state("t", earlier.config["configurable"]).next == earlier.next == ("third",)


@pytest.mark.parametrize(
    ("answer", "said"), [(Approve(), "sent"), (Edit({"to": "other"}), "sent"), (Reject("not now"), "not now")]
)
def test_an_approval_takes_the_librarys_own_answers(client, person, answer, said):
    paused = client.wait("agent", "mail office")
    [request] = client.approvals()
    assert (paused.status, paused.output, paused.pending) == ("paused", None, [request])
    assert (request.tool, request.args, request.owner.id) == ("send_mail", {"to": "office"}, person.id)

    assert said in client.join(client.answer(request, answer)).output


def test_staff_are_told_that_their_answer_was_taken(shared, client):
    staff = shared.person("approver", "support", scopes=["read", "approve"])
    [request] = client.wait("agent", "refund 7").pending

    with Client(shared.server.url, staff.key) as theirs:
        receipt = theirs.answer(request, Approve())
        assert theirs.join(receipt).status == "answered"
        with pytest.raises(UsageError, match="no run that you may read"):
            theirs.get_run(receipt)

    assert client.join(RunId(receipt.thread, receipt.id)).output == "Result: refunded"


def test_a_question_is_pending_too(client):
    [request] = client.wait("ask", {}).pending

    assert (request.kind, request.value) == ("question", "Which colour?")
    assert client.join(client.answer(request, Answer("red"))).values["log"] == ["red", "after"]


def test_an_untrusted_update_taints_the_thread_there(client):
    client.wait("agent", "hi", thread="t")
    client.update_state("t", {"messages": [{"role": "user", "content": Untrusted("hello")}]})

    assert client.wait("agent", "note milk", thread="t").status == "paused"


def test_a_command_answers_calls_and_questions(client):
    [request] = client.wait("agent", "mail office", thread="a").pending
    [asked] = client.wait("ask", {}, thread="b").interrupts

    assert client.wait("agent", Command(resume={request.id: Approve()}), thread="a").output == "Result: sent"
    assert client.wait("ask", Command(resume={asked.id: Answer("red")}), thread="b").values["log"][0] == "red"


def test_a_background_run_is_followed_from_any_event_or_cancelled(shared, client):
    done = client.start("steps", {}, modes=["updates", "custom"])
    parts = list(client.follow(done))
    assert list(client.follow(done, after=parts[1].id)) == parts[2:]
    assert (parts[1].mode, parts[1].data, client.cancel(done)) == ("custom", {"at": "first"}, False)

    gate = shared.gate()
    held = client.start("steps", {"gate": gate.name})
    gate.reached()
    assert (client.get_run(held).status, client.cancel(held), client.join(held).status) == ("running", True, "stopped")
    gate.open()


def test_a_stop_rejects_what_waits(client):
    client.wait("agent", "mail office", thread="t")

    client.stop("t")

    assert client.approvals() == []


def test_a_failed_run_raises_with_the_servers_words(client):
    for run in (client.wait, lambda *args: list(client.stream(*args))):
        with pytest.raises(RunFailed, match="the node failed") as caught:
            run("fail", {})
        assert caught.value.kind == "ValueError"


@dataclass
class Ticket:
    text: str
    day: date


def test_untrusted_input_taints_the_thread_there(relay, connect):
    client = connect(relay.url)

    assert client.wait("agent", "note milk").status == "done"
    assert client.wait("agent", Untrusted("note milk", "a webhook")).status == "paused"
    client.wait("echo", {"data": Ticket(Untrusted("hi"), date(2030, 1, 2))})
    sent = relay.starts()[-1].body
    assert (sent["input"], sent["untrusted"]) == ({"data": {"text": "hi", "day": "2030-01-02"}}, True)


def test_a_stream_that_breaks_goes_on_with_no_gap_and_no_repeat(relay, connect):
    relay.cut("POST", "/stream", after=2)
    relay.answer("GET", "/stream", 503)
    relay.cut("GET", "/stream", after=1, times=2)

    parts = list(connect(relay.url, retries=2).stream("steps", {}, modes=["updates", "custom"]))

    assert [part.id for part in parts] == ["1", "2", "3", "4", "5"]
    assert [one.headers.get("last-event-id") for one in relay.seen] == [None, "2", "2", "3", "4"]


@pytest.mark.parametrize(("method", "ending"), [("wait", "/wait"), ("stream", "/stream"), ("start", "/runs")])
def test_a_start_whose_answer_is_lost_runs_once(relay, connect, person, method, ending):
    relay.cut("POST", ending, times=2)

    outcome = getattr(connect(relay.url), method)("echo", {}, thread="t")
    list(outcome) if method == "stream" else None

    assert (len(relay.starts()), len(person.sdk.runs.list("t"))) == (3, 1)


def test_a_wait_that_breaks_joins_its_run(relay, connect):
    relay.cut("POST", "/wait", after=0)

    assert connect(relay.url).wait("echo", {}).values == {"log": ["echo"]}
    assert len(relay.starts()) == 1


def test_what_is_not_safe_to_repeat_is_not(relay, connect):
    client = connect(relay.url)
    client.wait("echo", {}, thread="t")
    relay.answer("POST", "/state", 429)
    relay.cut("POST", "/state")

    with pytest.raises(ConnectionLost):
        client.update_state("t", {"log": ["once"]})

    assert client.get_state("t").values["log"] == ["echo", "once"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"status": 200, "body": b"<html>"}, "not an answer of an agent server"),
        ({"status": 200, "body": b"[1]"}, "not an answer of an agent server"),
        ({"status": 307, "Location": "/elsewhere"}, "key is not sent on"),
        ({"status": 429, "body": b'{"detail": "Wait for midnight"}', "Retry_After": "5000"}, "Wait for midnight"),
        ({"status": 502, "body": b"Bad gateway", "times": 6}, "502: Bad gateway"),
    ],
)
def test_an_odd_answer_is_a_clear_error(relay, reply, said):
    relay.answer("GET", "/usage", **reply)

    with Client(relay.url) as client, pytest.raises(ServerError, match=said):
        client.usage()
    assert len(relay.seen) == reply.get("times", 1)


def test_a_server_that_is_down_is_named(connect):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match=r"Cannot reach http://127\.0\.0\.1"):
            connect(f"http://127.0.0.1:{unheard.getsockname()[1]}").usage()


@pytest.mark.parametrize(
    ("mistake", "error", "said"),
    [
        (lambda c: c.wait("echo", {}, thraed="t"), UsageError, "Did you mean 'thread'"),
        (lambda c: c.wait("echo", {"data": object()}), UsageError, "Send plain data"),
        (lambda c: next(c.follow(RunId("t", "r"), after="é")), UsageError, "not the id of an event"),
        (lambda c: c.get_thread(".."), UsageError, "cannot be the id"),
        (lambda c: c.answer("ab", True), InvalidAnswer, "not an answer"),
        (lambda c: c.answer("ab", Approve(for_run=Grant("note"))), InvalidAnswer, "for_run=True"),
        (lambda c: c.wait("agent", Command(resume=Approve())), InvalidAnswer, "must name its request"),
        (lambda c: Client("localhost:8000"), UsageError, "http://"),
        (lambda c: Client("http://127.0.0.1", "a\nb"), UsageError, "cannot carry"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(relay, mistake, error, said):
    with Client(relay.url) as client, pytest.raises(error, match=said):
        mistake(client)
    assert relay.seen == []


def test_the_sync_client_works_inside_an_event_loop(shared, person):
    async def main():
        with Client(shared.server.url, person.key) as client:
            return [part.mode for part in client.stream("echo", {})]

    assert asyncio.run(main()) == ["metadata", "updates"]
