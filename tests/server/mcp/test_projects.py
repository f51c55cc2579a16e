"""A project's flows as tools, as the real `mcp` client calls them."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.flows import flow_of
from support.serving import PATIENCE, until
from support.studios import greeter, ok, share, store


def use(shared, person, path, method, *args):
    async def once():
        async with (
            httpx2.AsyncClient(headers={"X-Api-Key": person.key}, timeout=PATIENCE) as web,
            Client(streamable_http_client(shared.server.url + path, http_client=web)) as client,
        ):
            return await getattr(client, method)(*args)

    return asyncio.run(once())


def test_the_flows_that_the_caller_may_run_are_the_tools(shared):
    owner, runner = shared.person("editor", scopes="all"), shared.person()
    http, project = owner.http, ok(owner.http.post("/projects", json={"name": "Desk"}))["project_id"]
    edges = "ask.message > words.name; task.text > words.word; words.text > say.input"
    words = ("prompt", {"template": "{word}, {name}"})
    flow = flow_of(edges, name="Say hello!", ask="chat_input", task="text_input", words=words, say="chat_output")
    ids = [store(http, one, project_id=project) for one in (flow, flow_of(name="broken", a="no_such_thing"))]
    store(http, greeter(name="only viewed"), project_id=project)
    store(http, greeter(name="elsewhere"))
    share(http, f"/projects/{project}", **{runner.id: "view"})
    for id in ids:
        share(http, f"/flows/{id}", **{runner.id: "run"})

    [tool] = use(shared, runner, f"/projects/{project}/mcp", "list_tools").tools
    arguments = {"task": "you", "_task": "Hi"}
    result = use(shared, runner, f"/api/v1/mcp/project/{project}/streamable", "call_tool", tool.name, arguments)

    assert (tool.name, list(tool.input_schema["properties"])) == ("say_hello", ["task", "thread", "_task"])
    assert (result.is_error, result.content[0].text) == (False, "Hi, you")
    assert use(shared, runner, f"/projects/{project}/mcp", "call_tool", "only_viewed", {"task": "x"}).is_error


def test_a_call_that_waits_for_a_person_gives_its_result_when_it_is_made_again(shared):
    owner = shared.person("editor", scopes="all")
    flow = flow_of(
        "sure.answer > out.input", name="ask", sure=("human_input", {"question": "Sure?"}), out="text_output"
    )
    project = ok(owner.http.get(f"/flows/{store(owner.http, flow)}"))["project_id"]

    def call():
        return use(shared, owner, f"/projects/{project}/mcp", "call_tool", "ask", {}).content[0].text

    assert "Waiting for the user to answer a question" in call()
    [request] = until(lambda: ok(owner.http.get("/approvals")))
    ok(owner.http.post(f"/approvals/{request['id']}", json={"type": "answer", "value": "Yes"}))
    assert call() == "Yes"
