"""A witness on another machine, reached over HTTP."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any

from lockgate.core.settings_file import TOKEN_VARIABLE, checked_url
from lockgate.journal.witness import Head, Witness

if TYPE_CHECKING:
    import httpx2


class HttpWitness(Witness):
    """A witness on another machine, which exposes even a rewrite by someone who has the master key.

    It sends each head as JSON in a `POST` to `url`, and reads a JSON list of them from `GET url?journal=&slot=`.
    `token` is sent as a bearer token. Left out, it is `LOCKGATE_WITNESS_TOKEN`.
    """

    def __init__(self, url: str, *, token: str | None = None, timeout: float = 5) -> None:
        self._url, self._token, self._timeout = checked_url(url), token, timeout
        self._lock = threading.Lock()
        self._client: httpx2.Client | None = None
        self._process = os.getpid()

    def __str__(self) -> str:
        return self._url

    def put(self, head: Head) -> None:
        self._send("POST", json=head.as_dict())

    def heads(self, journal: str, slot: str | None = None) -> list[Head]:
        found = self._send("GET", params={"journal": journal} | ({"slot": slot} if slot else {})).json()
        if not isinstance(found, list):
            raise ValueError("its answer is not a list of heads")
        return [Head.from_dict(fields) for fields in found]

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _send(self, method: str, **request: Any) -> httpx2.Response:
        token = (self._token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not (token.isascii() and token.isprintable()):  # The client's own error would repeat the token.
            raise ValueError("its token holds a character that no header can")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = self._connect().request(method, self._url, headers=headers, **request)
        if not response.is_success:
            raise ConnectionError(f"it answered with HTTP status {response.status_code}")
        return response

    def _connect(self) -> httpx2.Client:
        import httpx2

        with self._lock:
            if self._client is None or self._process != os.getpid():  # A fork must not share its parent's sockets.
                # Plain HTTP is only for this machine, and so must not be sent through a proxy.
                self._client = httpx2.Client(timeout=self._timeout, trust_env=self._url.startswith("https"))
                self._process = os.getpid()
            return self._client
