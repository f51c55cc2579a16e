import json

import pytest

from lockgate import Approve, Policy, UsageError
from lockgate.flows import NodeFailed, check, compile_flow
from lockgate.flows.folder import Folder
from lockgate.testing import call

from support.coding import CHAT, errors_of, relaying, warm_workers, with_agent  # noqa: F401
from support.flows import compiled, flow_of, host_of, mailer

MAIL = ("mail", {"to": "a@example.com"})


def running(code, output="text", edges="", **nodes):
    edges = f"q.message > p.input; p.{output} > out.input; {edges}"
    return flow_of(edges, p=("python", {"code": code}), **CHAT, **nodes)


def test_it_gives_what_is_printed_and_then_the_last_value(drive):
    assert drive(compiled(running("print('Length:')\nlen(input)"))).run("four").output == "Length:\n4"


def test_its_input_is_a_value_and_never_source():
    text = "'''\"\"\"); print(1) # \\ {x} \u2028 é"
    assert compiled(running("input", "value")).run(text).output == text


def test_its_value_comes_back_whole_as_json():
    code = "from decimal import Decimal\n{'n': Decimal('1.50'), 'set': {2, 1}, 3: ('x' * 100_000, None)}"
    assert json.loads(compiled(running(code, "value")).run("").output) == {
        "n": "1.50",
        "set": [1, 2],
        "3": ["x" * 100_000, None],
    }


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("x = 1\n1 / 0", r"(?s)^p: .*Line 2.*ZeroDivisionError"),
        ("[float('nan')]", "holds nan, which is not JSON"),
        ("b'x'", "holds b'x', which is not JSON"),
        ("x = ['a' * 100_000]\nfor _ in range(30):\n    x = [x, x]\nx", "Its result is over the limit"),
        ("open('notes.txt').read()", "Error"),
    ],
)
def test_a_program_that_fails_fails_its_node(code, said):
    with pytest.raises(NodeFailed, match=said):
        compiled(running(code)).run("hi")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("x = 1\ndef f(:", "Line 2 of its code is not valid Python"),
        ("x\0", "not valid Python"),
        ("#" * 100_001, "over the limit of 100,000"),
        ("-" * 90_000 + "1", "nested too deeply"),
        ("1" + "+1" * 45_000, "nested too deeply"),
        ("(" * 5_000, "not valid Python"),
    ],
    ids=["syntax", "null", "long", "deep", "chained", "brackets"],
)
def test_a_check_finds_code_that_cannot_run(code, said):
    [error] = errors_of(running(code))
    assert error.startswith("p: ")
    assert said in error


def test_a_check_runs_nothing_and_lets_an_unknown_escape_by():
    assert check(running("import re\nre.compile('\\d')\nwhile True: pass"), host=host_of()) == []


def test_a_tweak_cannot_change_its_code():
    with pytest.raises(UsageError, match=r"p\.code is code"):
        compiled(running("1")).run("hi", tweaks={"p": {"code": "2"}})


def test_code_from_another_node_draws_a_warning_if_it_has_tools():
    flow = flow_of("q.message > p.code; c.tool > p.tools; p.text > out.input", p="python", c="calculator", **CHAT)
    [problem] = check(flow, host=host_of())
    assert (problem.node, problem.field, problem.is_warning) == ("p", "code", True)


def test_each_of_its_calls_asks_and_happens_once(drive):
    Mail, sent = mailer()
    flow = running("[mail(word) for word in input.split()]", "value", "mail.tool > p.tools", mail=MAIL)
    run = drive(compiled(flow, [], Mail)).run("one two", thread="t")
    for word in ("one", "two"):
        [request] = run.pending
        assert (request.tool, request.args) == ("mail", {"to": "a@example.com", "body": word})
        run = drive(compiled(flow, [], Mail)).resume("t", {request.id: Approve()})
    assert json.loads(run.output) == ["Sent.", "Sent."]
    assert [body for _, body in sent] == ["one", "two"]


def test_a_dry_run_computes_and_does_not_act(drive):
    Mail, sent = mailer()
    flow = running("mail(input)\ninput * 2", edges="mail.tool > p.tools", mail=MAIL)
    assert (drive(compiled(flow, [], Mail)).run("ab", dry_run=True).output, sent) == ("abab", [])


def test_a_policy_can_forbid_it():
    policy = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"p");')
    with pytest.raises(NodeFailed, match="did not run"):
        compiled(running("1"), policy=policy).run("hi")


def test_as_a_tool_with_no_code_the_model_writes_it_and_calls_its_tools(drive):
    Mail, sent = mailer()
    flow = with_agent("mail.tool > t.tools; mail.tool > a.tools; q.message > t.input", t="python", mail=MAIL)
    app = drive(compiled(flow, relaying(call("t", code="mail(input.upper())")), Mail))
    [request] = app.run("hi", thread="t").pending
    assert (app.resume("t", {request.id: Approve()}).output, sent) == ("Sent.", [("a@example.com", "HI")])


def test_as_a_tool_with_code_the_model_chooses_only_the_input():
    flow = with_agent(t=("python", {"code": "input * 2"}))
    run = compiled(flow, relaying(call("t", input=21, code="'mine'"))).run("hi")
    assert json.loads(run.output) == {"printed": "", "value": 42}


def test_files_come_as_a_table_whether_or_not_it_is_a_tool(tmp_path):
    (tmp_path / "notes.txt").write_text("Buy milk.")
    nodes = {"t": ("python", {"code": "input[0]['text']"}), "f": ("file", {"path": "notes.txt"})}
    host = host_of(relaying(call("t")), files=Folder(tmp_path))
    flow = flow_of("f.files > t.input; t.text > o.input", o="text_output", **nodes)
    assert compile_flow(flow, host=host).run().output == "Buy milk."
    assert "Buy milk." in compile_flow(with_agent("f.files > t.input", **nodes), host=host).run("hi").output
