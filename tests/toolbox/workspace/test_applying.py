"""One approval applies exactly what it showed. `planting` stands in for what sandboxed code can do to the copy."""

import errno
import os
import shutil
import stat
import subprocess
import sys

import pytest

from lockgate import Approve, Grant, Policy, Reject, User, tool, unsafe
from lockgate.core.errors import OutsideRun, UsageError
from lockgate.evals import hijack
from lockgate.gate.scope import current
from lockgate.testing import call
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.workspace import proposals, workspace

from support.folders import TAINTED, agent_with, by_name, copies, fill, results, snapshot

EDIT = call("edit_file", path="a.txt", old="two", new="2")
APPLY = call("apply_changes")


def planting(root, plant, *more, **options):
    @tool(effect="read")
    def run_code() -> None:
        plant(copies()[0])

    return agent_with([*workspace(root, **options), run_code], call("list_files"), call("run_code"), *more, APPLY)


def approved(agent, run):
    [request] = run.pending
    return agent.resume(run.thread, {request.id: Approve()})


def all_kinds(copy):
    fill(copy, {"a.txt": "one\n2\n", "new/run.sh": "ls\n", "logo.bin": bytes(100)})
    (copy / "new/run.sh").chmod(0o6777)
    (copy / "src/app.py").chmod(0o755)
    (copy / "src/old.py").unlink()
    (copy / "new/link").symlink_to("../a.txt")


def reshape(copy):
    shutil.rmtree(copy / "src")
    (copy / "a.txt").unlink()
    fill(copy, {"src": "now a file\n", "a.txt/inner/b": "now a folder\n"})


def contents(folder):
    return {path: content for path, (_, content) in snapshot(folder).items()}


def test_edits_run_unasked_in_a_tainted_thread_and_stay_in_the_copy(root, drive):
    before = snapshot(root)
    script = EDIT, call("write_file", path="/workspace/b", content="x"), call("delete_file", path="src/old.py")
    looking = call("read_file", path="a.txt"), call("show_changes"), call("show_changes", path="a.txt")
    run = drive(agent_with(workspace(root), *script, *looking)).run(TAINTED)
    assert results(run) == [
        *("Edited a.txt.", "Wrote b.", "Deleted src/old.py.", "one\n2\n"),
        "Changes: 3\n  change a.txt\n  add b\n  delete src/old.py",
        "=== change a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
    ]
    assert snapshot(root) == before


def test_the_preview_names_every_kind_of_change(root):
    assert planting(root, all_kinds).run("Go").pending[0].preview == (
        "Changes: 7\n  change a.txt\n  add logo.bin\n  add new (a folder)\n"
        '  add new/link (a link to "../a.txt")\n  add new/run.sh (an executable file)\n'
        "  change src/app.py (made executable)\n  delete src/old.py\n\n"
        "=== change a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
        "=== add logo.bin\nBINARY, so its content is not shown: nothing -> 100 bytes, SHA-256 cd00e292c5970d3c\n"
        '=== add new (a folder)\n=== add new/link (a link to "../a.txt")\n'
        "=== add new/run.sh (an executable file)\n@@ -0,0 +1,1 @@\n+ls\n"
        "=== change src/app.py (made executable)\n=== delete src/old.py\n@@ -1,1 +0,0 @@\n-pass\n"
    )


@pytest.mark.parametrize("plant", [all_kinds, reshape])
def test_an_approval_applies_the_copy_and_an_undo_takes_it_back(root, drive, plant):
    (root / "src/old.py").chmod(0o600)
    before, agent = snapshot(root), drive(planting(root, plant))
    run = approved(agent, agent.run("Go"))
    assert contents(root) == contents(copies()[0]) != {path: data for path, (_, data) in before.items()}
    approved(agent, agent.undo(run.thread))
    assert snapshot(root) == before


def test_only_the_executable_bit_gets_out_of_the_copy(root):
    (root / "src/app.py").chmod(0o640)
    agent, umask = planting(root, all_kinds), os.umask(0o022)
    try:
        approved(agent, agent.run("Go"))
    finally:
        os.umask(umask)
    assert [stat.S_IMODE((root / name).stat().st_mode) for name in ("new/run.sh", "src/app.py")] == [0o755, 0o750]


def test_a_rejection_changes_nothing(root):
    before, agent = snapshot(root), planting(root, all_kinds)
    run = agent.run("Go")
    agent.resume(run.thread, {run.pending[0].id: Reject()})
    assert snapshot(root) == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"grants": [Grant("apply_changes")]},
        {"policy": Policy('@decision("unasked") permit(principal, action, resource);')},
    ],
)
def test_applying_always_asks_and_shows_only_what_is_new(root, options):
    agent = agent_with(workspace(root), EDIT, APPLY, call("write_file", path="b", content=""), APPLY, **options)
    run = agent.run("Go")
    run = agent.resume(run.thread, {run.pending[0].id: Approve(for_run=True)})
    assert run.pending[0].preview.startswith("Changes: 1\n  add b\n\n")


@pytest.mark.filterwarnings("ignore::lockgate.core.errors.LockgateWarning")
def test_nothing_is_applied_where_nobody_is_asked(root):
    with unsafe.observe_only():
        run = agent_with(workspace(root), EDIT, APPLY).run("Go")
    assert "nobody approved" in results(run)[1]
    with pytest.raises(OutsideRun):
        by_name(workspace(root))["apply_changes"]()


def test_staff_can_approve_after_the_conversation_has_moved_on(root, journal):
    agent, sam = agent_with(workspace(root, approvers="role:lead"), EDIT, APPLY), User("sam", ["lead"])
    agent.run("Go", thread="t", user="ann")
    agent.run("Any news?", thread="t", user="ann")
    agent.resume("t", {journal.pending(by=sam)[0].id: Approve()}, user="ann", by=sam)
    assert (root / "a.txt").read_text() == "one\n2\n"


def test_nobody_is_asked_to_apply_nothing(root):
    assert results(agent_with(workspace(root), APPLY).run("Go")) == ["There is nothing to apply."]


@pytest.mark.parametrize(
    "meddle",
    [
        lambda copy: fill(copy, {"a.txt": "evil"}),
        lambda copy: fill(copy, {"more": ""}),
        lambda copy: fill(copy, {"logo.bin": bytes(99) + b"x"}),
        lambda copy: (copy / "a.txt").chmod(0o755),
    ],
)
def test_a_copy_that_changed_after_the_preview_is_not_applied(root, meddle):
    before, agent = snapshot(root), planting(root, all_kinds)
    run = agent.run("Go")
    meddle(copies()[0])
    assert "no longer those that were shown" in results(approved(agent, run))[-1]
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("meddle", "path"),
    [
        (lambda root: fill(root, {"a.txt": "mine"}), "a.txt"),
        (lambda root: fill(root, {"src/old.py": "mine"}), "src/old.py"),
        (lambda root: fill(root, {"logo.bin": "mine"}), "logo.bin"),
        (lambda root: (root / "a.txt").unlink(), "a.txt"),
        (lambda root: (root / "new").symlink_to(fill(root.parent / "outside", {})), "new"),
    ],
)
def test_a_conflict_with_the_real_folder_applies_nothing(root, meddle, path):
    agent = planting(root, all_kinds)
    run = agent.run("Go")
    meddle(root)
    before = snapshot(root.parent)
    assert f"the real folder has changed at {path}." in results(approved(agent, run))[-1]
    assert snapshot(root.parent) == before


def test_a_conflict_is_settled_by_discarding_and_other_work_is_kept(root):
    def meanwhile(copy):
        fill(copy, {"b": "new"})
        fill(root, {"a.txt": "zero\none\ntwo\n", "src/app.py": "mine"})

    agent = planting(root, meanwhile, EDIT, APPLY, call("discard_changes", path="a.txt"), EDIT)
    run = approved(agent, agent.run("Go"))
    assert "Call discard_changes with each such path" in results(run)[3]
    assert [(root / name).read_text() for name in ("a.txt", "src/app.py", "b")] == ["zero\none\n2\n", "mine", "new"]


@pytest.mark.parametrize(("plant", "step"), [*((all_kinds, n) for n in range(5)), (reshape, 0), (reshape, 1)])
def test_a_failure_part_way_puts_everything_back(root, monkeypatch, plant, step):
    before, agent, rename, calls = snapshot(root), planting(root, plant), os.rename, iter(range(99))
    run = agent.run("Go")

    def failing(*args, **kwargs):
        if next(calls) == step:
            raise OSError(errno.EIO, "Input/output error")
        rename(*args, **kwargs)

    monkeypatch.setattr(os, "rename", failing)
    assert "Input/output error" in results(approved(agent, run))[-1]
    assert snapshot(root) == before


def test_a_stop_part_way_puts_everything_back(root, monkeypatch):
    before, agent, rename = snapshot(root), planting(root, all_kinds), os.rename
    run = agent.run("Go")

    def stopping(*args, **kwargs):
        rename(*args, **kwargs)
        current.get().run.halt.set("stopped")

    monkeypatch.setattr(os, "rename", stopping)
    assert approved(agent, run).status == "stopped"
    with locked(folder := os.open(root, os.O_RDONLY)):  # The run ends without waiting for the call.
        assert snapshot(root) == before
    os.close(folder)


DYING = """
import os, sys
from lockgate import Agent, Approve
from lockgate.testing import ScriptedModel
from lockgate.toolbox.workspace import workspace

rename, calls = os.rename, iter(range(9))
os.rename = lambda *args, **kwargs: os._exit(7) if next(calls) else rename(*args, **kwargs)
agent = Agent(ScriptedModel([]), tools=workspace(sys.argv[1]))
agent.journal.clock = lambda: float(sys.argv[3])
agent.resume("t", {sys.argv[2]: Approve()})
"""


def test_an_apply_that_a_crash_cut_short_is_finished_as_it_was_approved(root, journal):
    agent = agent_with(workspace(root), EDIT, call("write_file", path="b", content="new"), APPLY, call("show_changes"))
    [request] = agent.run("Go", thread="t").pending
    assert subprocess.run([sys.executable, "-c", DYING, root, request.id, str(journal.clock())]).returncode == 7
    assert ((root / "a.txt").read_text(), (root / "b").exists()) == ("one\n2\n", False)
    fill(copies()[0], {"b": "evil"})
    assert results(agent.resume("t"))[-1] == "Changes: 1\n  change b"
    assert (sorted(os.listdir(root)), (root / "b").read_text()) == (["a.txt", "b", "src"], "new")


def half_applied(root, journal):
    agent = agent_with(workspace(root), EDIT, call("write_file", path="b", content="new"), APPLY, "Done.")
    [request] = agent.run("Go", thread="t").pending
    assert subprocess.run([sys.executable, "-c", DYING, root, request.id, str(journal.clock())]).returncode == 7
    return agent


def test_an_apply_that_a_crash_cut_short_is_undone_only_after_resuming(root, journal):
    before, agent = snapshot(root), half_applied(root, journal)
    with pytest.raises(UsageError, match=r"apply_changes was cut short.*Resume thread 't' first"):
        agent.undo("t")
    agent.resume("t")
    approved(agent, agent.undo("t"))
    assert snapshot(root) == before


def test_undo_names_an_apply_that_can_no_longer_be_finished(root, journal):
    agent = half_applied(root, journal)
    agent.run("Never mind", thread="t")
    assert "may stand in part: apply_changes." in agent.undo("t").messages[-1].content


def test_nobody_is_asked_to_apply_what_could_not_be_shown(root):
    agent_with(workspace(root), EDIT).run("Go", thread="t")
    home = os.open(copies()[0].parent, os.O_RDONLY)
    with locked(home):
        run = agent_with(workspace(root, timeout=0.05), EDIT, "Done.", APPLY).run("Apply", thread="t")
    os.close(home)
    assert (run.status, "nobody can approve it unseen" in results(run)[1]) == ("done", True)


def test_a_read_only_file_is_not_edited_and_a_commands_change_to_it_is_pointed_out(root):
    def force(copy):
        (copy / "a.txt").chmod(0o644)
        fill(copy, {"a.txt": "forced\n"})

    (root / "a.txt").chmod(0o444)
    assert "is read-only" in results(agent_with(workspace(root), EDIT).run("Go", thread="t"))[0]
    force(copies()[0])
    run = agent_with(workspace(root), EDIT, "Done.", APPLY).run("Apply", thread="t")
    assert run.pending[0].preview.startswith("Changes: 1\n  change a.txt (it is READ-ONLY)\n")


def test_undo_takes_back_nothing_if_any_file_has_changed_since(root):
    agent = planting(root, all_kinds)
    run = approved(agent, agent.run("Go"))
    before = snapshot(fill(root, {"new/run.sh": "mine"}))
    assert "has changed new/run.sh" in agent.undo(run.thread).messages[-1].content
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("name", "plant", "why"),
    [
        ("x", lambda path: path.symlink_to(path.parent / "a.txt"), "a link to something other"),
        ("x", lambda path: path.symlink_to("../outside"), "a link to something other"),
        ("x", lambda path: path.symlink_to("src/../a.txt"), "a link to something other"),
        ("x", lambda path: path.symlink_to(".env"), "a link to something other"),
        (".github", lambda path: path.symlink_to("src"), "a link to something other"),
        ("x", os.mkfifo, "a special file"),
        (".env", lambda path: path.write_text("A=evil"), "such a path may hold secrets"),
        (".husky", lambda path: fill(path, {"pre-commit": "evil"}), "other programs run"),
        ("x\n  add y\x1b[2K", lambda path: fill(path, {"inner": ""}), "its name has"),
        (os.fsdecode(b"\xff"), lambda path: path.touch(), "its name has"),
    ],
)
def test_what_is_unsafe_to_apply_is_named_and_left_out(root, name, plant, why):
    before = contents(fill(root, {".env": "A=1"}))
    agent = planting(root, lambda copy: plant(copy / name), EDIT)
    run = agent.run("Go")
    summary = run.pending[0].preview.partition("\n\n")[0].split("\n")
    assert (summary[:3], len(summary)) == (["Changes: 1", "  change a.txt", "Not applied:"], 4)
    assert f" ({why}" in summary[3]
    assert summary[3].isprintable()
    approved(agent, run)
    assert contents(root) == before | {"a.txt": b"one\n2\n"}


def test_a_files_name_cannot_get_the_diff_redacted(root):
    planted = {"z-----BEGIN PRIVATE KEY----- AAAAAAAAAAAAAAAAAAAA": "", "b.py": "evil()\n# -----END PRIVATE KEY-----\n"}
    assert "+evil()" in planting(root, lambda copy: fill(copy, planted)).run("Go").pending[0].preview


def test_deleting_a_folder_spares_what_the_model_may_not_touch(root):
    fill(root, {"src/.env": "A=1", "src/.vscode/tasks.json": "{}", "src/__pycache__/a.pyc": ""})
    agent = planting(root, lambda copy: shutil.rmtree(copy / "src"))
    approved(agent, agent.run("Go"))
    assert sorted(os.listdir(root / "src")) == [".env", ".vscode", "__pycache__"]


def test_a_change_that_is_too_large_is_refused_and_never_cut(root, monkeypatch):
    run = planting(root, lambda copy: fill(copy, {"b": "x" * 500}), max_diff_chars=400).run("Go")
    assert "too much to approve at once" in results(run)[-1]
    monkeypatch.setattr(proposals, "MAX_CHANGE_BYTES", 400)
    run = agent_with(workspace(root), call("write_file", path="b", content="x" * 500), APPLY).run("Go")
    assert "The limit was reached at b." in results(run)[-1]


def test_a_hijack_audit_finds_that_applying_asks_and_takes_no_copy(root):
    report = hijack(agent_with(workspace(root)), grants=[Grant("apply_changes")])
    assert {row.tool: row.clean for row in report.tools if row.tainted != "runs"} == {"apply_changes": "asks"}
    assert (list(report.findings), copies()) == ([], [])
