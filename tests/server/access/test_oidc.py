import base64
import hashlib
import json
import re
import time
import warnings
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, OKPKey

from lockgate import User
from lockgate.core.errors import UsageError

from support.fronts import on_both_databases
from support.internet import Site
from support.serving import OPERATOR

KEY, OTHER_KEY = (ECKey.generate_key("P-256", {"kid": "k1"}) for _ in range(2))
SECRET = "a secret/of the client's, long enough to sign with"
ADA = {"sub": "s-1", "email": "Ada@Example.com", "email_verified": True}
ADMIT = [
    {"if": {"groups": "bosses", "email_domain": "example.com"}, "roles": ["admin"], "tenant": "acme"},
    {"if": {"groups": "staff"}, "roles": ["approver", "support"]},
    {"if": {"email_domain": "example.com"}, "roles": ["runner"]},
]


def answering(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value)


def signed(claims, key=KEY, alg="ES256"):
    return jwt.encode({"alg": alg, "kid": "k1"}, claims, key, [alg])


def unsigned(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims))
    return b".".join(parts).decode() + "."


class Provider(Site):
    """Says whatever the test has it say."""

    def __init__(self):
        super().__init__("127.0.0.1", {"/keys": answering({"keys": [KEY.as_dict(private=False)]})})
        self.describe()

    def describe(self, **more):
        ends = {"authorization_endpoint": "/authorize?p=1", "token_endpoint": "/token", "jwks_uri": "/keys"}
        about = {"issuer": self.url} | {name: self.url + path for name, path in ends.items()}
        self.pages["/.well-known/openid-configuration"] = answering(about | more)

    def settings(self, **more):
        own = {"issuer": self.url, "client_id": "lockgate", "client_secret": SECRET, "admit": json.dumps(ADMIT)}
        return {f"oidc_{name}": value for name, value in (own | more).items()}

    def begin(self, browser, claims=ADA, sign=signed):
        """Gives the query that the browser is sent back with. A claim of None is left out."""
        self.asked = dict(parse_qsl(urlsplit(browser.get("/auth/sso").headers["Location"]).query))
        now = int(time.time())
        whole = {
            "iss": self.url,
            "aud": "lockgate",
            "iat": now,
            "exp": now + 600,
            "nonce": self.asked["nonce"],
        } | claims
        token = sign({name: value for name, value in whole.items() if value is not None})
        self.pages["/token"] = answering({"id_token": token, "access_token": "access"})
        return {"code": "the code", "state": self.asked["state"]}

    def sign_in(self, server, claims=ADA, sign=signed):
        """Who that made the browser, or the refusal's status and text."""
        browser = server.client()
        reply = browser.get("/auth/sso/callback", params=self.begin(browser, claims, sign))
        me = browser.get("/auth/me").json()
        assert ("user" in me) == (reply.status_code == 303)
        return (me["user"], me["tenant"], me["roles"]) if "user" in me else f"{reply.status_code} {reply.text}"


@pytest.fixture
def provider():
    yield (made := Provider())
    made.close()


@pytest.fixture
def server(fronts, provider):
    return fronts(**provider.settings())


def test_a_person_signs_in_from_the_home_page_through_an_independent_provider(fronts):
    with warnings.catch_warnings(record=True):  # It uses parts of its libraries that are deprecated.
        warnings.simplefilter("ignore")
        import oidc_provider_mock

        with oidc_provider_mock.run_server_in_thread(require_nonce=True) as mock:
            issuer = f"http://127.0.0.1:{mock.server_port}"
            httpx2.put(f"{issuer}/users/s-1", json={"email": "ada@example.com", "email_verified": True})
            settings = {
                "issuer": issuer,
                "client_id": "lockgate",
                "client_secret": "s3cret",
                "admit": json.dumps(ADMIT),
            }
            browser = fronts(**{f"oidc_{name}": value for name, value in settings.items()}).client()

            assert browser.get("/auth/ways").json() == {"sso": True}
            back = httpx2.post(browser.get("/auth/sso").headers["Location"], data={"sub": "s-1"}).headers["Location"]
            cookies = dict(browser.cookies)
            home = browser.get(back, follow_redirects=True)
            again = browser.get(back, headers={"Cookie": f"lockgate_sso={cookies['lockgate_sso']}"})
        mock.server_close()

    assert (home.url.path, browser.get("/auth/me").json()["user"]) == ("/", "ada@example.com")
    assert again.status_code == 401
    assert browser.get("/auth/logins").json()[0]["how"] == "sso"


def test_with_no_provider_there_is_no_link(shared):
    browser = shared.client()

    assert browser.get("/auth/ways").json() == {"sso": False}
    assert browser.get("/auth/sso").status_code == browser.get("/auth/sso/callback").status_code == 404


@on_both_databases
def test_one_server_finishes_with_pkce_what_another_began(fronts, provider):
    one, other = (fronts("https://agents.example", **provider.settings()).client() for _ in range(2))
    query = provider.begin(one)
    [(name, ticket)] = one.cookies.items()

    assert other.get("/auth/sso/callback", params=query, headers={"Cookie": f"{name}={ticket}"}).status_code == 303

    [redeemed] = [request for request in provider.received if request.path == "/token"]
    form, asked = dict(parse_qsl(redeemed.body.decode())), provider.asked
    challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
    assert (asked["code_challenge"], asked["code_challenge_method"], asked["p"]) == (challenge.decode(), "S256", "1")
    assert {form["code_verifier"], ticket}.isdisjoint(asked.values())
    assert form["redirect_uri"] == asked["redirect_uri"] == "https://agents.example/auth/sso/callback"
    assert base64.b64decode(redeemed.headers["authorization"].split()[1]).startswith(b"lockgate:a+secret%2Fof")
    assert name == "__Host-lockgate_sso"


@pytest.mark.parametrize("secret", [SECRET, ""])
def test_a_client_names_itself_in_the_form_where_it_must(fronts, provider, secret):
    provider.describe(token_endpoint_auth_methods_supported=["client_secret_post", "none"])

    assert provider.sign_in(fronts(**provider.settings(client_secret=secret)))[0] == "ada@example.com"

    [form] = [dict(parse_qsl(request.body.decode())) for request in provider.received if request.body]
    assert (form["client_id"], form.get("client_secret", "")) == ("lockgate", secret)


def test_an_answer_that_this_browser_did_not_ask_for_is_not_redeemed(server, provider):
    browser, victim, new = server.client(), server.client(), server.client()
    provider.begin(victim)
    query = provider.begin(browser)
    wrong = [{"state": "é"}, {"state": ""}, {"code": ""}, {"error": "access_denied"}, {"iss": "https://other.example"}]

    tries = [(victim, query), (new, query), *((browser, query | change) for change in wrong)]

    assert {client.get("/auth/sso/callback", params=params).status_code for client, params in tries} == {401}
    assert "/token" not in provider.paths


def test_no_bad_token_signs_anyone_in(server, provider):
    changes = [
        *({name: None} for name in ("iss", "aud", "sub", "exp", "iat", "nonce")),
        *({name: "other"} for name in ("iss", "aud", "azp", "nonce", "exp")),
        {"aud": ["lockgate", "other"]},
        {"iss": [provider.url, "other"]},
        {"sub": ""},
        {"sub": 7},
        {"exp": int(time.time()) - 120},
        {"nbf": int(time.time()) + 3600},
    ]
    signers = [
        unsigned,
        lambda claims: signed(claims, OTHER_KEY),
        lambda claims: signed(claims, OctKey.import_key(SECRET), "HS256"),
        lambda claims: signed(claims)[:-4],
        lambda claims: "a.b.c",
        lambda claims: None,
        lambda claims: 7,
    ]

    for change, sign in [*((change, signed) for change in changes), *(({}, sign) for sign in signers)]:
        assert "ID token is not valid" in provider.sign_in(server, ADA | change, sign), change
    assert provider.sign_in(server, ADA | {"aud": ["lockgate", "other"], "azp": "lockgate"})[0] == "ada@example.com"


def test_a_key_that_the_provider_replaces_counts_at_once(server, provider):
    provider.sign_in(server)
    new = OKPKey.generate_key("Ed25519", {"kid": "k1"})
    provider.pages["/keys"] = answering({"keys": [new.as_dict(private=False)]})

    assert provider.sign_in(server).startswith("401")
    assert provider.sign_in(server, sign=lambda claims: signed(claims, new, "Ed25519"))[0] == "ada@example.com"


def test_by_default_nobody_is_admitted(fronts, provider):
    server = fronts(**provider.settings(admit=""))

    assert re.match(r"403 .*LOCKGATE_OIDC_ADMIT", provider.sign_in(server))
    assert [account.source for account in server.site.accounts.of()] == ["local"]


def test_only_a_verified_address_at_the_very_domain_is_admitted(server, provider):
    emails = ["ada@example.com.evil.example", "ada@notexample.com", "a@evil.example@example.com", ["ada@example.com"]]
    changes = [{"email": email} for email in emails] + [{"email_verified": said} for said in (None, False, "false", 1)]
    changes += [{"email": None, "email_domain": "example.com"}, {"email": "a@b.example", "groups": "not staff"}]

    assert {provider.sign_in(server, ADA | change)[:3] for change in changes} == {"403"}


@on_both_databases
def test_an_account_follows_its_subject_and_gets_the_first_entry_that_fits(fronts, provider):
    server = fronts(**provider.settings())
    name, accounts = "ada@example.com", server.site.accounts

    assert provider.sign_in(server) == (name, "default", ["runner"])
    moved = ADA | {"email": "new@example.com", "groups": ["staff"]}
    assert provider.sign_in(server, moved) == (name, "default", ["approver", "support"])
    assert provider.sign_in(server, ADA | {"groups": ["staff", "bosses"]}) == (name, "acme", ["admin"])
    assert accounts.get(User(name)).user.roles == set()
    assert provider.sign_in(server, ADA | {"email": "ada@elsewhere.example"}).startswith("403")
    assert accounts.get(User(name, tenant="acme")).user.roles == set()
    assert accounts.get(User(name)).source == f"{provider.url} s-1"


def test_no_other_account_is_taken_over(fronts, server, provider):
    accounts, other = server.site.accounts, Provider()
    local = accounts.add(User("root@example.com", ["admin"]), by=OPERATOR)
    provider.sign_in(server)

    try:
        assert "belongs to another account" in other.sign_in(fronts(**other.settings()))
    finally:
        other.close()
    for change in ({"sub": "s-2", "email": "root@example.com"}, {"sub": "s-2"}):
        assert "belongs to another account" in provider.sign_in(server, ADA | change)
    assert accounts.get(local.user) == local

    server.admin().delete("/users/ada@example.com")
    accounts.add(User("ada@example.com", ["admin"]), by=OPERATOR)
    assert "belongs to another account" in provider.sign_in(server)


def test_a_disabled_account_stays_out(server, provider):
    provider.sign_in(server)
    server.site.accounts.change(User("ada@example.com"), by=OPERATOR, disabled=True)

    assert "disabled" in provider.sign_in(server)


def test_users_can_be_named_by_another_claim(fronts, provider):
    server = fronts(**provider.settings(user_claim="login", admit='[{"if": {}, "roles": ["viewer"]}]'))

    for login in (None, "lockgate", "a\nb", 7):
        assert "gives no login" in provider.sign_in(server, {"sub": "s-1", "login": login})
    assert provider.sign_in(server, {"sub": "s-1", "login": "ada"}) == ("ada", "default", ["viewer"])


def test_claims_that_the_token_lacks_are_asked_for(fronts, provider):
    provider.describe(userinfo_endpoint=f"{provider.url}/me")
    server = fronts(**provider.settings())

    provider.pages["/me"] = answering(ADA | {"sub": "s-2"})
    assert "two different people" in provider.sign_in(server, {"sub": "s-1"})
    provider.pages["/me"] = answering(ADA | {"email": "ada@elsewhere.example"})
    assert provider.sign_in(server, ADA | {"email_verified": None}).startswith("403")
    provider.pages["/me"] = answering(ADA | {"groups": ["staff"]})
    assert provider.sign_in(server, {"sub": "s-1"}) == ("ada@example.com", "default", ["approver", "support"])


@pytest.mark.parametrize(
    ("about", "said"),
    [
        ({"issuer": "https://other.example"}, "calls itself"),
        ({"token_endpoint": "http://idp.example/token"}, "must be an https address"),
        ({"authorization_endpoint": None}, "must be an https address"),
    ],
)
def test_a_provider_that_is_set_up_wrongly_is_explained_in_the_log(server, provider, caplog, about, said):
    provider.describe(**about)

    assert server.client().get("/auth/sso").status_code == 502
    assert said in caplog.text


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"issuer": "http://idp.example"}, "must start with https://"),
        ({"client_id": ""}, "without LOCKGATE_OIDC_CLIENT_ID"),
        ({"admit": "example.com"}, "not JSON"),
        ({"admit": '[{"roles": ["admin"]}]'}, 'has "if" and "roles"'),
        ({"admit": '[{"if": {}, "roles": "admin"}]'}, "is a list"),
        ({"admit": '[{"if": {"groups": null}, "roles": ["admin"]}]'}, "one text"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(fronts, provider, settings, said):
    with pytest.raises(UsageError, match=said):
        fronts(**provider.settings(**settings))
