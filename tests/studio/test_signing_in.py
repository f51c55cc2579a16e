from playwright.sync_api import expect

from support.browsers import look
from support.serving import OPERATOR


def test_a_password_signs_in_and_nothing_of_a_user_outlasts_their_login(studio):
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

    page.evaluate("sessionStorage.left = window.left = 'behind'")
    other = studio.person()
    with studio.place.accounts() as accounts:
        login = accounts.sign_in(other.user, 3600, "link")
    page.context.add_cookies([{"name": "lockgate_login", "value": login, "url": studio.place.server.url}])
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")
    sign_out = page.get_by_role("button", name=f"Sign out {other.id}")
    expect(sign_out).to_be_visible()
    assert page.evaluate("sessionStorage.left ?? window.left") is None

    sign_out.click()
    expect(page.get_by_role("heading", name="Sign in to Lockgate")).to_be_visible()
    assert page.request.get("/auth/me").status == 401
