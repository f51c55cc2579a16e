"""A real Postgres server and a real PgBouncer, in a temporary folder and reached only by sockets there."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

PASSWORD = "s3cret/Pa55@word"

_POOLER = """
[databases]
* = host={folder}
[pgbouncer]
listen_port = {port}
unix_socket_dir = {folder}
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
server_login_retry = 0.1
query_wait_timeout = {wait}
"""


class Server:
    def __init__(self, folder, programs):
        self.folder, self._programs, self._numbers = folder, programs, count()

    def url(self, database):
        return f"postgresql://app:{quote(PASSWORD, safe='')}@/{database}?host={quote(str(self.folder), safe='')}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def new_role(self, url):
        """A role with no rights, and its URL for the database of `url`."""
        role = f"role{next(self._numbers)}"
        query(url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        return role, url.replace("//app:", f"//{role}:")

    def start(self):
        self.run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-c listen_addresses= -c fsync=off -k '{self.folder}'")

    def stop(self, mode):
        """`fast` tells the clients and shuts down cleanly. `immediate` is a crash, from which `start` recovers."""
        self.run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def stopped(self, mode="fast"):
        """The server is down within the block, and after it is back at the same address with the same data."""
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def restart(self, mode="fast"):
        with self.stopped(mode):
            pass

    @contextmanager
    def pooler(self, url, size=3, wait=120):
        """Gives `url` by way of a PgBouncer in transaction mode, which has `size` connections to the server."""
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        assert program, "This test needs PgBouncer. Install it, and put it on the PATH."
        port = 6432 + next(self._numbers)  # It only names the socket.
        (self.folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        settings = self.folder / f"{port}.ini"
        settings.write_text(_POOLER.format(folder=self.folder, port=port, size=size, wait=wait))
        with (
            (log := self.folder / f"{port}.log").open("w") as out,
            subprocess.Popen([program, settings], stdout=out, stderr=out, **_unprivileged()) as process,
        ):
            try:
                while not _listens(self.folder / f".s.PGSQL.{port}"):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.01)
                yield f"{url}&port={port}"
            finally:
                process.kill()

    def run(self, program, *args):
        command = [self._programs / program, "-D", "data", *args]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **_unprivileged())
        assert done.returncode == 0, done.stdout + done.stderr


def query(url, statement):
    """Run one statement as another program would."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def drop_connections(url):
    """End the journals' connections to this database, and wait until they are gone."""
    ours = "datname = current_database() AND application_name = 'lockgate'"
    assert query(url, f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE {ours}")


def has_pgvector(server):
    return bool(query(server.url("postgres"), "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"))


@contextmanager
def running_server(initdb=None):
    initdb = initdb or shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "These tests need Postgres. Install it, and put its initdb on the PATH."
    # Not pytest's folder, which another user cannot enter, and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="lockgate-pg-") as name:
        server = Server(folder := Path(name), Path(initdb).resolve().parent)
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if (who := _unprivileged()) else ():
            os.chown(path, who["user"], who["group"])
        options = ["-U", "app", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        server.run("initdb", *options)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")


@contextmanager
def server_with_pgvector(usual):
    """The usual server if it has pgvector, and else one of the build in the environment's `pgvector` folder."""
    if has_pgvector(usual):
        yield usual
        return
    initdb = Path(sys.prefix, "pgvector", "bin", "initdb")
    assert initdb.exists(), "These tests need pgvector. See docs/contributing.md."
    with running_server(initdb) as server:
        yield server


def _unprivileged():
    """Neither program runs as root."""
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}


def _listens(path):
    with closing(socket.socket(socket.AF_UNIX)) as probe:
        return probe.connect_ex(str(path)) == 0
