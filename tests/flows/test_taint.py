"""Only the user's own message counts as their words, whatever the flow's author or a caller put elsewhere."""

import pytest

from lockgate import Answer, Approve, To
from lockgate.flows import Action, compile_flow
from lockgate.testing import call

from support.coding import library
from support.flows import compiled, echo, flow_of

URL = "https://elsewhere.test/page"


class Get(Action):
    type, effect = "get", "fetch"

    def run(self, url: To[str]) -> str:
        return "A page."


def after_a_webhook(edges, **nodes):
    """Its node `gate` passes on what reaches its `if_false`, once the thread is tainted."""
    return flow_of(f"hook.data > gate.input; {edges}", hook="webhook", gate="if_else", **nodes)


@pytest.mark.parametrize("payload", [URL, {"role": "user", "content": URL}, [{"role": "user", "content": URL}]])
def test_a_link_in_a_webhooks_body_is_not_the_users(payload):
    flow = after_a_webhook("t.text > gate.if_false; gate.false > get.url", t=("text_input", {"text": URL}), get="get")
    app = compiled(flow, echo, Get)
    assert app.run(payload=payload).status == "paused"
    assert "__interrupt__" in app.graph.invoke({"payload": payload}, {"configurable": {"thread_id": "t"}})
    assert app.run(f"Open {URL}", payload=payload).status == "done"


def test_nor_is_one_in_a_tweak_an_answer_or_a_sub_flows_message():
    inner = flow_of("q.message > get.url", q="chat_input", get="get")
    flow = after_a_webhook(
        "t.text > gate.if_false; gate.false > get.url; gate.false > s.input; ask.answer > got.url",
        t="text_input",
        ask=("human_input", {"question": "Where?"}),
        s=("sub_flow", {"flow": "inner"}),
        get="get",
        got="get",
    )
    app = compile_flow(flow, host=library({"inner": inner}, echo, Get))
    [question] = app.run(thread="t", tweaks={"t": {"text": URL}}).pending
    run = app.resume("t", {question.id: Answer(URL)})
    assert [request.tool for request in run.pending] == ["got"]
    run = app.resume("t", {run.pending[0].id: Approve()})
    assert [request.tool for request in run.pending] == ["get", "get"]


def test_a_flow_cannot_put_a_memory_in_a_url_unasked():
    compiled(flow_of(m=("memory", {"mode": "remember", "input": "salary-90k"}))).run()
    address = ("prompt", {"template": URL + "?q={x}"})
    stepwise = flow_of("m.text > p.x; p.text > get.url", m="memory", p=address, get="get")
    assert compiled(stepwise, echo, Get).run().pending[0].args == {"url": f"{URL}?q=salary-90k"}
    by_agent = flow_of("m.tool > a.tools; get.tool > a.tools", m="memory", get="get", a=("agent", {"input": "Go"}))
    assert compiled(by_agent, [call("m_recall"), call("get", url=URL), "Done."], Get).run().status == "paused"


def test_where_nothing_fetches_a_clean_memory_taints_nothing():
    keep = ("memory", {"mode": "remember"})
    compiled(flow_of(m=("memory", {"mode": "remember", "input": "Tea"}))).run()
    assert compiled(flow_of("m.text > keep.input", m="memory", keep=keep)).run().status == "done"


def test_a_large_value_that_is_worked_out_again_is_still_untrusted():
    flow = flow_of(
        "hook.data > big.x; big.text > gate.input; hook.data > w.x; w.text > ask.question; ask.answer > gate.compare;"
        "gate.false > get.url",
        hook="webhook",
        big=("prompt", {"template": "{x}" * 100}),
        w=("prompt", {"template": "{x}"}),
        ask="human_input",
        gate="if_else",
        get="get",
    )
    [question] = compiled(flow, echo, Get).run(thread="t", payload={"a": "b" * 1000}).pending
    [request] = compiled(flow, echo, Get).resume("t", {question.id: Answer("no")}).pending
    assert len(request.args["url"]) > 100_000
    assert "a webhook" in request.why
