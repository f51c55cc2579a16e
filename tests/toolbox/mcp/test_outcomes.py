"""An action is known not to have run only on evidence. Without that, its outcome is unknown."""

import asyncio
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lockgate import Limits
from lockgate.core.errors import ToolError
from lockgate.toolbox.mcp import close_extensions, extension, transports

from support.extensions import accept, add, agent_for

TOOLS = {"note": {"name": "note", "inputSchema": {"type": "object"}}}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "n", "version": "1"}}
RESULTS = {"initialize": HELLO, "tools/list": {"tools": [*TOOLS.values()]}}
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
ON_A_PIPE = f"""
import json, sys
for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        reply = asked.get("params", {{}}).get("arguments") or {{"error": {{"code": -32601, "message": "No."}}}}
        if result := {RESULTS}.get(asked["method"]):
            reply = {{"result": result}}
        print(json.dumps({{"jsonrpc": "2.0", "id": asked["id"], **reply}}), flush=True)
"""


class Handler(BaseHTTPRequestHandler):
    """Answers each call with the next of its server's `replies`, as no SDK would. With None, it hangs up."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.is_awake.wait()
        if asked["method"] == "tools/call":
            reply = self.server.replies.pop(0)
        elif result := RESULTS.get(asked["method"]):
            reply = 200, JSON, message(result=result)
        else:
            reply = 400 if "id" in asked else 202, {}, ""
        if reply:
            status, headers, body = reply
            data = body.replace('"ID"', json.dumps(asked.get("id"))).encode()
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(gzip.compress(data) if "content-encoding" in headers else data)

    def log_message(self, *args):
        pass


def message(**fields):
    return json.dumps({"jsonrpc": "2.0", "id": "ID", **fields})


def error(code=-32602, text="No such note.", **fields):
    return message(error={"code": code, "message": text}, **fields)


@pytest.fixture
def raw():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.is_awake, server.handle_error = [], threading.Event(), lambda *args: None
        server.is_awake.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        add("notes", f"http://127.0.0.1:{server.server_port}/mcp", tools=TOOLS)
        accept(note="write")
        yield server
        server.is_awake.set()
        close_extensions()
        server.shutdown()


@pytest.fixture
def piped(tmp_path):
    """A stdio server whose reply to a call is the call's arguments."""
    (tmp_path / "server.py").write_text(ON_A_PIPE)
    add("notes", tmp_path / "server.py", tools=TOOLS)
    accept(note="write")
    yield
    close_extensions()


def outcome(**arguments):
    run = agent_for("note", **arguments).run("Go")
    return run.pending[0].kind if run.pending else run.output


REDIRECT = (307, {"location": "/mcp/"}, "")
NO_ANSWER = {
    "a hang-up": [None],
    "a hang-up after a redirect": [REDIRECT, None],
    "202": [(202, {}, "")],
    "303": [(303, {"location": "/done"}, "")],
    "408": [(408, {}, "")],
    "a page": [(200, {"content-type": "text/html"}, "<p>Done</p>")],
    "half of the JSON": [(200, JSON, message(result={})[:20])],
    "no tool's result": [(200, JSON, message(result={"content": 5}))],
    "a stream that ends early": [(200, EVENTS, ": working\n\n")],
    "a gateway's JSON-RPC error": [(504, JSON, error())],
    "a relayed timeout": [(200, JSON, error(-32001, "Request timed out"))],
    "a relayed hang-up": [(200, EVENTS, f"data: {error(-32000, 'MCP error -32000: Connection closed')}\n\n")],
}


@pytest.mark.parametrize("case", NO_ANSWER)
def test_a_write_with_no_answer_of_the_servers_own_is_unknown_and_is_sent_once(raw, case):
    raw.replies += [*NO_ANSWER[case], spare := (200, JSON, error())]
    assert (outcome(), raw.replies) == ("unknown_outcome", [spare])


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ([(200, JSON, error())], "No such note."),
        ([(200, JSON | {"content-encoding": "gzip"}, error())], "No such note."),
        ([(200, EVENTS, f"data: {error(-32000)}\n\n")], "No such note."),
        ([(400, JSON, error(-32001, id=None))], "No such note."),
        ([REDIRECT, (200, JSON, error())], "No such note."),
        ([(429, {}, "")], "The extension notes refused the call, with HTTP status 429."),
    ],
)
def test_a_servers_own_error_or_refusal_is_a_plain_failure(raw, replies, said):
    raw.replies += replies
    assert outcome() == said


@pytest.mark.sandbox
def test_over_stdio_too_only_a_servers_own_error_is_a_plain_failure(piped):
    assert outcome(error={"code": -32000, "message": "No such note."}) == "No such note."
    assert outcome(error={"code": -32000, "message": "Connection closed"}) == "unknown_outcome"
    assert outcome(error={"code": -32001, "message": "Request timed out"}) == "unknown_outcome"
    assert outcome(result={"content": 5}) == "unknown_outcome"


@pytest.mark.parametrize("bound", ["the tool's", "the run's"])
def test_a_server_that_hangs_before_the_call_is_sent_is_a_plain_failure(raw, bound):
    raw.replies.append((200, JSON, error()))
    assert outcome() == "No such note."  # The first call imports the SDK, which would eat into the timeout.
    close_extensions()
    raw.is_awake.clear()
    options, limits = ({"timeout": 1.5}, None) if bound == "the tool's" else ({}, Limits(tool_timeout=1.5))
    run = agent_for("note", tools=extension("notes", **options)).run("Go", limits=limits)
    assert run.output == "The extension notes is not available: it did not list its tools in time."


@pytest.mark.sandbox
def test_arguments_that_cannot_be_sent_fail_alone(piped):
    [note], fine = extension("notes"), {"content": [{"type": "text", "text": "Fine."}]}
    for value, fault in (("\ud83d", "half of a surrogate pair"), (float("nan"), "a value that JSON cannot carry")):
        with pytest.raises(ToolError, match=f"{fault}.*was not sent"):
            asyncio.run(note(text=value))
        assert asyncio.run(note(result=fine)) == "Fine."


def test_a_models_lone_surrogate_is_a_plain_failure(raw):
    assert "half of a surrogate pair, so the call was not sent" in outcome(text="\ud83d")


@pytest.mark.sandbox
def test_a_pipe_whose_writer_fails_ends_the_call_at_once(piped, monkeypatch):
    async def broken(client, stdin):
        await client.receive()
        raise ValueError

    monkeypatch.setattr(transports, "_send", broken)
    assert outcome() == "The extension notes is not available: Lockgate's line to it broke (ValueError)."
