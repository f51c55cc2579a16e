"""Chromium on a real server. A page that throws, breaks its content policy or calls another host fails its test."""

import os
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parents[2] / "studio/node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
PATIENCE_MS = 30_000

# React Aria keeps an announcement for some seconds after the button that it names has gone.
_AUDIT = "async options => (await axe.run({exclude: '[data-live-announcer]'}, options)).violations"


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on the PATH."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[offline])
        yield browser
        browser.close()


class Studio:
    """`place` has the server, and `model` is what its flows talk to."""

    def __init__(self, browser, place, model):
        self._browser, self.place, self.model = browser, place, model
        self._contexts, self.faults = [], []

    def __enter__(self):
        self.model.script.clear()
        self.model.requests.clear()
        return self

    def __exit__(self, *_):
        for context in self._contexts:
            context.close()
        assert self.faults == []

    def person(self, *roles, **options):
        """A new user, by default an editor. `person.http` calls the routes as them."""
        return self.place.person(*roles or ["editor"], scopes="all", **options)

    def open(self, person, path="/", size=DESKTOP):
        """A page of the studio, in a browser of its own. With no `person`, nobody is signed in."""
        url = self.place.server.url
        context = self._browser.new_context(viewport=size, base_url=url, reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: self._heed_request(request.url))
        context.on("weberror", lambda error: self.faults.append(str(error.error)))
        context.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))
        self._contexts.append(context)
        if person:
            with self.place.accounts() as accounts:
                login = accounts.sign_in(person.user, 3600, "link")
            context.add_cookies([{"name": "lockgate_login", "value": login, "url": url}])
        page = context.new_page()
        page.goto(f"/#{path}")
        return page

    def _heed_request(self, url):
        if not url.startswith((f"{self.place.server.url}/", "blob:", "data:")):
            self.faults.append(f"It called {url}")


def look(page, name):
    """Fail if axe finds a serious issue on the screen as it is, in either theme.

    If LOCKGATE_SCREENSHOTS names a folder, this also tries both widths, and leaves a picture of each there.
    """
    folder, size = os.environ.get("LOCKGATE_SCREENSHOTS"), page.viewport_size
    page.evaluate("() => !!window.axe") or page.evaluate(_axe())
    for width in (DESKTOP, PHONE) if folder else (size,):
        page.set_viewport_size(width)
        for theme, rules in (("dark", ["color-contrast"]), ("light", None)):
            page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
            if folder:
                page.screenshot(path=Path(folder, f"{name}-{width['width']}-{theme}.png"), animations="disabled")
            options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
            found = page.evaluate(_AUDIT, options)
            serious = [one for one in found if one["impact"] in ("serious", "critical")]
            told = [(one["id"], node["html"][:200], node["failureSummary"]) for one in serious for node in one["nodes"]]
            assert told == [], f"{name}, {theme}, {width['width']} wide"
    page.set_viewport_size(size)


@cache
def _axe():
    return AXE.read_text()
