"""A loopback proxy in front of a test's server, which notes requests and breaks the connections that it is told to."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx2

from lockgate.isolation.http.transport import trust_store

_PASSED = ("content-type", "content-location", "location", "retry-after")


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: object


class Relay:
    """If it `is_plain`, it hides what only Lockgate's server knows, as LangGraph's would ignore it."""

    def __init__(self, target):
        self.target, self.seen, self.is_plain, self._faults = target, [], False, []

    def cut(self, method, ending, after=None, times=1):
        """Pass a request on, and break off: before the status, or `after` so many events."""
        self._faults += [(method, ending, ("cut", after))] * times

    def answer(self, method, ending, status, body=b"", times=1, **headers):
        """Answer a request without passing it on."""
        self._faults += [(method, ending, ("answer", status, body, headers))] * times

    def starts(self):
        return [one for one in self.seen if one.method == "POST" and "assistant_id" in (one.body or ())]

    def serve(self, handler):
        content = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in handler.headers.items() if name.lower() != "host"}
        path = handler.path.partition("?")[0]
        self.seen.append(Seen(handler.command, path, dict(headers), json.loads(content or "null")))
        fault = next((one for one in self._faults if one[0] == handler.command and path.endswith(one[1])), None)
        if fault:
            self._faults.remove(fault)
        kind, *how = fault[2] if fault else ("pass",)
        if kind == "answer":
            return _reply(handler, how[0], how[2], [how[1]])
        if self.is_plain:
            headers.pop("idempotency-key", None)
        url = self.target + handler.path
        with self.http.stream(handler.command, url, headers=headers, content=content) as reply:
            passed = {name: value for name, value in reply.headers.items() if name in _PASSED}
            if kind == "pass":
                return _reply(handler, reply.status_code, passed, reply.iter_bytes())
            if how[0] is not None:
                _reply(handler, reply.status_code, passed, _events(reply, how[0]), ends=False)
            return handler.connection.shutdown(socket.SHUT_RDWR)


def _events(reply, count):
    lines = reply.iter_lines()
    while count:
        yield (line := next(lines)).encode() + b"\n"
        count -= not line


def _reply(handler, status, headers, chunks, ends=True):
    handler.send_response(status)
    for name, value in (headers | {"Transfer-Encoding": "chunked", "Connection": "close"}).items():
        handler.send_header(name.replace("_", "-"), value)
    handler.end_headers()
    for chunk in filter(None, chunks):
        handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
    if ends and status != 204:
        handler.wfile.write(b"0\r\n\r\n")


@contextmanager
def relay_to(target):
    relay = Relay(target)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.close_connection = True
            with suppress(OSError, httpx2.TransportError):  # The client has left, or the test is over.
                relay.serve(self)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    relay.http = httpx2.Client(timeout=120, verify=trust_store())  # Loading certificates anew would outlast the test.
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, relay.http:
        relay.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()
