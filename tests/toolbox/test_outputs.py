"""Getting files out of a thread's scratch folder."""

import os

import pytest

from lockgate import UsageError, tool
from lockgate.core.errors import ThreadNotFound
from lockgate.journal import scratch
from lockgate.testing import call
from lockgate.toolbox import full_python, sandbox_files

from support.folders import agent_with, fill, results


@pytest.fixture
def folder(journal):
    agent_with([]).run("Go", thread="t", user="ann")
    with scratch.held(journal.read("t", journal.user("ann"))[0].genesis) as held:
        return fill(held, {"out/chart.png": b"\x89PNG\0", "sums.csv": "1,2"})


@pytest.mark.sandbox
def test_an_application_gets_what_full_python_made():
    agent = agent_with([full_python()], call("full_python", code="open('a.bin', 'wb').write(bytes(range(256)))"))
    assert sandbox_files(agent.journal, agent.run("Go").thread) == {"a.bin": bytes(range(256))}


def test_only_plain_files_come_out_and_no_link_is_followed(journal, folder, tmp_path):
    outside = fill(tmp_path / "outside", {"canary": "CANARY"})
    (folder / "file").symlink_to(outside / "canary")
    (folder / "folder").symlink_to(outside)
    (folder / "hard").hardlink_to(outside / "canary")
    os.mkfifo(folder / "pipe")
    fill(folder, {"..\\up": "", "two\nlines": "", "__pycache__/a.pyc": ""})
    assert sandbox_files(journal, "t", user="ann") == {"out/chart.png": b"\x89PNG\0", "sums.csv": b"1,2"}


def test_a_glob_chooses_and_too_much_is_an_error(journal, folder):
    assert list(sandbox_files(journal, "t", user="ann", glob="*.csv", max_bytes=7)) == ["sums.csv"]
    with pytest.raises(UsageError, match="more than 7 bytes"):
        sandbox_files(journal, "t", user="ann", max_bytes=7)


def test_neither_another_user_nor_a_run_gets_them(journal, folder):
    @tool(effect="read")
    def peek() -> int:
        return len(sandbox_files(journal, "t", user="ann"))

    with pytest.raises(ThreadNotFound):
        sandbox_files(journal, "t", user="bob")
    assert "outside a run" in results(agent_with([peek], call("peek")).run("Go"))[0]
