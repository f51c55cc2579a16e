"""Starting, talking to and ending a job."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from lockgate.isolation.halt import Halt, Halted, present
from lockgate.isolation.sandbox import Bubblewrap, Ending, Job, SandboxUnavailable

from support.processes import Child
from support.sandbox import is_locked
from support.sandboxed import HOLD, LINGER, bash, bash_job, linger_with_a_fork, printed, wait_for, wait_until_free

pytestmark = pytest.mark.sandbox

ROOT = Path(__file__).parents[3]


@pytest.fixture
def lingering(tmp_path):
    return bash_job(LINGER, folder=tmp_path, limits={"seconds": None})


def test_a_job_gets_its_input_and_gives_both_outputs_and_its_status():
    data = os.urandom(500_000)
    assert bash("cat; echo oops > /dev/stderr; exit 3", data) == (3, None, data, b"oops\n")
    assert bash("exit 1", data) == (1, None, b"", b"")
    assert bash("kill -TERM $$").status == 128 + signal.SIGTERM


def test_a_closed_pipe_ends_its_writer_as_in_any_shell():
    assert printed(bash("yes | head -1")) == "y"


def test_paths_may_have_any_name_and_be_shown_anywhere(tmp_path):
    (odd := tmp_path / os.fsdecode(b"--a b\n\xff")).mkdir()
    (odd / "in").write_text("read")
    places = {"writable": {"/data": odd}, "read_only": {"/data/in": odd / "in"}, "files": {"/run/made": b" made"}}
    assert printed(bash("cat in /run/made > out; test ! -w in", cwd="/data", **places)) == ""
    assert (odd / "out").read_text() == "read made"


def test_a_program_that_is_not_there_is_an_error():
    with pytest.raises(SandboxUnavailable, match=r"Nothing ran.*no-such-program: No such file"):
        Bubblewrap().run(Job(["no-such-program"]))


def test_a_server_outlives_the_thread_that_started_it_and_inherits_a_descriptor():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        job = bash_job(f"while read x; do echo $x; echo $x >&{theirs.fileno()}; done", descriptors=[theirs.fileno()])
        started = []
        thread = threading.Thread(target=lambda: started.append(Bubblewrap().start(job)))
        thread.start()
        thread.join()
        with started[0] as process:
            for word in (b"one\n", b"two\n"):
                process.stdin.write(word)
                assert process.stdout.readline() == ours.recv(10) == word
            assert process.wait(0) is None
            process.stdin.close()
            assert process.wait() == Ending(0)


def test_a_jobs_variables_are_on_no_command_line():
    with Bubblewrap().start(bash_job("cat /proc/1/cmdline", env={"TOKEN": "hush-51c"})) as process:
        assert "hush-51c" not in process.stdout.read().decode() + str(process._warden.args)


def test_what_a_job_leaves_running_ends_with_it(tmp_path):
    assert printed(bash(HOLD + "setsid sleep 240 & echo left", folder=tmp_path)) == "left"
    assert not is_locked(tmp_path / "lock")


def test_killing_ends_the_whole_tree_and_closing_frees_all(tmp_path, lingering):
    Bubblewrap().check()
    before = set(os.listdir("/proc/self/fd"))
    with Bubblewrap().start(lingering) as process:
        process.stdout.readline()
        assert is_locked(tmp_path / "lock")
        process.kill()
        assert process.wait() == Ending(137)
        assert not is_locked(tmp_path / "lock")
    process.close()
    assert set(os.listdir("/proc/self/fd")) <= before


def test_a_job_can_be_killed_before_it_has_begun(tmp_path, lingering):
    Bubblewrap().start(lingering).close()
    assert not is_locked(tmp_path / "lock")


def test_a_halt_kills_the_job(tmp_path, lingering):
    token = present.set(halt := Halt())
    stopper = threading.Thread(target=lambda: (wait_for(tmp_path / "ready"), halt.set("stopped")))
    stopper.start()
    try:
        with pytest.raises(Halted, match="stopped"):
            Bubblewrap().run(lingering)
    finally:
        present.reset(token)
        stopper.join()
    assert not is_locked(tmp_path / "lock")


def test_the_job_dies_with_the_application_though_a_fork_lives_on(tmp_path):
    with Child(linger_with_a_fork, tmp_path) as child:
        assert child.receive() == "ready"
        assert is_locked(tmp_path / "lock")
        child.signal(signal.SIGKILL)
        wait_until_free(tmp_path / "lock")


def test_a_command_line_runs_the_job_under_its_limits():
    def run(script, **options):
        command = Bubblewrap().command_line(bash_job(script, **options))
        done = subprocess.run(command, input=b"in", capture_output=True, env={**os.environ, "CANARY": "seen"})
        return done.returncode, done.stdout, done.stderr

    assert run("cat; echo $CANARY; exit 4") == (4, b"in\n", b"")
    assert run("sleep 240", limits={"seconds": 0.1}) == (137, b"", b"The sandbox reached its limit seconds=0.1.\n")


def test_the_job_of_a_command_line_dies_with_that_process(tmp_path, lingering):
    with subprocess.Popen(Bubblewrap().command_line(lingering), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    wait_until_free(tmp_path / "lock")


def test_a_bubblewrap_that_fails_is_refused_with_its_words_and_the_cure(monkeypatch):
    monkeypatch.setattr("lockgate.isolation.confinement.bubblewrap", lambda: "/bin/cat")
    with pytest.raises(SandboxUnavailable, match=r"/bin/cat does not work \(.*--args.*User namespaces must be allowed"):
        bash("true")


def as_ordinary_user():
    """What to put before a command. Python and this project may be in a folder that only root can enter."""
    command, opened = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", "--die-with-parent"], set()
    for path in sorted({Path(sys.prefix), Path(sys.base_prefix), ROOT}):
        if closed := [parent for parent in reversed(path.parents) if not parent.stat().st_mode & 1]:
            command += [] if closed[0] in opened else ["--tmpfs", closed[0]]
            opened.add(closed[0])
            command += ["--dir", path.parent, "--ro-bind", path, path]
    return [*command, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]


if os.name == "posix" and os.geteuid() == 0:  # Anyone else has just run them as an ordinary user.

    def test_a_root_that_cannot_step_down_is_refused():
        command = ["setpriv", "--bounding-set=-sys_admin", *Bubblewrap().command_line(Job(["echo", "ran"]))]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (125, "")
        assert "Run as an ordinary user" in done.stderr

    @pytest.mark.parametrize(
        "file", ["test_walls.py", "test_limits.py", "test_bubblewrap.py", "../../journal/test_scratch.py"]
    )
    def test_all_of_it_holds_for_an_ordinary_user(file):
        tests = [sys.executable, "-m", "pytest", "-q", "-m", "", "-p", "no:cacheprovider", Path(__file__).parent / file]
        environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([*as_ordinary_user(), *tests], env=environment, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
