"""What goes wrong gives one line of cause and fix, and loses nothing."""

import socket
import subprocess
import sys

import pytest
from cli.shell import COMMAND, HEADER, Outcome

from lockgate.cli.program import COMMANDS, lockgate

LAST_LINE = HEADER.count("\n") + 1
FILLING = """
import resource

def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
"""


def piped(sh, *args):
    """Run with pipes for output, which a limit on the size of files leaves alone."""
    done = subprocess.run([*COMMAND, *args], cwd=sh.folder, input="", capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def test_a_missing_key_keeps_the_message_for_when_it_is_set(sh, request):
    outcome = sh("run app.py:remote Hello --thread t")
    cause, _, command = outcome.error.partition(" To resume: ")
    assert (outcome.code, command) == (1, "lockgate resume app.py:remote t")
    assert "Set OPENAI_API_KEY" in cause

    server = request.getfixturevalue("server")
    server.queue("Hello to you.")
    assert sh(command) == (0, "Hello to you.\n", "")
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "Hello"}]


def test_an_unreachable_model_is_named_and_the_approved_call_is_not_repeated(sh):
    sh.app("""
from lockgate.models import OpenAIChat
unlucky = Agent(OpenAIChat("any", max_retries=0), tools=[send_mail], name="mail")
""")
    id = sh.pause()["id"]
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        patch.setenv("OPENAI_BASE_URL", url)
        outcome = sh(f"approvals approve {id} --resume app.py:unlucky --json")
    assert (outcome.code, outcome.json["status"]) == (1, "failed")
    assert f"{url} could not be reached" in outcome.error
    assert "Check that it is running" in outcome.error
    assert (sh("resume app.py:agent t").out, len(sh.sent)) == ("Result: Sent.\n", 1)


@pytest.mark.parametrize(
    ("target", "code", "said"),
    [
        ("app.py", "", "Write FILE.py:NAME or MODULE:NAME"),
        ("ap.py:agent", "", "Check the path. Did you mean 'app.py'?"),
        ("nowhere.app:agent", "", "There is no module 'nowhere'. Install it"),
        ("app.py:agnt", "", "app.py has no 'agnt'. Its agents: agent, echo, remote."),
        ("app.py:send_mail", "", "is of type Tool, and must be an Agent."),
        ("app.py:graph", "graph = StateGraph(MessagesState)", "is a graph, and must be an Agent."),
        ("app.py:agent", "x = (", f"app.py, line {LAST_LINE}: SyntaxError"),
        ("app:agent", "import absent", f"app.py, line {LAST_LINE}: ModuleNotFoundError: No module named 'absent'."),
        ("app.py:agent", "raise SystemExit(0)", f"app.py, line {LAST_LINE}: SystemExit"),
        ("app.py:agent", r"raise OSError('two\nlines')", r"OSError: two\nlines"),
    ],
)
def test_a_wrong_target_is_explained(sh, target, code, said):
    sh.app(code)
    outcome = sh(f"run {target} Hello")
    assert (outcome.code, outcome.out) == (1, "")
    assert said in outcome.error


def test_a_wrong_target_does_not_use_up_an_approval(sh):
    id = sh.pause()["id"]
    for target in ("app.py:typo", "app.py:echo"):
        assert sh(f"approvals approve {id} --resume {target}").code == 1
    assert [request["id"] for request in sh("approvals list --json").json] == [id]


@pytest.mark.parametrize("line", ["run app.py:agent Write", "threads list", "approvals list --json"])
def test_a_state_folder_that_cannot_be_used_is_an_error(sh, monkeypatch, line):
    monkeypatch.setenv("LOCKGATE_HOME", str(sh.folder / "app.py"))  # Not even root can make a folder in a file.
    outcome = sh(line)
    assert (outcome.code, outcome.out) == (1, "")
    assert "journal.db: Not a directory." in outcome.error
    assert "LOCKGATE_HOME" in outcome.error


def test_on_a_full_disk_the_call_does_not_run_and_still_waits(sh):
    id = sh.pause()["id"]
    sh.app(FILLING + "agent.journal.threads(); fill_disk()")
    outcome = piped(sh, "approvals", "approve", id, "--resume", "app.py:agent")
    assert (outcome.code, (sh.folder / "outbox.txt").exists()) == (1, False)
    assert "the disk is full" in outcome.error
    assert "Free some space" in outcome.error

    sh.app()
    assert (sh(f"approvals approve {id} --resume app.py:agent").out, len(sh.sent)) == ("Result: Sent.\n", 1)


def test_a_disk_that_fills_during_a_run_loses_nothing_that_was_recorded(sh):
    id = sh.pause()["id"]
    sh.app(FILLING + 'agent.model = ScriptedModel(lambda messages: fill_disk() or "Lost.")')
    outcome = piped(sh, "approvals", "approve", id, "--resume", "app.py:agent")
    assert outcome.code == 1
    assert "the disk is full" in outcome.error
    assert outcome.error.endswith("lockgate resume app.py:agent t")

    sh.app()
    assert (sh("resume app.py:agent t").out, len(sh.sent), sh("audit verify").code) == ("Result: Sent.\n", 1, 0)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run app.py:agent", "Missing argument 'PROMPT'"),
        ("run app.py:agent Hi --limit step=1", "Did you mean 'steps'?"),
        ("run app.py:agent Hi --limit steps=many", "'many' is not a number"),
        ("threads list --journal ''", "it is empty"),
        ("approvals approve 1 --model openai:any", "need --resume"),
    ],
)
def test_a_usage_error_exits_with_2(sh, line, said):
    outcome = sh(line)
    assert outcome.code == 2
    assert said in outcome.error


def test_a_traceback_comes_only_when_it_is_asked_for(sh, monkeypatch):
    sh.app("1 / 0")
    assert sh("run app.py:agent Hi").error.endswith("Set LOCKGATE_DEBUG=1 for the traceback.")
    monkeypatch.setenv("LOCKGATE_DEBUG", "1")
    assert "Traceback (most recent call last)" in sh("run app.py:agent Hi").err


def test_help_imports_no_heavy_package():
    code = "import sys; from lockgate.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "lockgate demo" in done.stdout
    assert not {"openai", "pydantic", "httpx2", "genai_prices", "jsonschema_rs", "keyring"} & set(done.stderr.split())


def test_a_command_imports_no_other_command():
    code = "import sys; from lockgate.cli import main; main(['doctor', '-h']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert [name for name, place in COMMANDS.items() if place.partition(":")[0] in done.stderr.split()] == ["doctor"]


def test_each_command_is_listed_under_its_own_name():
    assert [command.name for command in lockgate.commands.values()] == list(COMMANDS)
