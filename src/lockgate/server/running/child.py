"""The program of a worker process. Its supervisor starts it, and gives it the project on standard input."""

from __future__ import annotations

import json
import logging
import os
import select
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from lockgate.core import collector
from lockgate.core.errors import LockgateError
from lockgate.journal.journal import default_journal
from lockgate.server import logs
from lockgate.server.project import Project
from lockgate.server.running.line import ALIVE, RETIRING, Line
from lockgate.server.running.worker import Worker
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

_BEAT_SECONDS = 0.5


def main() -> NoReturn:
    """Work until told to end, or until the supervisor is gone."""
    collector.starting()
    logs.to_stderr()
    line, parent = Line(socket.socket(fileno=int(sys.argv[1]))), int(sys.argv[2])
    line.socket.set_inheritable(False)
    try:
        site = Site(default_journal(), Project(**json.load(sys.stdin)), ServerSettings.from_environment())
    except LockgateError as error:
        logging.getLogger("lockgate.server").error("A worker cannot start. %s", error)
        sys.exit(1)
    collector.started()
    worker = Worker(site, lambda: line.say(RETIRING))
    site.bell.relays.append(line.say)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=worker.close).start())
    threading.Thread(target=_keep_in_touch, args=(line, parent, site, worker), daemon=True).start()
    worker.work()
    sys.stdout.flush()
    os._exit(0)  # The usual exit would wait for code that will not stop.


def _keep_in_touch(line: Line, parent: int, site: Site, worker: Worker) -> None:
    beat = 0.0
    while os.getppid() == parent:
        if time.monotonic() > beat:
            line.say(ALIVE)
            beat = time.monotonic() + _BEAT_SECONDS
        select.select([line.socket], [], [], _BEAT_SECONDS)
        for topic in line.heard():
            site.bell.hear(topic)
    worker.close()


if __name__ == "__main__":
    main()
