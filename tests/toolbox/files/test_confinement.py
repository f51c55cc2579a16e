"""Nothing outside the root, no secret file and none of Lockgate's own state can be reached."""

import os
import threading
from contextlib import suppress

import pytest

from lockgate import Journal, ToolError, UsageError
from lockgate.core import settings
from lockgate.core.errors import OutsideRun
from lockgate.testing import call
from lockgate.toolbox.files import HIDDEN, PROTECTED, files

from support.folders import agent_with, by_name, fill, results, snapshot


def refusals(use, path):
    """What each tool says of a path that it must refuse."""
    attempts = [
        lambda: use.read_file(path),
        lambda: use.search_files("CANARY", path),
        lambda: use.list_files(path),
        lambda: use.write_file(path, "x"),
        lambda: use.edit_file(path, "CANARY", "x"),
    ]
    said = []
    for attempt in attempts:
        with pytest.raises(ToolError) as caught:
            attempt()
        said.append(str(caught.value))
    return said


@pytest.mark.parametrize(
    "path",
    ["../outside/canary.txt", "src/../../outside/canary.txt", "{}/canary.txt", "~/x", "a\0b", "a/" * 70, "\ud800"],
)
def test_a_path_cannot_spell_its_way_out(use, outside, path):
    before = snapshot(outside.parent)
    refusals(use, path.format(outside))
    assert snapshot(outside.parent) == before


@pytest.mark.parametrize("path", ["to_file", "to_folder/canary.txt", "to_folder", "dangling", "hard", "pipe"])
def test_links_and_pipes_are_refused_without_naming_the_host(use, root, outside, path):
    (root / "to_file").symlink_to(outside / "canary.txt")
    (root / "to_folder").symlink_to("../outside")
    (root / "dangling").symlink_to(outside / "new.txt")
    (root / "hard").hardlink_to(outside / "canary.txt")
    os.mkfifo(root / "pipe")
    before = snapshot(root.parent)
    assert not any(str(root.parent) in said or "../" in said for said in refusals(use, path))
    assert "CANARY" not in use.search_files("CANARY")
    assert "canary" not in use.list_files(glob="*")
    assert snapshot(root.parent) == before


def test_a_link_within_the_root_says_where_to_look(use, root):
    (root / "src/readme").symlink_to("../notes.txt")
    with pytest.raises(ToolError, match=r"It points to notes\.txt\."):
        use.read_file("src/readme")


def test_deleting_a_link_leaves_its_target(use, root, outside):
    (root / "link").symlink_to(outside / "canary.txt")
    use.delete_file("link")
    assert (os.path.lexists(root / "link"), (outside / "canary.txt").exists()) == (False, True)


@pytest.mark.parametrize("swapped", ["box", "box/canary.txt"])
def test_a_name_that_is_swapped_for_a_link_meanwhile_leads_nowhere(use, root, outside, swapped):
    fill(root, {"box/canary.txt": "harmless\n"})
    path, aside, link, is_over = root / swapped, root / "aside", root / "link", threading.Event()
    link.symlink_to(outside.joinpath(*swapped.split("/")[1:]))

    def swap():
        while not is_over.is_set():
            for source, target in ((path, aside), (link, path), (path, link), (aside, path)):
                with suppress(OSError):
                    source.rename(target)

    before, seen = snapshot(outside), set()
    (swapper := threading.Thread(target=swap)).start()
    try:
        for _ in range(150):
            for attempt in (
                lambda: use.read_file("box/canary.txt"),
                lambda: use.search_files("CANARY", "box"),
                lambda: use.edit_file("box/canary.txt", "\n", "\n") and "",
            ):
                with suppress(ToolError):
                    seen.add(attempt())
    finally:
        is_over.set()
        swapper.join()
    assert not any("CANARY" in text for text in seen)
    assert snapshot(outside) == before


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
def test_a_file_that_is_replaced_just_as_it_is_opened_is_not_read(use, root, outside, monkeypatch, plant):
    real_open = os.open

    def swapping_open(name, *args, **kwargs):
        if name != "notes.txt":
            return real_open(name, *args, **kwargs)
        os.unlink(root / name)
        plant(outside / "canary.txt", root / name)
        descriptor = real_open(name, *args, **kwargs)
        os.unlink(root / name)  # The file outside has one name again.
        (root / name).write_text("harmless")
        return descriptor

    monkeypatch.setattr(os, "open", swapping_open)
    with pytest.raises(ToolError):
        use.read_file("notes.txt")


@pytest.mark.parametrize(
    "name", [".env", "src/.env.local", ".ENV", ".e\u200cnv", "a/.ssh/config", "tls.key", ".git/config"]
)
def test_files_that_hold_secrets_are_not_there_for_the_model(use, root, name):
    fill(root, {name: "CANARY"})
    assert all("off limits" in said for said in refusals(use, name)[:3])
    assert use.search_files("CANARY") == "[No line matches.]"
    assert name not in use.list_files(glob="*")
    with pytest.raises(ToolError):
        use.delete_file(name)


@pytest.mark.parametrize(
    "name", [".git/hooks/pre-commit", ".GIT/x", "sub/.git", ".github/workflows/ci.yml", ".vscode/tasks.json", "a.pth"]
)
def test_files_that_run_by_themselves_are_read_but_not_changed(use, root, name):
    with pytest.raises(ToolError, match="other programs run"):
        use.write_file(name, "x")
    fill(root, {name: "old"})
    for attempt in (lambda: use.edit_file(name, "old", "new"), lambda: use.delete_file(name)):
        with pytest.raises(ToolError, match="other programs run"):
            attempt()
    assert use.read_file(name) == "old"


def test_the_application_changes_both_lists(root):
    fill(root, {".env": "A=1", ".env.example": "A=", "src/notes.txt": "kept"})
    tools = by_name(files(root, hidden=[*HIDDEN, "!.env", "/notes.txt"], protected=[*PROTECTED, "!.vscode", "src"]))
    assert [tools["read_file"](name) for name in (".env", ".env.example", "src/notes.txt")] == ["A=1", "A=", "kept"]
    tools["write_file"](".vscode/settings.json", "{}")
    with pytest.raises(ToolError, match="off limits"):
        tools["read_file"]("notes.txt")
    with pytest.raises(ToolError, match="may not be changed"):
        tools["write_file"]("src/new.py", "")


@pytest.mark.parametrize(
    "path",
    ["home/config/master.key", "home/config/settings.toml", "home/state/x", "own.db", "own.db-journal", "OWN.DB"],
)
def test_lockgates_own_state_is_out_of_reach_even_with_nothing_hidden(root, monkeypatch, path):
    monkeypatch.setenv("LOCKGATE_HOME", str(root / "home"))
    monkeypatch.delenv("LOCKGATE_KEY")
    monkeypatch.setattr("lockgate.journal.keys._read_keychain", lambda *_: None)
    monkeypatch.setattr("lockgate.journal.keys._write_keychain", lambda *_: False)
    script = call("read_file", path=path), call("write_file", path=path, content="x"), call("list_files", glob="*")
    with Journal(f"sqlite:///{root}/own.db") as journal:
        run = agent_with(files(root, hidden=[], protected=[]), *script, journal=journal).run("Go")
    read, written, listed = results(run)
    assert (root / "home/config/master.key").exists()
    assert ("off limits" in read, "off limits" in written) == (True, True)
    assert [line.split()[0] for line in listed.splitlines()] == ["home/", "notes.txt", "src/", "src/app.py"]


def test_a_root_within_the_state_is_refused():
    inner = fill(settings.state_folder() / "inner", {"a": "x"})
    with pytest.raises(ToolError, match="Lockgate's own state"):
        by_name(files(inner))["read_file"]("a")


def test_each_user_has_only_their_own_root(tmp_path, drive):
    fill(tmp_path, {"ann/a.txt": "Ann's", "bob/a.txt": "Bob's"})
    tools = files(lambda user: tmp_path / user.id, read_only=True)
    agent = drive(agent_with(tools, call("read_file", path="a.txt")))
    assert [results(agent.run("Read", user=user)) for user in ("ann", "bob")] == [["Ann's"], ["Bob's"]]
    [said] = results(agent.run("Read", user="cy"))
    assert "cannot be opened: No such file or directory" in said
    assert str(tmp_path) not in said
    with pytest.raises(OutsideRun):
        tools[0]("a.txt")


def test_read_only_gives_only_reads_and_a_prefix_lets_two_coexist(root):
    tools = files(root, read_only=True, prefix="docs_")
    assert {tool.name: tool.effect for tool in tools} == dict.fromkeys(
        ["docs_read_file", "docs_list_files", "docs_search_files"], "read"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"root": "no/such/folder"},
        {"root": ""},
        {"root": None},
        {"read_only": "no"},
        {"hidden": "*.log"},
        {"protected": None},
        {"encoding": "klingon"},
        {"max_bytes": 0},
    ],
)
def test_a_bad_option_is_refused_at_once(root, options):
    with pytest.raises(UsageError):
        files(**{"root": root} | options)
