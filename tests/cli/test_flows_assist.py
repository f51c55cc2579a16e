"""`lockgate flows assist`."""

import re

import pytest

from lockgate.flows import Flow

from support.chat_server import Reply, tool_call

ECHO = [
    {"op": "add_node", "id": "ask", "type": "chat_input"},
    {"op": "add_node", "id": "reply", "type": "chat_output"},
    {"op": "connect", "output": "ask.message", "input": "reply.input"},
]


def editing(server, *operations):
    server.script.extend([Reply(calls=[tool_call("edit_flow", operations=operations)]), "It is done."])


def approve_and_go_on(sh, paused):
    """Paste the two commands that a pause prints."""
    assert sh(re.search(r"lockgate approvals approve .*", paused.err)[0]).code == 0
    return sh(re.search(r"go on with: (.*)", paused.err)[1])


def test_at_a_terminal_it_shows_the_diff_and_makes_a_flow_that_runs(sh, server):
    editing(server, *ECHO)
    with sh.terminal("flows assist echo.json 'Echo me' --model openai:any") as terminal:
        assert "+ edge ask.message → reply.input" in terminal.answer("Run it?", "y")
        code, rest = terminal.end()
    assert (code, "It is done." in rest, sh("flows run echo.json Hello").out) == (0, True, "Hello\n")


def test_with_no_terminal_it_pauses_and_undo_goes_back_a_request_at_a_time(sh, server):
    path = sh.folder / "echo.json"
    for operations in (ECHO, [{"op": "set_flow", "name": "Second"}]):
        editing(server, *operations)
        assert approve_and_go_on(sh, sh("flows assist echo.json Edit --model openai:any")).out == "It is done.\n"
    assert Flow.load(path).name == "Second"
    assert "nothing to undo" in sh("flows assist other.json --undo").error
    assert approve_and_go_on(sh, sh("flows assist echo.json --undo")).code == 0
    assert Flow.load(path).name == "echo"
    assert (approve_and_go_on(sh, sh("flows assist echo.json --undo")).code, path.exists()) == (0, False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("new.json Build", "needs a model"),
        ("app.py Build", "not valid JSON"),
        ("no/new.json Build", "no folder"),
        ("new.json", "Give a REQUEST"),
        ("new.json Build --undo", "takes no request"),
    ],
)
def test_what_cannot_work_is_refused_first(sh, arguments, said):
    outcome = sh(f"flows assist {arguments}")
    assert (outcome.code > 0, said in outcome.err) == (True, True)
