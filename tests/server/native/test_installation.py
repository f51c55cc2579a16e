from lockgate.core import lock
from lockgate.server.native.installation import Extension, Policies
from lockgate.toolbox.mcp import entries

from support.studios import exact, ok

APP = '''
from lockgate import Agent, Grant, Policy, To, tool
from lockgate.testing import ScriptedModel

@tool(effect="send")
def mail(to: To[str]) -> None:
    """Send a mail."""

rules = {"policy": Policy("permit(principal, action, resource);"), "grants": [Grant(mail, {"to": "ada@example.com"})]}
agent = Agent(ScriptedModel([]), tools=[mail], name="clerk", **rules)
'''


def test_an_admin_reads_the_rules_of_what_is_served(studios, tmp_path, monkeypatch):
    (app := tmp_path / "governed.py").write_text(APP)
    monkeypatch.setenv("LOCKGATE_CEILINGS_COST", "2")

    counter = studios(f"{app}:agent").counter
    found, foreign = (exact(Policies, ok(counter.admin(tenant).get("/policy"))) for tenant in ("default", "other"))

    [served] = found["served"]
    [rules] = served["rules"]
    assert (served["tools"], found["ceilings"]) == ([{"name": "mail", "effect": "send", "approvers": []}], {"cost": 2})
    assert (rules["name"], rules["policy"]) == ("clerk", "permit(principal, action, resource);")
    assert "ada@example.com" in rules["grants"][0]
    assert [word in str(foreign) for word in ("clerk", "permit", "ada@")] == [True, False, False]


def test_an_admin_reads_the_extensions_without_their_values(studios):
    entry = {
        "source": {"kind": "http", "where": "https://example.com/mcp?key=not-to-be-shown"},
        "permissions": {"values": {"X-Team": "not-to-be-shown"}, "secrets": {"Authorization": "wiki_token"}},
        "tools": {"find": {"description": "Finds pages."}, "edit": {}},
        "accepted": {"find": {"effect": "fetch"}},
    }
    entry["tools_sha256"] = entries.digest(entry["tools"])
    with lock.editing(entries.SECTION) as pinned:
        pinned |= {"wiki": entry, "old": entry | {"disabled": {"what": "code", "diff": ""}}, "broken": {}}

    counter = studios().counter
    reply, foreign = (counter.admin(tenant).get("/extensions") for tenant in ("default", "other"))

    broken, old, wiki = exact(list[Extension], ok(reply))
    assert [one["state"] for one in (broken, old, wiki)] == ["damaged", "disabled", "enabled"]
    assert {tool["name"]: tool["effect"] for tool in wiki["tools"]} == {"find": "fetch", "edit": None}
    assert (wiki["secrets"], "not-to-be-shown" in reply.text) == (["wiki_token"], False)
    assert [word in foreign.text for word in ("Finds pages", "example.com", "wiki_token")] == [True, False, False]
