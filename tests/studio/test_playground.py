import re
import threading

from playwright.sync_api import expect

from support.browsers import PATIENCE_MS, look, node, stored
from support.chat_server import DONE, Events, Raw, Reply, chunk, tool_call

HOSTILE = (
    '<img src=x onerror="alert(1)"> <script>alert(2)</script>\n\n'
    "![chart](https://images.example/a.png) [click](javascript:alert(3)) and **bold** "
    "[bank.example](https://bank.example@elsewhere.example/)"
)


def chatting(person, **tools):
    nodes = {"question": "chat_input", "agent": "agent", "answer": "chat_output", **tools}
    edges = ["question.message > agent.input", "agent.text > answer.input"]
    return stored(person, nodes, *edges, *(f"{tool}.tool > agent.tools" for tool in tools))


def panel_of(studio, person, flow, name):
    page = studio.open(person, f"/flows/{flow}")
    page.get_by_role("button", name=name, exact=True).click()
    return page, page.get_by_role("complementary", name=name)


def say(panel, text):
    panel.get_by_label("Message").fill(text)
    panel.get_by_role("button", name="Send").click()


def test_an_answer_streams_through_a_reload_and_stays_text_and_can_be_stopped(studio):
    person, go_on = studio.person(), threading.Event()

    def halves():
        yield chunk(role="assistant", content="One two three. ")
        go_on.wait(PATIENCE_MS / 1000)
        yield from (chunk(content="Four five six."), chunk("stop"), DONE)

    studio.model.queue(Events(halves()), HOSTILE, Events([chunk(content="On and on ")], then="hang"))
    page, panel = panel_of(studio, person, chatting(person), "Playground")
    answer = panel.get_by_role("article", name="Answer").last
    say(panel, "Count to six")
    expect(answer).to_have_text("One two three.Running…")
    page.reload()
    expect(answer).to_have_text("One two three.Running…")
    expect(node(page, "agent")).to_contain_text("Running")
    toggle = page.get_by_role("button", name="Playground", exact=True)
    toggle.click()
    expect(panel).to_have_count(0)
    toggle.click()
    expect(answer).to_have_text("One two three.Running…")
    go_on.set()
    expect(answer).to_have_text("One two three. Four five six.")
    expect(panel.locator("[aria-live=polite]")).to_contain_text("has finished. One two three. Four five six.")

    say(panel, "Now the page")
    expect(answer.locator("strong")).to_have_text("bold")
    expect(node(page, "agent")).to_contain_text("15 tokens")
    expect(answer).to_contain_text('<img src=x onerror="alert(1)"> <script>alert(2)</script>')
    expect(answer.locator("img, script, a")).to_have_text(["bank.example"])
    expect(answer).to_contain_text("bank.example (elsewhere.example)")

    say(panel, "Go on for ever")
    expect(answer).to_contain_text("On and on")
    panel.get_by_role("button", name="Stop").click()
    expect(answer).to_contain_text("Stopped.")

    panel.get_by_role("button", name="Start afresh").click()
    studio.model.queue(Raw({"error": {"message": "No such model."}}, 400))
    say(panel, "Fail")
    expect(panel.get_by_role("alert")).to_contain_text(re.compile("^Agent: .*No such model"))
    expect(panel.get_by_role("button", name="Go to Agent")).to_be_visible()
    expect(node(page, "agent")).to_contain_text("Failed")
    panel.get_by_role("button", name="Delete this conversation").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    panel.get_by_role("button", name="New conversation").click()
    expect(page.get_by_role("option")).to_have_text(["Count to six"])
    page.get_by_role("option").click()
    expect(panel.get_by_role("article", name="Answer")).to_have_count(3)


def test_a_call_is_approved_in_the_conversation_and_a_node_runs_alone(studio):
    person = studio.person()
    flow = chatting(person, calculator="calculator", saver=("save_file", {"name": "total.md"}))
    sum_up, save = tool_call("calculator", expression="17 * 23"), tool_call("saver", input="391")
    studio.model.queue(Reply("I will work it out.", [sum_up]), Reply(calls=[save]), "The total is **391**.", "Alone.")
    page, panel = panel_of(studio, person, flow, "Playground")
    order = {"name": "order.txt", "mimeType": "text/plain", "buffer": b"17 boxes of 23"}
    panel.locator("input[type=file]").set_input_files(order)
    expect(panel.get_by_role("list", name="Attachments")).to_have_text("order.txt")
    say(panel, "Save the total")

    expect(node(page, "agent")).to_contain_text("Waiting")
    assert "17 boxes of 23" in str(studio.model.requests[0].body)
    panel.get_by_role("button", name=re.compile("^calculator")).click()
    expect(panel.locator(".exact").filter(has_text="17 * 23")).to_be_visible()
    expect(panel.get_by_role("button", name="Approve", exact=True)).to_be_visible()
    look(page, "playground")
    panel.get_by_role("button", name="Approve", exact=True).click()
    expect(panel.get_by_role("article", name="Answer")).to_contain_text("The total is 391.")
    expect(panel).to_contain_text("45 tokens")
    assert [file["name"] for file in person.http.get("/files").json()] == ["total.md", "order.txt"]

    node(page, "agent").get_by_text("Agent", exact=True).first.click()
    page.get_by_role("button", name="Latest outputs").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("region", name="Text")).to_contain_text("The total is **391**.")
    dialog.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Run this node").click()
    dialog.get_by_label("Sample message").fill("Just you")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("region", name="Text")).to_contain_text("Alone.")
    expect(dialog).to_contain_text("15 tokens")
    assert studio.model.requests[-1].body["messages"][-1]["content"] == "Just you"
    look(page, "run-node")


def test_the_assistant_shows_its_edit_on_the_canvas_and_it_can_be_rejected_applied_and_taken_back(studio):
    person = studio.person()
    flow = chatting(person)
    operations = [
        {"op": "add_node", "id": "saver", "type": "save_file", "values": {"name": "notes.md"}},
        {"op": "connect", "output": "saver.tool", "input": "agent.tools"},
    ]
    for last_words in ("I left it.", "It can now save notes."):
        studio.model.queue(Reply(calls=[tool_call("edit_flow", operations=operations)]), last_words)
    page, panel = panel_of(studio, person, flow, "Assistant")

    say(panel, "Let it save notes")
    expect(node(page, "saver")).to_be_visible()
    expect(panel.get_by_role("region", name="Proposed change")).to_contain_text("New risks")
    look(page, "assistant")
    panel.get_by_role("button", name="Close the panel").click()
    expect(node(page, "saver")).to_have_count(0)
    page.get_by_role("button", name="Assistant", exact=True).click()
    panel.get_by_role("button", name="Reject…").click()
    page.get_by_label("Reason").fill("Not yet")
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(panel.get_by_role("article", name="Answer")).to_contain_text("I left it.")
    assert "Not yet" in studio.model.requests[-1].body["messages"][-1]["content"]
    expect(node(page, "saver")).to_have_count(0)

    say(panel, "Now do it")
    panel.get_by_role("button", name="Apply").click()
    expect(panel).to_contain_text("Applied as version 2.")
    expect(node(page, "saver")).to_be_visible()
    panel.get_by_role("button", name="Restore version 1").click()
    expect(node(page, "saver")).to_have_count(0)
    latest = person.http.get(f"/flows/{flow}").json()
    assert (latest["version"], len(latest["flow"]["nodes"])) == (3, 3)
