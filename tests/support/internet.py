"""A make-believe internet on loopback: a fake resolver, and sites that record what they are sent."""

import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from lockgate.isolation.http import guard, transport


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes


class Site:
    """`pages` maps paths to HTML, to `(status, headers, body)`, or to a function that answers through the handler."""

    def __init__(self, name, pages, tls=None):
        self.pages, self.received = dict(pages), []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                site.received.append(Received(self.command, self.path, headers, body))
                page = site.pages.get(urlsplit(self.path).path, (404, {}, "Nothing here."))
                if callable(page):
                    return page(self)
                status, headers, body = (200, {"Content-Type": "text/html"}, page) if isinstance(page, str) else page
                body = body.encode() if isinstance(body, str) else body
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                return self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None  # A client that has read enough hangs up.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"{name}:{self.port}"
        self.url = f"http{'s' * bool(tls)}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return [request.path for request in self.received]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Internet:
    """Names resolve by `dns`, and no other way. Whatever address is chosen, only this test's own sites are reached."""

    PUBLIC = "93.184.215.14"

    def __init__(self):
        self.dns, self.lookups, self.dialled, self.sites = {}, [], [], []

    def site(self, name, pages=(), *, internal=False, tls=None):
        self.dns[name] = ["127.0.0.1" if internal else self.PUBLIC]
        self.sites.append(site := Site(name, pages, tls))
        return site

    async def resolve(self, host, port):
        self.lookups.append(host)
        if (found := self.dns.get(host.removesuffix("."))) is None:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return found() if callable(found) else found

    def rerouting(self, pinned):
        def to_loopback(request, address):
            self.dialled.append(address)
            assert request.url.port in [site.port for site in self.sites], f"{request.url} is none of the test's sites"
            return pinned(request, "127.0.0.1")

        return to_loopback


@pytest.fixture
def internet(monkeypatch):
    net = Internet()
    monkeypatch.setattr(guard, "resolve", net.resolve)
    monkeypatch.setattr(transport, "_pinned", net.rerouting(transport._pinned))
    yield net
    for site in net.sites:
        site.close()
