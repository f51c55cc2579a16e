"""A real Postgres server, in a temporary folder and reached only by a socket there."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

PASSWORD = "s3cret/Pa55@word"


class Server:
    def __init__(self, folder):
        self.folder, self._numbers = folder, count()

    def url(self, database):
        return f"postgresql://app:{quote(PASSWORD, safe='')}@/{database}?host={quote(str(self.folder), safe='')}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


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


@contextmanager
def running_server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert initdb, "These tests need Postgres. Install it, and put its initdb on the PATH."
    nobody = pwd.getpwnam("nobody")
    who = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
    # Not pytest's folder, which another user cannot enter, and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="lockgate-pg-") as name:
        folder = Path(name)

        def run(program, *args):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *args]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **who)
            assert done.returncode == 0, done.stdout + done.stderr

        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if who else ():
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        run("initdb", "-U", "app", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-c listen_addresses= -c fsync=off -k '{folder}'")
        try:
            yield Server(folder)
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")
