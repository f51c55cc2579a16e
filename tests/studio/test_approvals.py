import os
import secrets
import signal

from playwright.sync_api import expect

from support.browsers import PHONE, look, press
from support.serving import says, until


def ask(person, text):
    """The request at which the agent pauses, on a new thread."""
    [paused] = person.sdk.runs.wait(person.thread(), "agent", input=says(text))["__interrupt__"]
    return person.http.get(f"/approvals/{paused['id']}").json()


def show(page, request):
    page.goto(f"/#/approvals/{request['id']}")
    expect(page.get_by_role("article")).to_contain_text(request["thread_id"])


def last_words(person, request):
    """What the agent says once its thread has gone on."""
    until(lambda: person.sdk.threads.get(request["thread_id"])["status"] == "idle", "the end of the run")
    return person.sdk.threads.get_state(request["thread_id"])["values"]["messages"][-1]["content"]


def test_approving_editing_and_rejecting_on_a_phone(studio):
    person = studio.person()
    hidden = f"{person.id}\u202e@{'long.' * 30}example"
    addresses = [hidden, *(f"{name}-{person.id}" for name in "bcd")]
    first, edited, rejected, elsewhere = (ask(person, f"mail {to}") for to in addresses)
    page = studio.open(person, "/approvals", PHONE, clock=True)
    card, lines = page.get_by_role("article"), page.get_by_role("navigation", name="Requests").get_by_role("link")
    expect(lines).to_have_count(4)
    look(page, "approvals")

    lines.first.click()
    expect(card.locator("pre").first).to_have_text(hidden.replace("\u202e", "\\u{202e}"))
    expect(card).to_contain_text("It reaches other people")
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
    press(page, "Approve")
    expect(card.get_by_role("status")).to_contain_text("Approved")
    assert last_words(person, first) == "Result: sent"

    page.get_by_role("link", name="Next").click()
    press(page, "Edit")
    card.get_by_label("to", exact=True).fill(f"edited-{person.id}")
    look(page, "approval-edit")
    press(page, "Approve as edited")
    expect(card.get_by_role("status")).to_contain_text("Edited")
    assert "sent" in last_words(person, edited)

    page.get_by_role("link", name="Next").click()
    press(page, "Reject")
    card.get_by_label("Reason").fill("not today")
    press(page, "Reject the call")
    assert "rejected: not today" in last_words(person, rejected)

    show(page, elsewhere)
    person.http.post(f"/approvals/{elsewhere['id']}", json={"type": "reject"}).raise_for_status()
    page.clock.fast_forward("00:03")  # To the card's next poll.
    expect(card.get_by_role("status")).to_contain_text("answered elsewhere")
    expect(card.get_by_role("button")).to_have_count(0)
    page.get_by_role("link", name="All requests").click()
    expect(lines).to_contain_text(["Approved", "Edited", "Rejected", "Closed"])
    assert [to for to in studio.place.lines("mail") if person.id in to] == [hidden, f"edited-{person.id}"]


def test_staff_answer_for_a_customer_who_sees_whom_it_waits_for_and_a_request_expires(studio):
    tenant = f"shop-{secrets.token_hex(4)}"
    customer, staff = studio.person(tenant=tenant), studio.person("approver", "support", tenant=tenant)
    for order in ("A1", "A2"):
        customer.sdk.runs.wait(customer.thread(), "agent", input=says(f"refund {order}"))
    paid, late = staff.http.get("/approvals").json()
    theirs = studio.open(customer, f"/runs/{paid['thread_id']}")
    expect(theirs.get_by_role("main")).to_contain_text("refund waits for anyone with the role support.")
    expect(theirs.get_by_role("button", name="Approve")).to_have_count(0)

    page = studio.open(staff, "/approvals", clock=True)
    card, lines = page.get_by_role("article"), page.get_by_role("navigation", name="Requests").get_by_role("link")
    expect(lines).to_contain_text([f"For {customer.id}"] * 2)
    expect(card).to_contain_text("anyone with the role support")
    expect(card.get_by_role("link")).to_have_count(0)
    look(page, "approval-staff")
    press(page, "Approve")
    assert last_words(customer, paid) == "Result: refunded"

    # The server's day cannot be hurried. To the page, a request that is gone after its time has expired.
    show(page, late)
    page.clock.fast_forward("24:01:00")
    staff.http.post(f"/approvals/{late['id']}", json={"type": "reject"}).raise_for_status()
    expect(card.get_by_role("status")).to_contain_text("Expired. Nobody answered in time")
    expect(lines).to_contain_text(["Approved", "Expired"])


def test_unknown_outcomes_are_resolved(studio):
    person, gate = studio.person(), studio.place.gate()
    for name in ("happened", "retried"):
        person.sdk.runs.create(person.thread(), "agent", input=says(f"note {name}-{person.id} {gate.name}"))
    os.kill(gate.reached(2), signal.SIGKILL)
    gate.open()
    page = studio.open(person, "/approvals")
    until(lambda: len(person.http.get("/approvals").json()) == 2, "asking")
    happened, retried = sorted(person.http.get("/approvals").json(), key=lambda request: request["args"]["text"])

    show(page, happened)
    look(page, "approval-unknown")
    press(page, "It happened")
    page.get_by_label("Its result").fill("kept as 7")
    press(page, "Go on with this result")
    assert "kept as 7" in last_words(person, happened)
    show(page, retried)
    press(page, "Retry", "Run it again")
    last_words(person, retried)
    notes = [note.partition("-")[0] for note in studio.place.lines("notes") if person.id in note]
    assert sorted(notes) == ["happened", "retried", "retried"]
