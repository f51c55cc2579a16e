from playwright.sync_api import expect

from support.browsers import look
from support.serving import OPERATOR


def test_a_password_signs_in_and_signing_out_ends_the_login(studio):
    person, page = studio.person(), studio.open(None, "/usage")
    with studio.place.accounts() as accounts:
        accounts.set_password(person.user, "a long enough password", by=OPERATOR)

    page.get_by_label("User").fill(person.id)
    page.get_by_label("Password").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The user or the password is wrong")
    look(page, "sign-in")
    page.get_by_label("Password").fill("a long enough password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Usage", level=1)).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Lockgate")).to_be_visible()
    assert page.request.get("/auth/me").status == 401
