import csv
import json
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from support.browsers import choose, look, once
from support.serving import says, until


def exported(page, choice):
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=choice).click()
    return Path(download.value.path()).read_text().splitlines()


@contextmanager
def altered(place, thread):
    """Change the first record of a thread behind the journal's back, and then put it right."""
    query = """UPDATE lockgate_records SET time = time + ?
               WHERE id = (SELECT (id << 32) + 1 FROM lockgate_threads WHERE name = ?)"""
    with place.journal() as journal:
        journal.annex.run(query, 1, thread)
        try:
            yield
        finally:
            journal.annex.run(query, -1, thread)


def test_the_trail_is_filtered_opened_exported_and_verified(studio):
    admin, person = studio.person("admin"), studio.person()
    thread = person.thread()
    [paused] = person.sdk.runs.wait(thread, "agent", input=says("mail <b>\u202e@example.com"))["__interrupt__"]
    person.http.post(f"/approvals/{paused['id']}", json={"type": "approve"}).raise_for_status()
    until(lambda: person.sdk.threads.get(thread)["status"] == "idle")
    admin.sdk.runs.wait(admin.thread(), "agent", input=says("note milk"))
    page = studio.open(admin, "/audit")
    rows, dialog = page.locator("tbody tr"), page.get_by_role("dialog")

    expect(rows.filter(has_text=admin.id).filter(has_text="Called note")).to_contain_text('text: "milk"')
    page.get_by_role("button", name="Verify the chain").click()
    expect(page.get_by_text("The chain is intact.")).to_be_visible()
    look(page, "audit")

    page.get_by_label("User", exact=True).fill(person.id)
    choose(page, "Kind", "Calls")
    expect(rows).to_contain_text(["Got the result of send_mail", "Called send_mail"])
    expect(rows).to_have_count(2)
    assert [json.loads(line)["event"] for line in exported(page, "JSON Lines")] == ["finished", "ran"]
    page.get_by_text("Model calls").click()
    expect(rows).to_have_count(6)
    page.get_by_label("Tool").fill("send_mail")
    expect(rows).to_have_count(2)
    assert [row["approved_by"] for row in csv.DictReader(exported(page, "CSV"))] == [f"user:{person.id}"] * 2

    rows.first.click()
    expect(dialog.get_by_role("listitem")).to_contain_text(["<b>\\u{202e}@example.com", "Got the result"])
    look(page, "audit-deed")
    page.keyboard.press("Escape")
    page.get_by_label("To", exact=True).fill("2001-01-01")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()

    with altered(studio.place, thread):
        page.get_by_role("button", name="Verify again").click()
        expect(page.get_by_role("alert")).to_contain_text(f"Thread {thread} of {person.id} in default, record 1")
        page.get_by_role("button", name="Clear the filters").click()
        page.get_by_label("Thread", exact=True).fill(thread)
        expect(rows).to_contain_text(["The thread fails its check"])


def test_notes_are_paged_and_others_are_told_who_may_look(studio):
    admin = studio.person("admin", tenant="noted")
    with studio.place.journal() as journal:
        for version in range(110):
            journal.note("deployed", by=admin.user, tenant="noted", version=version)
    page = studio.open(admin, "/audit")
    rows = page.locator("tbody tr")
    expect(page.get_by_text("ask an admin of the default tenant")).to_be_visible()
    expect(page.get_by_role("heading", name="Nothing has happened yet")).to_be_visible()

    # The server takes 5,000 notes to give a page that is empty and has a next.
    once(page, "**/audit/notes?*", lambda route: route.fulfill(json=[], headers={"X-Pagination-Next": "0"}))
    page.get_by_role("tab", name="Outside threads").click()
    expect(rows).to_have_count(100)
    expect(rows.first).to_contain_text("Signed in")
    choose(page, "Kind", "Keys")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Key created")
    look(page, "audit-notes")
    assert [json.loads(line)["event"] for line in exported(page, "JSON Lines")] == ["key created"]
    page.get_by_role("button", name="Clear the filters").click()
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(113)

    expect(studio.open(studio.person(), "/audit").get_by_role("main")).to_contain_text("which the role admin has")
