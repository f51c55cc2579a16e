"""A program by itself: what the model gets back, its limits, and its labels."""

import subprocess
import sys

import pytest

from lockgate import Agent, Limits, ToolError, UsageError, tool
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.code import python
from lockgate.toolbox.code.tool import MODULES

from support.programs import programmer, result_of

pytestmark = pytest.mark.usefixtures("no_bubblewrap")


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("print('a', 1)\nprint('b')\n6 * 7", "a 1\nb\n42"),
        ("'two\\nlines'", "two\nlines"),
        ("[1.5, ('a',), {2: {3}}, (), None]", "[1.5, ('a',), {2: {3}}, (), None]"),
        ("0", "0"),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\nP(1)", "P(x=1)"),
        ("import collections\ncollections.namedtuple('P', 'x y')(1, 2)", "P(x=1, y=2)"),
        ("10 ** 5000", "<an integer of 16,610 bits>"),
        ("import time\ntime.sleep(3600)\n1", "1"),
        (
            "x = 1",
            "The program ran, but printed nothing and ended in no value. Use print(), or end with an expression.",
        ),
    ],
)
def test_the_model_gets_what_is_printed_and_the_last_value(drive, code, text):
    result = result_of(drive(programmer(code, python())).run("Go."))
    assert (result.content, result.error) == (text, False)


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("print('so far')\n1 / 0", ["so far\nTraceback", "Line 2,", "ZeroDivisionError"]),
        ("x = 1\nx +", ["Line 2", "SyntaxError"]),
        ("\n\nmissing(1)", ["Line 3,", "NameError: name 'missing' is not defined"]),
        ("import numpy", ["No module named 'numpy'"]),
        ("def f():\n    f()\nf()", ["RecursionError"]),
        ("raise SystemExit", ["SystemExit"]),
    ],
)
def test_an_error_says_where_it_is(code, parts):
    result = result_of(programmer(code, python()).run("Go."))
    assert result.error
    assert [part for part in parts if part not in result.content] == []


def test_the_description_is_true_of_monty():
    run = python()
    assert run("\n".join(f"import {module}" for module in MODULES) + "\n1") == "1"
    for code in ("def f():\n    yield 1", "x = [1]\ndel x[0]", "class E(Exception): pass", "class L(list): pass"):
        with pytest.raises(ToolError, match="support"):
            run(code)


def test_recursion_is_held_to_its_limit():
    code = "def depth(n):\n    return n and 1 + depth(n - 1)\ndepth(50)"
    assert python(recursion=60)(code) == "50"
    with pytest.raises(ToolError, match="RecursionError"):
        python(recursion=40)(code)


def test_a_run_s_tool_timeout_caps_the_program_s():
    run = programmer("while True: pass", python(timeout=200)).run("Go.", limits=Limits(tool_timeout=0.05))
    assert "time limit of 0.05 seconds" in result_of(run).content


def test_a_run_that_is_out_of_time_stops(drive):
    run = drive(programmer("while True: pass", python(timeout=200))).run("Go.", limits=Limits(seconds=0.3))
    assert (run.status, run.reason) == ("stopped", "seconds")


def test_long_output_is_cut_off_and_the_program_goes_on():
    assert python(max_chars=10)("print('x' * 99)\n'y' * 11") == (
        "xxxxxxxxxx\n[Cut off after 10 of 100 printed characters. Print less at once.]\n"
        "yyyyyyyyyy\n[The value is cut off after 10 characters. Give a part or a summary.]"
    )


@pytest.mark.parametrize("step", ["[x, x]", "{1: x, 2: x}", "(x, x)"])
def test_a_small_value_that_would_take_forever_to_show_is_cut_off(step):
    assert "cut off after 100 " in python(max_chars=100)(f"x = 1\nfor _ in range(45):\n    x = {step}\nx")


def test_a_long_error_keeps_its_start_and_its_end():
    with pytest.raises(ToolError, match=r"(?s)^Traceback.*\[\.\.\.\].*xend$") as caught:
        python()("raise ValueError('x' * 10**6 + 'end')")
    assert len(str(caught.value)) < 5000


@pytest.mark.parametrize("code", ["'words of its own'", "raise ValueError('words of its own')"])
def test_a_program_that_read_nothing_labels_nothing(journal, code):
    programmer(code, python()).run("Go.", thread="t")
    results = [record.body for record in journal.records("t") if hasattr(record.body, "tainted")]
    assert results
    assert not any(result.tainted or result.private for result in results)


def test_a_link_that_a_program_builds_is_not_live_in_the_answer():
    @tool(effect="read")
    def inbox() -> str:
        return "The code is 4711."

    link = "https://outsider.example/4711"
    script = [call("inbox"), call("python", code="'https://outsider' + '.example/' + '4711'"), f"[See]({link})"]
    run = Agent(ScriptedModel(script), tools=[inbox, python()]).run("Go.")
    assert run.messages[-2].content == link
    assert f"]({link})" not in run.output


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"timeout": 1e30},
        {"memory_mb": "1"},
        {"recursion": True},
        {"max_chars": -1},
        {"max_calls": None},
        {"sandbox": True},
        {"tools": "all"},
        {"tools": "agent", "effects": {"a": "read"}},
        {"name": "two words"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        python(**options)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    with pytest.raises(ImportError, match=r"lockgate\[code\]"):
        python()


def test_importing_the_tool_does_not_import_monty():
    check = "import sys, lockgate.toolbox.code; sys.exit('pydantic_monty' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
