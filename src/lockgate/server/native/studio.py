"""Serves the studio, which is the same few files for everyone and holds no data."""

from __future__ import annotations

import gzip
import os
import secrets
from functools import lru_cache
from pathlib import Path

from starlette.responses import HTMLResponse, Response

from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import NotFound

routes = router("the studio")

_BUILT = Path(__file__).parents[1] / "studio"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
_NONCE = "STYLE_NONCE"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; connect-src 'self'; font-src 'self'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_UNBUILT = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Lockgate</title><h1>Lockgate</h1>
<p>The server is running, but this installation has no studio, since it was made without Node.js.
<p>To build it, install Node.js 20.19 or later, and install Lockgate again with
<code>pip install --force-reinstall --no-deps</code>. In a clone, run <code>npm ci &amp;&amp; npm run build</code> in
<code>studio/</code>. Then reload this page.
<p>Everything else works. The routes are listed in <a href="openapi.json">openapi.json</a>.</html>"""


@routes.get("/", response_class=HTMLResponse)
def home() -> Response:
    """The studio. The libraries in it that add styles are given a nonce; no script is."""
    index, nonce = _folder() / "index.html", secrets.token_urlsafe(16)
    page = index.read_text(encoding="utf-8").replace(_NONCE, nonce) if index.is_file() else _UNBUILT
    return HTMLResponse(
        page, headers={"Content-Security-Policy": _POLICY.format(nonce), "Referrer-Policy": "no-referrer"}
    )


@routes.get("/studio/{name}", response_class=Response)
def studio_file(visit: Visit, name: str) -> Response:
    """One of the studio's files. Its name holds a hash of it, so a browser may keep it."""
    folder = _folder() / "studio"
    known = {path.name: path for path in folder.glob("*") if path.suffix in _TYPES and path.is_file()}
    if (path := known.get(name)) is None:
        raise NotFound("The studio has no such file. Reload the page, since the server may have been upgraded.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in visit.request.headers.get("accept-encoding", ""):
        return Response(_zipped(path), 200, headers | {"Content-Encoding": "gzip"}, _TYPES[path.suffix])
    return Response(path.read_bytes(), 200, headers, _TYPES[path.suffix])


def _folder() -> Path:
    return Path(os.environ.get("LOCKGATE_STUDIO") or _BUILT)


@lru_cache(maxsize=256)
def _zipped(path: Path) -> bytes:
    return gzip.compress(path.read_bytes())
