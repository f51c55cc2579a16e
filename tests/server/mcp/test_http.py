"""Assistants as tools, as the real `mcp` client calls them over HTTP."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from lockgate import Answer
from lockgate.server.mcp import http
from lockgate.server.mcp.desk import MAX_WAITING

from support.serving import PATIENCE, until

both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
def person(shared):
    """Their key may approve, which must not help their client's model."""
    return shared.person(scopes="all")


@asynccontextmanager
async def connected(shared, key, mode="auto", query=""):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=PATIENCE) as web:
        transport = streamable_http_client(f"{shared.server.url}/mcp{query}", http_client=web)
        async with Client(transport, mode=mode) as client:
            yield client


@pytest.fixture
def use(shared, person):
    """Calls one method, on a connection of its own."""

    async def once(method, *args, key=person.key, **options):
        async with connected(shared, key, **options) as client:
            return await getattr(client, method)(*args)

    return lambda *args, **options: asyncio.run(once(*args, **options))


@pytest.fixture
def call(use):
    def call(name, arguments, **options):
        result = use("call_tool", name, arguments, **options)
        return result.is_error, *(part.text for part in result.content)

    return call


def answer(person, **reply):
    [request] = person.http.get("/approvals").json()
    return person.http.post(f"/approvals/{request['id']}", json=reply).raise_for_status().json()


@both_eras
def test_each_assistant_that_the_caller_sees_is_a_tool(shared, use, call, sdk, mode):
    sdk.assistants.create("echo", name="agent")
    shared.person().sdk.assistants.create("echo", name="hidden")

    tools = {tool.name: tool for tool in use("list_tools", mode=mode).tools}

    assert list(tools["agent"].input_schema["properties"]) == ["task", "thread"]
    assert set(tools["echo"].input_schema["properties"]) == {"log", "gate", "data"}
    assert tools["shop"].description == "Minds the till"
    assert (tools["shop"].annotations.read_only_hint, tools["agent"].annotations.destructive_hint) == (True, True)
    [own] = [name for name in tools if "-" in name]
    assert call(own, {"log": ["in"]}, mode=mode) == (False, '{"log":["in","echo"]}')
    assert call("agent", {"task": "hi"}, mode=mode) == (False, "You said: hi")


def test_a_thread_is_a_conversation_apart_from_the_users_others(call, sdk, person):
    sdk.runs.wait(person.thread(thread_id="t"), "chat", input={"messages": ["private"]})

    heard = [call("chat", {"task": "hi", **more})[1] for more in ({"thread": "t"}, {"thread": "t"}, {})]

    assert heard == ["Heard 1.", "Heard 4.", "Heard 1."]


def test_a_task_is_not_the_users_words_and_is_run_once_when_approved(shared, call, person, sdk):
    task = {"task": f"note {person.id}"}

    is_error, text = call("agent", task)

    [request] = person.http.get("/approvals").json()
    assert is_error
    assert f"Waiting for the user to approve note (request {request['id']})" in text
    assert "with exactly the same arguments" in text
    assert "tainted" in request["why"]
    assert call("agent", task) == (True, text)
    run = answer(person, type="approve")
    sdk.runs.join(run["thread_id"], run["run_id"])
    is_error, text, note = call("agent", task)
    assert (is_error, text, shared.lines("notes").count(person.id)) == (False, "Result: null", 1)
    assert "Nothing ran just now" in note
    assert request["id"] not in call("agent", task)[1]  # Its result was handed over, so this is a new call.


def test_an_answer_from_the_command_line_is_waited_for(shared, call, person):
    call("ask", {"log": []})
    with shared.journal() as journal:
        journal.answer(journal.pending(by=person.user)[0], Answer("blue"), by=person.user)

    assert json.loads(call("ask", {"log": []})[1]) == {"log": ["blue", "after"]}


def test_no_argument_approves(shared, call, person):
    to = f"{person.id}-office"
    call("agent", {"task": f"mail {to}", "thread": "t"})
    [request] = person.http.get("/approvals").json()
    answers = {request["id"]: {"type": "approve"}}

    assert "invalid" in call("agent", {"task": "go", "thread": "t", "command": {"resume": answers}})[1]
    assert not call("agent", {"task": json.dumps(answers), "thread": "t"})[0]
    assert to not in shared.lines("mail")
    assert "was stopped. It changed nothing" in call("agent", {"task": f"mail {to}", "thread": "t"})[1]


def test_a_call_that_a_person_has_just_ended_is_not_put_to_them_again(call, person):
    call("agent", {"task": "mail x"})
    answer(person, type="reject", end=True)

    assert "was rejected" in call("agent", {"task": "mail x"})[1]
    assert "not asked again" in call("agent", {"task": "mail x"})[2]
    assert person.http.get("/approvals").json() == []


def test_a_person_cannot_be_buried_in_requests(shared, person):
    async def main():
        async with connected(shared, person.key) as client:
            return [await client.call_tool("agent", {"task": f"mail {n}"}) for n in range(MAX_WAITING + 1)]

    assert "did not run" in asyncio.run(main())[-1].content[0].text
    assert len(person.http.get("/approvals").json()) == MAX_WAITING


def test_a_slow_call_is_collected_later_by_its_own_user(shared, call):
    gate = shared.gate()
    assert "still running" in call("steps", {"gate": gate.name}, query="?wait=0")[1]
    call("steps", {"gate": gate.name}, query="?wait=0", key=shared.person().key)
    gate.reached(2)
    gate.open()

    assert json.loads(call("steps", {"gate": gate.name})[1])["log"] == ["first", "second", "third"]
    assert len(shared.lines(f"{gate.name}.reached")) == 2


@both_eras
def test_leaving_stops_the_run_and_a_repeat_starts_anew(shared, call, person, mode):
    gate = shared.gate()

    async def main():
        async with connected(shared, person.key, mode) as client:
            calling = asyncio.create_task(client.call_tool("steps", {"gate": gate.name}))
            await asyncio.to_thread(gate.reached)
            calling.cancel()

    asyncio.run(main())

    until(lambda: person.http.get("/usage").json()["days"], "the run's end")
    gate.open()
    assert not call("steps", {"gate": gate.name})[0]
    assert len(shared.lines(f"{gate.name}.reached")) == 2


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("agnet", {}, "Did you mean 'agent'"),
        ("agent", {}, '"task" is a required property'),
        ("agent", {"task": "hi", "thread": "../t"}, "thread: "),
        ("echo", {"log": "text"}, "log: "),
        ("fail", {}, "the node failed"),
    ],
)
def test_what_goes_wrong_is_told_to_the_model(call, name, arguments, said):
    is_error, text = call(name, arguments)

    assert is_error
    assert said in text


def test_a_refusal_reaches_the_client_in_its_own_form(shared, use):
    with pytest.raises(ExceptionGroup) as caught:
        use("list_tools", key="other")

    assert caught.group_contains(MCPError, match="not one of our keys")


def test_the_servers_limits_hold_and_no_session_is_kept(person):
    accept = {"Accept": "application/json, text/event-stream"}
    listed = person.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=accept)
    deep = person.http.post("/mcp", content='{"a":' * 100 + "1" + "}" * 100, headers=accept)

    assert '"name":"agent"' in listed.text
    assert (listed.headers["Cache-Control"], "mcp-session-id" in listed.headers) == ("no-store", False)
    assert (deep.status_code, "LOCKGATE_NESTING" in deep.json()["error"]["message"]) == (422, True)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    for name in ("exchange", "protocol"):
        monkeypatch.delitem(sys.modules, f"lockgate.server.mcp.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)

    with pytest.raises(http.NotInstalled, match=r"pip install 'lockgate\[mcp\]'"):
        http._exchange.__wrapped__()


def test_the_server_starts_without_either_sdk():
    code = "import sys, lockgate.server.app; print(sorted({'mcp', 'openai'} & set(sys.modules)))"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
