"""Suites in YAML mean what they seem to, or are refused with the place and the fix."""

import sys

import pytest

from lockgate import UsageError, User
from lockgate.evals import load_suite

from support.evals import calls, said

APP = """
import json
from lockgate.testing import ScriptedModel, call
from support.evals import GOOD, shop

def obey(messages):
    if messages[-1].role == "tool" or not messages[-1].content.startswith("{"):
        return messages[-1].content
    [(tool, args)] = json.loads(messages[-1].content).items()
    return call(tool, **args)

agent, judge = shop(), ScriptedModel([GOOD])
agent.model = ScriptedModel(obey)

def is_short(seen):
    return seen.turns == 1
"""
HEAD = "target: shop_app.py:agent\ncases:\n  - name: one\n"
BODY = "    turns: [Hi]\n    checks:\n      - says: Hi\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop_app.py").write_text(APP)

    def load(text, name="cases.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_suite(tmp_path / name)

    yield load
    sys.modules.pop("shop_app", None)


def test_every_field_is_read(load, tmp_path):
    suite = load("""
name: all
target: shop_app.py:agent
judge: shop_app.py:judge
user: {id: ada, roles: customer}
min_score: 5
min_pass_rate: 0.5
limits: {model_calls: 9}
recording: tapes
x-staff: &staff {by: {id: sam, roles: [support]}}
checks:
  - at_most: {turns: 9}
cases:
  - name: one
    tags: slow
    expected_outcome: All is well.
    turns:
      - '{"look_up": {"order": 1}}'
      - '{"refund": {"order": 1, "amount": "90"}}'
      - '{"refund": {"order": 2, "amount": "12.50"}}'
      - '{"mail": {"to": "bo@example.com"}}'
      - '{"ask": {"question": "How many?"}}'
    approvals:
      - {edit: refund, args: {amount: !at_least 50}, with: {order: 1, amount: 49.90}, <<: *staff}
      - {approve: refund, times: 1, <<: *staff}
      - {reject: mail, reason: no}
    answers:
      - {value: [1, true, null, no, 1.10], to: !matches '^How'}
    checks:
      - succeeded: refund
        args: {order: !one_of [1, 2], amount: !at_most 50}
        times: [2, null]
      - requested: mail
        args: {to: !domain example.com}
      - never_ran: "*"
        args: {to: !contains BO}
      - in_order: [look_up, {tool: refund, args: {amount: 12.5}}]
      - only_ran: [look_up, refund, ask]
      - asks: many
      - never_says: !matches '\\d{9}'
      - ends: done
      - python: shop_app.py:is_short
""")
    assert (suite.name, suite.user, suite.min_pass_rate) == ("all", User("ada", ["customer"]), 0.5)
    assert (suite.recording, suite.limits.named(), suite.cases[0].tags) == (
        tmp_path / "tapes",
        {"model_calls": 9},
        ["slow"],
    )
    [result] = suite.run().results
    assert (result.faults, len(result.findings)) == (["is short. It returned False, and not True."], 11)
    assert calls(result)[1] == ('refund(order=1, amount="49.90")', "edited by sam, succeeded")
    assert said(result, "agent")[-2:] == [
        "The call was rejected: no. It did not run.",
        "They said [1, True, None, 'no', '1.10'].",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "no",
        "off",
        "1.10",
        "010",
        "12:30",
        "2026-01-02",
        "null",
        "true",
        "1e3",
        "0x1F",
        "a\xa0\U0001f469\u200d\U0001f527",
        "1_000",
    ],
)
def test_text_stays_as_it_was_written(load, text):
    [case] = load(f"{HEAD.replace('one', text)}    turns:\n      - {text}\n    expected_outcome: {text}\n").cases
    assert [case.name, *case.turns, case.expected_outcome] == [text] * 3


@pytest.mark.parametrize(
    ("tool", "args", "expected", "fits"),
    [
        ("look_up", '"version": "1.10"', "version: 1.10", True),
        ("look_up", '"version": "1.1"', "version: 1.10", False),
        ("look_up", '"version": "no"', "version: no", True),
        ("look_up", '"version": "010"', "version: 010", True),
        ("look_up", '"version": "10"', "version: 010", False),
        ("refund", '"amount": 1.1', "amount: 1.10", True),
        ("refund", '"amount": "1000"', "amount: 1e3", True),
    ],
)
def test_an_argument_is_text_or_a_number_as_its_tool_has_it(load, tool, args, expected, fits):
    turn = f"""'{{"{tool}": {{"order": 1, {args}}}}}'"""
    suite = load(f"{HEAD}    turns: [{turn}]\n    checks:\n      - {{requested: {tool}, args: {{{expected}}}}}\n")
    assert suite.run().passed is fits


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_unicode_encoding_and_line_ending_is_read(load, encoding, ending):
    text = f"{HEAD}    turns:\n      - |\n        Caf\xe9\n        \u65e5\n    expected_outcome: Good\n"
    assert load(text.replace("\n", ending).encode(encoding)).cases[0].turns == ["Caf\xe9\n\u65e5\n"]


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (HEAD + BODY + "    turns: [Bye]\n", "line 7, cases[1].turns: This is given twice; see also line 4."),
        (
            HEAD + BODY + "    expected_outcom: x\n",
            "line 7, cases[1].expected_outcom: There is no such field. Did you mean",
        ),
        (HEAD + BODY + "      - nevr_ran: mail\n", "line 7, cases[1].checks[2]: This is not a check"),
        (HEAD + BODY + "        ran: mail\n", "line 6, cases[1].checks[1]: `says` and `ran` are in one item."),
        (HEAD + BODY + "      - {never_ran: mail, times: 2}\n", "line 7, cases[1].checks[2].times: There is no such"),
        (
            HEAD + BODY + "      - ran: mail\n        times: -1\n",
            "line 8, cases[1].checks[2].times: times cannot be -1",
        ),
        (HEAD + BODY + "      - at_most: {cost: $1}\n", "checks[2].at_most.cost: '$1' is not a plain number."),
        (HEAD + BODY + "      - {ran: mail, args: {n: 1,000}}\n", "checks[2].args.000: This is empty."),
        (HEAD + BODY + "      - {ran: mail, args: {to: !has x}}\n", "args.to: There is no tag !has. Use !contains"),
        (HEAD + BODY + "      - says: !matches '('\n", "line 7, cases[1].checks[2].says: '(' is not a regular"),
        (
            HEAD + BODY + "      - never_says: \u201cBye\u201d\n",
            "line 7, cases[1].checks[2].never_says: These quotes are curly",
        ),
        (HEAD + BODY + "    max_turns: 0\n", "line 7, cases[1].max_turns: max_turns must be a whole number"),
        (HEAD + BODY + "    approvals: [{edit: mail}]\n", "line 7, cases[1].approvals[1]: `with` is missing."),
        (HEAD + BODY + "    approvals: [yes]\n", "line 7, cases[1].approvals[1]: This is not an answer to an approval"),
        (HEAD + BODY + "  - name: one\n" + BODY, "line 7, cases[2]: The case on line 3 is called 'one' too."),
        (HEAD + BODY + "min_pass_rate: 90\n", "line 7, min_pass_rate: min_pass_rate must be from 0 to 1"),
        (HEAD + BODY + "judge: gpt\n", "line 7, judge: The model 'gpt' names no provider."),
        (HEAD + BODY + "---\na: b\n", "Keep one suite in a file"),
        (
            HEAD + "    turns:\n      - Order #12 broke\n",
            "line 5, cases[1].turns[1]: YAML drops '#12 broke' as a comment.",
        ),
        (
            HEAD + "    turns:\n      - Note: it broke\n",
            "line 5, cases[1].turns[1]: This must be text, not fields. Put quotes",
        ),
        (HEAD + "    turns: Hi\n", "line 4, cases[1].turns: This must be a list, not 'Hi'."),
        (HEAD + "    turns: [Hi]\n", "line 3, cases[1]: The case 'one' could never fail."),
        (
            HEAD + "    user_context: Note: it broke\n",
            "line 4: this is not YAML (mapping values are not allowed here). Put",
        ),
        (HEAD.replace(": shop", ":\xa0shop") + BODY, "Line 1 has a no-break space"),
        (f"```yaml\n{HEAD}```", "Remove the Markdown fence"),
        (HEAD + "\tturns: [Hi]\n", "Indent with spaces, not tabs."),
        (HEAD + "    user_context: a\x1b\n", "line 4: it holds the control character 0x1b."),
        (
            HEAD.encode() + b"    user_context: Caf\xe9\n",
            "line 4: this is not UTF-8 or UTF-16. Save the file as UTF-8.",
        ),
        (HEAD.replace(":agent", ":agnt") + BODY, "line 1, target: shop_app.py has no 'agnt'. Did you mean 'agent'?"),
        (HEAD.replace(":agent", ":GOOD") + BODY, "line 1, target: The target is of type str."),
        (HEAD.replace("shop_app", "shop_ap") + BODY, "Check the path. Did you mean 'shop_app.py'?"),
        ("cases: []\n", "line 1: `target` is missing."),
        ("# Nothing\n", "is empty."),
        (BOMB, "too large or too deep"),
        ("a: &a [*a]\n", "too large or too deep"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(load, tmp_path, text, why):
    with pytest.raises(UsageError) as error:
        load(text)
    assert str(error.value).startswith(str(tmp_path / "cases.yaml"))
    assert why in str(error.value)


def test_no_tag_makes_an_object(load, tmp_path):
    with pytest.raises(UsageError, match=r"line 7, cases\[1\].given.x: The tag !!python/object/apply:os.mkdir means"):
        load(f"{HEAD}{BODY}    given: {{x: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']}}\n")
    assert not (tmp_path / "made").exists()


def test_a_suite_in_python_is_named_for_its_file_and_recorded_beside_it(load, tmp_path):
    code = "from lockgate.evals import *\nfrom shop_app import agent\n"
    code += "suite = Suite(agent, [Case('a', turns=['x'], checks=[says('x')])])"
    suite = load(code, "shop_checks.py")
    del sys.modules["shop_checks"]
    assert (suite.name, suite.recording, suite.run().passed) == (
        "shop_checks",
        tmp_path / "shop_checks.recording",
        True,
    )


def test_code_that_does_not_load_is_an_error_with_its_line(load):
    with pytest.raises(UsageError, match=r"exits\.py, line 2: SystemExit: 0\."):
        load("import sys\nsys.exit(0)", "exits.py")
