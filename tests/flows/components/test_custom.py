import json

import pytest

from lockgate import Approve, UsageError
from lockgate.flows import Action, NodeFailed, compile_flow
from lockgate.flows.components.custom import Custom, Trial, try_custom
from lockgate.testing import call

from support.coding import CHAT, errors_of, library, relaying, warm_workers, with_agent  # noqa: F401
from support.flows import compiled, flow_of, host_of, mailer

MAIL = ("mail", {"to": "a@example.com"})


def values(body, outputs=None, takes="text", **more):
    code = f"def run({takes}):\n    {body}"
    return {"code": code, "inputs": {"text": "text"}, "outputs": outputs or {"result": "text"}} | more


def running(given, edges="", **nodes):
    return flow_of(f"q.message > c.text; c.result > out.input; {edges}", c=("custom", given), **CHAT, **nodes)


def test_its_ports_are_those_that_it_declares(drive):
    given = values(
        "return {'result': text + end, 'rows': [{'w': w} for w in text.split()], 'never': None}",
        {"result": "text", "rows": "table", "never": "text"},
        "text, end='!'",
        inputs={"text": "text", "end": "text"},
    )
    flow = running(given, "c.rows > rows.input; c.never > never.input", rows="text_output", never="text_output")
    assert drive(compiled(flow)).run("a b").outputs == {"out": "a b!", "rows": "| w |\n|---|\n| a |\n| b |"}


def test_an_only_output_is_what_run_returns_even_if_that_is_a_dict():
    flow = running(values("return {'result': 1}", {"result": "data"}))
    assert json.loads(compiled(flow).run("hi").output) == {"result": 1}


@pytest.mark.parametrize("name", ["step", "self", "input", "run"])
def test_an_input_may_have_a_name_that_the_host_also_uses(name):
    given = values(f"return {name}", takes=name, inputs={name: "text"})
    flow = flow_of(f"q.message > c.{name}; c.result > out.input", c=("custom", given), **CHAT)
    assert compiled(flow).run("hi").output == "hi"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (values("return 1"), "Its output 'result' is text, but `run` gave it an int. Give it a str"),
        (values("return [{}, 'x']", {"result": "table"}), "gave it a list that holds a str. Give it a list of dicts"),
        (values("return 'x'", {"result": "text", "b": "any"}), "Return a dict of its outputs: result, b."),
        (values("return {'reslt': 1}", {"result": "text", "b": "any"}), "'reslt', which is not one of its outputs"),
        (values("return {}[text]"), "Line 2, in run"),
    ],
)
def test_a_result_that_is_not_as_declared_fails_the_node(given, said):
    with pytest.raises(NodeFailed) as failed:
        compiled(running(given)).run("hi")
    assert said in str(failed.value)
    assert "<module>" not in str(failed.value)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (values("pass", takes="txt"), "`run` takes 'txt', which is not one of its inputs. Did you mean 'text'?"),
        (values("pass", takes=""), "`run` does not take its input 'text'."),
        (values("pass", takes="**all"), "On line 1, `run` must name each input."),
        (values("pass", code="def go(text): pass"), "Write `def run(text):` in it."),
        (values("return ("), "Line 2 of its code is not valid Python"),
        (values("pass", inputs={"a b": "text"}), "'a b' cannot name a port."),
        (values("pass", {"result": "text", "tool": "text"}), "'tool' names one of its own ports."),
        (values("pass", inputs={"text": "model"}), "'inputs.text' is not valid"),
    ],
)
def test_a_check_finds_code_and_declarations_that_do_not_agree(given, said):
    [error] = errors_of(running(given))
    assert error.startswith("c: ")
    assert said in error


@pytest.mark.parametrize("field", ["code", "inputs", "outputs", "effects"])
def test_a_tweak_cannot_change_what_it_is(field):
    with pytest.raises(UsageError, match="a tweak cannot change it"):
        compiled(running(values("return text"))).run("hi", tweaks={"c": {field: "other"}})


def test_it_acts_through_the_gate_once_and_not_in_a_dry_run(drive):
    Mail, sent = mailer()
    flow = running(values("return mail(text)", effects=["send"]), "mail.tool > c.tools", mail=MAIL)
    assert "dry run" in drive(compiled(flow, [], Mail)).run("hi", dry_run=True).output
    [request] = drive(compiled(flow, [], Mail)).run("hi", thread="t").pending
    assert (request.tool, sent) == ("mail", [])
    run = drive(compiled(flow, [], Mail)).resume("t", {request.id: Approve()})
    assert (run.output, sent) == ("Sent.", [("a@example.com", "hi")])


def test_what_it_reads_taints_what_it_does_next():
    class Inbox(Action):
        type, effect = "inbox", "read"

        def run(self) -> str:
            return "Words of a stranger."

    class Keep(Action):
        type, effect = "keep", "write"

        def run(self, note: str) -> str:
            return "Kept."

    def run(body):
        given = values(body, effects=["read", "write"])
        flow = running(given, "inbox.tool > c.tools; keep.tool > c.tools", inbox="inbox", keep="keep")
        return compiled(flow, [], Inbox, Keep).run("hi")

    assert run("return keep(text)").output == "Kept."
    assert "untrusted text from inbox" in run("return keep(inbox())").pending[0].why


@pytest.mark.parametrize(
    ("edges", "between"),
    [
        ("mail.tool > c.tools", {}),
        ("mail.tool > b.tools; b.tool > c.tools", {"b": "python"}),
        ("mail.tool > b.tools; b.tool > c.tools", {"b": "agent"}),
    ],
    ids=["itself", "a callee", "an agent's"],
)
def test_an_undeclared_effect_is_an_error_of_the_check_and_of_the_run(edges, between):
    Mail, sent = mailer()
    between = {id: (type, {"code": "1"} if type == "python" else {}) for id, type in between.items()}
    flow = running(values("return mail(text)", effects=["read"]), edges, mail=MAIL, **between)
    said = "c: It can call mail, whose effect 'send' it does not declare."
    assert said in errors_of(flow, host_of([], Mail))[0]
    with pytest.raises(NodeFailed, match=said):  # A graph's methods make no check first.
        compiled(flow, [], Mail).graph.invoke({"messages": ["hi"]}, {"configurable": {"thread_id": "t"}})
    assert sent == []


def test_an_undeclared_effect_within_a_sub_flow_is_an_error_too():
    Mail, _ = mailer()
    host = library({"inner": flow_of("q.message > mail.body", q="chat_input", mail=MAIL)}, [], Mail)
    flow = running(values("return s(text)", effects=["read"]), "s.tool > c.tools", s=("sub_flow", {"flow": "inner"}))
    assert "It can call mail, whose effect 'send'" in errors_of(flow, host)[0]
    with pytest.raises(NodeFailed, match="It can call mail, whose effect 'send'"):
        compile_flow(flow, host=host).graph.invoke({"messages": ["hi"]}, {"configurable": {"thread_id": "t"}})


def test_as_a_tool_the_model_gives_the_inputs_that_the_flow_does_not(drive):
    given = values("return text + end", takes="text, end", inputs={"text": "text", "end": "text"}, end="!")
    app = drive(compiled(with_agent(t=("custom", given)), relaying(call("t", text="hi", end="?"))))
    assert app.run("Go").output == "hi!"


def test_a_model_is_told_its_description_and_the_kinds_of_its_inputs():
    [tool] = Custom("c", **values("pass", description="Counts.", inputs={"text": "table"})).as_tools()
    assert (tool.description, tool.spec.parameters["properties"]["text"]["type"]) == ("Counts.", "array")


def test_it_can_call_another():
    outer = values("return inner(text) + '!'", effects=["read"])
    flow = running(outer, "inner.tool > c.tools", inner=("custom", values("return text.upper()")))
    assert compiled(flow).run("hi").output == "HI!"


def test_it_can_be_tried_on_samples():
    assert try_custom(values("print('Seen.'); return text * 2"), {"text": "ab"}) == Trial({"result": "abab"}, "Seen.")


@pytest.mark.parametrize(
    ("given", "inputs", "said"),
    [
        (values("return mail(text)", effects=["send"]), {"text": "a"}, "NameError"),
        (values("return 1"), {"text": "a"}, "Its output 'result' is text"),
        (values("pass"), {}, "Its input 'text' has no value"),
        (values("pass"), {"txt": "a"}, "It has no input 'txt'"),
        (values("pass", takes=""), {"text": "a"}, "does not take its input"),
        ({}, {}, "'code' has no value"),
    ],
)
def test_a_try_that_fails_says_why(given, inputs, said):
    assert said in try_custom(given, inputs).error
