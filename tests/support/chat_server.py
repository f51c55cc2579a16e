"""A Chat Completions server on the loopback interface, which plays a script and records requests.

    with ChatServer(Reply(calls=[tool_call("add", a=1, b=2)]), "It is 3.") as server:
        model = OpenAIChat("any", base_url=server.url)

A `Reply`, or a string, is sent plain or streamed as the request asks. `Events` and `Raw` are sent as given.
"""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, Literal, Self, TypeAlias

DONE = "[DONE]"

_call_numbers = count(1)


def tool_call(name: str, /, **args: Any) -> dict[str, Any]:
    """A tool call as the protocol spells it, with an id of its own."""
    function = {"name": name, "arguments": json.dumps(args)}
    return {"id": f"scripted_{next(_call_numbers)}", "type": "function", "function": function}


def chunk(finish_reason: str | None = None, **delta: Any) -> dict[str, Any]:
    """One event of a stream."""
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


@dataclass(frozen=True)
class Received:
    """A request. Header names are in lower case."""

    path: str
    headers: dict[str, str]
    body: dict[str, Any]


@dataclass(frozen=True)
class Raw:
    """An HTTP response. A body that is not a string is sent as JSON."""

    body: Any
    status: int = 200
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Events:
    """A stream. An event is JSON, its data as a string, or bytes to send as they are.

    Afterwards the server ends the response, drops the connection, or waits for the client to leave.
    """

    events: Sequence[Any]
    then: Literal["end", "drop", "hang"] = "end"


@dataclass(frozen=True)
class Reply:
    """An assistant's message. `fields` are added to it. Streamed, strings come four characters at a time."""

    text: str | None = None
    calls: Sequence[Mapping[str, Any]] = ()
    finish_reason: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    usage: Mapping[str, Any] | None = field(default_factory=lambda: {"prompt_tokens": 10, "completion_tokens": 5})

    def render(self, request: Mapping[str, Any]) -> Raw | Events:
        """This reply in the form that the request asks for."""
        finish = self.finish_reason or ("tool_calls" if self.calls else "stop")
        summary = {"model": request["model"], "usage": self.usage}
        if request.get("stream"):
            usage = [{"choices": [], **summary}] if request.get("stream_options") else []
            return Events([chunk(role="assistant"), *self._chunks(), chunk(finish), *usage, DONE])
        message = {"role": "assistant", "content": self.text, "tool_calls": self.calls or None, **self.fields}
        return Raw({"choices": [{"index": 0, "message": message, "finish_reason": finish}], **summary})

    def _chunks(self) -> Iterator[dict[str, Any]]:
        for name, value in {**self.fields, "content": self.text}.items():
            yield from (chunk(**{name: piece}) for piece in _pieces(value))
        for index, call in enumerate(self.calls):
            opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            yield chunk(tool_calls=[opening])
            for piece in _pieces(call["function"]["arguments"]):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])


def _pieces(value: Any) -> list[Any]:
    return [value[i : i + 4] for i in range(0, len(value), 4)] if isinstance(value, str) else [value]


Answer: TypeAlias = str | Reply | Events | Raw
Step: TypeAlias = Answer | Callable[[dict[str, Any]], Answer]


class ChatServer:
    """Answers each request with the next step of `script`, and then with `default`.

    A step may be a function of the request's body. With no step left, the answer is an HTTP 400.
    `client_left` is set when a client closes a stream that was left hanging.
    """

    def __init__(self, *script: Step, default: Step | None = None) -> None:
        self.script = deque(script)
        self.default = default
        self.requests: list[Received] = []
        self.client_left = threading.Event()

    def __enter__(self) -> Self:
        self._http = _Server(self)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.01,))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    def queue(self, *steps: Step) -> None:
        """Add steps to the end of the script."""
        self.script.extend(steps)

    def _answer(self, request: Received) -> Raw | Events:
        self.requests.append(request)
        if request.path.partition("?")[0] != "/v1/chat/completions":
            return Raw("404 page not found", 404, "text/plain")
        try:
            step = self.script.popleft()
        except IndexError:
            step = self.default
        if step is None:
            return Raw({"error": {"message": "The script has no reply left."}}, 400)
        answer = step(request.body) if callable(step) else step
        answer = Reply(answer) if isinstance(answer, str) else answer
        return answer.render(request.body) if isinstance(answer, Reply) else answer


class _Server(ThreadingHTTPServer):
    daemon_threads = False
    request_queue_size = 128

    def __init__(self, chat: ChatServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.chat = chat
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 30
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.chat._answer(Received(self.path, headers, body))
        if isinstance(answer, Raw):
            self._send_raw(answer)
        else:
            self._send_events(answer)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep test output clean."""

    def _start(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        # The SDK obeys Retry-After-Ms, so tests of retries do not wait.
        for name, value in {"Connection": "close", "Retry-After-Ms": "1", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_raw(self, raw: Raw) -> None:
        data = _encode(raw.body)
        self._start(raw.status, {"Content-Type": raw.content_type, "Content-Length": str(len(data)), **raw.headers})
        self.wfile.write(data)

    def _send_events(self, stream: Events) -> None:
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in stream.events:
            data = event if isinstance(event, bytes) else b"data: %s\n\n" % _encode(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if stream.then == "end":
            self.wfile.write(b"0\r\n\r\n")
        elif stream.then == "hang":
            self._wait_for_client()

    def _wait_for_client(self) -> None:
        self.connection.settimeout(0.01)
        while not self.server.closing.is_set():
            with suppress(TimeoutError):
                with suppress(ConnectionError):
                    self.connection.recv(1)
                self.server.chat.client_left.set()
                return


def _encode(value: Any) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value)).encode()
