import secrets

import pytest
from playwright.sync_api import expect

from lockgate.toolbox.mcp import entries

from support.browsers import look, press
from support.serving import says, until


@pytest.fixture
def changed_extension(studio):
    """An entry in the server's lock. It is only ever listed."""
    tools = {"search": {"description": "Finds <b>notes</b>.\u202e"}, "shred": {"description": "Destroys a note."}}
    entry = entries.Entry(
        source={"kind": "pypi", "where": "notes==1.2.3"},
        permissions={"read": ["/srv/notes"]},
        code={"folder": "notes", "sha256": "", "files": 0, "command": ["notes"]},
        tools=tools,
        tools_sha256=entries.digest(tools),
        accepted={"search": {"effect": "read"}},
        approved_by="operator",
        approved_at="2026-01-02T03:04:05+00:00",
        disabled={"what": "code", "diff": ""},
    )
    with studio.place.journal():
        entries.keep("notes", lambda _: entry)
    yield
    with studio.place.journal():
        entries.drop("notes")


def admin_of_new_tenant(studio):
    return studio.person("admin", tenant=f"tenant-{secrets.token_hex(4)}")


def confirm(page, verb):
    """Press a dialog's button, and wait until that has worked."""
    button = page.get_by_role("dialog").get_by_role("button", name=verb, exact=True)
    button.click()
    expect(button).to_have_count(0)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def shown_once(page):
    text = page.get_by_role("dialog").locator("pre").inner_text()
    confirm(page, "Done")
    assert text not in page.content()
    return text


def test_a_providers_key_and_secrets_are_stored_and_never_shown(studio):
    admin, key = admin_of_new_tenant(studio), "a key of the provider"
    runner = studio.person("runner", tenant=admin.user.tenant)
    page = studio.open(admin, "/settings")

    press(page, "Add key for OpenAI")
    page.get_by_label("API key", exact=True).fill(key)
    page.get_by_text("For everyone in this tenant").click()
    confirm(page, "Save key")
    expect(page.get_by_role("row", name="OPENAI_API_KEY").first).to_contain_text("The tenant's key")
    press(page, "Choose a model")
    page.get_by_role("textbox", name="Model").fill("gpt-5.4")
    confirm(page, "Use this model")
    expect(page.get_by_text("openai:gpt-5.4", exact=True)).to_be_visible()
    assert admin.http.get("/providers").json()["default"]["chosen"] == "openai:gpt-5.4"
    look(page, "settings-providers")

    tab(page, "Secrets")
    press(page, "Add a secret")
    page.get_by_label("Name", exact=True).fill("smtp")
    page.get_by_label("Value").fill("x")
    page.get_by_label("Only for the tool").fill("send_mail")
    press(page, "Save secret")
    expect(page.get_by_role("alert")).to_contain_text("characters")
    page.get_by_label("Value").fill("a mail password")
    confirm(page, "Save secret")
    look(page, "settings-secrets")
    with studio.place.journal() as journal:
        assert journal.vault.value_for("OPENAI_API_KEY", runner.user, "openai") == key
        assert journal.vault.value_for("smtp", admin.user, "send_mail") == "a mail password"
        assert journal.vault.value_for("smtp", admin.user, "refund") is None
    kept = page.content() + page.evaluate("JSON.stringify([localStorage, sessionStorage, location.href])")
    assert key not in kept
    assert "a mail password" not in kept

    press(page, "Remove smtp")
    confirm(page, "Remove")
    tab(page, "Providers")
    press(page, "Remove the key for OpenAI")
    confirm(page, "Remove")
    assert admin.http.get("/secrets").json() == []


def test_an_admin_adds_a_user_who_makes_a_key_and_a_password_and_is_then_erased(studio):
    admin, name = admin_of_new_tenant(studio), "support/lead#1"
    page = studio.open(admin, "/settings/users")

    def manage(choice):
        press(page, f"Manage {name}")
        page.get_by_role("menuitem", name=choice).click()

    def account():
        return next((one for one in admin.http.get("/users").json() if one["user"] == name), None)

    press(page, "Add a user")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Roles of your own").fill("support")
    confirm(page, "Add user")
    manage("Set daily caps")
    page.get_by_label("Cost").fill("2.50")
    confirm(page, "Save caps")
    assert (account()["roles"], account()["daily_cost"], account()["daily_tokens"]) == (
        ["runner", "support"],
        2.5,
        None,
    )
    look(page, "settings-users")
    manage("Make a sign-in link")
    confirm(page, "Make link")

    theirs = studio.open(None)
    theirs.goto(shown_once(page))
    theirs.goto("/#/settings/keys")
    expect(theirs.get_by_role("tab")).to_have_text(["Providers", "Secrets", "API keys", "Account"])
    expect(theirs.get_by_role("button", name="Stop everything")).to_have_count(0)
    press(theirs, "Create a key")
    theirs.get_by_text("approve", exact=True).click()
    expect(theirs.get_by_role("dialog")).to_contain_text("could approve its own calls")
    look(theirs, "settings-new-key")
    confirm(theirs, "Create key")
    program = studio.place.client(headers={"X-Api-Key": shown_once(theirs)})
    assert program.get("/auth/me").json()["permissions"] == ["approve", "read", "run"]
    theirs.get_by_role("button", name="Revoke").click()
    confirm(theirs, "Revoke")
    assert program.get("/auth/me").status_code == 401

    tab(theirs, "Account")
    expect(theirs.get_by_text("This browser")).to_be_visible()
    look(theirs, "settings-account")
    press(theirs, "Set a password")
    for label in ("New password", "Repeat it"):
        theirs.get_by_label(label).fill("a long enough password")
    press(theirs, "Save password")
    expect(theirs.get_by_role("heading", name="Sign in to Lockgate")).to_be_visible()
    assert account()["has_password"]

    manage("Remove")
    page.get_by_label("to confirm").fill("support")
    press(page, "Erase user")
    expect(page.get_by_text("That is not their name.")).to_be_visible()
    assert account()
    page.get_by_label("to confirm").fill(name)
    confirm(page, "Erase user")
    assert account() is None


def test_the_switch_stops_a_run_and_refuses_new_ones_until_an_admin_resumes(studio, changed_extension):
    admin, gate = admin_of_new_tenant(studio), studio.place.gate()
    runner = studio.person("runner", tenant=admin.user.tenant)
    thread = runner.thread()
    run = runner.sdk.runs.create(thread, "steps", input={"gate": gate.name})["run_id"]
    page = studio.open(admin, "/settings/policy")

    def start():
        return runner.http.post("/runs/wait", json={"assistant_id": "agent", "input": says("Hello")})

    page.locator("summary").filter(has_text="3 tools").click()
    expect(page.get_by_role("row", name="refund")).to_contain_text("role:support")
    gate.reached()
    press(page, "Stop everything")
    page.get_by_label("Reason").fill("A key has leaked")
    confirm(page, "Stop everything")
    until(lambda: runner.sdk.runs.get(thread, run)["status"] == "interrupted", "the stop")
    gate.open()
    refused = start()
    assert (refused.status_code, "A key has leaked" in refused.text) == (409, True)
    look(page, "settings-policy")

    banner = studio.open(runner, "/settings/account").get_by_role("region", name="Everything is stopped")
    expect(banner).to_contain_text(admin.id)
    expect(banner).to_contain_text("A key has leaked")
    expect(banner.get_by_role("button")).to_have_count(0)

    tab(page, "Extensions")
    expect(page.get_by_role("article")).to_contain_text("lockgate extensions approve notes")
    expect(page.get_by_role("row", name="search")).to_contain_text("readFinds <b>notes</b>.\\u{202e}")
    expect(page.get_by_role("row", name="shred")).to_contain_text("undeclared")
    press(page, "Resume")
    confirm(page, "Resume")
    assert start().status_code == 200
    look(page, "settings-extensions")
