import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockgate import ToolError, UsageError, User
from lockgate.flows import folder as module
from lockgate.flows.folder import Folder

ME = User("me")


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "flow"
    for name in ("docs/a.txt", ".notes", ".git/HEAD", "server.pem", "../outside.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    (root / "link.txt").symlink_to(tmp_path / "outside.txt")
    (root / "up").symlink_to(tmp_path)
    os.link(tmp_path / "outside.txt", root / "hard.txt")
    return Folder(root)


@pytest.mark.parametrize("ref", ["docs/a.txt", "./docs//a.txt", "docs\\a.txt"])
def test_a_reference_is_a_path_under_the_folder(folder, ref):
    file = folder.find(ME, ref)
    assert (file.ref, file.name, file.size, folder.read(ME, file)) == ("docs/a.txt", "a.txt", 4, b"text")


@pytest.mark.parametrize(
    ("ref", "said"),
    [
        ("../outside.txt", "not allowed"),
        ("..\\outside.txt", "not allowed"),
        ("{root}/docs/a.txt", "--file"),
        ("link.txt", "links are not followed"),
        ("up/outside.txt", "links are not followed"),
        ("hard.txt", "hard link"),
        (".notes", "off limits"),
        (".git/HEAD", "off limits"),
        ("server.pem", "off limits"),
        ("docs", "is a folder"),
        ("docs/aa.txt", "Did you mean 'a.txt'"),
    ],
)
def test_nothing_else_is_found(folder, ref, said):
    with pytest.raises(ToolError, match=said):
        folder.find(ME, ref.format(root=folder.root))


def test_a_file_that_the_user_names_is_found_wherever_it_is(folder, tmp_path):
    ref = folder.add(folder.root / "link.txt")
    assert folder.read(ME, folder.find(ME, ref)) == b"text"
    with pytest.raises(ToolError, match="--file"):
        Folder(folder.root).find(ME, ref)
    with pytest.raises(UsageError, match="is not a file"):
        folder.add(tmp_path)


def test_a_file_that_has_changed_is_not_read(folder):
    file = folder.find(ME, "docs/a.txt")
    (folder.root / "docs/a.txt").write_text("next")
    with pytest.raises(ToolError, match="has changed since"):
        folder.read(ME, file)


def test_a_file_over_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 3)
    for ref in ("docs/a.txt", folder.add(folder.root / "docs/a.txt")):
        with pytest.raises(ToolError, match="the limit is 3"):
            folder.find(ME, ref)


def test_saving_replaces_nothing(folder):
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda n: folder.save(ME, "a.txt", b"%d" % n), range(4)))
    assert {file.ref for file in files} == {"saved/a.txt", "saved/a-2.txt", "saved/a-3.txt", "saved/a-4.txt"}
    assert [folder.read(ME, file) for file in files] == [b"0", b"1", b"2", b"3"]


@pytest.mark.parametrize(
    "name", ["../a.txt", "x/a.txt", "x\\a.txt", "C:a.txt", ".env", "", "a\u202etxt.exe", "é" * 101]
)
def test_a_name_cannot_leave_the_folder_or_hide(folder, name):
    with pytest.raises(ToolError, match="cannot name a file"):
        folder.save(ME, name, b"x")
    assert not (folder.root / "saved").exists()


def test_nothing_is_saved_through_a_link(folder, tmp_path):
    (folder.root / "saved").symlink_to(tmp_path)
    with pytest.raises(ToolError, match="links are not followed"):
        folder.save(ME, "new.txt", b"x")
    assert not (tmp_path / "new.txt").exists()


def test_only_a_saved_file_that_is_unchanged_is_removed(folder):
    kept, edited = folder.save(ME, "a.txt", b"1"), folder.save(ME, "b.txt", b"2")
    (folder.root / edited.ref).write_text("mine")
    folder.remove(ME, kept)
    for file, said in ((edited, "has changed"), (folder.find(ME, "docs/a.txt"), "was not saved")):
        with pytest.raises(ToolError, match=said):
            folder.remove(ME, file)
    assert os.listdir(folder.root / "saved") == ["b.txt"]
