"""Runs code in a real sandbox, and tells from outside when all of its processes have gone."""

import fcntl
import os
import sys
import time
from textwrap import dedent

from lockgate.isolation.sandbox import Bubblewrap, Job, SandboxLimits

PATIENCE = 120

HOLD = "exec 9>>lock; flock 9; "
"""Begins a script. Every process that it starts inherits the lock, so `is_locked` says whether any is left."""

LINGER = HOLD + f"(setsid sleep {PATIENCE * 2} >/dev/null 2>&1 &); echo ready | tee ready; sleep {PATIENCE * 2}"


def bash_job(script, *, limits=None, **options):
    return Job(["bash", "-c", script], limits=SandboxLimits(**limits or {}), **options)


def bash(script, stdin=b"", **options):
    return Bubblewrap().run(bash_job(script, **options), stdin)


def python(code, **options):
    """It holds the lock as `HOLD` does."""
    files = {"/run/test.py": dedent(code).encode()}
    return bash(f"{HOLD} exec {sys.executable} -u /run/test.py", files=files, **options)


def printed(finished):
    """The output of a job that went well."""
    assert (finished.status, finished.limit, finished.stderr) == (0, None, b"")
    return finished.stdout.decode().strip()


def wait_for(path):
    deadline = time.monotonic() + PATIENCE
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_until_free(lock):
    """`LINGER` outlasts this wait, so it ends only if the processes were killed."""
    deadline = time.monotonic() + PATIENCE
    with open(lock) as file:
        while True:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                assert time.monotonic() < deadline
                time.sleep(0.01)


def linger_with_a_fork(parent, folder):
    """In a child process: start a job, and a fork that holds every descriptor for as long as the test does."""
    process = Bubblewrap().start(bash_job(LINGER, folder=folder, limits={"seconds": None}))
    process.stdout.readline()
    if os.fork():
        parent.send("ready")
    try:
        parent.recv()
    finally:
        os._exit(0)


def call_shell(_, thread, command):
    """In a child process: one call of the shell, in a thread."""
    from lockgate import Agent
    from lockgate.testing import ScriptedModel, call
    from lockgate.toolbox.shell import shell

    model = ScriptedModel(lambda messages: "Done." if messages[-1].role == "tool" else call("shell", command=command))
    return Agent(model, tools=[shell()]).run("Go", thread=thread).messages[-2].content
