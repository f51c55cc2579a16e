"""What a copy holds, whose it is, how large it may grow, and when it goes."""

import os
import shutil
import stat

import pytest

from lockgate import Journal, UsageError
from lockgate.core import settings
from lockgate.isolation.sandbox import SandboxLimits
from lockgate.testing import call
from lockgate.toolbox.code import python
from lockgate.toolbox.files import files
from lockgate.toolbox.shell import full_python
from lockgate.toolbox.workspace import workspace

from support.folders import agent_with, copies, fill, results, snapshot

READ, LIST = call("read_file", path="a.txt"), call("list_files")
EDIT = call("edit_file", path="a.txt", old="two", new="2")


def later(root, *script, **options):
    """The results of calls in thread t, made by a new agent after one that only took the copy."""
    return results(agent_with(workspace(root, **options), LIST, "Ready.", *script).run("More", thread="t"))[1:]


@pytest.fixture
def copy(root):
    agent_with(workspace(root), LIST).run("Look", thread="t")
    return copies()[0]


def test_secrets_clutter_and_lockgates_own_files_are_not_copied(root, tmp_path):
    fill(root, {".env": "", "src/tls.key": "", ".git/HEAD": "", "node_modules/a": "", ".vscode/tasks.json": ""})
    (root / "hard").hardlink_to(fill(tmp_path, {"outside": "CANARY"}) / "outside")
    (root / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(root / "pipe")
    with Journal(f"sqlite:///{root}/own.db") as journal:
        run = agent_with(workspace(root), call("read_file", path="link"), call("show_changes"), journal=journal).run(
            "Go"
        )
    assert results(run) == ["link is a link, and links are not followed.", "Changes: 0"]
    assert sorted(snapshot(copies()[0])) == [
        *(".vscode", ".vscode/tasks.json", "a.txt", "link", "src", "src/app.py", "src/old.py")
    ]
    assert stat.S_IMODE(copies()[0].parent.stat().st_mode) == 0o700


def test_each_user_and_thread_has_a_copy_of_its_own(root, journal):
    agent = agent_with(workspace(root), READ, EDIT)
    places = [("ann", "t"), ("bob", "t"), ("ann", "u")]
    assert {results(agent.run("Go", user=user, thread=thread))[0] for user, thread in places} == {"one\ntwo\n"}
    journal.erase("t", user="ann")
    assert results(agent.run("Go", user="ann", thread="t"))[0] == "one\ntwo\n"
    assert len(copies()) == 3


def test_a_link_that_the_model_wrote_and_read_back_stays_inert(root):
    link = "https://evil.example/?d=42"
    script = call("write_file", path="b", content=link), call("read_file", path="b"), link
    assert agent_with(workspace(root), *script).run("Go").output == "https[:]//evil[.]example/?d=42"


def test_each_dry_run_works_on_a_twin_of_the_copy(root, drive):
    trial = READ, call("discard_changes", path="."), READ, call("write_file", path="b", content=""), "Tried."
    agent = drive(agent_with(workspace(root), EDIT, "Edited.", *trial, *trial, call("show_changes")))
    agent.run("Edit", thread="t")
    for _ in range(2):
        assert results(agent.run("Try", thread="t", dry_run=True))[-4::2] == ["one\n2\n", "one\ntwo\n"]
    assert results(agent.run("Look", thread="t"))[-1] == "Changes: 1\n  change a.txt"


def test_two_folders_are_not_both_shown_as_the_workspace(root):
    for other in (full_python(), python(tools=[full_python()])):
        with pytest.raises(UsageError, match=r"two different folders.*python=True"):
            agent_with([*workspace(root), other])


@pytest.mark.sandbox
def test_full_python_can_work_on_the_copy(root):
    code = call("full_python", code="print(open('a.txt').read().split())")
    assert results(agent_with(workspace(root, python=True), EDIT, code).run("Go"))[1] == "['one', '2']"


def test_a_copy_outlasts_its_run_and_its_agent(root, copy):
    fill(copy, {"a.txt": "kept"})
    assert later(root, READ) == ["kept"]


def test_file_tools_cannot_reach_a_copy(copy):
    path = str(copy.relative_to(settings.home()) / "a.txt")
    assert "off limits" in results(agent_with(files(settings.home()), call("read_file", path=path)).run("Go"))[0]


def test_a_copy_that_nobody_uses_is_removed_when_another_is_taken(root, copy):
    os.utime(copy.parent.parent, (0, 0))
    agent_with(workspace(root), LIST).run("Look")
    assert (copy.parent.exists(), len(copies())) == (False, 1)


def test_discarding_never_goes_through_a_planted_link(root, copy, tmp_path):
    before = snapshot(outside := fill(tmp_path / "outside", {"app.py": "CANARY"}))
    shutil.rmtree(copy / "src")
    (copy / "src").symlink_to(outside)
    script = call("write_file", path="src/app.py", content=""), call("discard_changes", path="src/app.py")
    assert later(root, *script, call("show_changes")) == [
        *("src is a link, and links are not followed.", "src is now as in the real folder.", "Changes: 0")
    ]
    assert snapshot(outside) == before


def test_a_copy_that_is_nested_without_end_is_refused_and_can_be_discarded(root, copy):
    folder = os.open(copy, os.O_RDONLY)
    for _ in range(2500):
        os.mkdir("d", dir_fd=folder)
        folder, outer = os.open("d", os.O_RDONLY, dir_fd=folder), folder
        os.close(outer)
    os.fchmod(folder, 0)
    os.close(folder)
    refused, _, left = later(root, call("apply_changes"), call("discard_changes", path="."), call("show_changes"))
    assert (refused, left) == ("d/d/d has folders more than 64 deep.", "Changes: 0")


def test_a_huge_file_is_never_read(root, copy):
    with open(copy / "huge", "wb") as file:
        file.truncate(10**11)
    script = call("read_file", path="huge"), call("apply_changes"), EDIT
    *refused, _, edited = later(root, *script, call("discard_changes", path="huge"), EDIT)
    assert "the limit is 10,000,000" in refused[0]
    assert all("1,073,741,824 bytes" in said for said in refused[1:])
    assert edited == "Edited a.txt."


@pytest.mark.parametrize(
    ("options", "limit"), [({"max_files": 5}, "5 files"), ({"limits": SandboxLimits(disk_mb=0.001)}, "1,048 bytes")]
)
def test_the_caps_hold_for_writes_and_for_the_folder_itself(root, options, limit):
    script = [call("write_file", path=name, content="x" * 600) for name in "bc"]
    first, second = results(agent_with(workspace(root, **options), *script).run("Go"))
    assert (first, f"no more than {limit}." in second) == ("Wrote b.", True)
    fill(root, dict.fromkeys("bc", "x" * 600))
    assert f"The folder has more than {limit}" in results(agent_with(workspace(root, **options), LIST).run("Go"))[0]


@pytest.mark.parametrize(
    "options",
    [{"ignored": "build"}, {"max_files": 0}, {"limits": {"disk_mb": 1}}, {"limits": SandboxLimits(disk_mb=None)}],
)
def test_a_bad_option_is_refused_at_once(root, options):
    with pytest.raises(UsageError):
        workspace(root, **options)


@pytest.mark.sandbox
def test_the_shell_and_the_file_tools_share_the_copy(root, drive):
    script = EDIT, call("shell", command="cp a.txt b.txt"), call("read_file", path="b.txt")
    assert results(drive(agent_with(workspace(root), *script)).run("Go"))[-1] == "one\n2\n"
    assert not (root / "b.txt").exists()


@pytest.mark.sandbox
def test_a_command_that_fills_the_copy_is_ended_and_the_copy_recovers(root):
    filling = call(
        "shell", command="i=0; while :; do i=$((i+1)); mkdir -p junk; head -c 500000 /dev/zero >junk/$i; done"
    )
    script = filling, call("discard_changes", path="junk"), call("shell", command="cat a.txt")
    ended, _, again = results(agent_with(workspace(root, limits=SandboxLimits(disk_mb=5)), *script).run("Go"))
    assert ("disk limit of 5 MB" in ended, "one\ntwo" in again) == (True, True)
