"""Real `lockgate serve` and `lockgate worker` processes, on free loopback ports, and their users."""

import os
import re
import secrets
import signal
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import httpx2
import psutil
from langgraph_sdk.client import SyncLangGraphClient

from lockgate import Journal, User
from lockgate.server.access.accounts import Accounts
from lockgate.server.access.roles import SCOPES, permissions_of

from support import served_app
from support.processes import Command

PATIENCE = 120
KEY = "5e" * 32
TARGETS = [f"{served_app.__file__}:{name}" for name in served_app.NAMES]
OPERATOR = User("operator")
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""It trusts nobody. Each client would otherwise load the system's certificates, which costs more than most tests."""


def until(look, what="it"):
    """What `look` gives, once that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"{what} never happened"
        time.sleep(0.02)
    return found


def says(text):
    """An agent's input."""
    return {"messages": [{"role": "user", "content": text}]}


class Program:
    """A running command. `url` is where it serves, if it does. Only a `cold` one starts a new interpreter."""

    def __init__(self, place, args, env, *, cold=False):
        self._log, self.url = place.folder / f"{secrets.token_hex(4)}.log", None
        args, env = [*map(str, args)], place.env | env
        with self._log.open("w") as log:
            if cold:
                command = [sys.executable, "-P", "-m", "lockgate", *args]
                self.process = subprocess.Popen(command, env=env, cwd=place.folder, stdout=log, stderr=log)
            else:
                self.process = Command(args, env, place.folder, self._log)

    @property
    def log(self):
        return self._log.read_text()

    def wait_until_up(self):
        def said():
            assert self.process.poll() is None, self.log
            return re.search(r"Serving .* at (http://[\d.:]+),|Taking runs", self.log)

        if url := until(said, "starting")[1]:
            self.url = url
            until(lambda: said() and self.is_healthy(), "health")
        return self

    def is_healthy(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/health", timeout=PATIENCE, verify=NO_TLS).status_code == 200

    def workers(self):
        return [child.pid for child in psutil.Process(self.process.pid).children()]

    def end(self):
        """As an operator would. Gives the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def kill(self):
        """As a power cut would, with all that it started."""
        with suppress(psutil.NoSuchProcess):
            self.process.send_signal(signal.SIGSTOP)
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()


class Place:
    """A journal, and the folder in which programs on it run. `server` is the one that was started last."""

    def __init__(self, folder, stack, url=None):
        self.folder, self._stack, self.server = Path(folder), stack, None
        self.url = url or f"sqlite:///{self.folder / 'journal.db'}"
        own = {"HOME": self.folder / "home", "JOURNAL": self.url, "KEY": KEY}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("LOCKGATE_")}
        self.env |= {f"LOCKGATE_{name}": str(value) for name, value in own.items()} | {"SERVED_DIR": str(self.folder)}

    def start(self, *args, **settings):
        """Start a command, without waiting for it. `settings` are the server's, by field name."""
        program = Program(self, args, {f"LOCKGATE_{name.upper()}": str(value) for name, value in settings.items()})
        self._stack.callback(program.kill)
        return program

    def serve(self, *args, targets=TARGETS, port=0, **settings):
        self.server = self.start("serve", *targets, "--port", port, *args, **settings).wait_until_up()
        return self.server

    def run(self, *args, input=""):
        """Run a command to its end."""
        command = [sys.executable, "-P", "-m", "lockgate", *map(str, args)]
        return subprocess.run(command, env=self.env, cwd=self.folder, input=input, capture_output=True, text=True)

    @contextmanager
    def journal(self):
        """The journal, under the same settings and witness as the programs have."""
        before = os.environ.get("LOCKGATE_HOME")
        os.environ["LOCKGATE_HOME"] = self.env["LOCKGATE_HOME"]
        try:
            with Journal(self.url, keys=KEY) as journal:
                yield journal
        finally:
            os.environ.pop("LOCKGATE_HOME") if before is None else os.environ.update(LOCKGATE_HOME=before)

    @contextmanager
    def accounts(self):
        with self.journal() as journal:
            yield Accounts(journal)

    def person(self, *roles, tenant="default", scopes=None):
        """A new user, by default a runner. Their key has the usual scopes, those named, or with "all" all it can."""
        user = User(f"user-{secrets.token_hex(4)}", roles or ["runner"], tenant)
        if scopes == "all":
            scopes = permissions_of(user).intersection(SCOPES)
        with self.accounts() as accounts, accounts.together():
            accounts.add(user, by=OPERATOR)
            return Person(self, user, accounts.create_key(user, by=OPERATOR, scopes=scopes)[0])

    def lines(self, name):
        """What the application has written to a file."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def gate(self):
        return Gate(self, f"gate-{secrets.token_hex(4)}")

    def client(self, url=None, **options):
        """An HTTP client of the server, which is closed with the place."""
        client = httpx2.Client(base_url=url or self.server.url, timeout=PATIENCE, verify=NO_TLS, **options)
        return self._stack.enter_context(client)

    def sdk(self, url, headers):
        """The same, as LangGraph's own client."""
        transport = httpx.HTTPTransport(retries=5, verify=NO_TLS)
        client = httpx.Client(base_url=url, headers=headers, transport=transport, timeout=PATIENCE)
        return SyncLangGraphClient(self._stack.enter_context(client))


class Gate:
    """Where the application waits."""

    def __init__(self, place, name):
        self._place, self.name = place, name

    def reached(self, times=1):
        """Wait until it has been reached this often. Gives the process that did so last."""
        until(lambda: len(self._place.lines(f"{self.name}.reached")) >= times, "reaching the gate")
        return int(self._place.lines(f"{self.name}.reached")[-1])

    def open(self):
        (self._place.folder / f"{self.name}.open").touch()


class Person:
    """A user with a key. `sdk` is LangGraph's own client, and `http` a plain one."""

    def __init__(self, place, user, key):
        self._place, self.user, self.id, self.key, self._clients = place, user, user.id, key, {}

    @property
    def sdk(self):
        return self.sdk_at(self._place.server.url)

    def sdk_at(self, url):
        if ("sdk", url) not in self._clients:
            self._clients["sdk", url] = self._place.sdk(url, {"X-Api-Key": self.key})
        return self._clients["sdk", url]

    @property
    def http(self):
        if (url := self._place.server.url) not in self._clients:
            self._clients[url] = self._place.client(headers={"X-Api-Key": self.key})
        return self._clients[url]

    def browser(self):
        """A client that is signed in, and sends its CSRF token."""
        with self._place.accounts() as accounts:
            client = self._place.client(cookies={"lockgate_login": accounts.sign_in(self.user, 3600, "link")})
        client.headers["X-CSRF-Token"] = client.get("/auth/me").json()["csrf_token"]
        return client

    def thread(self, **options):
        return self.sdk.threads.create(**options)["thread_id"]


@contextmanager
def place_at(folder, url=None):
    """A `Place`, whose programs are killed at the end."""
    with ExitStack() as stack:
        yield Place(folder, stack, url)
