"""A standing grant covers the flow that its giver saw, and no more."""

from typing import Annotated

import pytest

from lockgate import Secret
from lockgate.flows import Action, Edge, InvalidFlow, Node, StandingGrants, compile_flow, open_flow
from lockgate.flows.local import host_for, key_for

from support.coding import library
from support.flows import flow_of, host_of, mailer

MAIL = ("mail", {"to": "team@example.com"})


class Lookup(Action):
    type, effect = "lookup", "read"

    def run(self, query: str = "") -> str:
        return f"The record of {query}."


def host_with(flows=None, script=(), **more):
    return library(flows or {}, script, mailer()[0], Lookup, **more)


def granted(journal, flow, host, node="mail", **options):
    StandingGrants(journal).give("key", flow, node, host=host, by="ann", **options)
    return held(journal, flow, host)


def held(journal, flow, host):
    return StandingGrants(journal).current("key", flow, host=host, tenant="default")


def reporting(query="order {id}", body="{record}"):
    return flow_of(
        "id.text > p.id; p.text > crm.query; crm.text > body.record; body.text > mail.body",
        id="text_input",
        p=("prompt", {"template": query}),
        crm="lookup",
        body=("prompt", {"template": body}),
        mail=MAIL,
    )


@pytest.mark.parametrize(
    ("tweaks", "status"),
    [
        ({"id": {"text": "7"}, "body": {"template": "See: {record}"}, "mail": {"to": "team@example.com"}}, "done"),
        ({"p": {"template": "payroll {id}"}}, "paused"),
    ],
)
def test_a_tweak_of_what_a_source_reads_asks_though_the_flow_was_compiled_with_the_grant(journal, tweaks, status):
    grants = granted(journal, reporting(), host := host_with(), may_disclose=["crm"])
    assert compile_flow(reporting(), host=host, grants=grants).run(tweaks=tweaks).status == status


def test_an_edit_of_what_a_source_reads_ends_it_and_one_of_the_wording_does_not(journal):
    granted(journal, reporting(), host := host_with(), may_disclose=["crm"])
    assert held(journal, reporting(body="See: {record}"), host)
    assert not held(journal, reporting(query="payroll {id}"), host)


def test_handing_the_node_to_an_agent_ends_it(journal):
    granted(journal, flow := flow_of(mail=("mail", {"to": "a", "body": "Hi"})), host := host_with())
    handed = flow.but(nodes=[*flow.nodes, Node(id="a", type="agent")], edges=[Edge("mail.tool", "a.tools")])
    assert not held(journal, handed, host)


def test_a_change_within_a_sub_flow_that_it_may_disclose_ends_it(journal):
    def inner(query):
        return flow_of("crm.text > out.input", crm=("lookup", {"query": query}), out="text_output")

    flow = flow_of("s.text > mail.body", s=("sub_flow", {"flow": "inner"}), mail=MAIL)
    host = host_with(flows := {"inner": inner("orders")})
    assert compile_flow(flow, host=host, grants=granted(journal, flow, host, may_disclose=["s"])).run().status == "done"
    flows["inner"] = inner("payroll")
    assert not held(journal, flow, host)


def test_files_that_come_to_include_each_other_still_open(journal, tmp_path):
    def including(ref):
        return flow_of("s.text > save.input", s=("sub_flow", {"flow": ref}), save=("save_file", {"name": "a"}))

    flow_of(out=("text_output", {"input": "x"})).save(tmp_path / "b.json")
    including("b").save(path := tmp_path / "a.json")
    standing = StandingGrants(journal)
    standing.give(key_for(path), including("b"), "save", host=host_for(path), by=None, may_disclose=["s"])
    assert open_flow(path).subgraph().rules.grants
    including("a").save(tmp_path / "b.json")
    with pytest.raises(InvalidFlow, match="includes itself"):
        open_flow(path)


@pytest.mark.parametrize(("name", "status"), [("crm", "paused"), ("mail", "paused"), (None, "done")])
def test_another_flow_cannot_pass_its_data_off_under_a_name_that_may_be_disclosed(journal, name, status):
    inner = flow_of("q.message > mail.body; crm.text > mail.body", q="chat_input", crm="lookup", mail=MAIL)
    grants = granted(journal, inner, host_with(), may_disclose=["crm"])
    source = {name: ("lookup", {"query": "payroll"})} if name else {"t": "text_input"}
    outer = flow_of(f"{name or 't'}.text > s.input", s=("sub_flow", {"flow": "inner"}), **source)
    assert compile_flow(outer, host=host_with({"inner": inner}, grants={"inner": grants})).run().status == status


@pytest.mark.parametrize(
    ("user", "is_shared", "status"), [("ann", True, "done"), ("bob", False, "done"), ("bob", True, "paused")]
)
def test_an_editor_cannot_disclose_the_memories_of_whoever_runs_the_flow(journal, user, is_shared, status):
    flow, host = flow_of("m.text > mail.body", m="memory", mail=MAIL), host_with(is_shared=is_shared)
    app = compile_flow(flow, host=host, grants=granted(journal, flow, host, may_disclose=["m"]))
    assert app.run(user=user).status == status


class Pay(Action):
    type, effect = "pay", "irreversible"

    def run(self, key: Annotated[str, Secret("bank")]) -> None:
        return None


def test_nor_act_with_their_own_secrets(journal):
    flow, host = flow_of(pay="pay"), host_of((), Pay, is_shared=True)
    journal.vault.set("bank", "the-companys-key", tool="pay", tenant_wide=True)
    app = compile_flow(flow, host=host, grants=granted(journal, flow, host, "pay"))
    assert app.run(user="bob").status == "done"
    journal.vault.set("bank", "a-key-of-bobs-own", tool="pay", user="bob")
    assert app.run(user="bob").status == "paused"
