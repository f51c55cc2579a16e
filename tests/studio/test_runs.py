from playwright.sync_api import expect

from support.browsers import look
from support.serving import says, until

DRAFTS = {
    "lockgate_flow": 1,
    "name": "Drafts of ours",
    "nodes": [
        {"id": "question", "type": "chat_input", "title": "Question"},
        {"id": "writer", "type": "model", "title": "Writer"},
        {"id": "check", "type": "human_input", "values": {"question": "Send it?", "choices": ["yes", "no"]}},
        {"id": "answer", "type": "chat_output", "title": "Answer"},
    ],
    "edges": [
        {"from": "question.message", "to": "writer.input"},
        {"from": "writer.text", "to": "check.subject"},
        {"from": "check.yes", "to": "answer.input"},
    ],
}


def start_flow(studio, person):
    """The ids of a flow, and of a thread of it that waits at its question."""
    flow, thread = person.http.post("/flows", json={"flow": DRAFTS}).json()["flow_id"], person.thread()
    studio.model.queue("A first draft")
    person.sdk.runs.wait(thread, f"flow:{flow}", input=says("Write to the bank"))
    return flow, thread


def fork(page, step, field, text):
    page.get_by_role("region", name="Graph").get_by_role("button", name=step).click()
    page.get_by_role("button", name="Edit and fork").click()
    expect(page.get_by_role("dialog")).to_contain_text("ask again")
    page.get_by_role("dialog").get_by_label(field).fill(text)
    page.get_by_role("button", name="Fork and run").click()


def test_forking_a_run_of_a_flow(studio):
    person = studio.person()
    _, thread = start_flow(studio, person)
    person.sdk.runs.wait(person.thread(), "echo", input={})
    page = studio.open(person, "/runs")
    expect(page.get_by_role("row")).to_have_count(3)
    look(page, "runs")
    page.get_by_role("button", name="Status").click()
    page.get_by_role("option", name="Waiting").click()
    expect(page.get_by_role("row")).to_have_count(2)
    page.get_by_role("link", name="Write to the bank").click()

    card = page.get_by_role("article")
    expect(card).to_contain_text("A first draft")
    expect(page.get_by_role("meter", name="Tokens")).to_have_attribute("aria-valuenow", "15")
    look(page, "thread-flow")
    fork(page, "Writer", "text", "A better draft")
    expect(card).to_contain_text("A better draft")
    card.get_by_role("button", name="yes").click()

    expect(page.get_by_role("region", name="Branch of").locator("header")).to_contain_text("Done")
    assert person.sdk.threads.get_state(thread)["values"]["outputs"] == {"answer": "A better draft"}
    assert len(studio.model.requests) == 1


def test_forking_python_graphs_and_stopping(studio):
    person = studio.person()
    thread = person.thread(thread_id="a#b%23")
    person.http.post("/threads/a%23b%2523/runs/wait", json={"assistant_id": "steps", "input": {}}).raise_for_status()
    page = studio.open(person, "/runs")
    page.get_by_role("link", name=thread).click()
    expect(page.get_by_role("region", name="Run of")).to_contain_text("2 earlier items + third")

    fork(page, "second", "log", '"not a list"')
    expect(page.get_by_role("dialog")).to_contain_text("This is not a list")
    look(page, "thread-fork")
    page.get_by_label("log").fill('["other"]')
    page.get_by_role("button", name="Fork and run").click()
    expect(page.get_by_role("region", name="Branch of").locator("header")).to_contain_text("Done")
    assert person.http.get("/threads/a%23b%2523").json()["values"]["log"] == ["first", "other", "third"]
    expect(page.get_by_role("region", name="Run of")).to_have_count(1)

    thread = person.thread()
    person.sdk.runs.wait(thread, "agent", input=says(f"mail a-{person.id}"))
    page.goto(f"/#/runs/{thread}")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("region", name="Run of")).to_contain_text("ai: Result: sent")
    fork(page, "Input", "messages 1", f"mail b-{person.id}")
    expect(page.get_by_role("article")).to_contain_text(f"b-{person.id}")
    page.get_by_role("button", name="Stop", exact=True).click()
    page.get_by_role("button", name="Stop it").click()
    until(lambda: person.http.get("/approvals").json() == [], "the rejection")
    assert [to for to in studio.place.lines("mail") if person.id in to] == [f"a-{person.id}"]


def test_a_second_user_sees_none_of_it(studio):
    first = studio.person()
    flow, thread = start_flow(studio, first)
    [request] = first.http.get("/approvals").json()
    page = studio.open(studio.person())
    for path, told in {
        "/": "template",
        "/approvals": "Nothing waits for you",
        "/runs": "No runs yet",
        f"/flows/{flow}": "no flow",
        f"/runs/{thread}": "You cannot see this thread",
        f"/approvals/{request['id']}": f"No request '{request['id']}' waits for you",
    }.items():
        page.goto(f"/#{path}")
        expect(page.get_by_role("main")).to_contain_text(told, ignore_case=True)
        expect(page.get_by_text("Loading")).to_have_count(0)
        shown = page.content()
        assert [text for text in (DRAFTS["name"], "the bank", "first draft", "Send it?") if text in shown] == []
