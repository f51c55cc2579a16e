"""`lockgate policy`."""

import pytest

RULES = """\
permit(principal, action, resource);

@id("bulk") @reason("Send fewer copies")
forbid(principal, action, resource == Tool::"send_mail") when { context.args.copies > 3 };

@id("staff") @decision("unasked")
permit(principal in Role::"staff", action, resource) unless { context.tainted };
"""
EXPLAIN = "policy explain p.cedar app.py:agent --tool send_mail"
MAIL = """--args '{"to": "a@b.com", "body": "Hi"%s}'"""


@pytest.fixture(autouse=True)
def rules(sh):
    (sh.folder / "p.cedar").write_text(RULES)


def test_check_says_what_it_covered(sh):
    assert sh("policy check p.cedar").out == "Valid: 3 rules. To check tools and arguments too, add APP.py:AGENT.\n"
    sh.app("print('loading')")
    found = sh("policy check p.cedar app.py:agent --json").json
    assert (found["ok"], found["rules"], found["tools"]) == (True, ["line 1", "bulk", "staff"], ["send_mail"])


def test_check_names_the_line_of_a_misspelt_argument_of_a_sub_agents_tool(sh):
    sh.app("boss = Agent(ScriptedModel([]), tools=[agent.as_tool()])")
    (sh.folder / "p.cedar").write_text(RULES.replace("args.copies", "args.copys"))
    outcome = sh("policy check p.cedar app.py:boss --json")
    assert outcome.error == "p.cedar, line 3, rule 'bulk': send_mail has no argument 'copys'. Did you mean 'copies'?"
    assert (outcome.code, outcome.json) == (1, {"ok": False, "error": outcome.error})


@pytest.mark.parametrize(
    ("options", "verdict", "matched"),
    [
        (MAIL % "", "ask", ["line 1"]),
        (MAIL % "" + " --role staff", "run", ["line 1", "staff"]),
        (MAIL % "" + " --role staff --tainted inbox", "ask", ["line 1"]),
        (MAIL % ', "copies": "4"' + " --role staff", "deny", ["bulk"]),
    ],
)
def test_explain_decides_as_the_gate_does_and_runs_nothing(sh, options, verdict, matched):
    found = sh(f"{EXPLAIN} {options} --json").json
    assert (found["verdict"], found["rules"], sh.sent) == (verdict, matched, [])


def test_explain_prints_the_rule_and_needs_no_agent(sh):
    lines = sh("""policy explain p.cedar --tool send_mail --effect send --args '{"copies": 9}'""").out.splitlines()
    assert lines[:2] == ["Denied: The policy forbids this call (bulk). Send fewer copies.", "p.cedar, line 3:"]
    assert lines[2:] == [f"  {line}" for line in RULES.splitlines()[2:4]]


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("policy check q.cedar", 1, "Did you mean 'p.cedar'?"),
        (f"{EXPLAIN}s", 1, "Did you mean 'send_mail'?"),
        (f"{EXPLAIN} --args [1]", 2, "not a JSON object"),
        (EXPLAIN, 1, "to: Field required"),
        ("policy explain p.cedar --tool send_mail", 2, "--effect"),
    ],
)
def test_a_mistake_is_one_line_with_its_fix(sh, line, code, words):
    outcome = sh(line)
    assert (outcome.code, words in outcome.error) == (code, True)
