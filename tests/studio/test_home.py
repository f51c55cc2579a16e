import json
import os
import re
import subprocess
import sys

from playwright.sync_api import expect

from support.browsers import Studio, choose, look, press, served, stored
from support.langflow import export, node

PROGRAMS = {"curl": ["sh"], "Python": [sys.executable], "JavaScript": ["node", "--input-type=module"]}
DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "flow.json"));
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def output_of(page, tab, person):
    """What a snippet of the API dialog prints."""
    page.get_by_role("tab", name=tab).click()
    snippet = page.get_by_role("tabpanel", name=tab).locator("pre").inner_text()
    env = os.environ | {"LOCKGATE_API_KEY": person.key}
    return subprocess.run(PROGRAMS[tab], input=snippet, env=env, capture_output=True, text=True, check=True).stdout


def test_a_first_start_leads_from_the_printed_link_to_a_first_answer(browser, tmp_path):
    with served(tmp_path, flows_model=None, targets=[]) as (place, model), Studio(browser, place, model) as studio:
        link = re.search(r"within an hour: (\S+)", place.server.log)[1]
        model.queue("Noted: you like tea.")
        page = studio.open(None)
        page.goto(link)
        templates = page.get_by_role("list", name="Templates")
        expect(templates.get_by_role("listitem").filter(has_text="SQL analyst")).to_contain_text("ANALYTICS_DATABASE")
        look(page, "first-start")
        page.get_by_label("API key").fill("a-key-for-the-loopback-model")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Your model is set")).to_be_visible()

        templates.get_by_role("button", name="Assistant with a memory").click()
        playground = page.get_by_role("complementary", name="Playground")
        playground.get_by_label("Message").fill("I like tea.")
        page.keyboard.press("Enter")
        expect(playground).to_contain_text("Noted: you like tea.")
        [request] = model.requests
        assert request.body["stream"]
        assert request.headers["authorization"] == "Bearer a-key-for-the-loopback-model"

        # Choosing a model calls none, so no Ollama is needed.
        keyless = studio.person()
        page = studio.open(keyless)
        expect(page.get_by_role("main")).to_contain_text("OPENAI_BASE_URL")
        choose(page, "Provider", "Ollama")
        page.get_by_role("textbox", name="Model").fill("qwen3:4b")
        press(page, "Use this model")
        expect(page.get_by_role("main")).to_contain_text("Flows use ollama:qwen3:4b")


def test_a_langflow_file_is_imported_with_a_report_and_can_be_called_exported_and_filed(studio):
    person = studio.person()
    page = studio.open(person)
    dialog = page.get_by_role("dialog")
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Import").click()
    choosing.value.set_files({"name": "notes.json", "mimeType": "application/json", "buffer": b"not a flow"})
    expect(dialog.get_by_role("alert")).to_have_text(
        person.http.post("/flows/import", content="not a flow").json()["detail"]
    )
    page.keyboard.press("Escape")

    edges = "ChatInput-1.message > Weather-1.city; Weather-1.report > Agent-1.input_value"
    agent = node(
        "Agent-1", at=(800, 0), agent_llm="OpenAI", model_name="gpt-4o", api_key="OPENAI_API_KEY", verbose=True
    )
    page.evaluate(DROP, json.dumps(export(edges, agent, node("Weather-1", at=(400, 0)), name="Forecast")))
    expect(dialog).to_contain_text("2 of 3 nodes mapped")
    expect(dialog).to_contain_text("2 of 2 edges kept")
    expect(dialog.get_by_role("list", name="Placeholders")).to_contain_text("Weather-1")
    look(page, "import")
    page.keyboard.press("Escape")

    text = """it's "$(echo expanded)" \\ é"""
    says = node("TextInput-1", input_value=text)
    page.evaluate(DROP, json.dumps(export("TextInput-1.text > TextOutput-1.input_value", says, name="Quotes")))
    dialog.get_by_role("button", name="Open the flow").click()
    choose(page, "Flow menu", "API")
    dialog.get_by_label("Endpoint name").fill(person.id)
    page.keyboard.press("Enter")
    dialog.get_by_text("Set its text inputs").click()
    expect(dialog.locator("pre")).to_contain_text(f"/api/v1/run/{person.id}")
    look(page, "api")
    assert json.loads(output_of(page, "curl", person))["outputs"][0]["outputs"][0]["results"]["message"]["text"] == text
    assert [output_of(page, tab, person) for tab in ("Python", "JavaScript")] == [f"{text}\n"] * 2
    page.keyboard.press("Escape")

    choose(page, "Flow menu", "Export")
    dialog.get_by_role("tab", name="Python").click()
    expect(dialog).to_contain_text("@program.flow")
    look(page, "export")
    with page.expect_download() as saving:
        dialog.get_by_role("button", name="Download").click()
    assert saving.value.path().read_text() == person.http.get(f"/flows/{person.id}/export?format=python").text
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Back to flows").click()
    flows = page.get_by_role("list", name="Flows").get_by_role("link")
    page.get_by_role("button", name="New project").click()
    dialog.get_by_label("Name").fill("Drafts")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No flows here yet")).to_be_visible()
    page.get_by_role("button", name="All flows").click()
    choose(page, "Actions for Forecast", "Move")
    dialog.get_by_role("button", name="Project").click()
    page.get_by_role("option", name="Drafts").click()
    dialog.get_by_role("button", name="Move").click()
    expect(dialog).to_be_hidden()
    expect(flows).to_have_count(2)
    look(page, "flows")
    page.get_by_label("Search flows").fill("fore")
    expect(flows).to_have_text(["Forecast"])
    page.get_by_label("Search flows").clear()
    page.get_by_role("button", name="Drafts").click()
    choose(page, "Project actions", "Delete")
    dialog.get_by_role("button", name="Delete it and 1 flow").click()
    expect(flows).to_have_text(["Quotes"])


def test_the_snippets_for_a_webhook_start_runs_and_an_mcp_client_takes_the_settings(studio):
    person = studio.person()
    nodes = {"hook": "webhook", "out": "text_output"}
    flow = stored(person, nodes, "hook.data > out.input", name="hooked")
    stored(person, {"ask": "chat_input", "say": "chat_output"}, "ask.message > say.input", name="echo")
    page = studio.open(person, f"/flows/{flow}")
    choose(page, "Flow menu", "API")
    for tab in PROGRAMS:
        said = output_of(page, tab, person)
        thread, run = (re.search(rf"{id}\W+([\w.-]+)", said)[1] for id in ("thread_id", "job_id"))
        assert json.loads(person.sdk.runs.join(thread, run)["outputs"]["out"]) == {"text": "Hello"}

    page.get_by_role("tab", name="MCP").click()
    shown = page.get_by_role("tabpanel", name="MCP").locator("pre").last.inner_text()
    [server] = json.loads(shown.replace("YOUR_KEY", person.key))["mcpServers"].values()
    client = studio.place.client(headers=server["headers"] | {"Accept": "application/json, text/event-stream"})
    listed = client.post(server["url"], json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).raise_for_status()
    assert '"name":"echo"' in listed.text
