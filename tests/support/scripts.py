"""Runs `python SCRIPT` or `python -m MODULE` in a warm process, whose web is only the sites that the test started."""

import os
import runpy
import socket
import sys
import traceback

from lockgate.isolation.http import guard, transport

from support.internet import Internet
from support.processes import redirect


def run_python(parent, folder, args, log, ports):
    """In a child: both streams go to `log`, and `ports` has the loopback port for each host. Gives the exit code."""
    os.chdir(folder)
    redirect(os.devnull, log, log)
    _confine(ports)
    try:
        if args[0] == "-m":
            sys.argv, sys.path[:0] = args[1:], [os.getcwd()]
            runpy.run_module(args[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv, sys.path[:0] = args, [os.path.dirname(os.path.abspath(args[0]))]
            runpy.run_path(args[0], run_name="__main__")
    except SystemExit as end:
        if not isinstance(end.code, str):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return os.EX_SOFTWARE  # Python's own 1 would pass for a failure that the page shows.
    return 0


def _confine(ports):
    pinned = transport._pinned

    async def resolve(host, port):
        if host not in ports:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [Internet.PUBLIC]

    def to_loopback(request, address):
        aimed = pinned(request, "127.0.0.1")
        aimed.url = aimed.url.copy_with(scheme="http", port=ports[request.url.host])
        return aimed

    guard.resolve, transport._pinned = resolve, to_loopback
