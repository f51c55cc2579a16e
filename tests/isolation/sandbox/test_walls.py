"""What sandboxed code cannot reach. Every file, variable and socket that it tries is the test's own."""

import errno
import os
import socket
import stat
import sys
from contextlib import ExitStack

import pytest

from lockgate.core import settings
from lockgate.isolation.sandbox import Bubblewrap, view

from support.sandboxed import bash, bash_job, printed, python

pytestmark = pytest.mark.sandbox

CANARY = "canary-7f3a9c"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def test_a_file_is_seen_only_if_it_is_given(tmp_path, work):
    (canary := tmp_path / "canary").write_text(CANARY)
    (work / "link").symlink_to(canary)
    ways = f"cat {canary} link ../canary /proc/1/root{canary} /proc/self/root{canary} /proc/self/cwd/../canary"
    assert bash(ways, folder=work).stdout == b""
    assert printed(bash(f"cat {canary}", read_only=[canary])) == CANARY


def test_the_home_folder_the_project_and_most_of_etc_are_absent(tmp_path, monkeypatch):
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")
    places = f"{tmp_path}/home {tmp_path}/project {__file__} /etc/shadow /etc/ssh /etc/ssl/private /usr/src /var /sys"
    assert printed(bash(f"for p in {places}; do test ! -e $p || echo $p; done; cut -d: -f1 /etc/passwd")) == "sandbox"


def test_a_project_among_the_systems_folders_is_covered(tmp_path, monkeypatch):
    (project := tmp_path / "lib" / "app").mkdir(parents=True)
    (project / ".env").write_text(CANARY)
    system, own = view._installed()
    monkeypatch.setattr(view, "_installed", lambda: (system, (*own, view.Mount(str(project.parent), "/opt/lib"))))
    assert printed(bash("ls -A /opt/lib/app")) == ".env"
    monkeypatch.chdir(project)
    assert printed(bash("ls -A /opt/lib/app")) == ""


def test_no_variable_of_the_host_is_seen_even_through_proc(monkeypatch):
    monkeypatch.setenv("CANARY", CANARY)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ.get('LD_LIBRARY_PATH', '')}:/{CANARY}")
    seen = bash("env; cat /proc/[0-9]*/{environ,cmdline}", env={"GIVEN": "yes"}).stdout.decode()
    assert "GIVEN=yes" in seen
    assert CANARY not in seen
    assert os.environ["LOCKGATE_KEY"] not in seen
    assert printed(bash("cd /proc; echo [0-9]*")) == "1 2"


def test_it_cannot_connect_to_a_port_or_socket_of_the_host(tmp_path, work):
    (shown := tmp_path / "shown").mkdir()
    places = [("127.0.0.1", 0), f"\0lockgate-test-{os.urandom(8).hex()}", str(tmp_path / "s"), str(shown / "s")]
    with ExitStack() as held:
        servers = [
            held.enter_context(socket.socket(socket.AF_UNIX if isinstance(place, str) else socket.AF_INET))
            for place in places
        ]
        for server, place in zip(servers, places, strict=True):
            server.bind(place)
            server.listen()
        targets = [(int(server.family), server.getsockname()) for server in servers]
        code = f"""
            import socket
            print([socket.socket(family).connect_ex(place) == 0 for family, place in {targets}])
        """
        assert printed(python(code, folder=work, read_only=[shown])) == "[False, False, False, False]"
        assert printed(python(code, folder=work, read_only=[shown / "s"])) == "[False, False, False, True]"


def test_it_has_a_loopback_of_its_own(work):
    code = """
        import socket
        with socket.create_server(("localhost", 0)) as server:
            socket.create_connection(server.getsockname()).close()
    """
    assert printed(python(code, folder=work)) == ""
    assert printed(bash("readlink /proc/self/ns/net")) != os.readlink("/proc/self/ns/net")


def test_it_can_write_only_to_its_folder_and_its_own_tmp(tmp_path, work):
    (given := tmp_path / "given").mkdir()
    places = f"/ /etc /dev /usr/bin {sys.prefix}/bin {given} /tmp /dev/shm /workspace"
    script = f"for p in {places}; do test ! -w $p || echo $p; done; echo made > made"
    assert printed(bash(script, folder=work, read_only=[given])).split() == ["/tmp", "/dev/shm", "/workspace"]
    assert (work / "made").read_text() == "made\n"
    assert (work / "made").stat().st_uid == os.geteuid()


def test_lockgates_own_files_are_covered_in_a_folder_that_holds_them(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / "lockgate"))
    secrets = [settings.config_folder() / "master.key", settings.state_folder() / "journal.db", tmp_path / "own.db"]
    for file in (*secrets, tmp_path / "plain"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(CANARY)
    found = bash(f"grep -rls {CANARY} /in", read_only={"/in": tmp_path}, hidden=[tmp_path / "own.db"])
    assert found.stdout == b"/in/plain\n"


def test_a_key_that_is_made_after_the_start_is_not_seen(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path))
    with Bubblewrap().start(bash_job("echo; read; ls -A /in/config", read_only={"/in": tmp_path})) as process:
        process.stdout.readline()
        (settings.config_folder() / "master.key").write_text(CANARY)
        process.stdin.write(b"\n")
        assert process.stdout.read() == b""
        assert process.wait().status == 0


def test_it_has_no_privileges_and_no_terminal(work):
    code = """
        import os
        status = dict(line.split(":") for line in open("/proc/self/status") if line.count(":") == 1)
        print(*(int(status[name], 16) for name in ("CapEff", "CapBnd", "NoNewPrivs", "Seccomp")))
        print(os.getsid(0), os.stat("/dev/null").st_uid == os.getuid(), sorted(os.listdir("/proc/self/fd")))
    """
    assert printed(python(code, folder=work)) == "0 0 1 2\n1 False ['0', '1', '2', '3', '9']"


@pytest.mark.parametrize(
    ("attempt", "error"),
    [
        ("libc.unshare(0x10000000)", errno.EPERM),
        ("libc.memfd_create(b'x', 0)", errno.ENOSYS),
        ("libc.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)", errno.EAFNOSUPPORT),
        ("libc.ioctl(os.openpty()[1], termios.TIOCSTI, b'x')", errno.EPERM),
        ("libc.chmod(b'lock', 0o4755)", errno.EPERM),
        ("libc.open(b'new', os.O_CREAT | os.O_WRONLY, 0o4755)", errno.EPERM),
    ],
)
def test_the_filter_is_in_force(work, attempt, error):
    code = f"""
        import ctypes, os, socket, termios
        libc = ctypes.CDLL(None, use_errno=True)
        print({attempt}, ctypes.get_errno())
    """
    assert printed(python(code, folder=work)) == f"-1 {error}"
    assert not any(file.stat().st_mode & stat.S_ISUID for file in work.iterdir())
