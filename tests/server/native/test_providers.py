from dataclasses import replace

from lockgate import User
from lockgate.flows.models import PROVIDERS, find_model
from lockgate.server.native.providers import Providers

from support.studios import exact, ok, refusal

KEY = "Zq8-v1x7-Lm3p-Rt5w"


def test_providers_say_whose_key_is_used_and_never_the_key(fronts, monkeypatch):
    for name in {name for provider in PROVIDERS.values() for name in (provider.key, provider.waived_by) if name}:
        monkeypatch.delenv(name, raising=False)
    server = fronts()
    assert "no default" in exact(Providers, ok(server.http.get("/providers")))["default"]["problem"]
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    ok(server.http.put("/secrets/ANTHROPIC_API_KEY", json={"value": KEY}), 204)
    ok(server.admin().put("/tenant/secrets/XAI_API_KEY", json={"value": KEY}), 204)

    reply = server.http.get("/providers")

    keys = {one["id"]: one["key"] for one in reply.json()["providers"] if one["key"]}
    assert keys == {"anthropic": "own", "xai": "tenant", "groq": "environment"}
    assert reply.json()["default"]["model"].startswith("anthropic:")
    assert KEY not in reply.text


def test_a_users_default_is_theirs_alone_on_the_server_and_within_a_flows_limits(fronts, monkeypatch):
    monkeypatch.delenv("MISTRAL_API_KEY", raising=False)
    server = fronts()
    http, site = server.http, server.site
    local = ok(http.get("/providers"))["local"]["model"]

    assert "not allowed" in refusal(http.put("/providers/default", json={"model": "hf:someone/else"}), 422)
    assert "no key" in refusal(http.put("/providers/default", json={"model": "mistral:any"}), 422)
    chosen = ok(http.put("/providers/default", json={"model": local}))

    assert chosen == {"chosen": local, "model": local, "problem": None}
    assert ok(server.admin().get("/providers"))["default"]["chosen"] is None
    monkeypatch.setenv("LOCKGATE_FLOWS_MODEL", "ollama:usual")
    hosts = site.editions.base, replace(site.editions.base, is_shared=False)
    assert [find_model("", host, site.journal, User("u1")).name for host in hosts] == [local, "ollama:usual"]
    assert ok(http.put("/providers/default", json={"model": None}))["model"] == "ollama:usual"
