import re
from contextlib import nullcontext
from types import SimpleNamespace as Stub

import pytest

from lockgate.cli import serve
from lockgate.server import serving
from lockgate.server.project import describe
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

SCRIPT = "console.log('studio');" * 50


@pytest.fixture
def built(tmp_path, monkeypatch):
    (folder := tmp_path / "built" / "studio").mkdir(parents=True)
    (folder.parent / "index.html").write_text('<meta property="csp-nonce" nonce="STYLE_NONCE">')
    (folder / "app-1.js").write_text(SCRIPT)
    for path in (folder / "notes.txt", folder.parent / "outside.js"):
        path.write_text("not to be served")
    (folder / "folder.js").mkdir()
    monkeypatch.setenv("LOCKGATE_STUDIO", str(folder.parent))
    return folder.parent


def test_the_page_has_a_strict_policy_and_a_new_nonce_each_time_and_says_if_it_is_not_built(studios, built):
    anyone = studios().counter.client()

    pages = [anyone.get("/") for _ in range(2)]

    nonces = [re.search(r'nonce="(.+)"', page.text)[1] for page in pages]
    policy = dict(part.split(" ", 1) for part in pages[0].headers["Content-Security-Policy"].split("; "))
    assert nonces[0] != nonces[1]
    assert (policy["script-src"], policy["style-src"]) == ("'self'", f"'self' 'nonce-{nonces[0]}'")
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert (pages[0].headers["Cache-Control"], pages[0].headers["Referrer-Policy"]) == ("no-store", "no-referrer")
    (built / "index.html").unlink()
    assert "npm run build" in anyone.get("/").text


def test_only_the_builds_files_are_served_and_zipped_for_those_who_ask(studios, built):
    anyone = studios().counter.client()

    plain, zipped = (anyone.get("/studio/app-1.js", headers={"Accept-Encoding": how}) for how in ("identity", "gzip"))

    assert plain.text == zipped.text == SCRIPT
    assert [reply.headers.get("Content-Encoding") for reply in (plain, zipped)] == [None, "gzip"]
    assert plain.headers["Content-Type"].startswith("text/javascript")
    assert ("immutable" in plain.headers["Cache-Control"], plain.headers["X-Content-Type-Options"]) == (True, "nosniff")
    names = ["notes.txt", "folder.js", "gone.js", "..%2Foutside.js", "%2E%2E", "*.js", "app-1.js%00"]
    assert {name: anyone.get(f"/studio/{name}").status_code for name in names} == dict.fromkeys(names, 404)


@pytest.mark.parametrize(
    ("is_terminal", "display", "flags", "opens"),
    [(True, ":0", [], True), (True, ":0", ["--no-browser"], False), (True, "", [], False), (False, ":0", [], False)],
)
def test_serve_opens_the_first_link_only_at_a_desktop(journal, monkeypatch, is_terminal, display, flags, opens):
    opened, said, site = [], [], Site(journal, describe(()), ServerSettings())
    monkeypatch.setattr(serving, "_running", lambda *_: nullcontext((site, None)))
    monkeypatch.setattr(serving, "_serve_http", lambda *_: None)
    monkeypatch.setattr(serve, "_browse", opened.append)
    monkeypatch.setattr(serve, "sys", Stub(platform="linux", stderr=Stub(isatty=lambda: is_terminal)))
    monkeypatch.setenv("DISPLAY", display)
    for name in ("WAYLAND_DISPLAY", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)

    serve.serve.main(["--port", "0", *flags], obj=Stub(err=Stub(line=said.append)), standalone_mode=False)

    studio, link = (line.split()[-1] for line in said[1:])
    assert (said[1], link.startswith(f"{studio}/auth/link?")) == (f"The studio is at {studio}", True)
    assert opened == [link] * opens
