"""The editor's side panels: a node's fields, the flow's problems, and its risks."""

from playwright.sync_api import expect

from support.browsers import choose, look, node, stored

CODE = "def run(text):\n    return len(text)"
KEY = "a value that stays in the vault"
SHOP = "https://shop.example.com/orders"


def details(page, id):
    node(page, id).dispatch_event("click")
    panel = page.get_by_role("complementary", name="Details")
    expect(panel.locator(".inspector-foot code")).to_have_text(id)
    return panel


def saved(page, person, id):
    page.keyboard.press("Control+s")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    return person.http.get(f"/flows/{id}").json()["flow"]


def test_each_kind_of_field_edits_its_value_and_keeps_what_is_half_typed(studio):
    person = studio.person()
    inner = stored(person, {}, name="Inner")
    nodes = {
        "ask": ("prompt", {"template": "In {tone}, on {topic}", "tone": "verse", "topic": "tea"}),
        "read": ("structured_output", {"columns": [{"name": "total"}]}),
        "hook": ("webhook", {}),
        "count": ("custom", {"code": CODE, "inputs": {"text": "text"}, "text": "goes with its input"}),
        "doc": ("file", {}),
        "sub": ("sub_flow", {}),
    }
    id = stored(person, nodes, "ask.text > read.input")
    page = studio.open(person, f"/flows/{id}")

    details(page, "ask").get_by_role("button", name="Edit Template in a large editor").click()
    dialog = page.get_by_role("dialog", name="Template")
    expect(dialog.get_by_role("textbox")).to_be_focused()
    dialog.get_by_role("textbox").fill("On {topic} for {reader}, not {{this}}")
    expect(dialog.get_by_role("listitem")).to_have_text(["topic", "reader"])
    expect(dialog.locator(".cm-content .fields-variable")).to_have_text(["{topic}", "{reader}"])
    expect(dialog).to_contain_text("37 characters")
    look(page, "prompt-editor")
    page.keyboard.press("Tab")
    expect(dialog.get_by_role("button", name="Done")).to_be_focused()
    page.keyboard.press("Enter")
    expect(details(page, "ask").get_by_role("textbox", name="Reader")).to_be_visible()

    panel = details(page, "hook")
    panel.get_by_role("textbox", name="Sample").fill('{"id": ')
    details(page, "read")
    expect(panel).to_contain_text("From ask · text")
    panel.get_by_role("button", name="Add column").click()
    page.keyboard.type("total")
    expect(panel).to_contain_text("“total” is there twice")
    page.keyboard.type("s")
    panel.get_by_role("group", name="Column 2").get_by_label("A list").check()
    panel.get_by_role("button", name="Model: Default (openai:gpt-5.4-mini)").click()
    page.keyboard.type("ollama:tiny")
    page.get_by_role("menuitem", name="Use “ollama:tiny”").click()
    look(page, "inspector")

    details(page, "hook")
    expect(panel.get_by_role("textbox", name="Sample")).to_have_text('{"id": ')
    expect(panel).to_contain_text("Correct the JSON")
    panel.get_by_role("textbox", name="Sample").fill('{"id": 7}')

    node(page, "count").get_by_role("button", name="Edit Code in a large editor").dispatch_event("click")
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    page.keyboard.type("# Counts.\n")
    page.keyboard.press("Escape")
    details(page, "count").get_by_label("Input 1 name").fill("words")
    panel.get_by_label("fetch").check()
    details(page, "sub").get_by_role("button", name="Flow:").click()
    page.get_by_role("menuitem", name="Inner").click()
    details(page, "doc").get_by_role("button", name="Advanced").click()
    panel.get_by_label("Header row").fill("2")
    panel.get_by_label("Header row").fill("2.5")
    expect(panel).to_contain_text("Type a whole number of at least 0.")
    with page.expect_file_chooser() as choosing:
        panel.get_by_role("button", name="Path:").click()
        page.get_by_role("menuitem", name="Upload…").click()
    choosing.value.set_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Tea."})
    expect(panel.get_by_role("button", name="Remove notes.txt")).to_be_visible()

    [upload] = person.http.get("/files").json()
    assert {each["id"]: each["values"] for each in saved(page, person, id)["nodes"]} == {
        "ask": {"template": "On {topic} for {reader}, not {{this}}", "topic": "tea"},
        "read": {
            "columns": [{"name": "total", "type": "text"}, {"name": "totals", "type": "text", "is_list": True}],
            "model": "ollama:tiny",
        },
        "hook": {"sample": {"id": 7}},
        "count": {"code": f"# Counts.\n{CODE}", "inputs": {"words": "text"}, "effects": ["fetch"]},
        "doc": {"header_row": 2, "path": upload["file_id"]},
        "sub": {"flow": inner},
    }


def test_problems_lead_to_their_fixes_and_a_secret_stays_out_of_the_flow(studio):
    person = studio.person()
    nodes = {
        "daily": ("schedule", {"cron": "0 9 1 1 *"}),
        "shop": ("api_request", {"url": SHOP, "key": "shop"}),
        "out": ("text_output", {}),
        "old": ("placeholder", {"original": "Gmail", "reason": "It is custom code.", "source": "<b>import os</b>"}),
    }
    id = stored(person, nodes, "shop.text > out.input")
    page = studio.open(person, f"/flows/{id}")

    panel = details(page, "old")
    expect(panel).to_contain_text("<b>import os</b>")
    panel.get_by_role("button", name="Delete this node").click()
    details(page, "out")
    choose(page, "Flow menu", "Description and limits")
    panel.get_by_label("Description").fill("Fetches the orders.")
    panel.get_by_role("button", name="Limits of a run").click()
    panel.get_by_label("Model calls").fill("80")
    look(page, "flow-problems")
    details(page, "out")
    page.get_by_role("button", name="problem").click()
    panel.get_by_role("button", name="Go to shop").click()
    panel.get_by_role("button", name="Store the secret").click()
    page.get_by_role("dialog").get_by_label("Value").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(panel.get_by_text("needs the secret")).to_have_count(0)

    panel.get_by_role("button", name="Key:").click()
    page.get_by_role("menuitem", name="Store a new secret…").click()
    page.get_by_role("dialog").get_by_label("Name").fill("other")
    page.get_by_role("dialog").get_by_label("Value").fill(KEY)
    page.keyboard.press("Enter")
    expect(panel.get_by_role("button", name="Key: other")).to_be_visible()
    panel.get_by_role("button", name="Advanced").click()
    panel.get_by_role("button", name="Add header").click()
    panel.get_by_label("Header 1 name").fill("Accept")
    panel.get_by_label("Header 1 value").fill("text/csv")

    details(page, "daily").get_by_text("Run on this schedule").click()
    expect(panel).to_contain_text(f"It runs as {person.id}")
    flow = person.http.get(f"/flows/{id}").json()["flow"]
    assert [each["id"] for each in flow["nodes"]] == ["daily", "shop", "out"]
    assert (flow["description"], flow["limits"]) == ("Fetches the orders.", {"model_calls": 80})
    assert flow["nodes"][1]["values"] == {"url": SHOP, "key": "other", "headers": {"Accept": "text/csv"}}
    secrets = {(secret["name"], secret["tool"]) for secret in person.http.get("/secrets").json()}
    assert secrets >= {("shop", "shop.example.com"), ("other", "shop.example.com")}
    panel.get_by_text("Run on this schedule").click()
    expect(panel).to_contain_text("It is off.")


def test_the_risk_panel_says_what_pauses_and_gives_and_revokes_a_grant(studio):
    person = studio.person()
    nodes = {
        "hook": ("webhook", {}),
        "post": ("api_request", {"method": "POST", "url": SHOP}),
        "out": ("text_output", {}),
        "page": ("url", {"url": "https://news.example.com"}),
        "save": ("save_file", {"name": "news.txt", "approvers": ["role:legal"]}),
    }
    id = stored(person, nodes, "hook.data > post.body", "post.text > out.input", "page.text > save.input")
    page = studio.open(person, f"/flows/{id}")
    details(page, "post").get_by_role("textbox", name="URL").fill(f"{SHOP}/new")
    page.get_by_role("button", name="Risk", exact=True).click()
    panel = page.get_by_role("complementary", name="Risk")
    panel.get_by_role("button", name="The whole flow").click()
    post = panel.get_by_role("region", name="Risks of post")
    expect(panel.get_by_role("region", name="Risks of save")).to_contain_text("Asks role:legal")
    expect(post).to_contain_text("After reading any of these")
    look(page, "risk")
    post.get_by_role("button", name="hook → post").focus()
    expect(node(page, "save").locator("[data-dimmed=true]")).to_be_visible()
    expect(node(page, "hook").locator("[data-dimmed=true]")).to_have_count(0)

    post.get_by_role("button", name="Give a standing grant").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Whatever hook gives")
    look(page, "grant")
    dialog.get_by_role("button", name="Give the grant").click()
    expect(post).to_contain_text("It still asks once the thread holds private data from hook")
    expect(post.locator(".risk-grant pre")).to_contain_text([f"{SHOP}/new"])
    expect(post).to_contain_text("Runs unasked under a grant")

    post.get_by_role("button", name="Change").click()
    dialog.get_by_label("hook").check()
    dialog.get_by_role("button", name="Give the grant").click()
    expect(post.get_by_text("Pauses", exact=True)).to_have_count(0)
    assert [grant["may_disclose"] for grant in person.http.get(f"/flows/{id}/grants").json()] == [["hook"]]

    post.get_by_role("button", name="Revoke").click()
    expect(post).not_to_contain_text("under a grant")
    assert person.http.get(f"/flows/{id}/grants").json() == []
