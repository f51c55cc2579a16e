"""Links, passwords, logins and keys."""

import re
import sqlite3
from contextlib import closing

import psutil
import pytest

from lockgate import User
from lockgate.core.errors import UsageError
from lockgate.server import tables
from lockgate.server.access import callers, throttle
from lockgate.server.access.accounts import Accounts
from lockgate.server.refusals import TooMany, Unauthenticated

from support.serving import OPERATOR, TARGETS

PASSWORD = "correct horse battery"


def with_password(shared, person):
    with shared.accounts() as accounts:
        accounts.set_password(person.user, PASSWORD, by=OPERATOR)
    return {"user": person.id, "password": PASSWORD}


def test_the_first_start_is_on_loopback_and_prints_a_link_that_works_once(place):
    server = place.serve("--workers", 0, targets=TARGETS[:1])
    [link] = re.findall(r"http://\S+token=\S+", server.log)
    listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
    browser = place.client(follow_redirects=True)

    assert listening == ["127.0.0.1"]
    assert browser.get(link).url.path == "/"
    assert browser.get("/auth/me").json()["roles"] == ["admin"]
    assert place.client().get(link).status_code == 401
    with place.accounts() as accounts:
        assert accounts.first_link() is None


def test_until_an_admin_signs_in_each_start_has_a_new_link(journal):
    accounts = Accounts(journal)

    first, second = accounts.first_link(), accounts.first_link()

    assert (accounts.links.check(first), accounts.links.check(second).owner.id) == (None, "admin")


def test_a_password_gives_a_cookie_that_scripts_and_other_sites_cannot_use(shared, person):
    browser = shared.client()

    reply = browser.post("/auth/login", json=with_password(shared, person))

    assert re.search("HttpOnly.*SameSite=lax", reply.headers["set-cookie"])
    assert browser.post("/threads").status_code == 403
    assert browser.post("/threads", headers={"X-CSRF-Token": "0" * 64}).status_code == 403
    assert browser.post("/threads", headers={"X-CSRF-Token": reply.json()["csrf_token"]}).status_code == 200


def test_a_form_on_another_site_cannot_sign_anyone_in(shared):
    reply = shared.client().post(
        "/auth/login", content='{"user": "a", "password": "b"}', headers={"Content-Type": "text/plain"}
    )

    assert (reply.status_code, "Content-Type: application/json" in reply.text) == (422, True)


def test_a_wrong_password_and_an_unknown_user_look_the_same(shared, person):
    good = with_password(shared, person)

    replies = [shared.client().post("/auth/login", json=good | bad) for bad in ({"password": "x"}, {"user": "nobody"})]

    assert {(reply.status_code, reply.text) for reply in replies} == {(401, replies[0].text)}


def test_guessing_is_cut_off_even_for_the_right_password(shared, person):
    good, client = with_password(shared, person), shared.client()
    for _ in range(throttle.FROM_ONE_PLACE):
        assert client.post("/auth/login", json=good | {"password": "wrong"}).status_code == 401

    reply = client.post("/auth/login", json=good)

    assert (reply.status_code, 0 < int(reply.headers["retry-after"]) <= 900) == (429, True)
    assert "5 failed attempts" in reply.text


def test_guesses_are_counted_by_address_and_by_account_and_forgotten(journal):
    tables.prepare(journal.annex)
    guard, user = throttle.Throttle(journal), User("u1")
    for number in range(throttle.BY_ADDRESS):
        guard.attempt(User(f"other{number}"), "one place")
    for number in range(throttle.BY_ACCOUNT):
        guard.attempt(user, f"place {number}")

    for attempt in ((User("u2"), "one place"), (user, "a new place")):
        with pytest.raises(TooMany):
            guard.attempt(*attempt)
    guard.attempt(User("u2"), "a new place")
    journal.clock.advance(throttle.WINDOW_SECONDS)
    guard.attempt(user, "one place")


def test_a_login_can_be_ended_from_another(person):
    here, there = person.browser(), person.browser()
    [other] = [login for login in here.get("/auth/logins").json() if not login["is_this_one"]]

    here.delete(f"/auth/logins/{other['id']}").raise_for_status()

    assert (here.get("/auth/me").status_code, there.get("/auth/me").status_code) == (200, 401)
    cookie = here.cookies["lockgate_login"]
    here.post("/auth/logout").raise_for_status()
    assert there.get("/auth/me", headers={"Cookie": f"lockgate_login={cookie}"}).status_code == 401


def test_a_new_password_needs_the_old_one_and_ends_all_logins(shared, person):
    browser = shared.client()
    browser.headers["X-CSRF-Token"] = browser.post("/auth/login", json=with_password(shared, person)).json()[
        "csrf_token"
    ]
    new = "cafe\u0301 with a long name"

    assert browser.put("/auth/password", json={"new": new}).status_code == 403
    assert "12 to" in browser.put("/auth/password", json={"new": "short", "old": PASSWORD}).text
    assert browser.put("/auth/password", json={"new": new, "old": PASSWORD}).status_code == 204
    assert browser.get("/auth/me").status_code == 401
    assert browser.post("/auth/login", json={"user": person.id, "password": "caf\u00e9 with a long name"}).is_success


def test_a_key_is_shown_once_and_can_be_revoked(shared, person):
    browser = person.browser()
    made = browser.post("/keys", json={"name": "ci"}).json()
    client = shared.client(headers={"Authorization": f"Bearer {made['key']}"})

    assert client.get("/auth/me").json()["permissions"] == ["read", "run"]
    assert made["key"] not in browser.get("/keys").text
    assert "No role of" in browser.post("/keys", json={"scopes": ["admin"]}).text
    assert browser.post("/keys", json={"scope": ["read"]}).status_code == 422
    browser.delete(f"/keys/{made['id']}").raise_for_status()
    assert client.get("/auth/me").status_code == 401


def test_a_key_expires_and_follows_its_users_roles(journal):
    accounts, user = Accounts(journal), User("u1", ["runner"])
    accounts.add(user, by=OPERATOR)
    key, _ = accounts.create_key(user, by=OPERATOR, days=1)

    accounts.change(user, by=OPERATOR, roles=["viewer"])
    assert callers.by_key(accounts, key).permissions == {"read"}
    with pytest.raises(Unauthenticated):
        callers.by_key(accounts, key[:-1] + ("0" if key[-1] != "0" else "1"))
    journal.clock.advance(86_400)
    with pytest.raises(Unauthenticated, match="expired"):
        callers.by_key(accounts, key)
    with pytest.raises(UsageError, match="at most 3,650"):
        accounts.create_key(user, by=OPERATOR, days=10_000)


def test_only_hashes_are_stored_and_passwords_are_argon2id(shared, person):
    with_password(shared, person)

    with shared.journal() as journal, closing(sqlite3.connect(shared.folder / "journal.db")) as database:
        stored = repr([*journal.cards("keys").of("default", person.id), *journal.notes()])
        assert Accounts(journal).get(person.user).password.startswith("$argon2id$")
        raw = b"".join(body for (body,) in database.execute("SELECT body FROM lockgate_cards"))

    assert person.key.rpartition("_")[2] not in stored
    assert PASSWORD not in stored
    assert b"argon2" not in raw


def test_an_admin_looks_after_their_own_tenant(shared):
    admin = shared.person("admin", tenant="acme-admins")
    browser = admin.browser()

    assert browser.post("/users", json={"user": "new/one", "roles": ["viewer"]}).json()["tenant"] == "acme-admins"
    assert browser.post("/users", json={"user": "new/one"}).status_code == 409
    newcomer = shared.client(follow_redirects=True)
    newcomer.get(browser.post("/users/new/one/link").json()["link"])
    assert newcomer.get("/auth/me").json()["user"] == "new/one"
    assert [one["user"] for one in browser.get("/users").json()] == ["new/one", admin.id]

    browser.patch("/users/new/one", json={"disabled": True}).raise_for_status()
    assert "disabled" in newcomer.get("/auth/me").text
    assert browser.patch(f"/users/{admin.id}", json={"roles": ["viewer"]}).status_code == 409
    assert browser.get("/metrics").status_code == 403


def test_an_admins_key_cannot_make_itself_a_login(shared):
    admin = shared.person("admin", scopes="all")

    assert "needs a login" in admin.http.post(f"/users/{admin.id}/link").text


def test_erasing_a_user_leaves_nothing_for_a_namesake(shared, person):
    gate, browser = shared.gate(), shared.person("admin").browser()
    person.sdk.runs.wait(None, "echo", input={})
    person.sdk.runs.create(person.thread(), "steps", input={"gate": gate.name})
    gate.reached()

    browser.delete(f"/users/{person.id}").raise_for_status()

    browser.post("/users", json={"user": person.id}).raise_for_status()
    assert person.http.get("/auth/me").status_code == 401
    namesake = person.browser()
    assert (namesake.post("/threads/search").json(), namesake.get("/usage").json()["days"]) == ([], [])
