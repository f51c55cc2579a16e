"""A job that cannot be run safely is refused before anything starts."""

import os
import sys

import pytest

from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.isolation.sandbox import Bubblewrap, Job, SandboxLimits, SandboxUnavailable
from lockgate.isolation.sandbox.view import Mount, view_of


@pytest.mark.parametrize("value", [0, -1, True, "5", None, float("nan"), float("inf"), 10**30])
def test_a_limit_must_be_a_number_above_zero(value):
    with pytest.raises(UsageError, match="memory_mb must be a number above 0"):
        SandboxLimits(memory_mb=value)


def test_limits_are_told_in_words():
    limits = SandboxLimits(seconds=0.5)
    assert limits.describe("seconds") == "time limit of 0.5 seconds"
    assert limits.describe("memory_mb") == "memory limit of 1,024 MB"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"command": "ls -l"}, "must be a list"),
        ({"command": []}, "a program and its arguments"),
        ({"read_only": "/data"}, "must be a list"),
        ({"env": ["TOKEN"]}, "dict of names and values"),
        ({"env": {"A": "x\0--share-net"}}, "no NUL"),
        ({"env": {"A=B": "x"}}, "no '='"),
        ({"env": {"A": 1}}, "a string"),
        ({"cwd": "/x\0--share-net"}, "absolute path"),
        ({"files": {"relative": b""}}, "absolute path"),
        ({"writable": {"/x\0": "."}}, "absolute path"),
        ({"descriptors": [1]}, "above 2"),
        ({"limits": {"seconds": 1}}, "must be a SandboxLimits"),
    ],
)
def test_a_malformed_job_is_refused(options, said):
    with pytest.raises(UsageError, match=said):
        Job(**{"command": ["true"], **options})


def test_a_job_does_not_show_its_variables():
    assert "hush" not in repr(Job(["true"], env={"TOKEN": "hush"}))


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/", "all of the home folder"),
        ("~", "all of the home folder"),
        ("/etc", "all of the home folder, /etc"),
        ("/dev/null", "part of the running system"),
        ("~/missing", "does not exist"),
        ("", "not a path"),
        ("~/lockgate/config", "Lockgate's own"),
        ("~/lockgate/state/scratch", "Lockgate's own"),
        ("~/link", "Lockgate's own"),
    ],
)
def test_some_paths_are_never_shared(tmp_path, monkeypatch, path, said):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / "lockgate"))
    for folder in (settings.config_folder(), settings.state_folder() / "scratch"):
        folder.mkdir(parents=True)
    (tmp_path / "link").symlink_to(settings.config_folder())
    with pytest.raises(UsageError, match=said):
        view_of(Job(["true"], read_only=[path]))


def test_a_writable_folder_may_not_hold_a_hidden_place_even_one_that_is_not_there_yet(tmp_path):
    with pytest.raises(UsageError, match=r"could change .*journal\.db"):
        view_of(Job(["true"], folder=tmp_path, hidden=[tmp_path / "data" / "journal.db"]))


def test_a_link_that_the_job_could_have_made_is_not_followed(tmp_path):
    for name in ("work", "private"):
        (tmp_path / name).mkdir()
    (link := tmp_path / "work" / "docs").symlink_to(tmp_path / "private")
    assert Mount(str(tmp_path / "private"), str(link)) in view_of(Job(["true"], read_only=[link])).own
    with pytest.raises(UsageError, match="a link that the sandbox could have made"):
        view_of(Job(["true"], writable=[tmp_path / "work"], read_only=[link]))
    with pytest.raises(UsageError, match="a link that the sandbox could have made"):
        view_of(Job(["true"], folder=tmp_path / "work", files={"/workspace/docs/new": b""}))


def test_a_part_of_etc_is_shown_only_as_anyone_may_read_it():
    hosts = Mount(os.path.realpath("/etc/hosts"), "/hosts")
    view = view_of(Job(["true"], read_only={"/hosts": "/etc/hosts"}))
    assert (hosts in view.system, hosts in view.own) == (True, False)
    with pytest.raises(UsageError, match="the system's settings"):
        view_of(Job(["true"], writable=["/etc/hosts"]))


def test_without_bubblewrap_nothing_runs_and_the_error_says_how_to_get_it(tmp_path, monkeypatch):
    (tmp_path / "bwrap").touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".")
    for use in (Bubblewrap().run, Bubblewrap().start, Bubblewrap().command_line):
        with pytest.raises(SandboxUnavailable, match=r"Nothing ran, because there is no sandbox.*apt-get install"):
            use(Job(["true"]))


def test_another_system_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxUnavailable, match=r"needs Linux.*a Linux VM"):
        Bubblewrap().check()
