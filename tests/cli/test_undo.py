"""`lockgate undo`, dry runs, and the wider answers, from the command line."""

from pathlib import Path

import pytest

FILER = '''
@tool(effect="write", undo=lambda name: os.remove(name))
def make(name: str) -> None:
    """Make a file."""
    open(name, "x").close()

agent = Agent(ScriptedModel([call("make", name="a"), call("make", name="b"), "Made."]), tools=[make])
'''
TWICE = """
PS = call("send_mail", to="ana@example.com", body="PS")
agent = Agent(ScriptedModel([MAIL, PS, "Sent."]), tools=[send_mail])
"""


def files(sh):
    return [name for name in "ab" if Path(sh.folder, name).exists()]


def test_undo_takes_the_actions_back_and_lists_them(sh):
    sh.app(FILER)
    sh("run app.py:agent Go --thread t")
    assert files(sh) == ["a", "b"]
    outcome = sh("undo t app.py:agent")
    assert (outcome.code, files(sh)) == (0, [])
    assert [line.split() for line in outcome.out.splitlines()] == [["undone", f'make(name="{n}")'] for n in "ba"]


def test_without_the_code_it_lists_the_actions_and_says_what_to_add(sh, monkeypatch):
    sh.app(FILER)
    sh("run app.py:agent Go --thread t")
    outcome = sh("undo t")
    assert (outcome.code, outcome.out.count("still stands"), files(sh)) == (2, 2, ["a", "b"])
    assert "lockgate undo t APP.py:AGENT" in outcome.error
    monkeypatch.setenv("LOCKGATE_APP", "app.py:agent")
    assert (sh("undo t").code, files(sh)) == (0, [])


def test_an_action_that_cannot_be_undone_fails_the_command(sh):
    sh(f"approvals approve {sh.pause()['id']} --resume app.py:agent")
    outcome = sh("undo t app.py:agent --json")
    assert (outcome.code, [action["status"] for action in outcome.json["actions"]]) == (1, ["no_hook"])


def test_a_dry_run_lists_what_it_would_have_done(sh):
    outcome = sh("run app.py:agent Go --dry-run")
    assert (outcome.code, sh.sent) == (0, [])
    assert 'It would have called:\n  send_mail(to="ana@example.com", body="Hi") (after asking)' in outcome.err


def test_an_approval_can_hold_for_the_run(sh):
    sh.app(TWICE)
    sh(f"approvals approve {sh.pause()['id']} --for-run --resume app.py:agent")
    assert sh.sent == ["ana@example.com: Hi", "ana@example.com: PS"]


def test_a_rejection_can_end_the_run(sh):
    outcome = sh(f"approvals reject {sh.pause()['id']} --end --resume app.py:agent")
    assert (outcome.code, outcome.out, sh.sent) == (0, "", [])
    assert "ended by a rejection" in outcome.err


def test_stopping_all_withdraws_what_waits_for_staff(sh):
    sh.app('send_mail.approvers = ("role:staff",)\nagent = Agent(ScriptedModel([MAIL, "Waiting."]), tools=[send_mail])')
    for prompt in ("Write", "Well?"):
        sh(f"run app.py:agent {prompt} --thread t")
    assert len(sh("approvals list --role staff --user sam --json").json) == 1
    assert sh("stop --all").out.startswith("Withdrew the requests")
    assert sh("approvals list --role staff --user sam --json").json == []


def test_nobody_is_asked_about_an_undoing_that_would_be_refused(sh):
    notes = Path(sh.folder, "notes")
    notes.mkdir()
    sh.app("""
from lockgate.toolbox import files
script = [call("list_files"), call("write_file", path="a", content="new"), "Done."]
agent = Agent(ScriptedModel(script), tools=files("notes"))
""")
    sh(f"approvals approve {sh.pause()['id']} --resume app.py:agent")
    (notes / "a").write_text("mine")
    outcome = sh("undo t app.py:agent")
    assert (outcome.code, sh("approvals list --json").json, (notes / "a").read_text()) == (1, [], "mine")
    assert "something else has changed a in the meantime" in outcome.err
    (notes / "a").write_text("new")
    assert "Paused." in sh("undo t app.py:agent").err


UNDOABLE = '''
@tool(effect="send", undo=lambda name: os.remove(name), approvers=APPROVERS)
def make(name: str) -> None:
    """Make a file."""
    open(name, "x").close()

agent = Agent(ScriptedModel([call("make", name="a"), "Made."]), tools=[make])
'''


@pytest.mark.parametrize(
    ("approver", "fails", "said"),
    [
        ("kim", False, 'undone            make(name="a")'),
        ("kim", True, 'The undoing of make(name="a") did not succeed'),
        ("sam", False, "Done."),
        ("sam", True, "An undoing did not succeed. Thread t of kim says why."),
    ],
)
def test_an_undoing_that_is_approved_later_says_how_it_went(sh, journal, approver, fails, said):
    def approve():
        return sh(f"approvals approve {journal.pending(by=approver)[0].id} --resume app.py:agent --user {approver}")

    sh.app(UNDOABLE.replace("APPROVERS", f'"user:{approver}"'))
    sh("run app.py:agent Go --thread t")
    approve()
    sh("undo t app.py:agent")
    if fails:
        Path(sh.folder, "a").unlink()

    outcome = approve()

    assert (outcome.code, said in outcome.out + outcome.err) == (int(fails), True)
    if approver == "sam":  # Staff are shown the request that they answered, and nothing of the thread.
        *before, request, fate = (outcome.out + outcome.err).splitlines()
        assert ("make" in str(before), fate) == (False, "It failed." if fails else "It has run.")
        assert request.endswith('approved: undo_make(name="a")')
