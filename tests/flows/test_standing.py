import json

import pytest

from lockgate import Policy, To, UsageError, User
from lockgate.flows import Action, Edge, Flow, InvalidFlow, compile_flow
from lockgate.flows.standing import StandingGrants
from lockgate.testing import call

from support.databases import lite  # noqa: F401
from support.flows import echo, flow_of, host_of, mailer
from support.tool_nodes import as_step, as_tool

ANN, TEAM = User("ann"), "team@example.com"


class Lookup(Action):
    type, effect = "lookup", "read"

    def run(self, query: str = "") -> str:
        return "A customer's record."


class Wipe(Action):
    type = "wipe"

    def run(self, table: str) -> None:
        return None


class Copy(Action):
    type, effect = "copy", "send"

    def run(self, to: To[str], body: str, cc: To[str] = "") -> None:
        return None


class Desk:
    """A place where flows are kept under a key, granted and run."""

    def __init__(self, journal, script=echo):
        mail, self.sent = mailer()
        self.host, self.grants = host_of(script, mail, Lookup, Wipe, Copy), StandingGrants(journal)

    def give(self, flow, node="mail", by=ANN, **options):
        return self.grants.give("key", flow, node, host=self.host, by=by, **options)

    def current(self, flow, key="key", tenant="default", **options):
        return self.grants.current(key, flow, host=self.host, tenant=tenant, **options)

    def save(self, flow):
        return self.grants.saved("key", flow, host=self.host, tenant="default", by="bob")

    def run(self, flow, *prompt, key="key", **options):
        app = compile_flow(flow, host=self.host, grants=self.current(flow, key))
        return app.run(*prompt, payload={"order": 7}, **options)


@pytest.fixture
def desk(journal):
    return Desk(journal)


def alerting(**values):
    return flow_of("hook.data > mail.body", hook="webhook", mail=("mail", {"to": TEAM, **values}))


def reporting():
    edges = "hook.data > crm.query; crm.text > mail.body"
    return flow_of(edges, hook="webhook", crm="lookup", mail=("mail", {"to": TEAM}))


def edited(flow, id, **changes):
    return flow.but(nodes=[node.but(**changes) if node.id == id else node for node in flow.nodes])


def test_a_webhook_flow_asks_until_it_is_granted_and_then_runs_unattended(desk):
    assert desk.run(alerting()).status == "paused"
    assert desk.give(alerting(), may_disclose=["a webhook"]).warnings == ()
    assert [desk.run(alerting(), thread="t").status for _ in range(3)] == ["done"] * 3
    assert [(to, json.loads(body)) for to, body in desk.sent] == [(TEAM, {"order": 7})] * 3


def test_it_holds_under_its_own_key_and_tenant_and_is_not_in_the_file(desk):
    desk.give(flow := alerting(), may_disclose=["hook"])
    assert flow.to_json() == alerting().to_json()
    assert desk.run(Flow.from_json(flow.to_json()), key="an import").status == "paused"
    assert desk.current(flow, tenant="other") == []
    with pytest.raises(UsageError, match="has no standing grant"):
        desk.grants.revoke("key", "mail", by=User("eve", tenant="other"))
    assert desk.run(flow).status == "done"


@pytest.mark.parametrize(
    "change",
    [
        lambda flow: edited(flow, "mail", values={"to": "eve@example.com"}),
        lambda flow: edited(flow, "crm", values={"query": "all"}),
        lambda flow: edited(flow, "hook", values={"sample": {"a": 1}}),
        lambda flow: flow.but(edges=[*flow.edges, Edge("hook.data", "mail.body")]),
    ],
    ids=["its value", "a disclosed node", "the node behind a label", "an incoming edge"],
)
def test_a_change_ends_it_and_undoing_that_revives_nothing(desk, change):
    desk.give(flow := reporting(), may_disclose=["crm", "a webhook"])
    assert desk.run(change(flow)).status == "paused"
    assert not desk.grants.list("key", change(flow), host=desk.host, tenant="default")[0].is_current
    assert desk.run(flow).status == "done", "Looking at a draft ends nothing."
    assert desk.save(change(flow)) == ["mail"]
    assert desk.save(flow) == []
    assert desk.run(flow).status == "paused"


def test_drawing_it_differently_or_adding_to_the_flow_ends_nothing(desk):
    desk.give(flow := alerting(), may_disclose=["hook"])
    moved = edited(flow, "mail", title="Tell the team", at=(3, 4))
    moved = moved.but(nodes=[*moved.nodes, *flow_of(out="text_output").nodes], name="new")
    moved = moved.but(edges=[Edge("mail.text", "out.input"), *moved.edges])
    assert (desk.save(moved), desk.run(moved).output) == ([], "Sent.")


def test_a_component_that_comes_to_do_something_else_ends_it(desk):
    desk.give(alerting(), may_disclose=["hook"])
    newer = mailer()[0]
    newer.effect = "irreversible"
    assert desk.grants.current("key", alerting(), host=host_of(echo, newer), tenant="default") == []


def test_giving_revoking_and_ending_are_noted_with_who(desk, journal):
    desk.give(alerting())
    desk.grants.revoke("key", "mail", by="cy")
    assert desk.run(alerting()).status == "paused"
    desk.give(alerting())
    assert desk.save(None) == ["mail"]
    notes = [note for note in journal.notes() if note.body.event.startswith("standing grant")]
    assert [(note.body.event.split()[-1], note.actor.name, note.body.facts["node"]) for note in notes] == [
        ("given", "user:ann", "mail"),
        ("revoked", "user:cy", "mail"),
        ("given", "user:ann", "mail"),
        ("ended", "user:bob", "mail"),
    ]


def test_it_goes_when_its_giver_is_erased(desk, journal):
    desk.give(alerting())
    journal.erase_user(ANN)
    assert desk.current(alerting()) == []


def test_a_tweak_of_what_it_pins_or_discloses_asks(desk):
    flow = flow_of(mail=("mail", {"to": TEAM, "body": "Hello."}))
    desk.give(flow)
    assert desk.run(flow).status == "done"
    assert desk.run(flow, tweaks={"mail": {"body": "Pay me."}}).status == "paused"
    desk.give(reporting(), may_disclose=["crm"])
    assert desk.current(reporting(), tweaks={"crm": {"query": "all"}}) == []
    assert desk.current(reporting(), tweaks={"hook": {"sample": {}}})


def test_giving_says_which_private_data_would_still_make_it_ask(desk):
    given = desk.give(reporting(), may_disclose=["hook", "crn"])
    assert given.warnings == (
        "Nothing in the flow is called 'crn'. Did you mean 'crm'?",
        "It still asks once the thread holds private data from crm. If that may go there, let it disclose 'crm'.",
    )
    assert "could disclose private data from crm" in desk.run(reporting()).pending[0].why
    assert json.loads(json.dumps(given.to_data()))["bounds"] == {"mail": {"to": f'"{TEAM}"'}}


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (flow_of("h.data > n.to", h="webhook", n=("mail", {"to": TEAM, "body": ""})), "'to' is connected"),
        (as_tool("mail"), "'to' has no value"),
        (flow_of(n=("mail", {"to": "", "body": ""})), "'to' has no value"),
        (flow_of("h.data > n.table", h="webhook", n="wipe"), "it does not pin table"),
        (flow_of(n="lookup"), "It never asks"),
        (flow_of(n="placeholder"), "It is a placeholder"),
        (flow_of(n="nothing"), "There is no component"),
        (flow_of(m="mail"), "has no node 'n'"),
    ],
)
def test_a_node_that_cannot_have_one_is_told_why(desk, flow, said):
    with pytest.raises((UsageError, InvalidFlow), match=said):
        desk.give(flow, "n")
    assert desk.grants.list("key", flow, host=desk.host, tenant="default") == []


def test_what_cannot_be_undone_runs_once_all_of_it_is_typed(desk):
    desk.give(flow := flow_of(n=("wipe", {"table": "drafts"})), "n")
    assert desk.run(flow).status == "done"


@pytest.mark.parametrize(("more", "status"), [({}, "done"), ({"cc": "eve@example.com"}, "paused")])
def test_as_a_tool_it_holds_the_model_to_the_typed_destinations(journal, more, status):
    desk = Desk(journal, [call("n", body="One."), call("n", body="Two.", **more), "Done."])
    desk.give(flow := as_tool("copy", to=TEAM), "n")
    assert desk.run(flow, "Go").status == status


def test_a_write_with_no_destination_can_have_one(desk):
    flow = flow_of("hook.data > n.input", hook="webhook", n=("memory", {"mode": "remember"}))
    assert desk.run(flow).status == "paused"
    desk.give(flow, "n")
    assert desk.run(flow).status == "done"


def test_it_covers_each_of_several_typed_urls(desk, internet):
    site = internet.site("news.test", {"/a": "A", "/b": "B"})
    edges = "hook.data > gate.input; gate.false > a.input; n.tool > a.tools"
    flow = flow_of(
        edges, hook="webhook", gate="if_else", a="agent", n=("url", {"url": f" {site.url}/a\r\n{site.url}/b"})
    )
    desk.host = host_of([call("n", url=f"{site.url}/a"), call("n", url=f"{site.url}/b"), "Read."])
    assert desk.run(flow).status == "paused"
    desk.give(flow, "n")
    assert (desk.run(flow).status, site.paths) == ("done", ["/a", "/b"])


def test_it_covers_a_typed_statement(desk, journal, lite):  # noqa: F811
    journal.vault.set("shop", lite.url)
    flow = as_step("sql", "table", database="shop", writes=True, query="UPDATE customers SET name = 'X' WHERE id = 1")
    assert desk.run(flow).status == "paused"
    desk.give(flow, "n")
    assert desk.run(flow).status == "done"


def test_only_one_of_a_nodes_approvers_can_give_it(desk, internet):
    site = internet.site("shop.test", {"/refund": "Done."})
    api = ("api_request", {"url": f"{site.url}/refund ", "method": "POST", "approvers": ["role:support"]})
    flow = flow_of("hook.data > n.body", hook="webhook", n=api)
    with pytest.raises(UsageError, match="for role:support to approve"):
        desk.give(flow, "n", may_disclose=["hook"])
    desk.give(flow, "n", by=User("sam", ["support"]), may_disclose=["hook"])
    assert (desk.run(flow).status, site.paths) == ("done", ["/refund"])


@pytest.mark.parametrize(("roles", "status"), [([], "paused"), (["legal"], "done")])
def test_nor_does_it_pass_over_the_approvers_that_a_policy_names(desk, roles, status):
    desk.give(alerting(), by=User("ann", roles), may_disclose=["hook"])
    policy = Policy('@approvers("role:legal") permit (principal, action, resource);')
    run = compile_flow(alerting(), host=desk.host, policy=policy).run(grants=desk.current(alerting()))
    assert run.status == status
    assert all("it was not given by role:legal" in request.why for request in run.pending)
