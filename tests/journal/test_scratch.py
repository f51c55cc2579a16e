"""A thread's scratch folder lasts while it is used, and can be removed whatever is in it."""

import os
import time

import pytest

from lockgate.core.errors import LockgateWarning
from lockgate.journal import scratch

DAY = 24 * 3600


def used(genesis, days_ago=0):
    with scratch.held(genesis) as folder:
        (folder / "file").touch()
    age(folder, days_ago)
    return folder


def age(folder, days):
    os.utime(folder.parent, (time.time() - days * DAY,) * 2)


def test_a_folder_is_private_and_is_opened_again_if_it_was_closed():
    (folder := used(b"one")).chmod(0)
    with scratch.held(b"one") as again, scratch.held(b"two") as other:
        assert (again, os.listdir(again), os.listdir(other)) == (folder, ["file"], [])
        assert {path.stat().st_mode & 0o777 for path in (again, *again.parents[:2])} == {0o700}


def test_a_new_folder_sweeps_up_those_that_are_old_and_not_in_use():
    with scratch.held(b"busy") as busy:
        old, recent = used(b"old"), used(b"recent", 6)
        age(busy, 8)
        age(old, 8)
        used(b"new")
    assert [folder.parent.exists() for folder in (old, recent, busy)] == [False, True, True]


def test_a_folder_that_is_in_use_is_left_with_a_warning(monkeypatch):
    monkeypatch.setattr(scratch, "_TRIES", 2)
    with scratch.held(b"one") as folder, pytest.warns(LockgateWarning, match="it is in use"):
        scratch.remove(b"one")
    assert folder.exists()


def test_a_hostile_tree_is_removed_and_nothing_that_it_links_to(tmp_path):
    (kept := tmp_path / "kept").touch()
    folder = used(b"one")
    (folder / "link").symlink_to(tmp_path)
    os.mkfifo(folder / "0")
    level = os.open(folder, os.O_RDONLY)
    for _ in range(1100):  # Past the recursion limit.
        os.mkdir("deeper", dir_fd=level)
        level, above = os.open("deeper", os.O_RDONLY, dir_fd=level), level
        os.fchmod(above, 0)
        os.close(above)
    os.close(level)
    scratch.remove(b"one")
    scratch.remove(b"one")
    assert (folder.parent.exists(), kept.exists()) == (False, True)
