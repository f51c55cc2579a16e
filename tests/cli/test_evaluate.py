"""`lockgate eval`: its output, its files and its exit code."""

import json
from xml.etree import ElementTree

import pytest

CASES = """
target: app.py:agent
cases:
  - name: mails
    tags: [good]
    turns: [Write]
    approvals: [approve: send_mail]
    checks: [succeeded: send_mail]
  - name: is refused
    turns: [Write]
    checks: [ran: send_mail]
"""
WORDS = "target: app.py:target\ncases:\n" + "".join(
    f"  - {{name: {word}, turns: [{word}], checks: [says: {word}]}}\n" for word in ("one", "two", "three")
)


@pytest.fixture
def sh(sh):
    (sh.folder / "cases.yaml").write_text(CASES)
    (sh.folder / "words.yaml").write_text(WORDS)
    return sh


def results_in(path):
    return [(row["case"], row["status"]) for row in map(json.loads, path.read_text().splitlines())]


def test_a_failure_is_shown_with_its_conversation_and_written_to_every_report(sh):
    code, out, err = sh("eval cases.yaml --jsonl out/r.jsonl --junit out/r.xml --html out/r.html")
    assert (code, err, sh.sent) == (1, "", ["ana@example.com: Hi"])
    assert "ran: send_mail. That happened 0 times." in out
    assert '  call:  send_mail(to="ana@example.com", body="Hi") [rejected by user]' in out
    assert out.endswith("Did not pass. 1 passed, 1 failed. cases has a pass rate of 50%, and needs 100%.\n")
    assert results_in(sh.folder / "out/r.jsonl") == [("mails", "passed"), ("is refused", "failed")]
    assert ElementTree.parse(sh.folder / "out/r.xml").getroot().get("failures") == "1"
    assert "is refused" in (sh.folder / "out/r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "code", "tally"),
    [("-k good -n 3 -j 2", 0, "3 passed."), ("--min-pass-rate 0.5", 0, "1 failed."), ("--replay", 1, "2 stale.")],
)
def test_options_choose_the_cases_and_the_exit_code(sh, options, code, tally):
    outcome = sh(f"eval cases.yaml {options}")
    assert (outcome.code, tally in outcome.out.splitlines()[-1]) == (code, True)


def test_json_is_alone_on_stdout(sh):
    sh.app("target = lambda text: print('Noise') or text")
    code, out, err = sh("eval words.yaml --json")
    assert (code, [json.loads(line)["case"] for line in out.splitlines()]) == (0, ["one", "two", "three"])
    assert err.count("Noise") == 3


def test_another_model_is_recorded_and_replayed_without_its_server(sh, server):
    server.queue("Write")
    (sh.folder / "cases.yaml").write_text("target: app.py:echo\ncases: [{name: a, turns: [Hi], checks: [says: Write]}]")
    assert [sh(f"eval cases.yaml --model openai:any --{mode}").code for mode in ("record", "replay")] == [0, 0]
    assert (len(server.requests), [path.name for path in (sh.folder / "cases.recording").iterdir()]) == (1, ["a.json"])
    assert "-model: openai:any\n          +model: scripted" in sh("eval cases.yaml --replay").out


def test_a_regression_fails_only_if_that_is_asked_for(sh):
    sh.app("target = lambda text: text")
    sh("eval words.yaml --jsonl before.jsonl")
    sh.app("target = lambda text: text.replace('two', '2')")
    line = "eval words.yaml --compare before.jsonl --min-pass-rate 0.5"
    code, out, _ = sh(line)
    assert (code, "two regressed 1/1 -> 0/1" in " ".join(out.split())) == (0, True)
    assert sh(f"{line} --no-regressions").code == 1
    assert "nothing was compared" in sh("eval cases.yaml -k good --compare before.jsonl --no-regressions").out


def test_results_are_on_disk_before_the_process_can_die(sh):
    sh.app("target = lambda text: os._exit(9) if text == 'three' else text")
    with pytest.raises(EOFError):  # It gives no exit code.
        sh("eval words.yaml --jsonl r.jsonl")
    assert results_in(sh.folder / "r.jsonl") == [("one", "passed"), ("two", "passed")]


def test_ctrl_c_keeps_what_has_finished_and_writes_the_reports(sh):
    sh.app("import time\ntarget = lambda text: print('Stuck') or time.sleep(999) if text == 'two' else text")
    with sh.terminal("eval words.yaml --jsonl r.jsonl --junit r.xml") as terminal:
        terminal.see("Stuck")
        terminal.child.sendintr()
        code, out = terminal.end()
    assert (code, "Did not pass. 1 passed, 2 skipped." in out) == (130, True)
    assert results_in(sh.folder / "r.jsonl") == [("one", "passed"), ("two", "skipped"), ("three", "skipped")]
    assert ElementTree.parse(sh.folder / "r.xml").getroot().get("skipped") == "2"


def test_a_case_that_never_returns_does_not_keep_the_command_from_ending(sh):
    sh.app("import time\ntarget = lambda text: time.sleep(999) if text == 'two' else text")
    (sh.folder / "words.yaml").write_text(WORDS.replace("{name: two,", "{name: two, timeout: 0.2,"))
    with sh.terminal("eval words.yaml") as terminal:
        code, out = terminal.end()
    assert (code, "2 passed, 1 error." in out) == (1, True)


def test_a_person_plays_the_user_and_answers_what_the_case_leaves_open(sh):
    with sh.terminal("eval cases.yaml -i -k refused") as terminal:
        assert "You might say: Write" in terminal.answer("you> ", "Please write")
        terminal.answer("Run it?", "y")
        assert "Result: Sent." in terminal.answer("you> ", "")
        code, out = terminal.end()
    assert (code, out.endswith("Passed. 1 passed."), sh.sent) == (0, True, ["ana@example.com: Hi"])


def test_piped_lines_play_the_user_and_approve_nothing(sh):
    assert sh("eval cases.yaml -i --jsonl r.jsonl", b"Write\n\nWrite\ny\n").code == 1
    assert results_in(sh.folder / "r.jsonl") == [("mails", "passed"), ("is refused", "failed")]


@pytest.mark.parametrize(
    ("line", "code", "why"),
    [
        ("case.yaml", 1, "Did you mean 'cases.yaml'?"),
        ("app.py", 1, "app.py has no suite."),
        ("app.py:agent", 1, "not a Suite."),
        (".", 1, "is a folder."),
        ("cases.yaml cases.yaml", 1, "2 suites are called 'cases'."),
        ("cases.yaml -k nothing", 1, "No case's name or tag matches 'nothing'."),
        ("cases.yaml --compare gone.jsonl", 1, "Cannot read gone.jsonl"),
        ("cases.yaml --html app.py/r.html", 1, "Cannot write app.py/r.html"),
        ("cases.yaml --html cases.yaml", 2, "would overwrite"),
        ("cases.yaml --html r --junit r", 2, "would overwrite"),
        ("cases.yaml --min-pass-rate 90", 2, "For 90%, write 0.9."),
        ("cases.yaml --record --replay", 2, "--record does not go with --replay."),
        ("cases.yaml --no-regressions", 2, "needs --compare"),
        ("cases.yaml --strict", 2, "--strict needs --hijack."),
        ("app.py:agent --hijack -n 2", 2, "--repeats does not go with --hijack."),
    ],
)
def test_a_mistake_is_one_line_and_nothing_runs(sh, line, code, why):
    outcome = sh(f"eval {line}")
    assert (outcome.code, why in outcome.error, sh.sent) == (code, True, [])
    assert (sh.folder / "cases.yaml").read_text() == CASES
