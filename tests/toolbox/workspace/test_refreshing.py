"""A copy follows the real folder from turn to turn, keeps the thread's own work, and tells the model."""

import shutil
import unicodedata

import pytest

from lockgate import Approve, Reject, User
from lockgate.testing import call
from lockgate.toolbox.code import python
from lockgate.toolbox.files.tree import Tree
from lockgate.toolbox.workspace import refreshing, workspace

from support.folders import agent_with, copies, fill, results, snapshot

READ, SHOW = call("read_file", path="a.txt"), call("show_changes")
EDIT = call("edit_file", path="a.txt", old="two", new="2")
NEW_A = "[The real folder has changed. Your copy now has the new version of: a.txt.]\n"


def second_turn(root, first, meanwhile, *script, **options):
    agent = agent_with(workspace(root, **options), first, "Ready.", *script)
    agent.run("Go", thread="t")
    meanwhile()
    return results(agent.run("More", thread="t"))[1:]


def test_the_next_turn_sees_the_real_folder_and_is_told_once(root, drive):
    agent = drive(agent_with(workspace(root), READ, "Ready.", READ, READ, SHOW))
    agent.run("Go", thread="t")
    fill(root, {"a.txt": "one\nTWO\n", "new/b": ""})
    (root / "src/old.py").unlink()
    assert results(agent.run("More", thread="t"))[1:] == [
        "[The real folder has changed. Your copy now has the new version of: a.txt, new, new/b. "
        "These are gone from your copy too: src/old.py.]\none\nTWO\n",
        *("one\nTWO\n", "Changes: 0"),
    ]


def test_a_resumed_run_is_brought_up_to_date_too(root, journal):
    agent = agent_with(workspace(root), call("write_file", path="b", content=""), call("apply_changes"), READ)
    [request] = agent.run("Go", thread="t").pending
    fill(root, {"a.txt": "mine"})
    later = journal.clock() + 60
    journal.clock = lambda: later
    assert results(agent.resume("t", {request.id: Reject()}))[-1] == f"{NEW_A}mine"


def test_an_error_carries_the_news(root):
    [told] = second_turn(root, READ, (root / "a.txt").unlink, READ)
    assert "gone from your copy too: a.txt.]\nThere is no a.txt." in told


def test_the_threads_own_change_is_kept_and_the_conflict_is_named(root):
    read, refused = second_turn(root, EDIT, lambda: fill(root, {"a.txt": "mine"}), READ, call("apply_changes"))
    assert read.endswith("call discard_changes on each and redo that: a.txt.]\none\n2\n")
    assert "the real folder has changed at a.txt" in refused


def test_a_file_that_was_updated_is_not_replaced_unread(root):
    write = call("write_file", path="a.txt", content="stale")
    *refused, _, written = second_turn(root, READ, lambda: fill(root, {"a.txt": "mine"}), write, write, READ, write)
    assert (["Call read_file on it first" in told for told in refused], written) == ([True, True], "Wrote a.txt.")


def test_a_program_gets_the_exact_text_and_the_model_still_gets_the_news(root):
    program = call("python", code="read_file('a.txt')")
    agent = agent_with([*workspace(root), python(tools="agent")], READ, "Ready.", program, READ)
    agent.run("Go", thread="t")
    fill(root, {"a.txt": "mine"})
    exact, read = results(agent.run("More", thread="t"))[1:]
    assert (exact.strip("'"), read) == ("mine", f"{NEW_A}mine")


def test_files_and_folders_can_change_places(root):
    def reshape():
        fill(copies()[0], {"src/__pycache__/app.pyc": ""})
        shutil.rmtree(root / "src")
        (root / "a.txt").unlink()
        fill(root, {"src": "a file", "a.txt/inner/b": "in a folder"})

    assert second_turn(root, READ, reshape, SHOW)[0].endswith("]\nChanges: 0")
    assert snapshot(copies()[0]) == snapshot(root)


def test_a_folder_that_was_deleted_stays_for_the_threads_new_file(root):
    first = call("write_file", path="src/new.py", content="")
    [shown] = second_turn(root, first, lambda: shutil.rmtree(root / "src"), SHOW)
    assert shown.endswith("]\nChanges: 2\n  add src (a folder)\n  add src/new.py")


def test_nothing_is_brought_in_through_a_planted_link(root, tmp_path):
    before = snapshot(outside := fill(tmp_path / "outside", {"app.py": "print(1)\n", "old.py": "pass\n"}))

    def meanwhile():
        shutil.rmtree(copies()[0] / "src")
        (copies()[0] / "src").symlink_to(outside)
        fill(root, {"src/app.py": "changed", "src/new.py": ""})
        (root / "src/old.py").unlink()

    assert "redo that: src/app.py, src/new.py.]" in second_turn(root, READ, meanwhile, READ)[0]
    assert snapshot(outside) == before


def test_a_folder_that_has_outgrown_its_caps_leaves_the_copy_in_use(root):
    [read] = second_turn(root, READ, lambda: fill(root, dict.fromkeys("bcd", "")), READ, max_files=5)
    assert read.startswith(
        "[Your copy may be behind the real folder, as updating it failed. The folder has more than 5"
    )
    assert read.endswith("]\none\ntwo\n")


def test_a_request_that_waits_for_staff_survives_a_refresh(root, journal):
    agent = agent_with(workspace(root, approvers="role:lead"), EDIT, call("apply_changes"), READ)
    agent.run("Go", thread="t", user="ann")
    fill(root, {"src/app.py": "mine"})
    assert "new version of: src/app.py" in results(agent.run("Well?", thread="t", user="ann"))[-1]
    sam = User("sam", ["lead"])
    agent.resume("t", {journal.pending(by=sam)[0].id: Approve()}, user="ann", by=sam)
    assert [(root / name).read_text() for name in ("a.txt", "src/app.py")] == ["one\n2\n", "mine"]


def test_only_files_whose_status_has_changed_are_read_again(root, monkeypatch):
    monkeypatch.setattr(refreshing, "_SETTLED_SECONDS", -60)
    agent = agent_with(workspace(root), *[call("list_files"), "Ready."] * 3)
    for _ in range(2):
        agent.run("Go", thread="t")
    fill(root, {"a.txt": "mine"})
    load, loaded = Tree.load, set()
    monkeypatch.setattr(Tree, "load", lambda tree, found: loaded.add(found.parts) or load(tree, found))
    assert results(agent.run("Go", thread="t"))[-1].startswith(NEW_A)
    assert loaded == {("a.txt",)}


def test_a_path_with_accents_can_be_shown_and_discarded(root):
    fill(root, {unicodedata.normalize("NFD", "café"): "tea\n"})
    script = [call(name, path="café") for name in ("delete_file", "show_changes", "discard_changes", "read_file")]
    _, shown, _, read = results(agent_with(workspace(root), *script).run("Go"))
    assert (shown.endswith("-tea\n"), read) == (True, "tea\n")


@pytest.mark.sandbox
def test_a_command_sees_the_real_folder_and_is_told(root):
    command = call("shell", command="cat a.txt")
    assert second_turn(root, READ, lambda: fill(root, {"a.txt": "mine"}), command) == [f"{NEW_A}mine"]
