"""Langflow's routes, called as its documentation calls them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from lockgate import User

from support.flows import flow_of
from support.serving import PATIENCE
from support.studios import answer, greeter, mailing, ok, refusal, run, settled, share, store

JOBS = "/api/v2/workflows"


def two_models():
    edges = "ask.message > draft.input; draft.text > final.input; final.text > say.input"
    return flow_of(edges, ask="chat_input", draft="model", final="model", say="chat_output")


def events_in(reply, prefix=""):
    return [json.loads(line.removeprefix(prefix)) for line in reply.text.splitlines() if line]


def resume(client, job, action, **values):
    body = {"request_id": job["human_request"]["request_id"], "decision": {"action_id": action, "values": values}}
    return client.post(f"{JOBS}/{job['job_id']}/resume", json=body)


def test_a_session_is_one_users_conversation_with_one_flow(studio):
    studio.script = lambda messages: " ".join(m.content for m in messages if m.role == "user")
    chat = flow_of("ask.message > bot.input; bot.text > say.input", ask="chat_input", bot="agent", say="chat_output")
    http, other, id = studio.editor, studio.user("other"), store(studio.editor, chat)
    share(http, f"/flows/{id}", other="run")

    assert [answer(http, id, text, session_id="a/b") for text in ("one", "two")] == ["one", "one two"]
    assert answer(other, id, "three", session_id="a/b") == "three"
    assert answer(http, store(http, chat), "four", session_id="a/b") == "four"
    new = ok(run(http, id, "five"))["session_id"]
    assert (answer(http, id, "six"), answer(http, id, "seven", session_id=new)) == ("six", "five seven")


def test_the_types_choose_the_inputs_and_the_outputs(studio):
    edges = "ask.message > say.input; topic.text > note.input"
    flow = flow_of(edges, ask="chat_input", say="chat_output", topic=("text_input", {"text": "-"}), note="text_output")
    id = store(studio.editor, flow)

    def outputs(**fields):
        found = ok(run(studio.editor, id, "x", **fields))["outputs"][0]["outputs"]
        return {one["component_id"]: one["results"]["message"]["text"] for one in found}

    assert outputs() == {"say": "x"}
    assert outputs(input_type="text", output_type="text") == {"note": "x"}
    assert outputs(output_type="any") == {"say": "x", "note": "-"}
    assert outputs(output_component="note") == {"note": "-"}


@pytest.mark.parametrize(
    ("tweaks", "said"),
    [
        ({"male": {"body": "x"}}, "Did you mean 'mail'"),
        ({"mail": {"to": "else@example.com"}}, "is a destination"),
        ({"mail": {"grants": ["mail"]}}, "no field 'grants'"),
        ({"mail": {"code": "print(1)"}}, "is code"),
        ({"mail": {"api_key": "x"}}, "is a key"),
    ],
)
def test_a_wrong_or_guarded_tweak_is_refused_before_anything_is_queued(studios, tweaks, said):
    studio = studios()

    assert said in refusal(run(studio.editor, store(studio.editor, mailing()), tweaks=tweaks), 422)
    assert not any(studio.site.runs.census().values())


def test_two_users_stream_one_flow_at_once_and_each_sees_only_their_own(studio):
    both, id = threading.Barrier(2, timeout=PATIENCE), store(studio.editor, two_models())

    def script(messages):
        both.wait()
        return f"{messages[0].content} {messages[-1].content}" if messages[0].role == "system" else "a draft"

    def stream(name):
        body = {
            "input_value": f"from {name}",
            "session_id": "s",
            "tweaks": {"final": {"system_message": f"For {name}:"}},
        }
        return events_in(clients[name].post(f"/api/v1/run/{id}?stream=true", json=body))

    studio.script, clients = script, {name: studio.user(name) for name in ("first", "second")}
    share(studio.editor, f"/flows/{id}", first="run", second="run")
    with ThreadPoolExecutor(2) as pool:
        streams = dict(zip(clients, pool.map(stream, clients), strict=True))

    for (name, events), other in zip(streams.items(), reversed(streams), strict=True):
        asked, *tokens, said, end = events
        assert [one["event"] for one in (asked, said, end)] == ["add_message", "add_message", "end"]
        assert "".join(one["data"]["chunk"] for one in tokens) == said["data"]["text"] == f"For {name}: a draft"
        assert {one["data"]["id"] for one in tokens} == {said["data"]["id"]}
        assert end["data"]["result"]["outputs"][0]["outputs"][0]["results"]["message"] == said["data"]
        assert other not in json.dumps(events)


def test_a_sub_flows_words_are_not_streamed_for_a_node_of_the_same_id(studio):
    store(studio.editor, two_models().but(name="inner"))
    edges = "ask.message > sub.input; sub.text > final.input; final.text > say.input"
    flow = flow_of(edges, ask="chat_input", sub=("sub_flow", {"flow": "inner"}), final="model", say="chat_output")

    reply = studio.editor.post(JOBS, json={"flow_id": store(studio.editor, flow), "input_value": "x", "mode": "stream"})

    *events, end = events_in(reply, "data: ")
    assert (
        "".join(one["data"].get("chunk", "") for one in events) == end["data"]["result"]["output"]["text"] == "<<<x>>>"
    )


def test_the_replies_have_the_fields_that_langflows_have(studio):
    http, id = studio.editor, store(studio.editor, greeter())

    [output] = ok(run(http, id))["outputs"][0]["outputs"]
    job = ok(http.post(JOBS, json={"flow_id": id, "input_value": "you"}))

    message = output["results"]["message"]
    assert message[message["text_key"]] == message["data"]["text"] == output["artifacts"]["message"] == "Hello, you"
    assert (message["properties"]["source"]["id"], output["component_display_name"]) == ("words", "Chat Output")
    assert datetime.strptime(message["timestamp"].replace("UTC", "Z"), "%Y-%m-%d %H:%M:%S.%f %z")
    assert (job["output"], job["has_errors"]) == ({"reason": "single", "text": "Hello, you", "source": "say"}, False)


def test_a_job_takes_files_and_a_choice_of_outputs_and_refuses_what_it_would_drop(studio):
    edges = "ask.message > doc.message; doc.files > say.input; ask.message > note.input"
    http = studio.editor
    id = store(http, flow_of(edges, ask="chat_input", doc="file", say="chat_output", note="text_output"))
    file = ok(http.post("/api/v2/files/", files={"file": ("a.txt", b"Attached.")}), 201)["path"]
    body = {"flow_id": id, "input_value": "hi", "files": [file]}

    assert ok(http.post(JOBS, json=body))["output"] == {"reason": "multiple", "text": None, "source": None}
    assert ok(http.post(JOBS, json=body | {"output_ids": ["say"]}))["output"]["text"] == "Attached."
    assert "not an output" in refusal(http.post(JOBS, json=body | {"output_ids": ["doc"]}), 422)
    assert "runs whole" in refusal(http.post(JOBS, json=body | {"stop_component_id": "doc"}), 422)


def test_a_background_job_is_followed_at_its_link_before_and_after_a_pause(studio):
    edges = "ask.message > mail.body; mail.text > bot.input; bot.text > say.input"
    flow = flow_of(edges, ask="chat_input", mail=("mail", {"to": "a@example.com"}), bot="model", say="chat_output")
    http, body = studio.editor, {"flow_id": store(studio.editor, flow), "input_value": "hi", "mode": "background"}
    link = ok(http.post(JOBS, json=body))["links"]["events"]

    waiting = events_in(http.get(link), "data: ")[-1]["data"]["result"]
    ok(resume(http, waiting, waiting["human_request"]["options"][0]["action_id"]))
    *_, output, end = events_in(http.get(link), "data: ")

    assert (output["event"], output["data"]["content"]) == ("output", "<Sent.>")
    assert end["data"]["result"]["status"] == "completed"
    assert studio.user("boss", "admin").get(link).status_code == 404


def test_a_failure_names_its_node_in_every_mode(studio):
    edges = "ask.message > test.input; test.true > say.input"
    test = ("if_else", {"test": ">", "compare": "1"})
    http, id = studio.editor, store(studio.editor, flow_of(edges, ask="chat_input", test=test, say="chat_output"))

    job = ok(http.post(JOBS, json={"flow_id": id, "input_value": "many"}))
    last = events_in(run(http, id, "many", stream=True))[-1]

    assert (job["status"], last["event"]) == ("failed", "error")
    for said in (refusal(run(http, id, "many"), 500), job["errors"][0]["error"], last["data"]["error"]):
        assert "test: 'many' is not a number" in said


def test_a_webhook_needs_a_key_and_its_body_is_untrusted(studio):
    http = studio.editor
    id = store(http, flow_of("hook.data > say.input", hook="webhook", say="text_output"))
    path, once = f"/api/v1/webhook/{id}", {"Idempotency-Key": "delivery-1"}

    first, again = (ok(http.post(path, json=[1, "two"], headers=once), 202) for _ in range(2))

    assert first == again
    assert json.loads(settled(http, first["job_id"])["output"]["text"]) == {"rows": [1, "two"]}
    assert "a webhook" in studio.site.journal.read(first["thread_id"], User("editor"))[1].labels.tainted
    assert "a=1" in settled(http, ok(http.post(path, content=b"a=1"), 202)["job_id"])["output"]["text"]
    assert studio.counter.client().post(path, json={}).status_code == 401
    assert "no webhook node" in refusal(http.post(f"/api/v1/webhook/{store(http, greeter())}", json={}), 422)


def test_a_job_waits_for_an_approval_that_only_its_owner_with_the_scope_can_give(studio):
    http, plain = studio.editor, studio.user("editor", "editor", scopes=["read", "run"])
    body = {"flow_id": store(http, mailing()), "input_value": "hi", "mode": "background", "idempotency_key": "k"}
    job = settled(plain, ok(plain.post(JOBS, json=body))["job_id"])
    assert (job["status"], job["human_request"]["args"]["body"]) == ("suspended", "hi")
    assert ok(plain.post(JOBS, json=body))["job_id"] == job["job_id"]

    assert "scope 'approve'" in refusal(resume(plain, job, "approve"), 403)
    stranger = studio.user("boss", "admin")
    assert resume(stranger, job, "approve").status_code == 404
    assert stranger.get(JOBS, params={"job_id": job["job_id"]}).status_code == 404
    assert stranger.post(f"{JOBS}/stop", json={"job_id": job["job_id"]}).status_code == 404
    ok(resume(http, job, "approve"))

    assert settled(plain, job["job_id"])["outputs"]["say"]["content"] == "Done: Sent."
    assert (resume(http, job, "approve").status_code, len(studio.sent)) == (409, 1)


def test_a_question_takes_one_of_its_choices_from_any_key_that_may_run(studio):
    sure = ("human_input", {"question": "Publish?", "choices": ["Yes", "Request changes"]})
    id = store(studio.editor, flow_of("sure.answer > say.input", sure=sure, say="chat_output"))
    plain = studio.user("editor", "editor", scopes=["read", "run"])
    job = ok(plain.post(JOBS, json={"flow_id": id}))

    assert "yes, request_changes" in refusal(resume(plain, job, "approve"), 422)
    ok(resume(plain, job, "request_changes"))

    assert settled(plain, job["job_id"])["output"]["text"] == "Request changes"


def test_stopping_ends_a_queued_job_and_a_paused_one(studios):
    studio = studios()
    http, body = studio.editor, {"flow_id": store(studio.editor, mailing()), "input_value": "hi"}
    queued = ok(http.post(JOBS, json=body | {"mode": "background"}))
    ok(http.post(f"{JOBS}/stop", json={"job_id": queued["job_id"]}))
    waiting = ok(studio.start_worker().editor.post(JOBS, json=body))

    ok(http.post(f"{JOBS}/stop", json={"job_id": waiting["job_id"]}))

    assert (queued["status"], waiting["status"]) == ("queued", "suspended")
    assert [settled(http, job["job_id"])["status"] for job in (queued, waiting)] == ["cancelled"] * 2
    assert ok(http.get("/approvals")) == studio.sent == []


def test_a_form_is_stored_whole_or_not_at_all(studios):
    studio = studios(file_bytes=2_000_000)
    http, data = studio.editor, bytes(range(256)) * 6_000 + b"\r\n--"
    whole = http.build_request("POST", "/api/v2/files", data={"why": "x"}, files={"file": ("größe.bin", data)})

    def post(body):
        return http.post("/api/v2/files", content=iter([body]), headers={"content-type": whole.headers["content-type"]})

    assert "cut off" in refusal(post(whole.read()[:-100]), 422)
    assert "LOCKGATE_FILE_BYTES" in refusal(post(whole.read().replace(data, data * 2)), 413)
    assert "besides its file" in refusal(http.post("/api/v2/files", files={"other": ("a", data)}), 413)
    assert "one file" in refusal(http.post("/api/v2/files", files=[("file", ("a", b"1")), ("file", ("b", b"2"))]), 422)
    assert studio.site.annex.all("SELECT id FROM lockgate_files") == []
    made = ok(post(whole.read()), 201)
    assert (made["name"], made["size"], ok(http.get("/api/v2/files"))) == ("größe.bin", len(data), [made])
    assert http.get(f"/api/v2/files/{made['id']}").content == data
