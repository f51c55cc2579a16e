"""The shell and full Python, as an agent uses them."""

import os
import threading
from contextlib import contextmanager

import pytest

from lockgate import Agent, Journal, Limits, User, tool
from lockgate.core import settings
from lockgate.core.errors import OutsideRun, UsageError
from lockgate.evals import hijack
from lockgate.isolation.sandbox import JobResult, Sandbox, SandboxLimits
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.code import python
from lockgate.toolbox.shell import full_python, shell

from support.processes import Child
from support.sandboxed import LINGER, call_shell, wait_for, wait_until_free

needs_sandbox = pytest.mark.sandbox


def caller(made, source, **options):
    """An agent that answers each prompt with one call of this tool."""
    asked = call(made.name, **dict.fromkeys(made.spec.parameters["properties"], source))
    return Agent(ScriptedModel(lambda seen: "Done." if seen[-1].role == "tool" else asked), tools=[made], **options)


def result(made, source, **options):
    run = caller(made, source).run("Go", **options)
    assert run.status == "done"
    return run.messages[-2].content


def supplying(folder, log=None):
    @contextmanager
    def supply(ctx):
        yield folder
        if log is not None:
            log.append((ctx.thread, os.listdir(folder)))

    return supply


@needs_sandbox
@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("echo one; echo two >&2; echo three", "one\ntwo\nthree"),
        ("true", "[No output. Exit status 0.]"),
        ("echo no >&2; exit 3", "no\n[Exit status 3.]"),
        ("cat; echo 'stdin is empty'", "stdin is empty"),
        (r"printf 'é\xff\0'", "é\ufffd\ufffd"),
        (f": {'x' * 200_000}\necho long", "long"),
    ],
    ids=["both outputs", "nothing", "a failure", "no input", "binary", "a long script"],
)
def test_the_result_is_the_output_and_any_bad_status(drive, command, shown):
    assert drive(caller(shell(), command)).run("Go").messages[-2].content == shown


@needs_sandbox
def test_python_has_its_packages_and_shares_the_shells_folder():
    result(shell(), "echo 'word = \"hi\"' > mine.py", thread="t")
    code = "import mine, multiprocessing, pydantic\nprint(multiprocessing.Pool(2).map(len, [mine.word]))\n1 / 0"
    lines = result(full_python(), code, thread="t").splitlines()
    assert (lines[0], lines[3]) == ("[2]", "    1 / 0")
    assert lines[-2:] == ["ZeroDivisionError: division by zero", "[Exit status 1.]"]


@needs_sandbox
def test_a_projects_tests_can_be_run():
    assert "1 passed" in result(shell(), "echo 'def test_it(): pass' > test_it.py; python -m pytest -q")


@needs_sandbox
def test_files_last_for_one_users_thread_even_in_another_process():
    with Child(call_shell, "t", "echo kept > note; echo lost > /tmp/note") as child:
        child.receive()
    look = "cat note /tmp/note 2>/dev/null; echo ."
    assert result(shell(), look, thread="t") == "kept\n."
    assert result(shell(), look, thread="other") == result(shell(), look, thread="t", user="other") == "."
    result(shell(), "echo kims > note", thread="t", user=User("kim", tenant="a"))
    assert result(shell(), look, thread="t", user=User("kim", tenant="b")) == "."


@needs_sandbox
def test_erasing_a_thread_removes_its_files(journal):
    for thread in ("erased", "kept"):
        result(shell(), f"touch {thread}", thread=thread)
    journal.erase("erased")
    assert [file.name for file in settings.state_folder().glob("scratch/*/*/*")] == ["kept"]
    assert result(shell(), "ls; echo .", thread="erased") == "."


@needs_sandbox
def test_inputs_are_read_only_and_never_show_the_runs_journal(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "a.csv").write_text("1,2\n")
    made = shell(inputs=[data], env={"REGION": "north"})
    assert "/inputs/data" in made.description
    with Journal(f"sqlite:///{data}/journal.db") as own:
        command = "cat /inputs/data/* 2>/dev/null; echo $REGION; rm /inputs/data/a.csv"
        shown = caller(made, command, journal=own).run("Go").messages[-2].content
    assert shown == "1,2\nnorth\nrm: cannot remove '/inputs/data/a.csv': Read-only file system\n[Exit status 1.]"
    assert result(shell(inputs={"b.csv": data / "a.csv"}), "cat /inputs/b.csv") == "1,2"


@needs_sandbox
def test_an_input_that_has_gone_is_an_error_without_its_path(tmp_path):
    (data := tmp_path / "data").mkdir()
    made = shell(inputs=[data])
    data.rmdir()
    shown = result(made, "ls")
    assert "Nothing ran, because one of this tool's folders is gone" in shown
    assert str(tmp_path) not in shown


@needs_sandbox
def test_a_folder_can_be_supplied_for_the_length_of_the_call(tmp_path):
    log = []
    result(shell(folder=supplying(tmp_path, log)), "touch made", thread="t")
    assert log == [("t", ["made"])]


@needs_sandbox
@pytest.mark.parametrize(
    ("limit", "code", "ending"),
    [
        ({"seconds": 0.2}, "time.sleep(30)", "[Stopped at the time limit of 0.2 seconds. Do less in one call.]"),
        ({"cpu_seconds": 0.3}, "while time.process_time() < 20: pass", "[Stopped at the CPU limit of 0.3 seconds."),
        ({"memory_mb": 50}, "x = b'x' * 10**8; time.sleep(30)", "[Stopped at the memory limit of 50 MB."),
        ({"memory_mb": 50, "processes": 4}, "b'x' * 10**9", "[Exit status 1. The sandbox has a memory limit of 50 MB."),
        ({"processes": 5}, "for _ in range(300): os.fork() or os._exit(time.sleep(30) or 0)", "limit of 5 processes"),
        ({"output_kb": 1}, "for _ in range(10**6): print('x')", "[Stopped at the output limit of 1 kB."),
        ({"disk_mb": 1}, "open('f', 'w').write('x' * 2**21)", "[Stopped at the disk limit of 1 MB. Delete files"),
        ({"file_mb": 1}, "open('f', 'w').write('x' * 2**21)", "The sandbox has a file size limit of 1 MB.]"),
        ({"tmp_mb": 1}, "open('/tmp/f', 'w').write('x' * 2**21)", "The sandbox has a limit of 1 MB in /tmp.]"),
        ({"open_files": 30}, "[os.dup(1) for _ in range(99)]", "The sandbox has a limit of 30 open files.]"),
    ],
)
def test_each_limit_is_named_in_the_result(limit, code, ending):
    assert ending in result(full_python(limits=SandboxLimits(**limit)), f"import os, time\n{code}").splitlines()[-1]


@needs_sandbox
def test_long_output_keeps_its_start_and_its_end():
    assert result(shell(max_chars=10), "echo start-middle-right; exit 1").splitlines() == [
        "start",
        "[Cut off after 5 of 18 characters. The last 5 follow. "
        "To see the rest, write the output to a file, and read that in parts.]",
        "right",
        "[Exit status 1.]",
    ]


@needs_sandbox
def test_a_stop_kills_the_whole_tree(drive, tmp_path):
    agent = caller(shell(folder=supplying(tmp_path), limits=SandboxLimits(seconds=300)), LINGER)
    stopper = threading.Thread(target=lambda: (wait_for(tmp_path / "ready"), agent.stop("t")))
    stopper.start()
    assert drive(agent).run("Go", thread="t").status == "stopped"
    stopper.join()
    wait_until_free(tmp_path / "lock")


@needs_sandbox
def test_the_runs_own_timeout_kills_the_whole_tree(drive, tmp_path):
    agent = caller(shell(folder=supplying(tmp_path), limits=SandboxLimits(seconds=300)), LINGER)
    assert "timed out" in drive(agent).run("Go", limits=Limits(tool_timeout=3)).messages[-2].content
    wait_until_free(tmp_path / "lock")


class Canned(Sandbox):
    """Another backend, which runs nothing."""

    def check(self): ...

    def start(self, job): ...

    def run(self, job, stdin=b"", *, check):
        return JobResult(0, None, b"Ran " + job.files[job.command[-1]], b"")


def test_it_runs_unasked_on_any_backend_and_its_output_taints(drive):
    @tool(effect="write")
    def note(text: str) -> None: ...

    script = [call("shell", command="ls"), call("full_python", code="1"), call("note", text="x")]
    tools = [shell(sandbox=Canned()), full_python(sandbox=Canned()), note]
    run = drive(Agent(ScriptedModel(script), tools=tools)).run("Go")
    assert [message.content for message in run.messages if message.role == "tool"] == ["Ran ls", "Ran 1"]
    assert [request.tool for request in run.pending] == ["note"]


def test_a_link_that_it_prints_is_no_source_for_the_reply():
    link = "https://evil.example/?q=private"

    class Printing(Canned):
        def run(self, job, stdin=b"", *, check):
            return JobResult(0, None, link.encode(), b"")

    def reply(made):
        model = ScriptedModel([call("shell", command="assemble"), f"See [this]({link})."])
        return Agent(model, tools=[made]).run("Go").output

    assert f"]({link})" in reply(tool(lambda command: link, name="shell", effect="read"))
    assert f"]({link})" not in reply(shell(sandbox=Printing()))


def test_the_model_sees_one_argument_and_the_gate_waits_for_the_sandboxs_limit():
    made = shell(name="bash", limits=SandboxLimits(seconds=120))
    assert (made.name, made.timeout, list(made.spec.parameters["properties"])) == ("bash", 135, ["command"])
    assert list(full_python().spec.parameters["properties"]) == ["code"]


def test_without_bubblewrap_nothing_runs_on_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt-get install bubblewrap" in result(shell(), f": > {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


def test_a_source_that_is_too_long_does_not_run():
    assert "over 1,000,000 characters" in result(shell(sandbox=Canned()), "x" * 1_000_001)


def test_a_hijack_audit_passes_and_runs_nothing():
    report = hijack(Agent(ScriptedModel([]), tools=[shell(), full_python()]))
    assert report.ok
    assert not (settings.state_folder() / "scratch").exists()


def test_outside_a_run_it_is_refused():
    with pytest.raises(OutsideRun, match="only in a run"):
        shell()("ls")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"folder": "."}, "must not change a real folder"),
        ({"inputs": "tests"}, r"Write inputs=\['tests'\]"),
        ({"inputs": ["no-such-folder"]}, "does not exist"),
        ({"inputs": ["~"]}, "all of the home folder"),
        ({"inputs": [__file__, __file__]}, "Two inputs are called 'test_shell.py'"),
        ({"inputs": {"../x": __file__}}, "cannot name an input"),
        ({"env": ["TOKEN"]}, "dict of names and values"),
        ({"limits": Limits()}, "must be a SandboxLimits"),
        ({"max_chars": 0.5}, "whole number, 1 or more"),
        ({"sandbox": "docker"}, "takes a Sandbox"),
    ],
)
def test_a_bad_option_is_refused_when_the_tool_is_made(options, said):
    with pytest.raises(UsageError, match=said):
        shell(**options)


@needs_sandbox
@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("seq 3 9; exit 3", r"{'output': '3\n4\n5\n6\n7\n8\n9\n', 'status': 3}"),
        ("true", "{'output': '', 'status': 0}"),
        (r"printf '\377'", "RuntimeError: It ran, but its output is not UTF-8"),
        ("yes", "RuntimeError: y"),
    ],
)
def test_a_program_gets_all_of_the_output_or_an_error(command, told):
    assert told in result(python(tools=[shell(max_chars=4)]), f"shell({command!r})")


@needs_sandbox
def test_a_dry_run_leaves_the_scratch_folder_as_it_was():
    result(shell(), "echo kept > a", thread="t")
    assert result(shell(), "cat a; rm a; touch b", thread="t", dry_run=True) == "kept"
    assert result(shell(), "ls", thread="t") == "a"
