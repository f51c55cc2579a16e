"""Servers and workers on one Postgres database, each as if on a machine of its own."""

import secrets
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from support import postgres
from support.serving import TARGETS, until

ORDERS = f"{Path(__file__).with_name('fleet_app.py')}:orders"
STEPS = ["reserve", "charge", "ship"]


class Held(NamedTuple):
    pid: int
    spot: str
    order: str


class Fleet:
    """`url` is how the programs reach the database, if that is not as the place does."""

    def __init__(self, place, url=None, **settings):
        self.place, self._settings = place, {"journal": url or place.url, **settings}
        self.servers, self.crew = [], []

    def up(self, servers, workers):
        """Start them all at once, and wait until they serve and take runs."""
        self.servers = [self._start("serve", "--port", 0, "--workers", 0) for _ in range(servers)]
        for program in self.servers + [self.add_worker() for _ in range(workers)]:
            program.wait_until_up()
        self.place.server = self.servers[0]
        until(lambda: len(self.query("SELECT id FROM procrastinate_workers")) >= workers, "the workers' start")

    def add_worker(self):
        self.crew.append(worker := self._start("worker"))
        return worker

    def lose(self, worker):
        """Its machine dies, and another is started."""
        worker.kill()
        self.crew.remove(worker)
        self.add_worker()

    def owner_of(self, pid):
        """The `lockgate worker` that started a process."""
        return next(worker for worker in self.crew if pid in worker.workers())

    def query(self, statement):
        return postgres.query(self.place.url, statement)

    def held(self, gate):
        """The runs of `orders` that have reached a gate."""
        return [Held(int(pid), *rest) for pid, *rest in map(str.split, self.place.lines(f"{gate.name}.held"))]

    def effects(self, order):
        return [step for whose, step in map(str.split, self.place.lines("effects")) if whose == order]

    def skip_leases(self):
        """As if a minute had passed in which no lease was renewed."""
        self.query("UPDATE lockgate_threads SET expires = expires - 60 WHERE holder IS NOT NULL")
        self.query("UPDATE lockgate_runs SET updated = updated - 60 WHERE status = 'running'")

    @contextmanager
    def starting_line(self, count):
        """No transaction begins until the block is over and this many are waiting. Then they race."""
        import psycopg

        waiting = """SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
                     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        with psycopg.connect(self.place.url, autocommit=True) as connection:
            connection.execute(f"SELECT pg_advisory_lock({int.from_bytes(b'lockgate')})")
            yield
            until(lambda: len(self.query(waiting)) >= count, "the line-up")

    def _start(self, command, *args):
        home = self.place.folder / f"machine-{secrets.token_hex(4)}"
        return self.place.start(command, ORDERS, *TARGETS, *args, home=home, **self._settings)


def freeze(program):
    """Stop a program and all that it started, as when its machine is suspended. Gives what wakes them."""
    tree = [parent := psutil.Process(program.process.pid), *parent.children(recursive=True)]
    for process in tree:
        process.send_signal(signal.SIGSTOP)
    return lambda: [process.send_signal(signal.SIGCONT) for process in reversed(tree)]
