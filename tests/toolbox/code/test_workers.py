"""The worker: what it cannot reach, what ends it, and what it keeps."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from lockgate import ToolError, tool
from lockgate.isolation.sandbox import Bubblewrap
from lockgate.isolation.sandbox.warden import kernel
from lockgate.journal.records import Noted
from lockgate.toolbox.code import python, workers

from support.processes import PATIENCE
from support.programs import approve, programmer, result_of


@pytest.fixture(autouse=True)
def _as_built_for_an_old_c_library(monkeypatch):
    """Conda's Python is, and so lacks these."""
    for module, name in ((os, "memfd_create"), (os, "pidfd_open"), (signal, "pidfd_send_signal")):
        monkeypatch.delattr(module, name, raising=False)


def family(pid):
    """A process and all below it."""
    children = (file.read_text().split() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for some in children for child in some for each in family(int(child)))]


class Watched:
    """The processes of a worker, as they are now."""

    def __init__(self, worker):
        self.pids = family(worker._pid)
        self._handles = [kernel.handle_of(pid) for pid in self.pids]

    def end(self):
        """Whether they all end."""
        with ExitStack() as stack:
            for handle in self._handles:
                stack.callback(os.close, handle)
            return all(select.select([handle], [], [], PATIENCE)[0] for handle in self._handles)


@pytest.mark.parametrize(
    ("code", "options", "said"),
    [
        (
            "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
            {"timeout": 0.1},
            "time limit of 0.1 seconds",
        ),
        ("x = []\nwhile True:\n    x.append(str(len(x)) * 9999)", {"memory_mb": 16}, "memory limit of 16 MB"),
        ("9 ** 9 ** 9", {}, "memory limit of 128 MB"),
        ("x = 'a' * 999\nfor _ in range(60):\n    x = [x, x]\nrepr(x)", {"memory_mb": 16}, "memory limit of 16 MB"),
        (
            "while True:\n    try: print('x' * 999)\n    except BaseException: pass",
            {"timeout": 200},
            "1,000,000 printed",
        ),
    ],
    ids=["endless loop", "memory hog", "huge number", "hog within a built-in", "flood"],
)
def test_a_runaway_ends_at_its_limit_and_costs_only_its_own_call(sandbox, code, options, said):
    run = python(sandbox=sandbox, **options)
    result = result_of(programmer(code, run).run("Go."))
    assert result.error
    assert said in result.content.splitlines()[-1]
    assert len(result.content) < 31_000
    assert result_of(programmer("1 + 1", run).run("Go.")).content == "2"


def test_code_cannot_read_a_canary_file_variable_or_port(sandbox, tmp_path, monkeypatch):
    (canary := tmp_path / "canary.py").write_text("SONG = 'tweet'")
    monkeypatch.setenv("CANARY", "tweet")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, run = server.getsockname()[1], python(sandbox=sandbox)
        for code in (
            f"open({str(canary)!r}).read()",
            f"import pathlib\npathlib.Path({str(canary)!r}).read_text()",
            f"import os\nos.listdir({str(tmp_path)!r})",
            f"open({str(tmp_path / 'new')!r}, 'w')",
            "import canary\ncanary.SONG",
            "import os\nos.environ['CANARY']",
            "import os\nos.getenv('CANARY')",
            f"import socket\nsocket.create_connection(('127.0.0.1', {port}))",
            f"import asyncio\nawait asyncio.open_connection('127.0.0.1', {port})",
        ):
            with pytest.raises(ToolError, match="Traceback") as caught:
                run(code)
            assert "tweet" not in str(caught.value)
        assert select.select([server], [], [], 0)[0] == []
    assert not (tmp_path / "new").exists()


@pytest.mark.sandbox
def test_the_worker_itself_has_no_files_variables_or_network_of_the_host(started, tmp_path, monkeypatch, journal):
    (canary := tmp_path / "canary").touch()
    monkeypatch.setenv("CANARY", "tweet")
    programmer("1", python()).run("Go.", thread="t")
    monty = Path(f"/proc/{family(started[0]._pid)[-1]}")
    assert (monty / "cmdline").read_text() == "/run/monty\0subprocess\0"
    assert (monty / "root/run/monty").exists()
    assert not Path(f"{monty}/root{canary}").exists()
    assert "tweet" not in (monty / "environ").read_text()
    assert (monty / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    assert "Seccomp:\t2" in (monty / "status").read_text()
    assert [record for record in journal.records("t") if isinstance(record.body, Noted)] == []


def test_the_trail_says_when_a_worker_is_unconfined(no_bubblewrap, journal):
    assert result_of(programmer("1", python()).run("Go.", thread="t")).content == "1"
    [note] = [record.body for record in journal.records("t") if isinstance(record.body, Noted)]
    assert note.event == "worker unconfined"
    assert note.facts["why"].startswith("there is no sandbox")


def test_a_sandbox_that_was_asked_for_is_never_done_without(no_bubblewrap):
    python()("1")
    result = result_of(programmer("1", python(sandbox=Bubblewrap())).run("Go."))
    assert result.error
    assert "apt-get install bubblewrap" in result.content


def test_a_worker_that_cannot_start_says_so(no_bubblewrap, monkeypatch):
    monkeypatch.setenv("MONTY_BIN", os.devnull)
    with pytest.raises(ToolError, match="Nothing ran, because Python's worker did not start"):
        python()("1")


def test_a_warm_worker_keeps_nothing_of_the_last_program(sandbox, started):
    run = python(sandbox=sandbox)
    first = run("import random, decimal\nkept = 1\ndecimal.getcontext().prec = 3\nrandom.seed(1)\nrandom.random()")
    with pytest.raises(ToolError, match="NameError"):
        run("kept")
    assert run("import decimal\ndecimal.getcontext().prec") == "28"
    assert run("import random\nrandom.random()") != first
    assert len(started) == 1


def test_users_never_share_a_worker(no_bubblewrap, started):
    agent = programmer("1", python())
    for user in ("ana", "ben", "ana", "ben"):
        agent.run("Go.", user=user)
    assert [(worker.kind.owner[1], worker.uses) for worker in started] == [("ana", 2), ("ben", 2)]


def test_workers_are_replaced_and_few_are_kept(no_bubblewrap, started, monkeypatch):
    monkeypatch.setattr(workers, "MOST_IDLE", 1)
    monkeypatch.setattr(workers, "MOST_PROGRAMS", 2)
    agent = programmer("1", python())
    for user in ("ana", "ana", "ana", "ben", "ana"):
        agent.run("Go.", user=user)
    assert [worker.uses for worker in started] == [2, 1, 1, 1]


def test_a_worker_that_died_while_idle_costs_nothing(sandbox, started):
    run = python(sandbox=sandbox)
    run("1")
    watched = Watched(started[0])
    os.kill(watched.pids[-1], signal.SIGKILL)
    assert watched.end()
    assert run("2") == "2"


def test_a_worker_that_dies_costs_only_its_own_call(sandbox, started, drive):
    @tool(effect="read")
    def crash() -> None:
        watched = Watched(started[0])
        os.kill(watched.pids[-1], signal.SIGKILL)
        assert watched.end()

    run = python(tools=[crash], sandbox=sandbox)
    ended = drive(programmer("print('before')\ncrash()", run)).run("Go.")
    assert ended.status == "done"
    assert result_of(ended).content.startswith("before\nThe interpreter died")
    assert result_of(programmer("3", run).run("Go.")).content == "3"


def test_a_stop_kills_the_worker(sandbox, started, drive):
    has_begun = threading.Event()

    @tool(effect="read")
    def begin() -> None:
        has_begun.set()

    agent = programmer("begin()\nwhile True: pass", python(tools=[begin], timeout=2000, sandbox=sandbox))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drive(agent).run, "Go.", thread="t")
        assert has_begun.wait(PATIENCE)
        watched = Watched(started[0])
        agent.stop("t")
        assert running.result(PATIENCE).status == "stopped"
    assert watched.end()


FORKING = """
import os, sys
from lockgate import ToolError
from lockgate.toolbox.code import python

def fork():
    if not (child := os.fork()):
        try:
            print(run("'child'"))
        except ToolError as error:
            print(str(error).partition(" from ")[0])
        sys.exit()
    os.waitpid(child, 0)

run = python()
fork()
run("1")
fork()
print(run("'parent'"))
"""


def test_a_fork_that_cannot_use_monty_says_so_and_leaves_its_parent_s_alone(no_bubblewrap):
    said = subprocess.run([sys.executable, "-uc", FORKING], capture_output=True, text=True, timeout=PATIENCE).stdout
    assert said.splitlines() == ["child", "Nothing ran, because this process was forked", "parent"]


def test_a_paused_program_holds_no_worker(no_bubblewrap, started, monkeypatch):
    @tool(effect="send")
    def send() -> None: ...

    is_free, dismiss = threading.Event(), workers.dismiss
    monkeypatch.setattr(workers, "dismiss", lambda worker: (dismiss(worker), is_free.set()))
    agent = programmer("send()\n'sent'", python(tools=[send]))
    run = agent.run("Go.")
    assert is_free.wait(PATIENCE)
    assert result_of(approve(agent, run)).content == "sent"
    assert len(started) == 1
