import pytest

from lockgate import Agent, Answer, Anything, Approve, Grant, Limits, Policy, UsageError
from lockgate.flows import FlowHost, InvalidFlow, Node, NodeFailed, compile_flow
from lockgate.flows.components.sub_flow import SubFlow
from lockgate.flows.folder import Folder
from lockgate.flows.host import FoundFlow
from lockgate.flows.subflows.finding import sub_flows
from lockgate.flows.subflows.running import flow_as_tool
from lockgate.testing import ScriptedModel, call

from support.coding import CHAT, errors_of, library, relaying, with_agent
from support.flows import compiled, flow_of, host_of, mailer

MAIL = ("mail", {"to": "a@example.com"})
TO_A = Grant("mail", {"to": "a@example.com", "body": Anything()}, times=None)
ASKING = flow_of("q.message > m.input; m.text > out.input", m="model", **CHAT)
MAILING = flow_of("q.message > mail.body; mail.text > out.input", mail=MAIL, **CHAT)
GREETING = flow_of(
    "q.message > p.said; name.text > p.name; end.text > p.end; p.text > out.input",
    p=("prompt", {"template": "{said}, {name}{end}"}),
    end=("text_input", {"text": "!"}),
    **CHAT,
)
GREETING = GREETING.but(
    description="Greets.", nodes=[*GREETING.nodes, Node(id="name", type="text_input", title="Name")]
)


def including(ref, edges="", nodes=None, **values):
    edges = f"q.message > s.input; s.text > out.input; {edges}"
    return flow_of(edges, s=("sub_flow", {"flow": ref, **values}), **CHAT, **nodes or {})


def side_by_side(ref, count):
    return flow_of(**{f"s{n}": ("sub_flow", {"flow": ref}) for n in range(count)})


def test_its_answer_is_text_and_stays_out_of_the_conversation(drive):
    outer = flow_of(
        "q.message > s.input; s.text > p.x; p.text > out.input",
        s=("sub_flow", {"flow": "inner"}),
        p=("prompt", {"template": "[{x}]"}),
        **CHAT,
    )
    app = drive(compile_flow(outer, host=library({"inner": ASKING})))
    app.run("one", thread="t")
    run = app.run("two", thread="t")
    assert [message.content for message in run.messages] == ["one", "[<one>]", "two", "[<two>]"]
    assert run.outputs == {"out": "[<two>]"}


def test_it_has_its_own_host():
    host = host_of(flows=lambda ref: FoundFlow(ref, ASKING, host_of(["From its own model."])))
    assert compile_flow(including("inner"), host=host).run("hi").output == "From its own model."


def test_values_fill_its_text_inputs_by_id_or_title():
    flow = including("inner", values={"Name": "Ada", "end": 1})
    assert compile_flow(flow, host=library({"inner": GREETING})).run("Hello").output == "Hello, Ada1"


def test_values_reach_nothing_but_text_inputs():
    [error] = errors_of(including("inner", values={"p": "x"}), library({"inner": GREETING}))
    assert error == "s: Its sub-flow has no text input 'p'. It has Name, end, name."


def test_a_tweak_cannot_name_another_flow():
    with pytest.raises(UsageError, match="names a flow"):
        compile_flow(including("inner"), host=library({"inner": ASKING})).run("hi", tweaks={"s": {"flow": "other"}})


def test_a_question_and_an_approval_two_flows_down_pause_and_resume(drive):
    Mail, sent = mailer()
    asks = ("human_input", {"question": "What?"})
    inner = flow_of("h.answer > mail.body; mail.text > out.input", h=asks, mail=MAIL, out="chat_output")

    def app():
        return drive(
            compile_flow(including("mid"), host=library({"mid": including("inner"), "inner": inner}, [], Mail))
        )

    [question] = app().run("hi", thread="t").pending
    [approval] = app().resume("t", {question.id: Answer("Hello")}).pending
    assert (approval.tool, sent) == ("mail", [])
    assert (app().resume("t", {approval.id: Approve()}).output, sent) == ("Sent.", [("a@example.com", "Hello")])


def test_new_input_drops_a_paused_one_and_starts_it_afresh():
    Mail, sent = mailer()
    app = compile_flow(including("inner"), host=library({"inner": MAILING}, [], Mail))
    app.run("one", thread="t")
    [request] = app.run("two", thread="t").pending
    app.resume("t", {request.id: Approve()})
    assert sent == [("a@example.com", "two")]


def test_each_pass_of_a_loop_runs_it_anew(drive):
    Mail, sent = mailer()
    outer = flow_of(
        "l.item > s.input; s.text > l.result; l.done > out.input",
        l=("loop", {"items": [{"n": 1}, {"n": 2}]}),
        s=("sub_flow", {"flow": "inner"}),
        out="text_output",
    )
    run = drive(
        compile_flow(outer, host=library({"inner": MAILING}, [], Mail), approver=lambda request: Approve())
    ).run()
    assert (run.status, [body.split()[2] for _, body in sent]) == ("done", ["1", "2"])


def test_a_dry_run_reaches_into_it(drive):
    Mail, sent = mailer()
    run = drive(compile_flow(including("inner"), host=library({"inner": MAILING}, [], Mail))).run("hi", dry_run=True)
    assert (run.status, run.outputs, sent) == ("done", {}, [])


def test_what_it_reads_taints_the_outer_flow():
    Mail, _ = mailer()
    inner = flow_of("w.data > out.input", w="webhook", out="text_output")
    outer = including("inner", "s.text > mail.body", {"mail": MAIL})
    assert "a webhook" in compile_flow(outer, host=library({"inner": inner}, [], Mail)).run("hi").pending[0].why


def test_it_spends_from_the_outer_limits_and_keeps_to_its_own():
    twice = flow_of("q.message > m.input; m.text > n.input; n.text > out.input", m="model", n="model", **CHAT)
    host = library({"free": twice, "bound": twice.but(limits={"model_calls": 1})})
    run = compile_flow(including("free"), host=host).run("hi", limits=Limits(model_calls=1))
    assert (run.status, run.reason) == ("stopped", "model_calls")
    with pytest.raises(NodeFailed, match=r"^s: It reached its own limit of model_calls"):
        compile_flow(including("bound"), host=host).run("hi")


def test_the_outer_policy_holds_within_it():
    Mail, _ = mailer()
    policy = Policy('permit(principal, action, resource); forbid(principal, action == Action::"send", resource);')
    host = library({"inner": MAILING}, [], Mail, grants={"inner": [TO_A]})
    with pytest.raises(NodeFailed, match=r"^s: mail: .*did not run"):
        compile_flow(including("inner"), host=host, policy=policy).run("hi")


def test_its_standing_grants_hold_within_it_and_nowhere_else(drive):
    Mail, sent = mailer()
    host = library({"granted": MAILING, "other": MAILING}, [], Mail, grants={"granted": [TO_A]})
    after = {"mail": MAIL, "other": ("sub_flow", {"flow": "other"})}
    run = drive(compile_flow(including("granted", "s.text > mail.body; s.text > other.input", after), host=host)).run(
        "hi"
    )
    assert (sent, len(run.pending)) == ([("a@example.com", "hi")], 2)


def test_the_outer_flows_grants_do_not_cover_its_node_of_the_same_id_but_the_runs_do():
    Mail, _ = mailer()
    host = library({"inner": MAILING}, [], Mail)
    assert compile_flow(including("inner"), host=host, grants=[TO_A]).run("hi").status == "paused"
    assert compile_flow(including("inner"), host=host).run("hi", grants=[TO_A]).status == "done"


@pytest.mark.parametrize(
    ("flows", "said"),
    [
        ({}, "The sub-flow a cannot be opened. There is no flow 'a'."),
        ({"a": including("b")}, "The sub-flow a → b cannot be opened."),
        ({"a": including("b"), "b": including("a")}, "A flow includes itself: a → b → a."),
        (dict(zip("abcd", map(including, "bcde"), strict=True), e=ASKING), "more than 4 deep: a → b → c → d → e."),
        ({"a": side_by_side("b", 99), "b": side_by_side("c", 99), "c": ASKING}, "more than 100 uses"),
        ({"a": including("b"), "b": flow_of(x="nothing")}, "In a: s: In b: x: There is no component 'nothing'."),
    ],
    ids=["missing", "missing within", "cycle", "deep", "many", "invalid"],
)
def test_a_check_names_the_chain_that_cannot_be_included(flows, said):
    [error] = errors_of(including("a"), library(flows))
    assert error.startswith("s: ")
    assert said in error
    with pytest.raises(InvalidFlow, match=said):
        compile_flow(including("a"), host=library(flows)).run("hi")


def test_the_deepest_that_a_check_allows_can_ask_a_model():
    flows = dict(zip("abc", map(including, "bcd"), strict=True), d=ASKING)
    assert compile_flow(including("a"), host=library(flows)).run("hi").output == "<hi>"


def test_what_it_needs_is_reported_on_its_node():
    [error] = errors_of(including("inner"), host_of(flows=lambda ref: FoundFlow(ref, ASKING, FlowHost())))
    assert error.startswith("s: In inner: m: It has no model")


def test_all_of_a_flows_sub_flows_are_listed_once_and_counted_together():
    host = library({"a": side_by_side("b", 2), "b": ASKING})
    assert [found.key for found in sub_flows(side_by_side("a", 2), host)] == ["a", "b"]
    assert errors_of(side_by_side("a", 33), host) == []
    [error] = errors_of(side_by_side("a", 34), host)
    assert error.startswith("s33: At a → b, the sub-flows come to more than 100 uses")


def test_as_a_tool_it_pauses_and_resumes(drive):
    Mail, sent = mailer()
    host = library({"inner": MAILING}, relaying(call("t", input="Hello")), Mail)
    flow = with_agent(t=("sub_flow", {"flow": "inner"}))
    [request] = drive(compile_flow(flow, host=host)).run("hi", thread="t").pending
    run = drive(compile_flow(flow, host=host)).resume("t", {request.id: Approve()})
    assert (run.output, sent) == ("Sent.", [("a@example.com", "Hello")])


def test_as_a_tool_its_standing_grants_hold():
    Mail, _ = mailer()
    host = library({"inner": MAILING}, relaying(call("t", input="Hello")), Mail, grants={"inner": [TO_A]})
    assert compile_flow(with_agent(t=("sub_flow", {"flow": "inner"})), host=host).run("hi").output == "Sent."


def test_as_a_tool_it_has_the_flows_description_and_the_model_fills_only_blank_text_inputs():
    [tool] = SubFlow("t", flow="inner").hosted(library({"inner": GREETING})).as_tools()
    assert tool.description == "Greets."

    def answer(texts, **fixed):
        host = library({"inner": GREETING}, relaying(call("t", input="Hi", values=texts)))
        return compile_flow(with_agent(t=("sub_flow", {"flow": "inner", **fixed})), host=host).run("Go").output

    assert answer({"name": "Ada"}) == "Hi, Ada!"
    assert "invalid" in answer({"end": "?"})
    assert "invalid" in answer({"name": "Eve"}, values={"name": "Ada"})


def test_a_python_agent_can_use_a_flow_as_a_tool(drive):
    tool = flow_as_tool(compiled(GREETING.but(name="Say hello")))
    model = ScriptedModel(relaying(call("Say_hello", input="Hi", values={"name": "Ada"})))
    assert drive(Agent(model, tools=[tool])).run("Go").output == "Hi, Ada!"
    assert tool(input="Hi", values={"name": "Ben"}) == "Hi, Ben!"


@pytest.mark.parametrize("inner", [MAILING, including("inner")], ids=["its own", "a sub-flow's"])
def test_a_flows_grants_do_not_widen_those_of_the_python_agent_that_calls_it(inner):
    Mail, sent = mailer()
    host = library({"inner": MAILING}, [], Mail, grants={"inner": [TO_A]})
    tool = flow_as_tool(compile_flow(inner, host=host, grants=[TO_A]), name="t")
    agent = Agent(ScriptedModel(relaying(call("t", input="Hi"))), tools=[tool])
    [request] = agent.run("Go", thread="t").pending
    assert (agent.resume("t", {request.id: Approve()}).output, len(sent)) == ("Sent.", 1)


def test_what_a_flow_did_as_a_tool_can_be_undone(tmp_path):
    saving = flow_of("q.message > save.input", q="chat_input", save=("save_file", {"name": "note.txt"}))
    tool = flow_as_tool(compile_flow(saving, host=host_of(files=Folder(tmp_path))), name="t")
    agent = Agent(ScriptedModel(relaying(call("t", input="Hi"))), tools=[tool], approver=lambda request: Approve())
    agent.run("Go", thread="t")
    [saved] = tmp_path.rglob("note*.txt")
    agent.undo("t")
    assert not saved.exists()


def test_what_it_did_in_its_own_folder_can_be_undone(tmp_path):
    saving = flow_of("q.message > save.input", q="chat_input", save=("save_file", {"name": "note.txt"}))
    host = host_of(flows=lambda ref: FoundFlow(ref, saving, host_of(files=Folder(tmp_path))))
    app = compile_flow(including("inner"), host=host, approver=lambda request: Approve())
    app.run("hi", thread="t")
    [saved] = tmp_path.rglob("note*.txt")
    app.undo("t")
    assert not saved.exists()


def test_a_policy_may_name_its_tools():
    policy = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"mail");')
    with pytest.raises(NodeFailed, match="did not run"):
        compile_flow(including("inner"), host=library({"inner": MAILING}, [], mailer()[0]), policy=policy).run("hi")
