"""A Hugging Face hub on loopback, with as much of its protocol as the official client uses to download."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

_LARGE = (".safetensors", ".onnx", ".bin")


class HubServer(ThreadingHTTPServer):
    """`swapped` holds bytes to serve in the place of a file's own, and `refusal` a status and an error code."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.heads, self.swapped = {}, {}, {}
        self.requests, self.downloads = [], []
        self.refusal = None

    def publish(self, repository, files, branch="main"):
        """Make a commit, and give its id."""
        files = {name: data if isinstance(data, bytes) else json.dumps(data).encode() for name, data in files.items()}
        commit = hashlib.sha1(repr((repository, files)).encode()).hexdigest()
        self.commits[commit] = files
        self.heads.setdefault(repository, {}).update({branch: commit, commit: commit})
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append(path)
        asked = re.fullmatch(
            r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?()|/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path
        )
        if hub.refusal or not asked:
            return self._refuse(*hub.refusal or (404, ""))
        repository, revision, name = asked.groups()[:3] if asked[1] else asked.groups()[3:]
        if repository not in hub.heads:
            return self._refuse(404, "RepoNotFound")
        if (commit := hub.heads[repository].get(revision or "main")) is None:
            return self._refuse(404, "RevisionNotFound")
        files = hub.commits[commit]
        if not name:
            listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self._send(200, json.dumps(listing).encode())
        if name not in files:
            return self._refuse(404, "EntryNotFound")
        data = files[name]
        digest = hashlib.sha256(data) if name.endswith(_LARGE) else hashlib.sha1(b"blob %d\0%b" % (len(data), data))
        hub.downloads += [name] * (self.command == "GET")
        headers = {"X-Repo-Commit": commit, "ETag": f'"{digest.hexdigest()}"'}
        return self._send(200, hub.swapped.get(name, data), headers)

    do_HEAD = do_GET

    def _refuse(self, status, code):
        self._send(status, b"{}", {"X-Error-Code": code})

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub that models come from, with an empty cache, in a process that has loaded none."""
    with HubServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        # The client read its default address on import. Nothing in a test may go there.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("lockgate.models.embeddings.local._loaded", {})
        monkeypatch.setattr("lockgate.models.local.model._loaded", {})
        yield server
        server.shutdown()
