"""The lives of connections and processes: deaths, stops, closing, and what is left behind."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockgate import Approve, User
from lockgate.toolbox.mcp import close_extensions, entries, extension, pool

from support import notes_server
from support.extensions import Traces, accept, add, agent_for, result_of, until


@pytest.fixture(params=["http", pytest.param("stdio", marks=pytest.mark.sandbox)])
def mortal(request, tmp_path):
    """The notes server, added, in a process of its own."""
    if request.param == "stdio":
        (server := request.getfixturevalue("stdio")).add()
        yield server
        return
    traces = Traces(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as door:
        command, url = [sys.executable, notes_server.__file__, str(door.fileno())], door.getsockname()
        process = subprocess.Popen(command, pass_fds=[door.fileno()], env={**os.environ, "DATA": str(traces.data)})
    with process:
        try:
            add("notes", "http://{}:{}/mcp".format(*url))
            yield traces
            close_extensions()
        finally:
            process.kill()


def test_a_write_whose_server_dies_is_unknown_at_once_and_is_not_retried(mortal):
    accept(die="write")
    [request] = agent_for("die").run("Go").pending
    assert request.kind == "unknown_outcome"
    assert "gave no answer to the call" in request.why  # It did not wait for its timeout.
    assert mortal.calls == ["die"]


@pytest.mark.sandbox
def test_a_read_whose_server_dies_fails_and_the_next_call_gets_a_new_one(stdio):
    stdio.add()
    assert result_of("die") == "The extension notes gave no answer to the call: it exited with status 3."
    assert result_of("echo", text="back") == "back"
    assert (stdio.calls, stdio.started, stdio.running) == (["die", "echo"], 2, 1)


@pytest.mark.parametrize("http", ["http", "legacy"], indirect=True)
def test_a_gateways_error_leaves_a_write_unknown(http):
    http.add()
    accept(note="write")
    http.status_for = lambda body: 502 if "tools/call" in body else None
    [request] = agent_for("note", text="x").run("Go").pending
    assert (request.kind, "HTTP status 502" in request.why) == ("unknown_outcome", True)
    assert sum("tools/call" in body for _, body in http.requests) == 1


def test_a_write_that_was_never_sent_is_a_plain_failure(http):
    http.add()
    accept(note="write")
    http.status_for = lambda body: 401
    run = agent_for("note", text="x").run("Go")
    assert (run.status, run.output) == (
        "done",
        "The extension notes is not available: it answered with HTTP status 401.",
    )


@pytest.mark.parametrize("http", ["legacy"], indirect=True)
def test_a_session_that_ended_while_idle_is_replaced_unnoticed(http):
    http.add()
    assert result_of("note", text="a") == "a"
    statuses = [404]
    http.status_for = lambda body: statuses.pop() if statuses and "tools/list" in body else None
    assert (result_of("note", text="b"), statuses) == ("a,b", [])


def is_gone(server):
    return server.running == 0 and getattr(server, "connections", 0) == 0


@pytest.mark.parametrize("closer", ["another task", "another thread", "sync code"])
def test_a_connection_opened_in_one_task_is_closed_safely_from_anywhere(server, closer):
    server.add()
    [echo] = extension("notes", tools=["echo"])

    async def close():
        close_extensions()

    async def open_then_close():
        assert await asyncio.create_task(echo(text="one")) == "one"
        assert not is_gone(server)
        if closer != "sync code":
            await (asyncio.create_task(close()) if closer == "another task" else asyncio.to_thread(close_extensions))

    asyncio.run(open_then_close())
    if closer == "sync code":  # By now, the loop that opened it is closed.
        close_extensions()
    until(lambda: is_gone(server))
    close_extensions()


def test_closing_in_the_middle_of_a_write_leaves_it_unknown(http):
    http.add()
    accept(wait_for="write")
    with ThreadPoolExecutor() as threads:
        run = threads.submit(agent_for("wait_for", file="go").run, "Go")
        until(lambda: http.calls)
        close_extensions()
        (http.data / "go").touch()
        assert run.result().pending[0].kind == "unknown_outcome"


def test_listing_tools_fifty_times_starts_nothing_and_callers_that_vanish_leave_nothing(server, monkeypatch):
    server.add()
    for _ in range(50):
        [echo] = extension("notes", tools=["echo"])
    until(lambda: is_gone(server))
    assert server.started == 0
    for _ in range(10):  # Each on a loop of its own, which ends with no goodbye.
        assert asyncio.run(extension("notes", tools=["echo"])[0](text="hi")) == "hi"
    assert server.started <= 1
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    asyncio.run(echo(text="last"))
    until(lambda: is_gone(server))


@pytest.mark.sandbox
@pytest.mark.parametrize(("ending", "code"), [("", 0), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_program_that_ends_without_closing_leaves_no_server(stdio, ending, code):
    stdio.add()
    program = "import asyncio, os; from lockgate.toolbox.mcp import extension\n"
    program += f"asyncio.run(extension('notes', tools='echo')[0](text='hi'))\n{ending}"
    done = subprocess.run([sys.executable, "-Werror", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr, stdio.calls) == (code, "", ["echo"])
    until(lambda: stdio.running == 0)


@pytest.mark.parametrize("http", ["legacy"], indirect=True)
def test_closing_ends_an_http_session(http):
    http.add()
    result_of("echo", text="hi")
    http.requests.clear()
    close_extensions()
    assert [method for method, _ in http.requests if method != "GET"] == ["DELETE"]


@pytest.mark.sandbox
def test_users_share_no_process_and_one_user_keeps_theirs(stdio, monkeypatch):
    stdio.add()
    assert result_of("note", "ana", text="a1") == "a1"
    assert result_of("note", "bo", text="b1") == "b1"
    assert result_of("note", "ana", text="a2") == "a1,a2"
    monkeypatch.setattr(pool, "MOST_IDLE", 2)
    assert result_of("note", User("ana", tenant="other"), text="o1") == "o1"
    until(lambda: stdio.running == 2)
    assert result_of("note", "ana", text="a3") == "a1,a2,a3"  # Bo's had been idle longest.


@pytest.mark.sandbox
@pytest.mark.parametrize("how", ["removed", "approved anew", "disabled"])
def test_a_process_does_not_outlast_its_approval_though_no_call_comes(stdio, monkeypatch, how):
    monkeypatch.setattr(pool, "WATCH_SECONDS", 0.01)
    stdio.add()
    assert (result_of("echo", text="hi"), stdio.running) == ("hi", 1)
    if how == "removed":
        entries.drop("notes")
    elif how == "disabled":
        with entries.changing("notes") as (_, changes):
            changes["disabled"] = entries.Disabled(what="code", diff="")
    else:
        add("notes", stdio.folder, tools={})
    until(lambda: stdio.running == 0)


@pytest.mark.sandbox
def test_a_stop_kills_the_server_in_its_call(stdio, drive):
    stdio.add()
    agent = agent_for("hang")
    [request] = agent.run("Go", thread="t").pending
    with ThreadPoolExecutor() as threads:
        run = threads.submit(drive(agent).resume, "t", {request.id: Approve()})
        until(lambda: stdio.calls)
        agent.stop("t")
        assert run.result().status == "stopped"
    until(lambda: stdio.running == 0)


@pytest.mark.sandbox
def test_a_call_that_is_cancelled_lets_another_on_its_process_finish(stdio):
    stdio.add()
    hang, wait_for = extension("notes", tools=["hang", "wait_for"])

    async def both():
        stuck, patient = asyncio.create_task(hang()), asyncio.create_task(wait_for(file="go"))
        await asyncio.to_thread(until, lambda: len(stdio.calls) == 2)
        stuck.cancel()
        await asyncio.wait([stuck])
        (stdio.data / "go").touch()
        return await patient

    assert asyncio.run(both()) == "It came."
    until(lambda: stdio.running == 0)
    assert stdio.started == 1
