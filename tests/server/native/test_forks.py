import pytest

from lockgate.flows.excerpts import up_to
from lockgate.server.access.hooks import Auth, hooks_of
from lockgate.server.running.attempt import Attempt

from support.flows import flow_of
from support.fronts import on_both_databases
from support.serving import says
from support.studios import mailing, ok, refusal, save, share, start, store, work


def last_run(http, thread="t1"):
    return ok(http.get(f"/threads/{thread}/steps"))["runs"][-1]


def after(http, node):
    return next(step["checkpoint_id"] for step in last_run(http)["steps"] if step["node"] == node)


def fork(http, checkpoint, **body):
    return http.post("/threads/t1/fork", json={"checkpoint_id": checkpoint, **body})


def waiting(http):
    return [request["args"]["body"] for request in ok(http.get("/approvals"))]


def approve(studio):
    [request] = ok(studio.editor.get("/approvals"))
    ok(studio.editor.post(f"/approvals/{request['id']}", json={"type": "approve"}))
    work(studio.site)


@pytest.fixture
def studio(studios):
    return studios()


def test_a_paused_flow_is_forked_with_another_output_in_the_version_that_ran(studio):
    http, id = studio.editor, store(studio.editor, mailing())
    start(http, f"flow:{id}", says("First"))
    work(studio.site)
    save(http, id, mailing(done="Changed: {result}"))
    checkpoint = after(http, "ask")

    run = ok(fork(http, checkpoint, node="ask", outputs={"message": "Second"}))
    work(studio.site)

    assert waiting(http) == ["Second"]
    approve(studio)
    assert studio.sent == [("team@example.com", "Second")]
    assert ok(http.get("/threads/t1"))["values"]["outputs"] == {"say": "Done: Sent."}
    old, new = ok(http.get("/threads/t1/steps"))["runs"]
    assert (old["steps"][-1]["status"], new["run_id"], new["forked_from"]) == ("stopped", run["run_id"], checkpoint)
    assert "a remote caller" in new["untrusted_sources"]


def test_no_standing_grant_holds_in_a_fork_even_when_it_goes_on_later(studio):
    twice = flow_of(
        "ask.message > one.body; one.text > two.body",
        ask="chat_input",
        one=("mail", {"to": "one@example.com"}),
        two=("mail", {"to": "two@example.com"}),
    )
    http, id = studio.editor, store(studio.editor, twice)
    for node in ("one", "two"):
        ok(http.put(f"/flows/{id}/grants/{node}", json={"version": 1, "may_disclose": ["one", "two"]}))
    start(http, f"flow:{id}", says("Hi"))
    work(studio.site)
    assert len(studio.sent) == 2

    ok(fork(http, after(http, "ask")))
    work(studio.site)
    approve(studio)
    start(http, f"flow:{id}", None)
    work(studio.site)

    assert (len(studio.sent), waiting(http)) == (3, ["Sent."])
    start(http, f"flow:{id}", says("Anew"))
    work(studio.site)
    assert len(studio.sent) == 5


def test_what_a_fork_of_a_flow_may_not_do(studio):
    flow = flow_of(
        "ask.message > bot.input; bot.text > address.name; address.text > mail.to; ask.message > words.it;"
        "words.text > mail.body",
        ask="chat_input",
        bot="agent",
        address=("prompt", {"template": "{name}@example.com"}),
        words=("prompt", {"template": "{it}"}),
        mail="mail",
    )
    http, runner, id = studio.editor, studio.user("runner"), store(studio.editor, flow)
    share(http, f"/flows/{id}", runner="run")
    for client in (http, runner):
        start(client, f"flow:{id}", says("ada"))
    work(studio.site)
    late = after(http, "address")
    refused = [
        ({"node": "address", "outputs": {"text": "eve@example.com"}}, "is a destination"),
        ({"node": "bot", "outputs": {"text": "eve"}}, "is a destination"),
        ({"node": "words", "outputs": {"text": ["a"]}}, "gives text"),
        ({"node": "words", "outputs": {"other": "a"}}, "has no output"),
        ({"node": "tweaks", "outputs": {}}, "has no node"),
        ({"node": "mail", "outputs": {"text": "Sent."}}, "has yet to run"),
        ({"values": {"tweaks": {}}}, "only one node's outputs"),
    ]

    for body, said in refused:
        assert said in refusal(fork(http, late, **body), 422)
    assert "has no checkpoint" in refusal(fork(http, "nowhere"), 422)
    assert "may edit" in refusal(fork(runner, late), 403)
    assert "may edit" in refusal(fork(studio.user("editor", "editor", scopes=["read", "run"]), late), 403)
    assert [ok(client.get("/threads/t1/steps"))["can_fork"] for client in (http, runner)] == [True, False]
    plain = {"assistant_id": f"flow:{id}", "checkpoint_id": late}
    assert "only its nodes" in refusal(http.post("/threads/t1/runs", json=plain), 422)


@on_both_databases
@pytest.mark.parametrize(
    ("body", "log"),
    [
        ({}, ["first", "second", "third"]),
        ({"values": {"log": ["edit"]}}, ["first", "edit", "second", "third"]),
        ({"values": {"log": ["edit"]}, "as_node": "second"}, ["first", "edit", "third"]),
    ],
)
def test_a_graph_is_forked(fronts, body, log):
    server = fronts()
    start(server.http, "steps", {})
    server.site.work()

    run = ok(fork(server.http, after(server.http, "first"), **body))
    server.site.work()

    assert (server.site.values("steps")["log"], last_run(server.http)["status"]) == (log, "done")
    assert len(ok(server.http.get("/threads/t1/steps", params={"run_id": run["run_id"]}))["runs"]) == 1
    assert [bool(one["forked_from"]) for one in ok(server.http.get("/threads/t1/steps"))["runs"]] == [False, True]


FAN = """
import operator
from typing import Annotated, TypedDict

from lockgate.compat.langgraph import START, Send, StateGraph

class State(TypedDict):
    log: Annotated[list, operator.add]

turns = iter(range(100))
fan = StateGraph(State)
fan.add_node("left", lambda state: {"log": ["left"]})
fan.add_node("right", lambda state: {"log": [f"right {next(turns)}"]})
fan.add_node("each", lambda item: {"log": [item]})
fan.add_node("join", lambda state: {"log": ["join"]})
fan.add_conditional_edges(START, lambda state: ["left", "right", Send("each", "a"), Send("each", "b")])
fan.add_edge(["left", "right"], "join")
"""


@pytest.fixture
def fanned(studios, tmp_path):
    """A thread on which four tasks have run side by side, and then a join."""
    (app := tmp_path / "fanning.py").write_text(FAN)
    studio = studios(f"{app}:fan")
    start(studio.editor, "fan", {})
    work(studio.site)
    return studio


def edit(http, node, values, **more):
    step = [step for step in last_run(http)["steps"] if step["node"] == node][-1]
    body = {"as_node": node, "task_id": step["task_id"], "values": values}
    return fork(http, step["parent_checkpoint_id"], **body | more)


def test_an_edit_keeps_the_steps_beside_it_and_their_join_and_taints(fanned):
    http, first = fanned.editor, ok(fanned.editor.get("/threads/t1"))["values"]["log"]

    for node in ("left", "each"):
        ok(edit(http, node, {"log": [f"new {node}"]}))
        work(fanned.site)

    assert ok(http.get("/threads/t1"))["values"]["log"] == ["new left", first[1], "a", "new each", "join"]
    assert last_run(http)["untrusted_sources"] == ["a remote caller"]


def test_an_edit_outlasts_its_worker(fanned, monkeypatch):
    http, site = fanned.editor, fanned.site
    id = ok(edit(http, "left", {"log": ["new"]}))["run_id"]
    attempt = Attempt(site, site.runs.claim(id, "leaving"), lambda: None)
    with monkeypatch.context() as patch:
        patch.setattr("lockgate.graph.reporter.Reporter.resumed", lambda self: attempt.control.request_drain())
        attempt.carry_out()
    assert last_run(http)["reason"] == "drained"

    work(site)

    assert ok(http.get("/threads/t1"))["values"]["log"][0] == "new"


def test_a_refused_edit_leaves_the_thread_as_it_was(fanned, monkeypatch):
    http, before = fanned.editor, ok(fanned.editor.get("/threads/t1/steps"))
    (auth := Auth()).on.threads.create_run(lambda ctx, value: False)

    assert "cannot take" in refusal(edit(http, "left", {"log": "no list"}), 422)
    assert "not due" in refusal(edit(http, "left", {}, as_node="join"), 422)
    monkeypatch.setattr(fanned.counter.front, "auth", hooks_of(auth))
    assert "create_run" in refusal(edit(http, "left", {"log": ["new"]}), 403)

    assert ok(http.get("/threads/t1/steps")) == before


def test_an_agent_is_forked_with_another_message(fronts):
    server = fronts()
    start(server.http, "agent", says("mail ada@example.com"))
    server.site.work()
    checkpoint = after(server.http, "__start__")
    [message] = ok(server.http.get(f"/threads/t1/state/{checkpoint}"))["values"]["messages"]

    assert "only messages" in refusal(fork(server.http, checkpoint, values={"other": 1}), 422)
    ok(fork(server.http, checkpoint, values={"messages": [message | {"content": "mail bo@example.com"}]}))
    server.site.work()

    assert [request["args"]["to"] for request in ok(server.http.get("/approvals"))] == ["bo@example.com"]
    first = ok(server.http.get("/threads/t1/steps"))["runs"][0]["steps"][0]["parent_checkpoint_id"]
    ok(fork(server.http, first, as_node="__start__", values=says("mail cy@example.com")))
    server.site.work()
    [request] = ok(server.http.get("/approvals"))
    assert (request["args"]["to"], request["untrusted_sources"]) == ("cy@example.com", [])


def test_one_node_runs_with_what_feeds_it_and_asks_despite_a_grant(studio):
    http, id = studio.editor, store(studio.editor, mailing())
    ok(http.put(f"/flows/{id}/grants/mail", json={"version": 1}))
    save(http, id, mailing(done="{result} {unconnected}"))

    thread = ok(http.post(f"/flows/{id}/nodes/mail/run", json={"message": "Try"}))["thread_id"]
    work(studio.site)

    assert waiting(http) == ["Try"]
    approve(studio)
    run = last_run(http, thread)
    assert (run["status"], [step["node"] for step in run["steps"]]) == ("done", ["__start__", "ask", "mail"])
    assert "unconnected" in refusal(http.post(f"/flows/{id}/nodes/say/run", json={}), 422)
    assert "has no node" in refusal(http.post(f"/flows/{id}/nodes/gone/run", json={}), 404)


def test_only_editors_run_a_node_that_the_flow_itself_would_not(studio):
    parked = ("mail", {"to": "all@example.com", "body": "Draft"})
    id = store(studio.editor, flow_of("ask.message > say.input", ask="chat_input", say="chat_output", parked=parked))
    share(studio.editor, f"/flows/{id}", runner="run")
    runner = studio.user("runner")

    def status(client, node):
        return client.post(f"/flows/{id}/nodes/{node}/run", json={}).status_code

    assert [status(runner, "ask"), status(runner, "parked"), status(studio.editor, "parked")] == [200, 403, 200]


@pytest.mark.parametrize(("node", "kept"), [("a", "hook each a"), ("each", "hook each a b"), ("hook", "hook")])
def test_a_loop_is_cut_short_only_for_a_node_inside_it(node, kept):
    edges = "hook.data > each.items; each.item > a.x; a.text > b.x; b.text > each.result; each.done > say.input"
    flow = flow_of(edges, hook="webhook", each="loop", a="prompt", b="prompt", say="text_output")

    assert [one.id for one in up_to(flow, node).nodes] == kept.split()
