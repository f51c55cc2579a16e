import json

from lockgate.server.native import timeline
from lockgate.server.native.overview import ThreadGraph, ThreadSummary
from lockgate.server.native.timeline import ThreadSteps
from lockgate.testing import call

from support.flows import flow_of
from support.fronts import on_both_databases
from support.serving import says
from support.sites import USER
from support.studios import exact, greeter, mailing, ok, save, start, store, upload, work

SECRET = "Zq8-v1x7-Lm3p-Rt5w"
FAILING = """
from lockgate.compat.langgraph import START, MessagesState, StateGraph

def fail(state):
    raise ValueError("long " * 100)

failing = StateGraph(MessagesState).add_node(fail).add_edge(START, "fail")
"""


def steps_of(http, thread="t1", **params):
    return exact(ThreadSteps, ok(http.get(f"/threads/{thread}/steps", params=params)))


def statuses(run):
    return [(step["node"], step["status"]) for step in run["steps"][1:]]


def changes(step):
    return {change["key"]: change["value"]["text"] for change in step["changes"]}


def test_a_flows_steps_say_what_each_node_did_and_spent(studios):
    studio = studios()
    edges = "ask.message > bot.input; mail.tool > bot.tools; bot.text > say.input"
    flow = flow_of(edges, ask="chat_input", mail=("mail", {"to": "a@example.com"}), bot="agent", say="chat_output")
    http, graph = studio.editor, f"flow:{store(studio.editor, flow)}"
    studio.script = lambda messages: "Mailed." if messages[-1].role == "tool" else call("mail", body="Hi")
    first = start(http, graph, says("Greet them"))["run_id"]
    assert steps_of(http, run_id=first)["runs"] == []
    work(studio.site)

    paused = steps_of(http)
    [run], [request] = paused["runs"], paused["requests"]
    assert (run["status"], statuses(run)) == ("paused", [("ask", "done"), ("bot", "waiting")])
    assert [(one["status"], one["request_id"]) for one in run["steps"][-1]["calls"]] == [
        ("waiting", None),
        ("done", None),
        ("waiting", request["id"]),
    ]

    studio.site.journal.clock.advance(500)
    follow_up = ok(http.post(f"/approvals/{request['id']}", json={"type": "approve"}))["run_id"]
    work(studio.site)
    start(http, graph, says("Again"))
    work(studio.site)

    [run] = steps_of(http, run_id=follow_up)["runs"]
    _, ask, bot, say = run["steps"]
    assert [one["run_id"] for one in steps_of(http)["runs"]][:1] == [first] == [run["run_id"]]
    assert [one["status"] for one in steps_of(http, limit=1)["runs"]] == ["paused"]
    assert (changes(ask), changes(bot)["text"], say["status"]) == ({"message": "Greet them"}, "Mailed.", "done")
    assert [one["category"] for one in bot["calls"]] == ["agent", "model", "action", "model"]
    assert (json.loads(bot["calls"][2]["args"]["text"])["body"], bot["calls"][2]["result"]["text"]) == ("Hi", "Sent.")
    assert bot["input_tokens"] + bot["output_tokens"] == run["usage"]["tokens"] > 0
    assert bot["seconds"] < 500
    assert (run["usage"]["actions"], run["limits"]["actions"], run["untrusted_sources"]) == (1, 25, ["mail"])
    assert ok(http.get(f"/threads/t1/state/{ask['checkpoint_id']}"))["next"] == ["bot"]


def test_a_branch_not_taken_is_skipped_and_a_loop_shows_each_round(studios):
    studio = studios()
    flow = flow_of(
        "hook.data > each.items; each.item > words.row; words.text > each.result; each.done > test.input;"
        "test.true > yes.input; test.false > no.input",
        hook="webhook",
        each="loop",
        words=("prompt", {"template": "{row}"}),
        test=("if_else", {"test": "contains", "compare": "pear"}),
        yes="text_output",
        no="text_output",
    )
    start(studio.editor, f"flow:{store(studio.editor, flow)}", {"payload": {"fruit": "pear"}})
    work(studio.site)

    [run] = steps_of(studio.editor)["runs"]

    assert [node for node, _ in statuses(run)[:5]] == ["hook", "each", "words", "each", "test"]
    assert dict(statuses(run)[5:]) == {"yes": "done", "no": "skipped"}


@on_both_databases
def test_the_steps_of_graphs_and_agents(fronts):
    server = fronts()
    for graph in ("fail", "nested", "talker"):
        start(server.http, graph, says("Hello") if graph == "talker" else {}, graph)
    server.site.work()

    failed, nested, talked = (steps_of(server.http, graph)["runs"][0] for graph in ("fail", "nested", "talker"))

    assert statuses(failed) == [("fail", "failed")]
    assert "the node failed" in failed["steps"][-1]["error"]
    assert statuses(nested) == [("inner", "waiting")]
    assert [one["category"] for one in nested["steps"][-1]["calls"]] == ["question"]
    assert [(one["category"], one["actor"]) for one in talked["steps"][2]["calls"]] == [
        ("agent", "agent:talker"),
        ("model", "agent:aide"),
    ]
    assert sum(step["output_tokens"] for step in talked["steps"]) == talked["usage"]["output_tokens"]
    assert {key for step in talked["steps"] for key in changes(step)} == {"messages"}


def test_steps_are_redacted_bounded_their_owners_alone_and_outlast_pruning(fronts, monkeypatch):
    server = fronts()
    http, reader = server.http, server.admin()
    start(http, "agent", says(f"note {'x' * 190}{SECRET}{'y' * 5000}"))
    server.site.work()
    ok(http.put("/secrets/token", json={"value": SECRET}), 204)
    ok(http.put("/threads/t1/shares", json={"audiences": ["role:admin"]}))
    monkeypatch.setattr(timeline, "MOST_STEPS", 2)

    [run] = steps_of(http)["runs"]

    args = run["steps"][0]["calls"][0]["args"]
    assert (len(run["steps"]), run["steps_left_out"], args["is_cut"], len(args["text"])) == (2, 2, True, 4000)
    assert SECRET[:4] not in json.dumps(run) + http.get("/threads").text
    assert [reader.get(f"/threads/t1/{part}").status_code for part in ("steps", "graph")] == [403, 200]
    server.site.journal.prune("t1", user=USER)
    start(http, "agent", says("More"))
    server.site.work()
    assert [one["status"] for one in steps_of(http)["runs"]] == ["done", "done"]


def test_threads_are_listed_by_name_and_drawn_as_they_ran(studios):
    studio = studios()
    http, mails, greets = studio.editor, store(studio.editor, mailing(name="Mailer")), store(studio.editor, greeter())
    for thread, id in (("t1", mails), ("t2", greets)):
        start(http, f"flow:{id}", says(f"Hello from {thread}"), thread)
        work(studio.site)
        studio.site.journal.clock.advance(1)
    save(http, mails, greeter())
    ok(http.patch(f"/flows/{mails}", json={"name": "Mailer"}))

    def listed(client=http, **params):
        return exact(list[ThreadSummary], ok(client.get("/threads", params=params)))

    drawn = exact(ThreadGraph, ok(http.get("/threads/t1/graph")))

    assert [(one["name"], one["opening"], one["status"], one["latest_run"]["status"]) for one in listed()] == [
        ("test", "Hello from t2", "idle", "success"),
        ("Mailer", "Hello from t1", "interrupted", "success"),
    ]
    assert listed(flow_id=mails) == listed(status="interrupted") == listed(offset=1) == listed()[1:]
    assert listed(studio.user("other")) == []
    assert (drawn["version"], [node["id"] for node in drawn["nodes"]]) == (1, ["ask", "mail", "words", "say"])


def test_graphs_and_agents_are_drawn_from_left_to_right(fronts):
    server = fronts()
    start(server.http, "steps", {"data": 1}, "t1")
    start(server.http, "agent", says("Hi"), "t2")
    server.site.work()

    graph, agent = (exact(ThreadGraph, ok(server.http.get(f"/threads/{name}/graph"))) for name in ("t1", "t2"))

    in_order = [node["id"] for node in sorted(graph["nodes"], key=lambda node: node["at"])]
    assert in_order == ["__start__", "first", "second", "third", "__end__"]
    assert (agent["kind"], any(edge["is_conditional"] for edge in agent["edges"])) == ("agent", True)
    assert {one["opening"] for one in ok(server.http.get("/threads"))} == {None, "Hi"}


def test_a_flows_stream_names_its_nodes_and_can_be_joined_from_its_start(studios):
    studio = studios().start_worker()
    flow = flow_of("ask.message > bot.input; bot.text > say.input", ask="chat_input", bot="agent", say="chat_output")
    body = {"assistant_id": f"flow:{store(studio.editor, flow)}", "input": says("Hi"), "if_not_exists": "create"}
    body |= {"stream_mode": ["tasks", "updates", "messages-tuple"], "stream_subgraphs": True}

    live = studio.editor.post("/threads/t1/runs/stream", json=body)

    lines = [line.partition(": ")[2] for line in live.text.splitlines() if line.startswith(("event:", "data:"))]
    events = list(zip(lines[::2], map(json.loads, lines[1::2]), strict=True))
    tasks = {data["id"]: data["name"] for name, data in events if name == "tasks"}
    assert tasks == {step["task_id"]: step["node"] for step in steps_of(studio.editor)["runs"][0]["steps"][1:]}
    assert [node for name, data in events if name == "updates" for node in data] == ["ask", "bot", "say"]
    assert "".join(data[0]["content"] for name, data in events if name.startswith("messages|bot:")) == "<Hi>"
    assert studio.editor.get(live.headers["Location"]).text.split() == live.text.split()


def test_errors_count_towards_the_size_of_a_reply(studios, tmp_path, monkeypatch):
    (app := tmp_path / "failing.py").write_text(FAILING)
    studio = studios(f"{app}:failing")
    for _ in range(2):
        start(studio.editor, "failing", {})
        work(studio.site)
    monkeypatch.setattr(timeline, "REPLY_CHARS", 300)

    old, new = (len(run["reason"]) for run in steps_of(studio.editor)["runs"])

    assert (old, new > 300) == (200, True)


def test_a_thread_that_began_with_an_attachment_is_listed_by_its_words(studios):
    studio = studios()
    http = studio.editor
    file = {"type": "file", "file_id": upload(http, b"notes").rpartition("/")[2]}
    start(http, f"flow:{store(http, greeter())}", says([{"type": "text", "text": "Read this"}, file]))
    work(studio.site)
    assert [thread["opening"] for thread in ok(http.get("/threads"))] == ["Read this"]
