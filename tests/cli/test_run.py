"""`run`, `resume` and `chat` with no terminal."""

import json
import re
import subprocess

import pytest
from cli.shell import COMMAND

HOSTILE = "a\x1b[2J\x1b]52;c;eA==\x07\x9b1m\rb\u202e\x08"


def test_the_answer_alone_goes_to_stdout(sh):
    assert sh("run app.py:echo hello") == (0, "Heard 'hello'\n", "")


def test_a_module_is_a_target_too(sh):
    assert sh("run app:echo hello").out == "Heard 'hello'\n"


def test_a_run_pauses_and_prints_the_command_that_finishes_it(sh):
    code, out, err = sh("run app.py:agent Write --thread t", stdin=b"y\n")
    assert (code, out, sh.sent) == (0, "", [])
    assert "Paused. Thread t waits for an answer." in err
    assert re.search(r'call +send_mail\(to="ana@example.com", body="Hi"\)\n +why +It reaches other people', err)

    finished = sh(re.search(r"approve +(lockgate .*)", err)[1])
    assert (finished.code, finished.out, sh.sent) == (0, "Result: Sent.\n", ["ana@example.com: Hi"])


def test_a_printed_command_carries_the_journal_and_user(sh):
    request = sh.pause("--journal 'my runs.db' --user lee --tenant acme")
    assert sh(request["commands"]["approve"]).out == "Result: Sent.\n"


def test_json_is_alone_on_stdout_whatever_the_application_prints(sh):
    sh.app("print('loading'); os.system('echo child')")
    outcome = sh("run app.py:echo hello --thread t --json")
    run = outcome.json
    assert " ".join(run) == "id thread status output reason agent pending skipped usage messages"
    assert (run["thread"], run["status"], run["output"]) == ("t", "done", "Heard 'hello'")
    assert sorted(outcome.err.split()) == ["child", "loading"]


def test_resuming_a_finished_run_repeats_only_its_answer(sh):
    sh(sh.pause()["commands"]["approve"])
    assert (sh("resume app.py:agent t")[:2], len(sh.sent)) == ((0, "Result: Sent.\n"), 1)


def test_a_new_message_replaces_the_waiting_request_and_says_so(sh):
    request = sh.pause()
    assert f"takes the place of what was waiting: {request['id']}" in sh("run app.py:agent Again --thread t").err
    assert request["id"] not in [waiting["id"] for waiting in sh("approvals list --json").json]


def test_a_limit_stops_the_run_and_the_printed_command_raises_it(sh):
    request = sh.pause("--limit model_calls=1")
    code, _, err = sh(request["commands"]["approve"])
    assert code == 1
    assert err.endswith("limit on model_calls. To resume: lockgate resume app.py:agent t --limit model_calls=2\n")
    assert (sh(err.partition("To resume: ")[2]).out, len(sh.sent)) == ("Result: Sent.\n", 1)


def test_a_pause_in_memory_offers_no_command_that_cannot_work(sh):
    err = sh("run app.py:agent Write --journal memory://").err
    assert "ends with this process" in err
    assert "approvals approve" not in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_piped_prompt_reads_the_same_in_any_usual_encoding(sh, encoding):
    assert sh("run app.py:echo -", "Café\r\n€5\r\n".encode(encoding)).out == "Heard 'Caf\\xe9\\n\\u20ac5'\n"


def test_a_run_with_a_piped_prompt_can_pause(sh):
    assert sh("run app.py:agent - --json", "Write".encode("utf-16")).json["status"] == "paused"


def test_an_argument_that_is_not_utf8_is_still_text(sh):
    assert sh("run app.py:echo Caf\udce9").out == "Heard 'Caf\\xe9'\n"


@pytest.mark.parametrize("stdin", [b"", b" \r\n", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_prompt_is_a_usage_error(sh, stdin):
    outcome = sh("run app.py:echo -", stdin)
    assert (outcome.code, outcome.error[:20]) == (2, "The prompt is empty.")


def test_text_from_models_and_tools_cannot_control_the_terminal(sh):
    sh.app(f"""
@tool(effect="read")
def read() -> str:
    return {HOSTILE!r}

script = [[{HOSTILE!r}, call("read"), call({HOSTILE!r})], call("send_mail", to={HOSTILE!r}, body="[red]x[/red]")]
agent = Agent(ScriptedModel(script), tools=[read, send_mail])
""")
    for line in ("run app.py:agent Go --thread t", "approvals list", "threads show t"):
        code, out, err = sh(line)
        assert code == 0
        assert (out + err).replace("\n", "").isprintable(), line
        assert r"a\u001b[2J" in out + err
        assert "[red]x[/red]" in out + err
    assert sh("approvals list --json").json[0]["args"]["to"] == HOSTILE


def test_a_reply_with_windows_line_ends_prints_cleanly(sh):
    sh.app(r'agent = Agent(ScriptedModel(["one\r\ntwo\r\n"]))')
    assert sh("run app.py:agent Go").out == "one\ntwo\n"


def test_a_reader_who_leaves_does_not_break_the_run(sh):
    command = [*COMMAND, "run", "app.py:echo", "-", "--thread", "t"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=sh.folder, **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"hello")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert sh("threads show t --json").json["status"] == "done"


def test_a_piped_chat_takes_one_message_a_line(sh):
    lines = sh("chat app.py:echo --json", b"\xef\xbb\xbfone\r\n\rtwo").out.splitlines()
    runs = [json.loads(line) for line in lines]
    assert [(run["output"], len(run["messages"])) for run in runs] == [("Heard 'one'", 2), ("Heard 'two'", 4)]


def test_a_piped_chat_ends_at_a_pause_so_that_no_line_answers_it(sh):
    assert "The chat ends here" in sh("chat app.py:agent", b"Write\ny\n").err
    assert (len(sh("approvals list --json").json), sh.sent) == (1, [])


def test_a_piped_chat_goes_on_while_a_request_waits_for_staff(sh):
    sh.app("""
staffed = tool(lambda: None, name="refund", effect="irreversible", approvers="role:support")
desk = Agent(ScriptedModel([call("refund"), "Our staff have it."]), tools=[staffed])
""")
    assert sh("chat app.py:desk", b"Refund\nAny news?\n").out == "Our staff have it.\n"
    assert len(sh("approvals list --role support --json").json) == 1


def test_a_chat_with_no_target_talks_to_the_model(sh, server):
    server.queue("Hello to you.")
    assert sh("chat --model openai:any", b"Hello\n") == (0, "Hello to you.\n", "")
