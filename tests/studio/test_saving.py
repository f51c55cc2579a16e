from playwright.sync_api import expect

from support.browsers import choose, look

FLOW = {
    "lockgate_flow": 1,
    "name": "Echo",
    "nodes": [{"id": "asked", "type": "chat_input"}, {"id": "answer", "type": "chat_output", "at": [400, 0]}],
    "edges": [{"from": "asked.message", "to": "answer.input"}],
}

AWKWARD = [
    {"id": "deep", "type": "note", "values": {"text": ">" * 5000 + " the bottom"}, "at": [0, 300]},
    {"id": "odd", "type": "text_input", "values": {"text": {"toString": 1}}, "at": [400, 300]},
]


def created(person, **changes):
    return "/flows/" + person.http.post("/flows", json={"flow": FLOW | changes}).json()["flow_id"]


def rename(page, name):
    page.get_by_label("Flow name").fill(name)
    page.keyboard.press("Enter")
    page.keyboard.press("Control+s")


def test_no_edit_is_lost_to_a_slow_save_a_lost_reply_or_leaving(studio):
    person = studio.person()
    path, other = created(person), created(person, name="Other", nodes=FLOW["nodes"] + AWKWARD)
    page, held = studio.open(person, path), []
    state = page.get_by_role("status", name="Save state")

    expect(state).to_have_text("Saved")
    page.route(f"**{path}", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request(f"**{path}"):
        rename(page, "First")
    rename(page, "Second")
    page.evaluate("path => { location.hash = path }", other)
    expect(page.get_by_label("Flow name")).to_have_value("Other")
    expect(page.get_by_text(">>> the bottom")).to_be_attached()
    assert person.http.get(path).json()["version"] == 1
    with page.expect_response(lambda reply: "Second" in (reply.request.post_data or "") and path in reply.url):
        held[0].continue_()
    assert [person.http.get(path).json()[field] for field in ("name", "version")] == ["Second", 3]
    expect(page.get_by_label("Flow name")).to_have_value("Other")

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route(f"**{other}", lose_the_reply)
    rename(page, "Offline")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    page.unroute(f"**{other}")
    expect(state).to_have_text("Saved")
    assert [person.http.get(other).json()[field] for field in ("name", "version")] == ["Offline", 2]

    page.get_by_label("Flow name").fill("Use password=hunter2hunter2")
    page.keyboard.press("Enter")
    rename(page, "Use password=hunter2hunter2 here")
    expect(page.get_by_text("A credential was taken out of the flow's name")).to_be_visible()
    expect(page.get_by_label("Flow name")).to_have_value("Use password=[REDACTED:key] here")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Flow name")).to_have_value("Use password=[REDACTED:key]")

    page.get_by_label("Flow name").fill("Left at once")
    page.get_by_role("button", name="Back to flows").click()
    page.get_by_role("link", name="Left at once").click()
    page.get_by_label("Flow name").fill("Signed out at once")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Lockgate")).to_be_visible()
    assert person.http.get(other).json()["name"] == "Signed out at once"


def test_a_conflict_offers_three_ways_out_and_the_versions_keep_what_was_saved_over(studio):
    person, colleague = studio.person(), studio.person()
    path = created(person)
    page = studio.open(person, path)
    name, dialog = page.get_by_label("Flow name"), page.get_by_role("dialog")
    choose(page, "Flow menu", "Share")
    dialog.get_by_label("Name").fill(colleague.id)
    dialog.get_by_role("button", name="Level").click()
    page.get_by_role("option", name="Can edit").click()
    look(page, "share")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_be_hidden()

    def clash(theirs, mine):
        nodes = [*FLOW["nodes"], {"id": "brief", "type": "prompt", "values": {"template": theirs}, "at": [0, 300]}]
        base = colleague.http.get(path).json()["version"]
        body = {"flow": FLOW | {"name": theirs, "nodes": nodes}, "base_version": base, "note": "Try a prompt"}
        colleague.http.put(path, json=body).raise_for_status()
        rename(page, mine)
        expect(dialog).to_contain_text(f"{colleague.id} saved version {base + 1}")
        expect(dialog.get_by_role("list", name="Changes")).to_contain_text(f"+ {theirs}")

    clash("Theirs", "Dropped")
    look(page, "conflict")
    dialog.get_by_role("button", name="Take theirs").click()
    expect(name).to_have_value("Theirs")

    clash("Saved over", "Mine")
    dialog.get_by_role("button", name="Keep mine").click()
    expect(page.get_by_role("status", name="Save state")).to_have_text("Saved")

    assert person.http.get(path).json()["name"] == "Mine"
    choose(page, "Flow menu", "Versions")
    dialog.get_by_text("Version 3", exact=True).click()
    expect(dialog.get_by_role("list", name="Changes")).to_contain_text("+ Saved over")
    look(page, "versions")
    dialog.get_by_role("button", name="Show on the canvas").click()
    expect(name).to_be_hidden()
    expect(page.locator(".react-flow__node[data-id=brief]")).to_contain_text("Saved over")
    look(page, "old-version")
    page.get_by_role("button", name="Restore it").click()
    expect(name).to_have_value("Saved over")

    clash("Theirs again", "Apart")
    dialog.get_by_role("button", name="Save mine as a copy").click()
    expect(name).to_have_value("Apart (copy)")
    assert {flow["name"] for flow in person.http.get("/flows").json()} == {"Theirs again", "Apart (copy)"}
