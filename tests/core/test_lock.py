"""The lock keeps every writer's entries, and is never half written."""

import json
import os
import stat

import pytest

from lockgate.core import lock

from support.bare import journal  # noqa: F401
from support.lock_writer import add, add_many
from support.processes import racing


def test_reading_creates_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / "home"))
    assert lock.read("models") == {}
    assert list(tmp_path.iterdir()) == []


def test_sections_are_kept_apart_in_a_file_of_the_owners():
    add("a")
    add("b", "extensions")
    assert json.loads(lock.file().read_text()) == {
        "version": 1,
        "extensions": {"b": {"commit": "b"}},
        "models": {"a": {"commit": "a"}},
    }
    assert stat.S_IMODE(lock.file().stat().st_mode) == 0o600


def test_a_lock_in_the_working_directory_is_not_read(tmp_path, monkeypatch):
    (tmp_path / "lock.json").write_text('{"version": 1, "models": {"a": {}}}')
    monkeypatch.chdir(tmp_path)
    assert lock.read("models") == {}


def test_threads_and_processes_lose_none_of_each_others_entries():
    with racing(add_many, ("a",), ("b",), ("c",)) as children:
        assert [child.receive() for child in children] == [None] * 3
    assert len(lock.read("models")) == 45


def test_a_block_that_fails_changes_nothing():
    def fail():
        with lock.editing("models") as entries:
            entries.clear()
            raise OSError("the caller's own")

    add("a")
    with pytest.raises(OSError, match="the caller's own"):
        fail()
    assert list(lock.read("models")) == ["a"]


def test_a_full_disk_leaves_the_old_lock(monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    add("a")
    before = sorted(lock.file().parent.iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(lock.LockError, match="No space left on device"):
            add("b")
    assert (list(lock.read("models")), sorted(lock.file().parent.iterdir())) == (["a"], before)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not valid JSON"),
        ("[]", "not a lock"),
        ('{"version": 1, "a": 2}', "not a lock"),
        ('{"version": 2}', "newer"),
    ],
)
def test_a_damaged_lock_is_refused_and_not_overwritten(text, said):
    add("a")
    lock.file().write_text(text)
    for use in (lock.read, add):
        with pytest.raises(lock.LockError, match=said):
            use("models")
    assert lock.file().read_text() == text
