import pytest

from lockgate import User
from lockgate.server.native import secrets

from support.fronts import on_both_databases
from support.sites import USER

VALUE = "Zq8-v1x7-Lm3p-Rt5w"


def listed(http):
    return [(one["name"], one["tool"], one["tenant_wide"]) for one in http.get("/secrets").json()]


@on_both_databases
def test_a_secret_goes_to_its_owners_tools_and_never_back(fronts):
    server = fronts()
    http, admin, vault = server.http, server.admin(), server.site.journal.vault

    assert http.put("/secrets/smtp", json={"value": VALUE, "tool": "send_mail"}).status_code == 204

    assert (vault.value_for("smtp", USER, "send_mail"), vault.value_for("smtp", USER, "note")) == (VALUE, None)
    assert (listed(http), listed(admin)) == ([("smtp", "send_mail", False)], [])
    assert VALUE not in http.get("/secrets").text + admin.get("/audit/notes").text
    assert admin.delete("/secrets/smtp?tool=send_mail").status_code == http.delete("/secrets/smtp").status_code == 404
    assert http.delete("/secrets/smtp?tool=send_mail").status_code == 204
    assert listed(http) == []


def test_a_tenants_secret_serves_its_users_and_no_others(fronts):
    server = fronts()
    admin, stranger = server.admin(), server.admin("other")

    admin.put("/tenant/secrets/smtp", json={"value": VALUE})

    assert (listed(server.http), listed(stranger)) == ([("smtp", None, True)], [])
    assert server.site.journal.vault.value_for("smtp", User(USER.id, tenant="other"), "any") is None
    assert server.http.delete("/secrets/smtp").status_code == stranger.delete("/tenant/secrets/smtp").status_code == 404
    assert admin.delete("/tenant/secrets/smtp").status_code == 204


@pytest.mark.parametrize(("role", "scope"), [("runner", "secrets"), ("admin", "secrets"), ("admin", "admin")])
def test_a_tenants_secret_needs_both_scopes(shared, role, scope):
    http = shared.person(role, tenant="scoped", scopes=[scope]).http

    assert http.put("/tenant/secrets/smtp", json={"value": VALUE}).status_code == 403
    assert http.delete("/tenant/secrets/smtp").status_code == 403


@pytest.mark.parametrize(
    ("name", "body"),
    [("smtp", {"value": "Zq8"}), ("smtp", {"value": f"{VALUE}\0"}), ("smtp", {"value": [VALUE]}), ("Zq8 x", {})],
)
def test_a_refusal_does_not_repeat_what_may_be_the_value(shared, name, body):
    reply = shared.person(scopes=["secrets"]).http.put(f"/secrets/{name}", json={"value": VALUE} | body)

    assert (reply.status_code, "Zq8" in reply.text) == (422, False)


def test_at_the_limit_a_secret_can_still_be_replaced(fronts, monkeypatch):
    monkeypatch.setattr(secrets, "MOST_SECRETS", 2)
    http = fronts().http

    assert [http.put(f"/secrets/{name}", json={"value": VALUE}).status_code for name in "abca"] == [204, 204, 409, 204]
