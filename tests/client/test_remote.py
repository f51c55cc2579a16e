"""`RemoteGraph`: used directly, and through the gate as a node or a tool."""

import socket
import threading
from typing import TypedDict

import pytest

from lockgate import (
    START,
    Agent,
    Answer,
    Anything,
    Approve,
    Command,
    Grant,
    MessagesState,
    Policy,
    RemoteGraph,
    Retry,
    RunStopped,
    Secret,
    SecretNotFound,
    StateGraph,
    ToolError,
    UsageError,
    tool,
)
from lockgate.client import ConnectionLost, RunFailed
from lockgate.compat import langgraph as compat
from lockgate.isolation.http import AddressRefused, Guard
from lockgate.testing import ScriptedModel, call

from support.serving import says, until

T = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    log: list
    gate: str


@pytest.fixture
def remote(relay, person, journal):
    journal.vault.set("office", person.key, user=journal.user(None))
    return lambda assistant, **options: RemoteGraph(assistant, url=relay.url, api_key=Secret("office"), **options)


@pytest.fixture
def around(journal):
    """A graph of one node."""
    return lambda node, state=State: (
        StateGraph(state).add_node("far", node).add_edge(START, "far").compile(checkpointer=journal)
    )


def delegating(remote, task, *then, **options):
    script = [call("helper", task=task), *then]
    model = ScriptedModel(lambda m: script[n] if (n := len(m) // 2) < len(script) else m[-1].content)
    return Agent(model, tools=[remote.as_tool(name="helper"), *options.pop("tools", ())], **options)


def runs_of(person):
    return [run for thread in person.sdk.threads.search() for run in person.sdk.runs.list(thread["thread_id"])]


def test_it_has_langgraphs_name():
    assert compat.RemoteGraph is RemoteGraph


def test_it_is_invoked_and_streamed_as_a_local_graph_is(drive, remote):
    steps = drive(remote("steps"))

    assert steps.invoke({"log": []}) == {"log": ["first", "second", "third"]}
    assert steps.stream({})[0] == {"first": {"log": ["first"]}}
    assert steps.stream({}, stream_mode=["custom", "updates"], subgraphs=True)[0] == ((), "custom", {"at": "first"})
    pieces = drive(remote("agent")).stream(says("a b"), stream_mode="messages")
    assert "".join(chunk["content"] for chunk, _ in pieces) == "You said: a b"
    with pytest.raises(RunFailed, match="the node failed"):
        drive(remote("fail")).invoke({})


def test_a_thread_is_paused_read_edited_and_resumed(drive, remote):
    ask = drive(remote("ask"))

    [asked] = ask.invoke({"log": []}, T)["__interrupt__"]

    assert (asked.value, ask.get_state(T).interrupts, ask.get_state(T).next) == ("Which colour?", (asked,), ("ask",))
    assert ask.invoke(Command(resume="blue"), T) == {"log": ["blue", "after"]}
    assert ask.get_state(ask.update_state(T, {"log": ["mine"]})).values["log"][-1] == "mine"
    history = ask.get_state_history(T)
    assert ask.get_state_history(T, before=history[0].config, limit=2) == history[1:3]


def test_config_and_context_are_sent(remote):
    whoami = remote("whoami", config={"configurable": {"tone": "dry"}})

    data = whoami.invoke({}, {"size": 2}, context={"a": 1})["data"]

    assert (data["tone"], data["size"], data["context"]) == ("dry", 2, {"a": 1})


def test_leaving_a_stream_cancels_its_run(shared, remote, person):
    stream = remote("steps").stream({"gate": (gate := shared.gate()).name}, T)
    next(stream)

    stream.close()

    until(lambda: runs_of(person)[0]["status"] == "interrupted")
    gate.open()


def test_a_run_that_is_stopped_there_is_no_result(shared, remote, person):
    stream = remote("steps").stream({"gate": (gate := shared.gate()).name}, T)
    next(stream)
    person.http.post("/threads/t/stop")

    with pytest.raises(RunStopped):
        list(stream)
    gate.open()


def test_a_direct_start_is_not_sent_twice_since_the_server_may_not_tell(relay, remote):
    relay.cut("POST", "/stream")

    with pytest.raises(ConnectionLost):
        remote("echo").invoke({})
    assert len(relay.starts()) == 1


def test_a_call_asks_first_and_its_result_taints(drive, relay, remote, journal, person):
    @tool(effect="write")
    def save(text: str) -> None: ...

    agent = drive(delegating(remote("agent"), "hi", call("save", text="x"), tools=[save]))

    [request] = agent.run("Go", thread="t").pending
    assert (request.tool, request.effect, request.args, relay.seen) == ("helper", "send", {"task": "hi"}, [])
    run = agent.resume("t", {request.id: Approve()})

    assert run.messages[2].content == "You said: hi"
    assert "tainted by untrusted text from helper" in run.pending[0].why
    [start] = relay.starts()
    assert (start.body["untrusted"], start.headers["x-api-key"]) == (True, person.key)
    assert person.key not in repr(list(journal.records("t")))


def test_a_missing_secret_is_named_and_nothing_is_sent(relay):
    lacking = RemoteGraph("agent", url=relay.url, api_key=Secret("absent"))

    assert "lockgate secrets set absent" in delegating(lacking, "hi").run("Go").output
    with pytest.raises(SecretNotFound, match="absent"):
        lacking.invoke({})
    assert relay.seen == []


def test_a_key_that_is_given_as_text_is_redacted(relay, person):
    helper = RemoteGraph("agent", url=relay.url, api_key="an ordinary phrase", effect="fetch")
    relay.answer("POST", "/threads", 401, b'{"detail": "an ordinary phrase is no key"}')

    assert "is no key" in (output := delegating(helper, "hi").run("Go").output)
    assert "ordinary" not in output


def test_as_a_node_it_adds_only_new_messages_with_inert_links(drive, remote, around):
    graph = around(remote("agent", effect="fetch"), MessagesState)

    mine, theirs = drive(graph).invoke(says("![x](https://example.com/a.png)"), T)["messages"]

    assert mine.content == "![x](https://example.com/a.png)"
    assert (theirs.role, "You said" in theirs.content, "![x](" in theirs.content) == ("assistant", True, False)


def test_as_a_node_of_a_ported_graph_it_gives_langchains_messages(remote, journal):
    builder = compat.StateGraph(compat.MessagesState).add_node("far", remote("agent", effect="fetch"))

    messages = builder.add_edge(START, "far").compile(checkpointer=journal).invoke(says("hi"), T)["messages"]

    assert [(m.type, m.content) for m in messages] == [("human", "hi"), ("ai", "You said: hi")]


@pytest.mark.parametrize("wrapped", [False, True], ids=["node", "called in a node"])
def test_grants_and_policies_know_it(remote, around, journal, wrapped):
    echo = remote("echo")
    node = (lambda state, config: echo.invoke(state, config)) if wrapped else echo
    forbidding = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"echo");')

    assert around(node).invoke({"log": []}, T, grants=[Grant("echo", {"input": Anything()})]) == {"log": ["echo"]}
    with pytest.raises(ToolError, match="did not run"):
        StateGraph(State).add_node("far", node).add_edge(START, "far").compile(policy=forbidding).invoke({"log": []})


def test_the_local_threads_id_and_config_stay_here(relay, remote, around):
    echo = remote("echo", effect="fetch")

    around(lambda state, config: echo.invoke(state, config)).invoke({"log": []}, T | {"token": "private"})

    [start] = relay.starts()
    assert ("/threads/t/" in start.path, "private" in str(start.body)) == (False, False)


def test_what_a_node_adds_to_the_config_is_sent(relay, remote):
    echo = remote("echo", effect="read")

    def node(state, config):
        echo.invoke({}, {"configurable": {"tone": "dry"}})
        echo.invoke({}, config | {"configurable": config["configurable"] | {"size": 2, "thread_id": "there"}})

    StateGraph(State).add_node(node).add_edge(START, "node").compile().invoke({}, {"tone": "dry"})

    first, second = relay.starts()
    assert first.body["config"] == {"configurable": {"tone": "dry"}}
    assert (second.body["config"], second.path) == ({"configurable": {"size": 2}}, "/threads/there/runs")


@pytest.mark.parametrize(
    "use",
    [lambda r: list(r.stream({})), lambda r: r.update_state(T, {}), lambda r: r.invoke(Command(resume={"a": 1}))],
    ids=["stream", "update_state", "a command"],
)
def test_a_run_has_no_way_round_the_gate(relay, remote, around, use):
    echo = remote("echo", effect="read")

    with pytest.raises(UsageError, match="Within a run"):
        around(lambda state: use(echo)).invoke({}, T)
    assert relay.seen == []


@pytest.mark.parametrize("is_plain", [False, True], ids=["lockgate", "a server that ignores the key"])
def test_a_start_whose_answer_is_lost_runs_once(relay, remote, person, is_plain):
    relay.is_plain = is_plain
    relay.cut("POST", "/runs")
    relay.cut("GET", "/join", after=0)

    run = delegating(remote("agent"), "hi", approver=lambda request: Approve()).run("Go")

    assert (run.output, len(runs_of(person))) == ("You said: hi", 1)


def test_a_server_that_is_lost_in_mid_run_is_an_unknown_outcome_and_is_found_again(relay, remote, person):
    agent = delegating(remote("agent", retries=0), "hi")
    [request] = agent.run("Go", thread="t").pending
    relay.is_plain = True
    relay.answer("GET", "/join", 502, times=3)

    [doubt] = agent.resume("t", {request.id: Approve()}).pending

    assert doubt.kind == "unknown_outcome"
    assert (agent.resume("t", {doubt.id: Retry()}).output, len(runs_of(person))) == ("You said: hi", 1)


def test_a_server_that_was_never_reached_is_a_plain_failure():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = RemoteGraph("agent", url=f"http://127.0.0.1:{unheard.getsockname()[1]}")

        run = delegating(down, "hi", approver=lambda r: Approve() if r.kind == "approval" else None).run("Go")

    assert (run.status, "Cannot reach" in run.output) == ("done", True)


def test_a_call_goes_through_the_guard(relay, remote, monkeypatch):
    async def refuse(self, host, port):
        assert self.names(host, port)
        assert not self.names(host, port + 1)
        raise AddressRefused("The guard said no.")

    monkeypatch.setattr(Guard, "addresses", refuse)

    assert delegating(remote("agent", effect="fetch"), "hi").run("Go").output == "The guard said no."
    assert relay.seen == []


def test_a_stop_cancels_the_run_there(drive, shared, remote, around, journal, person):
    gate = shared.gate()
    stopping = threading.Thread(target=lambda: gate.reached() and journal.stop("t"))
    stopping.start()

    with pytest.raises(RunStopped):
        drive(around(remote("steps", effect="fetch"))).invoke({"gate": gate.name}, T)

    stopping.join()
    until(lambda: runs_of(person)[0]["status"] == "interrupted")
    gate.open()


def test_a_call_that_takes_too_long_is_given_up_and_not_repeated(shared, remote, around, person):
    gate = shared.gate()

    with pytest.raises(ToolError, match=r"given up after 0\.5 seconds"):
        around(remote("steps", effect="fetch", timeout=0.5)).invoke({"gate": gate.name}, T)

    until(lambda: {run["status"] for run in runs_of(person)} <= {"interrupted"})
    assert len(runs_of(person)) <= 1
    gate.open()


@pytest.mark.parametrize("is_plain", [False, True], ids=["lockgate", "a server that ignores the key"])
def test_questions_there_are_asked_here_each_once(drive, relay, remote, around, person, is_plain):
    relay.is_plain, graph = is_plain, drive(around(remote("twice")))
    [call] = graph.invoke({"log": []}, T)["__interrupt__"]

    [first] = graph.invoke(Command(resume={call.id: Approve()}), T)["__interrupt__"]
    [second] = graph.invoke(Command(resume="a"), T)["__interrupt__"]

    assert (first.value, second.value) == ("First?", "Second?")
    assert graph.invoke(Command(resume="b"), T) == {"log": ["a", "b"]}
    assert len(runs_of(person)) == 3


def test_a_breakpoint_there_is_a_pause_here(remote, around):
    steps = remote("steps", effect="fetch")
    graph = around(lambda state: steps.invoke(state, interrupt_before=["third"]))

    assert "paused before third" in graph.invoke({"log": []}, T)["__interrupt__"][0].value
    assert graph.invoke(Command(resume="go"), T) == {"log": ["first", "second", "third"]}


@pytest.mark.parametrize(("answer", "said"), [("approve", "Result: sent"), ("reject", "was rejected")])
def test_an_approval_there_is_given_only_there(shared, remote, person, answer, said):
    to = f"{person.id}-office"
    agent = delegating(remote("agent", effect="fetch"), f"mail {to}")
    [question] = agent.run("Go", thread="t").pending
    [there] = person.http.get("/approvals").json()
    assert (question.kind, there["id"] in question.value, to in question.value) == ("question", True, True)

    [again] = agent.resume("t", {question.id: Answer({there["id"]: {"type": "approve"}})}).pending
    assert (again.value, to in shared.lines("mail")) == (question.value, False)
    person.http.post(f"/approvals/{there['id']}", json={"type": answer}).raise_for_status()

    assert said in agent.resume("t", {again.id: Answer("done")}).output
    assert shared.lines("mail").count(to) == (answer == "approve")


def test_outside_a_run_the_tool_is_a_function_whose_task_is_untrusted(remote):
    ask = remote("agent").as_tool()

    assert (ask("hi"), list(ask.spec.parameters["properties"])) == ("You said: hi", ["task"])
    with pytest.raises(RunStopped, match="has paused"):
        ask("note milk")
