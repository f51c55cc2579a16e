"""A file appears whole or not at all, with the mode that was asked for."""

import os
import stat

import pytest

from lockgate.core.files import output_file, whole_file

from support.bare import journal  # noqa: F401


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    return folder / "file"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("replace", "kept"), [(True, b"new"), (False, b"old")])
def test_a_file_is_replaced_only_at_the_end_and_only_if_it_may_be(path, replace, kept):
    with whole_file(path, private=True, replace=replace) as file:
        file.write(b"old")
    with whole_file(path, private=True, replace=replace) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert contents(path.parent) == {"file": kept}


def test_a_failure_leaves_the_old_file_and_no_draft(path):
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), whole_file(path, private=False):
        raise KeyboardInterrupt
    assert contents(path.parent) == {"file": b"old"}


@pytest.mark.parametrize(("private", "mode"), [(True, 0o600), (False, 0o644)])
def test_only_a_private_file_is_narrower_than_the_umask(path, private, mode):
    earlier = os.umask(0o022)
    try:
        with whole_file(path, private=private) as file:
            assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    finally:
        os.umask(earlier)


def test_a_durable_file_is_synced_before_it_appears_and_its_folder_after(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor), path.exists())))
    with whole_file(path, private=True, durable=True) as file:
        file.write(b"new")
    assert [(status.st_ino, was_there) for status, was_there in synced] == (
        [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]
    )
    assert synced[0][0].st_size == 3


def test_output_to_a_link_leaves_it_a_link(path):
    (link := path.with_name("link")).symlink_to(path)
    with output_file(link, private=False) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_bytes()) == (True, b"new")


def test_output_to_a_pipe_goes_through_it(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with output_file(path, private=False) as file:
            file.write(b"new")
        assert reader.read() == b"new"
