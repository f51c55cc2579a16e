"""An isolated tool runs in a worker that sees little, dies whole, and can send back only data."""

import asyncio
import contextlib
import dataclasses
import fcntl
import functools
import os
import pickle
import signal
import struct
import subprocess
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import msgpack
import pytest
from agent.office import asked, results, scripted
from graph.kit import THREAD, One, line
from pydantic import BaseModel

from lockgate import Context, Journal, Secret, ToolError, Untrusted, UsageError, interrupt, tool
from lockgate.core import settings
from lockgate.isolation import processes
from lockgate.testing import call

from support.sandbox import confined, is_locked  # noqa: F401
from support.stuck import PATIENCE, beside, until

CALLS = []


@pytest.fixture(autouse=True)
def _no_worker_outlives_its_test():
    yield
    processes.close_idle()


class Order(BaseModel):
    item: str
    price: Decimal


@dataclasses.dataclass
class Receipt:
    order: Order
    tax: Decimal


@functools.cache
def rate():
    return Decimal("0.2")


def isolated(fn, **options):
    return tool(fn, **{"name": "job", "effect": "read", "isolate": True} | options)


def told(job, *, user=None, context=None, journal=None, **args):
    """What a model is told when it calls a tool."""
    agent = scripted(call("job", **args), "Done.", tools=[job], journal=journal)
    [result] = results(agent.run("Go", user=user, context=context))
    return result


def identity() -> str:
    """Tells workers apart, as a process id in a namespace does not."""
    return vars(sys).setdefault("worker_name", os.urandom(8).hex())


def family(path: str, how: str = "hangs") -> None:
    """Leave a grandchild in a session of its own, which holds a lock for as long as it lives."""
    held, holds = os.pipe()
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            fcntl.flock(os.open(path, os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)
            os.write(holds, b".")
            time.sleep(300)
        os._exit(0)
    os.read(held, 1)
    Path(f"{path}.ready").touch()
    if how == "dies":
        os._exit(3)
    time.sleep(300)


def test_types_closures_and_helpers_of_a_module_that_cannot_be_imported_go_along(drive, journal):
    fee = Decimal(1)

    def bill(order: Order, /) -> Receipt:
        CALLS.append(order)
        return Receipt(order, order.price * rate() + fee)

    order, job = Order(item="tea", price=Decimal(10)), isolated(bill)
    graph = line(One, lambda state: {"x": job(order) == Receipt(order, Decimal(3))}).compile(checkpointer=journal)
    assert (drive(graph).invoke({}, THREAD), CALLS) == ({"x": True}, [])


def test_an_async_tool_gets_its_context_and_secrets_as_values(drive, journal):
    async def job(ctx: Context[dict], key: Annotated[str, Secret("smtp")]) -> str:
        await asyncio.sleep(0)
        return f"{ctx.deps['shop']} {ctx.user.id} {ctx.thread} {key[::-1]}"

    journal.vault.set("smtp", "drowssap-a-si-siht", user="kim")
    agent = scripted(call("job"), "Done.", tools=[isolated(job)])
    run = drive(agent).run("Go", thread="t", user="kim", context={"shop": "A"})
    assert results(run) == ["A kim t this-is-a-password"]


def test_results_are_labelled_as_they_would_be_in_process(journal):
    for thread, fn, tainted in [("a", lambda: 3, ()), ("b", lambda: "words", ("job",)), ("c", object, ("job",))]:
        job = isolated(lambda fn=fn: fn(), schema={"properties": {}})
        scripted(call("job"), "Done.", tools=[job]).run("Go", thread=thread)
        assert tuple(journal.read(thread, journal.user())[1].labels.tainted) == tainted


def test_a_trusted_tool_can_still_mark_what_it_read(journal):
    job = isolated(lambda: Untrusted("a page", "the web").upper(), trusted=True)
    run = scripted(call("job"), "Done.", tools=[job]).run("Go", thread="t")
    assert (results(run), journal.read("t", journal.user())[1].labels.tainted) == (["A PAGE"], ("the web",))


def test_the_environment_holds_the_usual_few_and_those_named(confined, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OTHER_SERVICE", "1")
    monkeypatch.setenv("REGION", "north")
    job = isolated(lambda: " ".join(f"{name}={value}" for name, value in os.environ.items()), env="REGION")
    seen = told(job)
    assert ("REGION=north" in seen, "PATH=" in seen, "OTHER_" in seen, "LOCKGATE_" in seen) == (
        True,
        True,
        False,
        False,
    )
    monkeypatch.setenv("REGION", "south")
    assert "REGION=south" in told(job)


def test_only_confinement_hides_keys_settings_witness_and_journal(confined, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.delenv("LOCKGATE_KEY")
    monkeypatch.setenv("LOCKGATE_WITNESS_PATH", str(tmp_path / "heads.db"))
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    config = settings.config_folder()
    config.mkdir(exist_ok=True)
    settings.file().write_text("# Nothing is set.")
    ours = [config / "master.key", settings.file(), settings.state_folder() / "journal.db", "heads.db", "own.db"]
    ours += ["own.db-wal", f"/proc/{os.getpid()}/environ", f"/proc/{os.getpid()}/root/{config}/master.key"]

    def readable(paths: list[str]) -> int:
        count = 0
        for path in paths:
            with contextlib.suppress(OSError):
                count += bool(Path(path).read_bytes())
        return count

    for _ in range(2):  # Closing the journal deletes its log, and the new one must be hidden as well.
        with Journal(f"sqlite:///{tmp_path}/own.db") as own:
            scripted("Hello.", journal=own).run("Hi")
            count = told(isolated(readable), journal=own, paths=["notes.txt", *map(str, ours)])
        assert int(count) == 1 + (0 if confined else len(ours))


def test_a_worker_is_kept_warm_for_one_user_and_one_tool():
    job, other = isolated(identity), tool(identity, effect="read", isolate=True)
    first = told(job, user="ana")
    [by_other] = results(scripted(call("identity"), "Done.", tools=[other]).run("Go", user="ana"))
    assert told(job, user="ana") == first
    assert len({first, told(job, user="bob"), by_other}) == 3


def test_a_worker_that_died_while_idle_is_replaced():
    job = isolated(identity)
    first = told(job)
    processes._idle[-1].kill()
    assert len({first, second := told(job)}) == 2
    assert len(second) == len(first)


@pytest.mark.parametrize("cause", ["stop", "timeout", "its own death"])
def test_a_worker_dies_with_all_that_it_started(confined, drive, tmp_path, cause):  # noqa: F811
    lock, how = tmp_path / "lock", "dies" if cause == "its own death" else "hangs"

    def job(warm_up: bool = False) -> None:
        return None if warm_up else family(str(lock), how)

    made = isolated(job, effect="write", timeout=PATIENCE)
    told(made, warm_up=True)
    made.timeout = 1 if cause == "timeout" else PATIENCE
    agent = scripted(call("job"), "Done.", tools=[made])
    running = beside(drive(agent).run, "Go", thread="t")
    until(Path(f"{lock}.ready").exists)
    if cause == "stop":
        assert is_locked(lock)
        agent.stop("t")
        assert running.result(PATIENCE).status == "stopped"
    run = running.result(PATIENCE)
    until(lambda: not is_locked(lock))
    assert asked(agent.resume("t") if cause == "stop" else run) == [("unknown_outcome", "job")]


def test_killing_one_call_leaves_another_running(tmp_path):
    def job(name: str) -> str:
        (tmp_path / name).touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return name

    agent = scripted(
        lambda m: "Done." if m[-1].role == "tool" else call("job", name=m[-1].content), tools=[isolated(job)]
    )
    running = {name: beside(agent.run, name, thread=name) for name in "ab"}
    until(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
    agent.stop("a")
    assert running["a"].result(PATIENCE).status == "stopped"
    (tmp_path / "go").touch()
    assert results(running["b"].result(PATIENCE)) == ["b"]


SCRIPT = """
import fcntl, os, time
from lockgate import Agent, tool
from lockgate.testing import ScriptedModel, call

KEY = os.environ["LOCKGATE_KEY"]

def hold():
    fcntl.flock(os.open("lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)
    print("holding", flush=True)
    time.sleep(300)

@tool(effect="read", isolate=True)
def job() -> None:
    hold()

Agent(ScriptedModel([call("job")]), tools=[job]).run("Go")
"""


def test_a_scripts_worker_dies_when_the_script_is_killed(confined, tmp_path):  # noqa: F811
    (tmp_path / "main.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "main.py"], cwd=tmp_path, stdout=subprocess.PIPE) as script:
        try:
            assert (script.stdout.readline(), is_locked(tmp_path / "lock")) == (b"holding\n", True)
        finally:
            script.kill()
    until(lambda: not is_locked(tmp_path / "lock"))


def test_a_module_whose_globals_cannot_be_copied_is_imported(tmp_path, monkeypatch):
    (tmp_path / "shop_tools.py").write_text(
        "import threading, lockgate\nlock = threading.Lock()\n"
        "@lockgate.tool(effect='read', isolate=True)\ndef job():\n    with lock:\n        return 'locked'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert told(__import__("shop_tools").job) == "locked"
    del sys.modules["shop_tools"]


def test_a_call_that_cannot_be_copied_says_why_and_is_known_not_to_have_run():
    def job(ctx: Context[object]) -> None: ...

    said = told(isolated(job, effect="write"), context=threading.Lock())
    assert said.startswith("job did not run, because it cannot be copied to its worker (TypeError: cannot pickle")


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyError("tea"), "KeyError: 'tea'"),
        (ToolError("Sold out."), "Sold out."),
        (ConnectionRefusedError("closed"), "ConnectionRefusedError: closed"),
        (ConnectionResetError("cut"), None),
        (TimeoutError(), None),
        (SystemExit(1), None),
    ],
)
def test_an_error_comes_back_as_text_and_is_as_uncertain_as_it_was(error, said):
    def job() -> None:
        raise error

    run = scripted(call("job"), "Done.", tools=[isolated(job, effect="write")]).run("Go")
    assert (asked(run) or results(run)) == [said or ("unknown_outcome", "job")]


def test_a_result_over_the_cap_is_an_error_that_says_that_the_tool_ran():
    assert told(isolated(lambda: "x" * (17 << 20))).startswith("job ran, but its result of 17,825,797 bytes is over")


@pytest.mark.parametrize("what", ["a pickle", "a huge length", "deep nesting"])
def test_what_is_not_a_reply_is_never_run_and_harms_only_its_call(tmp_path, what):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    nested = msgpack.packb([])
    for _ in range(2000):
        nested = msgpack.packb([msgpack.ExtType(3, nested)])
    body = pickle.dumps(Payload()) if what == "a pickle" else msgpack.packb(["ok", nested, [[], []]])
    message = struct.pack("!Q", 1 << 60 if what == "a huge length" else len(body)) + body

    def job() -> None:
        os.write(int(sys.argv[1]), message)
        time.sleep(300)

    made = isolated(job)
    assert ("nested too deeply" if what == "deep nesting" else "not a reply") in told(made)
    assert (processes._idle, (tmp_path / "unpickled").exists()) == ([], False)


@pytest.mark.parametrize("what", ["tool", "tool on a thread", "agent", "journal", "question"])
def test_a_worker_has_no_way_around_the_gate(tmp_path, journal, what):
    send = tool(lambda: (tmp_path / "sent").touch(), name="send", effect="send")
    agent = scripted("Hello.")

    def on_a_thread():
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor().submit(tool((tmp_path / "sent").touch, effect="send")).result()

    attempt = {
        "tool": lambda: send(),
        "tool on a thread": on_a_thread,
        "agent": lambda: agent.run("Hi"),
        "journal": lambda: journal.threads(),
        "question": lambda: interrupt("May I?"),
    }[what]
    assert "cannot be used inside an isolated tool" in told(isolated(attempt))
    assert not (tmp_path / "sent").exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"isolate": "yes"}, "Write True or False"),
        ({"isolate": False, "env": ["TOKEN"]}, "Add isolate=True"),
        ({"env": ["LOCKGATE_KEY"]}, "isolation is there to hide"),
        ({"env": ["TOKEN=1"]}, "only names"),
        ({"env": {"TOKEN": "1"}}, "names, not values"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(options, said):
    with pytest.raises(UsageError, match=said):
        isolated(identity, **options)


def test_a_langchain_tool_is_refused_rather_than_run_in_process():
    from langchain_core.tools import StructuredTool

    with pytest.raises(UsageError, match="cannot be isolated"):
        tool(StructuredTool.from_function(identity), effect="read", isolate=True)
