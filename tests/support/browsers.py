"""Chromium on a real server. A page that throws, breaks its content policy or calls another host fails its test."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from support.chat_server import ChatServer
from support.serving import place_at

AXE = Path(__file__).parents[2] / "studio/node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
PATIENCE_MS = 30_000

_CHROMIUM = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
    "--renderer-process-limit=1",  # Each page still gets its own, but no spare one is started.
]

# React Aria keeps an announcement for some seconds after the button that it names has gone.
_ALL_BUT_CONTRAST = """async () => {
    const options = {resultTypes: ["violations"], preload: false, rules: {"color-contrast": {enabled: false}}};
    return (await axe.run({exclude: "[data-live-announcer]"}, options)).violations;
}"""

# Contrast is the slowest rule, and depends only on how a text is painted. So each way is judged until it has passed.
_CONTRAST = """async known => {
    const backdrop = element => {
        if (!element) return "";
        const {backgroundColor, opacity} = getComputedStyle(element);
        const isClear = backgroundColor === "rgba(0, 0, 0, 0)" && opacity === "1";
        return (isClear ? "" : `${backgroundColor} ${opacity} `) + backdrop(element.parentElement);
    };
    const paint = element => {
        const {color, fontSize} = getComputedStyle(element);
        return `${color} ${parseFloat(fontSize) > 18} ${backdrop(element)}`;
    };
    const hasText = element => "value" in element || [...element.childNodes].some(child => child.data?.trim());
    const shown = [...document.querySelectorAll("body :not([inert], [inert] *, [data-live-announcer] *)")];
    const paints = new Map(shown.filter(one => hasText(one) && one.checkVisibility()).map(one => [one, paint(one)]));
    const fresh = [...paints.keys()].filter(one => !known.includes(paints.get(one)));
    if (!fresh.length) return [[], []];
    const {violations, passes} = await axe.run(fresh, {runOnly: ["color-contrast"], preload: false, elementRef: true});
    const passed = passes.flatMap(({nodes}) => nodes.flatMap(({element}) => paints.get(element) ?? []));
    return [violations, violations.length ? [] : passed];
}"""
_legible = set()


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
    assert program, "These tests need Chromium on the PATH."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_CHROMIUM)
        yield browser
        browser.close()


@contextmanager
def served(folder, *, flows_model="openai:gpt-5.4-mini", **options):
    """A place with a server, and the scripted model that `openai:` names there. It has no provider's key."""
    with ChatServer() as model, place_at(folder) as place:
        place.env = {name: value for name, value in place.env.items() if not name.endswith("_API_KEY")}
        place.env |= {name: os.environ[name] for name in ["LOCKGATE_STUDIO"] if name in os.environ}
        place.env |= {"OPENAI_BASE_URL": model.url} | ({"LOCKGATE_FLOWS_MODEL": flows_model} if flows_model else {})
        place.serve(**options)
        yield place, model


def window(browser, place):
    """A browser of one user's."""
    context = browser.new_context(base_url=place.server.url, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    return context


class Studio:
    """`place` has the server, and `model` is what its flows talk to.

    The first page opens in the window `used`, which is emptied afterwards. A new one must compile the studio again.
    """

    def __init__(self, browser, place, model, used=None):
        self._browser, self.place, self.model, self._used = browser, place, model, used
        self._leaving, self.faults = ExitStack(), []

    def __enter__(self):
        self.model.script.clear()
        self.model.requests.clear()
        return self

    def __exit__(self, *_):
        self._leaving.close()
        assert self.faults == []

    def person(self, *roles, **options):
        """A new user, by default an editor. `person.http` calls the routes as them."""
        return self.place.person(*roles or ["editor"], scopes="all", **options)

    def open(self, person, path="/", size=DESKTOP, *, clock=False):
        """A page of the studio, in a window of its own. With no `person`, nobody is signed in.

        Only with `clock` may a test move the page's time, since a window never gets its own back.
        """
        if self._used and not clock:
            context, self._used = self._used, None
            self._leaving.callback(_empty, context)
        else:
            context = self._leaving.enter_context(window(self._browser, self.place))
        for event, heed in {
            "request": lambda request: self._heed_request(request.url),
            "weberror": lambda error: self.faults.append(str(error.error)),
            "console": lambda said: "Content Security Policy" in said.text and self.faults.append(said.text),
        }.items():
            context.on(event, heed)
            self._leaving.callback(context.remove_listener, event, heed)
        if clock:
            context.clock.install()
        if person:
            with self.place.accounts() as accounts:
                login = accounts.sign_in(person.user, 3600, "link")
            context.add_cookies([{"name": "lockgate_login", "value": login, "url": self.place.server.url}])
        [page] = context.pages or [context.new_page()]
        page.set_viewport_size(size)
        page.goto(f"/#{path}")
        return page

    def _heed_request(self, url):
        if not url.startswith((f"{self.place.server.url}/", "blob:", "data:")):
            self.faults.append(f"It called {url}")


def _empty(context):
    for page in context.pages:
        page.unroute_all(behavior="ignoreErrors")
        page.goto("/health")
        page.evaluate("localStorage.clear(); sessionStorage.clear()")
        page.mouse.move(0, 0)
    context.clear_cookies()
    context.clear_permissions()


def stored(person, nodes, *edges, name="Orders"):
    """Store a flow, and give its id. `nodes` has each one's type, or its type and its values."""
    given = {id: (node, {}) if isinstance(node, str) else node for id, node in nodes.items()}
    placed = [
        {"id": id, "type": type, "values": values, "at": [index % 3 * 340, index // 3 * 380]}
        for index, (id, (type, values)) in enumerate(given.items())
    ]
    return created(person, placed, *edges, name=name)


def created(person, nodes=(), *edges, name="Drawn"):
    """The same for nodes as a file has them. An edge is written "node.output > node.input"."""
    wired = [dict(zip(("from", "to"), edge.split(" > "), strict=True)) for edge in edges]
    flow = {"lockgate_flow": 1, "name": name, "nodes": nodes, "edges": wired}
    return person.http.post("/flows", json={"flow": flow}).raise_for_status().json()["flow_id"]


def node(page, id):
    return page.locator(f'.react-flow__node[data-id="{id}"]')


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def once(page, pattern, answer):
    """Intercept the next such request. With Playwright's own `times=1`, one that follows at once may never be sent."""
    answers = [answer]
    page.route(pattern, lambda route: answers.pop()(route) if answers else route.fallback())


def choose(page, button, item):
    """From a menu or a select."""
    page.get_by_role("button", name=button).click()
    page.locator(".popover [role=menuitem], .popover [role=option]").filter(has_text=item).click()


def look(page, name):
    """Fail if axe finds a serious issue on the screen as it is, in either theme.

    If LOCKGATE_SCREENSHOTS names a folder, this also tries both widths, and leaves a picture of each there.
    """
    folder, size = os.environ.get("LOCKGATE_SCREENSHOTS"), page.viewport_size
    page.evaluate("() => !!window.axe") or page.evaluate(_axe())
    for width in (DESKTOP, PHONE) if folder else (size,):
        page.set_viewport_size(width)
        for theme in ("dark", "light"):
            page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
            if folder:
                page.screenshot(path=Path(folder, f"{name}-{width['width']}-{theme}.png"), animations="disabled")
            found, passed = page.evaluate(_CONTRAST, list(_legible))
            _legible.update(passed)
            assert _serious(found) == [], f"{name}, {theme}, {width['width']} wide"
        assert _serious(page.evaluate(_ALL_BUT_CONTRAST)) == [], f"{name}, {width['width']} wide"
    page.set_viewport_size(size)


def _serious(violations):
    serious = [one for one in violations if one["impact"] in ("serious", "critical")]
    return [(one["id"], place["html"][:200], place["failureSummary"]) for one in serious for place in one["nodes"]]


@cache
def _axe():
    return AXE.read_text()
