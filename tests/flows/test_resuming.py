import pytest

from lockgate import Approve, UsageError
from lockgate.flows import Edge, Node, NodeFailed, compile_flow
from lockgate.testing import call

from support.coding import CHAT, library
from support.flows import compiled, echo, flow_of, mailer

MAILING = flow_of("q.message > mail.body; mail.text > out.input", mail=("mail", {"to": "a@example.com"}), **CHAT)


def test_a_paused_run_goes_on_only_in_the_flow_that_it_began_with():
    mail, sent = mailer()
    [request] = compiled(MAILING, echo, mail).run("Hi", thread="t").pending
    more = Node(id="more", type="text_input")
    edited = MAILING.but(nodes=[*MAILING.nodes, more], edges=[*MAILING.edges, Edge("more.text", "out.input")])
    with pytest.raises(UsageError, match="has changed since this run began"):
        compiled(edited, echo, mail).resume("t", {request.id: Approve()})
    assert sent == []
    redrawn = MAILING.but(
        nodes=[*(node.but(title="A", at=(1, 2)) for node in MAILING.nodes), Node(id="n", type="note")]
    )
    assert compiled(redrawn, echo, mail).resume("t").output == "Sent."
    assert compiled(edited, echo, mail).run("Again", thread="t").status == "paused"
    assert sent == [("a@example.com", "Hi")]


def test_nor_in_a_sub_flow_that_was_swapped():
    mail, sent = mailer()
    host = library(flows := {"inner": MAILING}, echo, mail)
    app = compile_flow(flow_of(s=("sub_flow", {"flow": "inner", "input": "Hi"})), host=host)
    [request] = app.run(thread="t").pending
    flows["inner"] = MAILING.but(edges=MAILING.edges[:1])
    with pytest.raises(NodeFailed, match="has changed since this run began"):
        app.resume("t", {request.id: Approve()})
    assert sent == []


def test_pauses_in_an_agents_agent_in_a_sub_flow_in_a_loop_repeat_nothing(drive):
    mail, sent = mailer()
    asked = []

    def script(messages):
        asked.append(last := messages[-1])
        if last.role == "tool":
            return "Done."
        is_task = last.content.startswith("task")
        return call("mail", body=last.content) if is_task else call("helper", input=f"task {last.content}")

    edges = "q.message > a.input; helper.tool > a.tools; mail.tool > helper.tools; a.text > out.input"
    inner = flow_of(edges, a="agent", helper="agent", mail=("mail", {"to": "a"}), **CHAT)
    outer = flow_of(
        "loop.item > p.input; p.text > s.input; s.text > loop.result",
        loop=("loop", {"items": [{"n": 1}, {"n": 2}]}),
        p=("parser", {"template": "{n}"}),
        s=("sub_flow", {"flow": "inner"}),
    )
    host = library({"inner": inner}, script, mail)
    run = drive(compile_flow(outer, host=host)).run(thread="t")
    for _ in range(2):
        run = drive(compile_flow(outer, host=host)).resume("t", {run.pending[0].id: Approve()})
    assert (run.status, sent, len(asked)) == ("done", [("a", "task 1"), ("a", "task 2")], 8)
