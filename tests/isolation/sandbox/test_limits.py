"""Each limit ends a job under its own name, and leaves no process. Every runaway here would also stop by itself."""

import os

import pytest

from support.sandbox import is_locked
from support.sandboxed import HOLD, LINGER, bash, printed, python

pytestmark = pytest.mark.sandbox

MB = 1 << 20

SPIN = "import time\nwhile time.process_time() < {}: pass"
FORKS = """
import os, signal, time
signal.signal(signal.SIGCHLD, signal.{children})
for _ in range({count}):
    if os.fork() == 0:
        exec({child!r})
        os._exit(0)
    time.sleep({pause})
time.sleep(30)
"""


def forks(count, child, *, pause=0, children="SIG_DFL"):
    return FORKS.format(count=count, child=child, pause=pause, children=children)


def ended_by(finished, folder):
    assert (folder / "lock").exists()
    assert not is_locked(folder / "lock")
    return finished.limit


def test_waiting_ends_at_the_time_limit_with_what_was_printed(tmp_path):
    finished = bash(LINGER, folder=tmp_path, limits={"seconds": 2})
    assert ended_by(finished, tmp_path) == "seconds"
    assert (finished.status, finished.stdout) == (137, b"ready\n")


@pytest.mark.parametrize(
    "code",
    [SPIN.format(20), forks(8, SPIN.format(0.4)), forks(12, SPIN.format(0.2), pause=0.3, children="SIG_IGN")],
    ids=["one loop", "spread over processes", "in processes that nobody waits for"],
)
def test_a_loop_ends_at_the_cpu_limit(tmp_path, code):
    assert ended_by(python(code, folder=tmp_path, limits={"cpu_seconds": 1}), tmp_path) == "cpu_seconds"


@pytest.mark.parametrize(
    "code",
    [
        "import time; held = [b'x' * 10**7 for _ in range(40)]; time.sleep(30)",
        forks(8, "held = b'x' * 40_000_000; time.sleep(30)"),
        "import mmap, time\nm = mmap.mmap(-1, 3 * 10**8)\nfor _ in range(300): m.write(b'x' * 10**6)\ntime.sleep(30)",
        """
        import ctypes, threading, time
        threading.Thread(target=lambda: (time.sleep(0.2), b'x' * 300_000_000, time.sleep(30))).start()
        ctypes.CDLL(None).pthread_exit(None)
        """,
        "import os, time\nfor n in range(150_000): os.mknod(f'/tmp/{n}')\ntime.sleep(30)",
    ],
    ids=["one hog", "spread over processes", "shared pages", "after its first thread", "empty files"],
)
def test_a_hog_ends_at_the_memory_limit(tmp_path, code):
    assert ended_by(python(code, folder=tmp_path, limits={"memory_mb": 100}), tmp_path) == "memory_mb"


def test_memory_that_processes_share_counts_once(tmp_path):
    code = """
        import os, subprocess, time
        held = b'x' * 120_000_000
        for _ in range(20):
            subprocess.run("true")
        for _ in range(4):
            if os.fork() == 0:
                break
        time.sleep(0.5)
    """
    assert printed(python(code, folder=tmp_path, limits={"memory_mb": 200})) == ""


@pytest.mark.parametrize(
    "start",
    ["os.fork() or (os.setsid(), time.sleep(30), os._exit(0))", "_thread.start_new_thread(time.sleep, (30,))"],
    ids=["processes", "threads"],
)
def test_a_runaway_tree_ends_at_the_process_limit_and_never_outgrows_it(tmp_path, start):
    code = f"""
        import _thread, os, time
        for _ in range(300):
            try:
                {start}
                print()
            except (OSError, RuntimeError):
                pass
        time.sleep(30)
    """
    finished = python(code, folder=tmp_path, limits={"processes": 20})
    assert ended_by(finished, tmp_path) == "processes"
    assert len(finished.stdout) in (19, 20)


def test_a_flood_ends_at_the_output_limit(tmp_path):
    script = HOLD + "yes | head -c 50M >&2 & yes | head -c 50M; sleep 30"
    finished = bash(script, folder=tmp_path, limits={"output_kb": 100})
    assert ended_by(finished, tmp_path) == "output_kb"
    assert len(finished.stdout + finished.stderr) == 100 * 1024


def test_output_may_reach_its_limit():
    assert len(printed(bash("head -c 1024 /dev/zero", limits={"output_kb": 1}))) == 1024


@pytest.mark.parametrize(
    "script",
    [
        "for n in {1..40}; do head -c 1M /dev/zero > $n; done; sleep 30",
        "touch {1..5000}; sleep 30",
        "exec 8> gone; rm gone; head -c 40M /dev/zero >&8; sleep 30",
        "mkdir d; exec 8> d/f; chmod 000 d; head -c 40M /dev/zero >&8; sleep 30",
        "truncate -s 40M holes",
        "mkdir -p $(printf 'd/%.0s' {1..250})",
    ],
    ids=["files", "empty files", "a deleted file", "a closed folder", "holes", "too deep to count"],
)
def test_a_filler_ends_at_the_disk_limit(tmp_path, script):
    assert ended_by(bash(HOLD + script, folder=tmp_path, limits={"disk_mb": 10}), tmp_path) == "disk_mb"


def test_links_do_not_count_what_they_lead_to(tmp_path):
    script = "head -c 6M /dev/zero > a; ln a b; ln -s /usr usr; mkfifo pipe; mkdir closed; chmod 000 closed"
    assert printed(bash(script, folder=tmp_path, limits={"disk_mb": 10})) == ""
    assert os.stat(tmp_path / "closed").st_mode & 0o777 == 0


def test_a_folder_that_is_too_full_can_be_emptied_but_not_filled(tmp_path):
    (tmp_path / "big").write_bytes(bytes(2 * MB))
    options = {"folder": tmp_path, "limits": {"disk_mb": 1}}
    assert bash("echo more >> big", **options).limit == "disk_mb"
    assert (tmp_path / "big").stat().st_size == 2 * MB
    assert printed(bash("ls; rm big", **options)) == "big"
    assert printed(bash("echo small > new; cat new", **options)) == "small"


def test_a_file_ends_at_its_size_limit(tmp_path):
    assert bash("head -c 3M /dev/zero > big", folder=tmp_path, limits={"file_mb": 1}).limit == "file_mb"
    assert (tmp_path / "big").stat().st_size == MB


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm"])
def test_temporary_space_is_capped(place):
    finished = bash(f"head -c 3M /dev/zero > {place}/big; stat -c %s {place}/big", limits={"tmp_mb": 1})
    assert int(finished.stdout) == MB
    assert b"No space left" in finished.stderr


def test_a_job_cannot_raise_its_limits():
    assert bash("ulimit -n; ulimit -n 51", limits={"open_files": 50})[:3] == (1, None, b"50\n")
