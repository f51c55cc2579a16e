"""Runs a test with bubblewrap and without it, and watches processes whatever namespace they are in."""

import fcntl
import os

import pytest

from lockgate.isolation.confinement import why_unconfined
from lockgate.isolation.processes import close_idle

# CI sets the variable, so that a bubblewrap that is missing or broken fails there.
HAS_BUBBLEWRAP = bool(os.environ.get("LOCKGATE_TEST_BUBBLEWRAP")) or why_unconfined() is None


@pytest.fixture(params=["confined", "unconfined"] if HAS_BUBBLEWRAP else ["unconfined"])
def confined(request, monkeypatch, tmp_path):
    """Whether workers are confined in this run of the test."""
    if request.param == "unconfined":
        monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))
    yield request.param == "confined"
    close_idle()


def is_locked(path):
    """Whether some live process holds the file's lock."""
    with open(path, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
