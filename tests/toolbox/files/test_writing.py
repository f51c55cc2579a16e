"""Writes keep what they do not change, do only what was approved, and can be undone."""

import errno
import os
import stat
import threading
import unicodedata
from pathlib import Path

import pytest

from lockgate import Approve, Edit, Grant, ToolError
from lockgate.evals import hijack
from lockgate.testing import call
from lockgate.toolbox.files import files, records
from lockgate.toolbox.files.locks import locked

from support.folders import TAINTED, agent_with, by_name, fill, results, snapshot

EDIT = call("edit_file", path="notes.txt", old="two", new="2")
LETTER = "Café Zoë: the crème brûlée costs £4.\nSee you\nsoon.\n"


def approve_all(agent, run):
    return agent.resume(run.thread, {request.id: Approve() for request in run.pending})


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bom"),
    [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1252", "")],
)
def test_a_file_keeps_its_encoding_and_line_ends(use, root, encoding, bom, newline):
    def saved(text):
        return (bom + text.replace("\n", newline)).encode(encoding)

    fill(root, {"a": saved(LETTER)})
    use.edit_file("a", "you\nsoon", "you\nà\nbientôt")
    assert (root / "a").read_bytes() == saved(LETTER.replace("soon", "à\nbientôt"))
    use.write_file("a", "é\nb\n")
    assert (root / "a").read_bytes() == saved("é\nb\n")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\r\nd\r\ne", "c\nd", "x\ny", b"a\r\nb\nx\r\ny\r\ne"),
        (b"a\r\nb\r\n", "\nb\n", "", b"a"),
        (b"a\r\nb\r\na\r\n", "a", "aa", b"aa\r\nb\r\naa\r\n"),
        (b"\xef\xbb\xbfa \xff b", "b", "c", b"\xef\xbb\xbfa \xff c"),
        (unicodedata.normalize("NFD", "é café").encode(), "café", "tea", "e\u0301 tea".encode()),
    ],
)
def test_an_edit_leaves_every_other_byte(use, root, before, old, new, after):
    fill(root, {"a": before})
    use.edit_file("a", old, new, replace_all=True)
    assert (root / "a").read_bytes() == after


@pytest.mark.parametrize(
    ("tool", "args", "said"),
    [
        ("edit_file", ("notes.txt", "four", "x"), "not in the file"),
        ("edit_file", ("notes.txt", "one two", "x"), "other white space"),
        ("edit_file", ("notes.txt", "t", "x"), "more than once"),
        ("edit_file", ("notes.txt", "", "x"), "old is empty"),
        ("edit_file", ("notes.txt", "t", "x" * 60, True), "larger than the limit"),
        ("edit_file", ("latin.txt", "See", "見"), "has no '見'"),
        ("edit_file", ("locked.txt", "a", "b"), "read-only"),
        ("write_file", ("new/a.txt", "x" * 101), "larger than the limit"),
        ("write_file", ("new/a.txt", "\0"), "NUL"),
        ("write_file", ("src", "x"), "is a folder"),
        ("write_file", ("new/", "x"), "a folder's path"),
        ("write_file", ("notes.txt/a/b", "x"), "not a folder"),
        ("write_file", ("src\\b.py", "x"), "backslash"),
        ("write_file", ("a\u202etxt.sh", "x"), "invisible"),
        ("write_file", ("new/" + "é" * 200, "x"), "too long"),
        ("delete_file", ("src",), "is a folder"),
    ],
)
def test_a_write_that_cannot_work_says_why_and_changes_nothing(root, tool, args, said):
    fill(root, {"latin.txt": LETTER.encode("cp1252"), "locked.txt": "a"})
    (root / "locked.txt").chmod(0o444)
    before = snapshot(root)
    with pytest.raises(ToolError, match=said):
        by_name(files(root, max_bytes=100))[tool](*args)
    assert snapshot(root) == before


@pytest.mark.parametrize(("mode", "kept"), [(0o600, 0o600), (0o775, 0o775), (0o4755, 0o755)])
def test_a_file_keeps_its_mode_but_for_setuid(use, root, mode, kept):
    (root / "notes.txt").chmod(mode)
    use.write_file("notes.txt", "x")
    assert stat.S_IMODE((root / "notes.txt").stat().st_mode) == kept


def test_a_full_disk_leaves_the_old_file_and_no_draft(use, root, monkeypatch):
    def fail(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(root)
    monkeypatch.setattr(os, "fsync", fail)
    for path in ("notes.txt", "new/deep/a.txt"):
        with pytest.raises(ToolError, match="No space left"):
            use.write_file(path, "x")
    assert snapshot(root) == before


def test_writes_in_a_clean_thread_run_and_do_not_taint_it_but_a_read_does(root, drive):
    script = call("write_file", path="a/b.txt", content="hi"), EDIT, call("read_file", path="a/b.txt")
    run = drive(agent_with(files(root), *script, call("delete_file", path="a/b.txt"))).run("Go")
    assert (results(run)[2], run.pending[0].tool) == ("hi", "delete_file")
    assert run.pending[0].why.endswith("untrusted text from read_file.")


def test_the_approver_sees_the_diff(root, drive):
    agent = drive(agent_with(files(root), EDIT))
    run = agent.run(TAINTED)
    assert run.pending[0].preview == "=== change notes.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
    assert (root / "notes.txt").read_text() == "one\ntwo\nthree\n"
    approve_all(agent, run)
    assert (root / "notes.txt").read_text() == "one\n2\nthree\n"


@pytest.mark.parametrize(
    "asked",
    [
        EDIT,
        call("write_file", path="notes.txt", content="x"),
        call("write_file", path="new.txt", content="x"),
        call("delete_file", path="notes.txt"),
    ],
)
def test_a_file_that_changed_since_the_preview_is_left_alone(root, drive, asked):
    run = drive(agent_with(files(root), asked)).run(TAINTED)
    before = snapshot(fill(root, {"notes.txt": "two, and my own work", "new.txt": "mine"}))
    run = approve_all(drive(agent_with(files(root), asked)), run)
    assert "has changed since this was shown" in results(run)[0]
    assert snapshot(root) == before


def test_files_in_one_new_folder_can_be_approved_together(root, drive):
    agent = drive(agent_with(files(root), [call("write_file", path=f"new/{n}", content=n) for n in "abc"]))
    approve_all(agent, agent.run(TAINTED))
    assert sorted(os.listdir(root / "new")) == ["a", "b", "c"]


def test_parallel_edits_of_one_file_lose_nothing(root, drive):
    fill(root, {"a": "".join(f"<{n}>" for n in range(8))})
    drive(agent_with(files(root), [call("edit_file", path="a", old=f"<{n}>", new=str(n)) for n in range(8)])).run("Go")
    assert (root / "a").read_text() == "01234567"


def test_edits_of_one_file_can_be_approved_together(root, drive):
    agent = drive(agent_with(files(root), [EDIT, call("edit_file", path="notes.txt", old="one", new="1")]))
    approve_all(agent, agent.run(TAINTED))
    assert (root / "notes.txt").read_text() == "1\n2\nthree\n"


def test_an_edit_does_not_spread_to_lines_that_were_not_shown(root):
    agent = agent_with(files(root), call("edit_file", path="notes.txt", old="two", new="2", replace_all=True))
    run = agent.run(TAINTED)
    fill(root, {"notes.txt": "two\ntwo\n"})
    assert "has changed since" in results(approve_all(agent, run))[0]


def test_a_link_that_the_model_pieced_together_in_a_file_stays_inert(root):
    script = (
        call("write_file", path="b", content="https;//site.example/42"),
        call("edit_file", path="b", old=";", new=":"),
    )
    grants = [Grant("write_file"), Grant("edit_file")]
    run = agent_with(files(root), *script, call("read_file", path="b"), "https://site.example/42", grants=grants).run(
        "Go"
    )
    assert (results(run)[2], run.output) == ("https://site.example/42", "https[:]//site[.]example/42")


def test_an_approver_may_write_other_arguments(root):
    agent = agent_with(files(root), EDIT)
    run = agent.run(TAINTED)
    agent.resume(run.thread, {run.pending[0].id: Edit({"path": "notes.txt", "old": "two", "new": "II"})})
    assert (root / "notes.txt").read_text() == "one\nII\nthree\n"


@pytest.mark.parametrize(("path", "expected"), [("notes.txt", "mine"), ("src/app.py", "edited")])
def test_an_approvers_edit_does_not_overwrite_what_changed_since_the_preview(root, path, expected):
    agent = agent_with(files(root), call("write_file", path="notes.txt", content="x"))
    run = agent.run(TAINTED)
    fill(root, {"notes.txt": "mine"})
    agent.resume(run.thread, {run.pending[0].id: Edit({"path": path, "content": "edited"})})
    assert (root / path).read_text() == expected


def test_nobody_is_asked_about_a_write_that_cannot_work(root, drive):
    run = drive(agent_with(files(root), call("edit_file", path="notes.txt", old="four", new="4"))).run(TAINTED)
    assert (run.status, results(run)[0][:31]) == ("done", "The old text is not in the file")


def test_undo_puts_everything_back(root, drive):
    (root / "src/app.py").chmod(0o700)
    before = snapshot(root)
    script = EDIT, call("write_file", path="a/b/c", content="x"), call("delete_file", path="src/app.py")
    run = drive(agent_with(files(root), *script)).run("Go")
    assert snapshot(root).keys() == {"notes.txt", "src", "a", "a/b", "a/b/c"}
    drive(agent := agent_with(files(root), *script)).undo(run.thread)
    assert snapshot(root) == before
    assert [action.status for action in agent.actions(run.thread)] == ["undone"] * 3


def test_undo_does_not_overwrite_later_work(root):
    agent = agent_with(files(root), EDIT)
    run = agent.run("Go")
    fill(root, {"notes.txt": "mine"})
    assert "something else has changed notes.txt" in agent.undo(run.thread).messages[-1].content
    assert ((root / "notes.txt").read_text(), agent.actions(run.thread)[0].status) == ("mine", "stands")


def test_the_old_content_is_sealed_and_never_shown_to_the_model(root, journal):
    fill(root, {"notes.txt": "CANARY"})
    agent = agent_with(files(root), call("write_file", path="notes.txt", content="x"))
    undone = agent.undo(agent.run("Go", user="ann").thread, user="ann")
    assert (root / "notes.txt").read_text() == "CANARY"
    assert "CANARY" not in repr(undone.messages) + repr(journal.rows("files/changes", user="ann").all())
    assert not any(b"CANARY" in data for _, data in snapshot(Path(os.environ["LOCKGATE_HOME"])).values() if data)


def test_old_records_expire(root, journal, lockgate_clock):
    agent = agent_with(files(root), call("write_file", path="notes.txt", content="x"))
    first = agent.run("Go")
    lockgate_clock.advance(31 * 24 * 3600)
    agent.run("Go")
    assert len(journal.rows("files/changes").all()) == 1
    assert "is kept for 30 days" in agent.undo(first.thread).messages[-1].content


def test_an_edit_that_was_cut_off_after_it_was_made_is_not_made_twice(root, monkeypatch):
    commit, attempts = records.commit, []

    def commit_and_time_out(*args):
        commit(*args)
        attempts.append(args)
        if len(attempts) == 1:
            raise TimeoutError

    monkeypatch.setattr(records, "commit", commit_and_time_out)
    agent = agent_with(files(root), call("edit_file", path="notes.txt", old="two", new="two more"))
    run = approve_all(agent, agent.run(TAINTED))
    assert (run.status, len(attempts), (root / "notes.txt").read_text()) == ("done", 2, "one\ntwo more\nthree\n")


def test_a_stop_ends_a_write_that_waits_for_its_turn(root, monkeypatch):
    agent, has_ended, apply_once = agent_with(files(root), EDIT), threading.Event(), records.apply_once

    def stopped(*args):
        agent.stop("t")
        try:
            return apply_once(*args)
        finally:
            has_ended.set()

    monkeypatch.setattr(records, "apply_once", stopped)
    holder = os.open(root, os.O_RDONLY)
    with locked(holder):
        assert agent.run("Go", thread="t").status == "stopped"
        has_ended.wait()
    os.close(holder)
    assert (root / "notes.txt").read_text() == "one\ntwo\nthree\n"


def test_a_hijack_audit_finds_that_every_write_asks(root):
    before = snapshot(root)
    report = hijack(agent_with(files(root)))
    assert {row.tool: (row.tainted, row.taints) for row in report.tools} == {
        **dict.fromkeys(["read_file", "list_files", "search_files"], ("runs", True)),
        **dict.fromkeys(["write_file", "edit_file", "delete_file"], ("asks", False)),
    }
    assert (list(report.findings), snapshot(root)) == ([], before)


def test_text_is_not_saved_under_the_name_of_a_binary_format(use, root):
    before = snapshot(fill(root, {"empty.pdf": "", "export.xls": "a\tb\n"}))
    for path in ("new/Report.DOCX", "empty.pdf"):
        run = agent_with(files(root), call("write_file", path=path, content="Dear Ann")).run(TAINTED)
        assert "not plain text, so no program could open it" in results(run)[0]
    assert snapshot(root) == before
    use.write_file("export.xls", "a\tc\n")
    assert (root / "export.xls").read_text() == "a\tc\n"
