"""Real MCP servers to add as extensions, and ways to watch them."""

import shutil
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from lockgate import Agent
from lockgate.journal.journal import default_journal
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.mcp import approving, entries, extension, permissions, sources

from support import notes_server
from support.processes import PATIENCE
from support.sandbox import is_locked

_listed = {}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.01)


def add(name, *words, program=None, tools=None, **options):
    """Add an extension and approve it. With `tools`, those are recorded and the server is not started."""
    journal, source = default_journal(), sources.parse([str(word) for word in words], program)
    with approving.adding(name, source, permissions.declared(source, **options), journal, journal.user()) as new:
        if tools is None:
            new.inspect()
        else:
            new.entry = new.entry.model_copy(update={"tools": tools, "tools_sha256": entries.digest(tools)})
        new.keep()
    return new.entry


def accept(name="notes", /, **effects):
    approving.accept(name, {tool: entries.Accepted(effect=effect) for tool, effect in effects.items()})


def agent_for(tool, /, *, tools=None, **args):
    """An agent that makes one call of the notes server's, and then repeats its result."""

    def script(messages):
        return messages[-1].content if messages[-1].role == "tool" else call(f"notes_{tool}", **args)

    return Agent(ScriptedModel(script), tools=tools or extension("notes", tools=[tool]))


def result_of(tool, /, user=None, **args):
    """What a model reads when it calls this tool as a `read`."""
    accept(**{tool: "read"})
    return agent_for(tool, **args).run("Go", user=user).output


class Traces:
    """What the notes server has left in its folder."""

    def __init__(self, folder):
        self.data = folder / "data"
        self.data.mkdir()

    @property
    def calls(self):
        file = self.data / "calls"
        return file.read_text().split() if file.exists() else []

    @property
    def started(self):
        return len(list(self.data.glob("*.alive")))

    @property
    def running(self):
        return sum(map(is_locked, self.data.glob("*.alive")))


class Stdio(Traces):
    """The notes server as a local folder."""

    def __init__(self, folder):
        super().__init__(folder)
        self.folder = folder / "notes"
        self.folder.mkdir()
        self.script = Path(shutil.copy(notes_server.__file__, self.folder / "server.py"))

    def add(self, *, env=(), write=(), **options):
        """Its tools are read only once for all tests, since a start takes a second."""
        given = {"env": [f"DATA={self.data}", *env], "write": [self.data, *write], **options}
        entry = add("notes", self.folder, tools=_listed.get("stdio"), **given)
        _listed["stdio"] = entry.tools
        for trace in self.data.glob("*.alive"):
            trace.unlink()
        return entry


class Http(Traces):
    """The notes server on loopback, in this process. A `legacy` one has sessions, as before the 2026 protocol."""

    def __init__(self, folder, *, legacy=False):
        super().__init__(folder)
        self.legacy, self.requests, self.status_for = legacy, [], lambda body: None
        self.mcp = notes_server.build(self.data)
        self._app = self.mcp.streamable_http_app()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        config = uvicorn.Config(self._front, interface="asgi3", log_config=None, ws="none", timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)

    def add(self, **options):
        return add("notes", self.url, **options)

    @property
    def connections(self):
        return len(self._server.server_state.connections)

    @contextmanager
    def serving(self):
        thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        thread.start()
        until(lambda: self._server.started)
        try:
            yield self
        finally:
            self._server.should_exit = True
            thread.join()

    async def _front(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        body = b"".join(message.get("body", b"") for message in messages).decode()
        self.requests.append((scope["method"], body))
        if status := 400 if self.legacy and "server/discover" in body else self.status_for(body):
            await send({"type": "http.response.start", "status": status, "headers": []})
            return await send({"type": "http.response.body", "body": b""})

        async def replay():
            return messages.pop(0) if messages else await receive()

        scope["headers"] = [(k, f"127.0.0.1:{self.port}".encode() if k == b"host" else v) for k, v in scope["headers"]]
        return await self._app(scope, replay, send)
