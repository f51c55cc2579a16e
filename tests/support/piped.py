"""Runs a `lockgate` command that talks over stdio, as a fork of the warm interpreter behind two named pipes."""

import os
import sys
import tempfile
from contextlib import contextmanager

from lockgate.cli import main

from support.processes import Child


@contextmanager
def piped(args, folder):
    """Gives a command line whose stdin and stdout are those of `lockgate ARGS`, for a library to start."""
    with tempfile.TemporaryDirectory() as place:
        for pipe in (pipes := [f"{place}/in", f"{place}/out"]):
            os.mkfifo(pipe)
        with Child(_run, args, folder, *pipes):
            yield ["sh", "-c", 'cat <"$2" & exec cat >"$1"', "sh", *pipes]


def _run(parent, args, folder, stdin, stdout):
    os.chdir(folder)
    for descriptor, (path, flags) in enumerate([(stdin, os.O_RDONLY), (stdout, os.O_WRONLY)]):
        os.dup2(opened := os.open(path, flags), descriptor)
        os.close(opened)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    return main(args)
