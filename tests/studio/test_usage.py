import time

from playwright.sync_api import expect

from support.browsers import look
from support.serving import until

DAY = 86_400


def spent(place, person, days):
    """Write days into the ledger, since no route makes a run in the past. Each is (days ago, runs, tokens, cents)."""
    with place.journal() as journal:
        for ago, runs, tokens, cents in days:
            day = (person.user.tenant, person.id, int(time.time() // DAY) - ago, runs, tokens, 0, cents * 10**7)
            journal.annex.run("INSERT INTO lockgate_spend VALUES (?, ?, ?, ?, ?, ?, ?)", *day)


def test_usage_is_charted_by_day_and_for_admins_by_user(studio):
    until(lambda: time.time() % DAY < DAY - 100, "midnight")  # The server's day must not change under the test.
    admin, other = (studio.person(role, tenant="spending") for role in ("admin", "runner"))
    spent(studio.place, admin, [(0, 12, 2_400_000, 4250), (2, 30, 900_000, 1100), (20, 5, 1000, 7), (60, 1, 10, 1)])
    spent(studio.place, other, [(0, 3, 500, 9000), (40, 100, 0, 0)])
    page = studio.open(admin, "/usage")
    runs = page.get_by_role("region", name="Runs")
    total, tip = runs.locator(".usage-figure"), runs.locator(".tooltip")

    expect(page.get_by_role("meter", name="Cost today")).to_have_attribute("aria-valuetext", "$42.50 of $50.00")
    expect(total).to_have_text("47")
    expect(runs.locator("text[text-anchor=end]")).to_have_text(["0", "10", "20", "30"])
    runs.get_by_role("slider").focus()
    for told in (": 0", ": 30"):
        page.keyboard.press("ArrowLeft")
        expect(tip).to_contain_text(told)
    look(page, "usage")

    page.get_by_role("radio", name="7 days").click()
    expect(total).to_have_text("42")
    runs.locator(".usage-bar").last.hover()
    expect(tip).to_contain_text(": 12")
    page.get_by_text("As a table").click()
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["12", "0", "30", "0", "0", "0", "0"])

    page.get_by_role("tab", name="Whole tenant").click()
    expect(total).to_have_text("45")
    page.get_by_role("radio", name="90 days").click()
    users = page.get_by_role("table", name="Usage by user").locator("tbody td:nth-child(-n+2)")
    expect(users).to_have_text([other.id, "103", admin.id, "48"])
    look(page, "usage-tenant")
