"""Real processes for tests, forked from a warm interpreter so that each starts in milliseconds."""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

PATIENCE = 120


@cache
def forks():
    """The multiprocessing context. Its processes can run functions from `support`, but not from a test's file."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.warm"])
    # The server does not inherit `sys.path`.
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with patch.dict(os.environ, PYTHONPATH=path):
        multiprocessing.forkserver.ensure_running()
    return context


class Child:
    """Runs `function(parent, *args)` in a new process with this one's environment. `parent` is a pipe to here."""

    def __init__(self, function, *args):
        self._pipe, theirs = forks().Pipe()
        self._process = forks().Process(target=_main, args=(dict(os.environ), theirs, function, args), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()

    def send(self, message=None):
        self._pipe.send(message)

    def receive(self):
        """The child's next message. Its last is what its function returned, or the error that it raised."""
        assert self._pipe.poll(PATIENCE), "the child said nothing"
        return self._pipe.recv()

    def signal(self, number):
        os.kill(self._process.pid, number)

    def exit_code(self):
        self._process.join(PATIENCE)
        return self._process.exitcode


class Command:
    """`lockgate` with these arguments, as far as tests use a `Popen`. All that it prints goes to the file `log`."""

    def __init__(self, args, env, cwd, log):
        self._process = forks().Process(target=_command, args=(args, env, cwd, log))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the command did not end"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


@contextmanager
def racing(function, *arguments):
    """One child for each tuple of arguments. All are let go at once, when each has called `get_set`."""
    children = []
    try:
        children += (Child(function, *args) for args in arguments)
        assert [child.receive() for child in children] == ["set"] * len(children)
        for child in children:
            child.send("go")
        yield children
    finally:
        for child in children:
            child.__exit__()


def get_set(parent):
    """In a child of `racing`: wait for the others."""
    parent.send("set")
    parent.recv()


def redirect(stdin, stdout, stderr):
    """In a child: have the three streams read and append to these files, also for the programs that it starts."""
    streams = [("stdin", stdin, "r"), ("stdout", stdout, "a"), ("stderr", stderr, "a")]
    for descriptor, (name, path, mode) in enumerate(streams):
        with open(path, mode) as file:
            os.dup2(file.fileno(), descriptor)
        setattr(sys, name, os.fdopen(descriptor, mode, buffering=1, encoding="utf-8", closefd=False))


def _take_on(environment):
    os.environ.clear()
    os.environ.update(environment)


def _command(args, environment, folder, log):
    from lockgate.cli import main

    _take_on(environment)
    os.chdir(folder)
    sys.argv = ["lockgate", *args]
    redirect(os.devnull, log, log)
    sys.exit(main(args))


def _main(environment, parent, function, args):
    _take_on(environment)
    try:
        outcome = function(parent, *args)
    except Exception as error:
        outcome = error
    parent.send(outcome)
