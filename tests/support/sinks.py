"""A loopback server that stands for a remote witness or an OTLP collector, and what other processes do to a journal."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from lockgate import Journal

from support.processes import get_set
from support.stored import mailer


class Sink:
    """Keeps every body that is posted. A GET gives those that, as JSON, match its query."""

    def __init__(self):
        self.posts, self.status, self.answer = [], 200, None
        sink = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if sink.status == 200:
                    sink.posts.append((self.path, self.headers, body))
                self.reply(b"")

            def do_GET(self):
                query = dict(parse_qsl(urlsplit(self.path).query))
                heads = [json.loads(body) for _, _, body in sink.posts]
                self.reply(sink.answer or json.dumps([h for h in heads if query.items() <= h.items()]).encode())

            def reply(self, body):
                self.send_response(sink.status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def note_and_run(parent, url, name, times):
    get_set(parent)
    with Journal(url) as journal:
        for number in range(times):
            journal.note("counted", by=name, number=number)
            mailer(journal).run("Go", thread=f"t{number}", user=name)


def rotate(parent, url):
    with Journal(url) as journal:
        get_set(parent)
        journal.rotate_key()


def rotate_until(parent, url, fatal):
    """Rotate the key, and die at the SQL statement or file sync numbered `fatal`."""
    count, sync = 0, os.fsync

    def tick(*_):
        nonlocal count
        count += 1
        if count == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    with Journal(url) as journal:
        journal._database._connection.set_trace_callback(tick)
        os.fsync = lambda descriptor: (tick(), sync(descriptor))
        journal.rotate_key()
        journal._database._connection.set_trace_callback(None)
