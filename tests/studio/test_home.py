import json
import os
import re
import subprocess

from playwright.sync_api import expect

from support.browsers import Studio, look
from support.chat_server import ChatServer
from support.langflow import export, node
from support.serving import place_at

DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "flow.json"));
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def choose(page, menu, item):
    page.get_by_role("button", name=menu).click()
    page.get_by_role("menuitem", name=item).click()


def test_a_first_start_leads_from_the_printed_link_to_a_first_answer(browser, tmp_path):
    with ChatServer() as model, place_at(tmp_path) as place:
        place.env = {name: value for name, value in place.env.items() if not name.endswith("_API_KEY")}
        place.env |= {"OPENAI_BASE_URL": model.url}
        place.env |= {name: os.environ[name] for name in ["LOCKGATE_STUDIO"] if name in os.environ}
        link = re.search(r"within an hour: (\S+)", place.serve(targets=[]).log)[1]
        with Studio(browser, place, model) as studio:
            model.queue("Noted: you like tea.")
            page = studio.open(None)
            page.goto(link)
            templates = page.get_by_role("list", name="Templates")
            expect(templates.get_by_role("listitem").filter(has_text="SQL analyst")).to_contain_text(
                "ANALYTICS_DATABASE"
            )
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
    env = os.environ | {"LOCKGATE_API_KEY": person.key}
    for tab, program in (("curl", ["sh"]), ("JavaScript", ["node", "--input-type=module"])):
        dialog.get_by_role("tab", name=tab).click()
        snippet = dialog.get_by_role("tabpanel", name=tab).locator("pre").inner_text()
        said = subprocess.run(program, input=snippet, env=env, capture_output=True, text=True, check=True).stdout
        assert text == (
            json.loads(said)["outputs"][0]["outputs"][0]["results"]["message"]["text"] if tab == "curl" else said[:-1]
        )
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
