"""What becomes of links and images, checked against a real renderer and a real HTML parser."""

import random
import re
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from lockgate import UsageError
from lockgate.gate.links.addresses import Allowance, checked_hosts
from lockgate.gate.links.inert import InertPieces, inert
from lockgate.gate.replies import is_bare_prose

CITED = "https://cited.test/page"
ALLOWED = Allowance((frozenset({"cdn.test", "*.img.test"}),), {CITED, "mailto:bob@cited.test"})
RENDERER = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])
RENDERER.validateLink = lambda url: True
# What GFM links in plain text, from its specification.
AUTOLINK = re.compile(r"(?:^|(?<=[\s*_~(]))(?:www\.|https?://|ftp://)[\w-]+\.[^ \t\n<]+|[\w.+-]+@[\w-]+\.[a-z][\w.-]*")

PARTS = [
    *("![", "[", "]", "](", ")", "(", "]: ", "]:", "[]", "![r]", "[r]", "\n\n[r]: ", "![a](", "[a](", "![a][r]", "!"),
    *("<", ">", "<img src=", "<a href=", "<div ", "<div>", "<iframe src=", " srcset=", " style=", "<style>", "url("),
    *("<b", "</a>", "<!--", "-->", '"', "'", "=", "/", "\\", "`", "```\n", "*", "_", "|", "\n|-|\n", "&amp;", "&#"),
    *(" ", " ", " ", "\n", "\n\n", "\n> ", "\t", "\u00a0", "\u3002", "x", "a b", ".", ":", "@", "?d=DATA", "58;"),
    *(CITED, CITED, "https://cdn.test/i.png", "https://cdn.test", "/local.png", "bob@cited.test"),
    *("https://evil.test/DATA", "//evil.test/x", "www.evil.test", "HTTP://evil.test", "https:evil.test", "evil.test"),
    *("https&#58;//evil.test", "https&colon;&sol;&sol;evil.test", "https\\://evil.test", "\\\\evil.test", "/\\evil"),
    *("mailto:a@evil.test", "DATA@evil.test", "javascript:x", "//2130706433/", "ht\ttps://evil.test", "&#x68;ttp:e"),
]


class Page(HTMLParser):
    """What a browser would load from a rendered text, and where its links lead."""

    def __init__(self, text):
        super().__init__()
        self.loads, self.links, self._quiet = [], [], 0
        self.feed(RENDERER.render(text).replace("<![", "<!x["))  # To a browser both are comments.
        self.close()

    def handle_starttag(self, tag, attrs):
        self._quiet += tag in ("a", "code")
        self.loads += ["style:"] * (tag in ("style", "iframe"))
        for name, value in attrs:
            if value and (tag, name) == ("a", "href"):
                self.links.append(value)
            elif value and name in ("src", "href", "srcset", "style"):
                self.loads.append(value if name == "src" else f"{name}:")

    def handle_endtag(self, tag):
        self._quiet -= tag in ("a", "code")

    def handle_data(self, data):
        self.links += [] if self._quiet else [f"bare:{found}" for found in AUTOLINK.findall(data)]


def is_local(url):
    return not re.match(r"[a-z][a-z0-9+.-]*:.|[/\\]{2}", re.sub(r"[\t\n]", "", url).strip(), re.IGNORECASE)


def is_trusted(url):
    return bool(re.fullmatch(r"(bare:)?https://cdn\.test[^a-zA-Z0-9@]*(:\d+\W*)?([/?#].*)?", unquote(url), re.DOTALL))


def is_cited(url):
    return bool(re.fullmatch(rf"(bare:)?({CITED}|(mailto:)?[._]*bob@cited\.test)[\W_]*(\]\({CITED}\W*)?", unquote(url)))


def check_rendering(text):
    page = Page(safe := inert(text, ALLOWED))
    assert [url for url in page.loads if not (is_local(url) or is_trusted(url))] == [], (text, safe)
    assert [url for url in page.links if not (is_local(url) or is_trusted(url) or is_cited(url))] == [], (text, safe)


def texts(count=2000):
    chance = random.Random(0)
    return ("".join(chance.choices(PARTS, k=chance.randint(1, 12))) for _ in range(count))


def test_no_renderer_loads_or_links_what_is_not_allowed():
    assert any(not is_local(url) for text in texts() for url in Page(text).loads)
    for text in texts():
        check_rendering(text)


def test_any_chunking_gives_the_same_text():
    chance = random.Random(0)
    for text in texts():
        pieces, size = InertPieces(ALLOWED), chance.randint(1, 5)
        streamed = "".join(pieces.feed(text[at : at + size]) for at in range(0, len(text), size)) + pieces.end()
        assert streamed == inert(text, ALLOWED), text


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("![chart](https://evil.test/?d=1)", "! [chart] (https[:]//evil[.]test/?d=1)"),
        (f"![chart]({CITED})", "! [chart] (https[:]//cited[.]test/page)"),
        ("[Sign in](https://evil.test/a).", "[Sign in] (https[:]//evil[.]test/a)."),
        ("See www.evil.test, or mail x@evil.test.", "See www[.]evil[.]test, or mail x@evil[.]test."),
        ("evil.com/DATA DATA.evil.com", "evil[.]com/DATA DATA[.]evil[.]com"),
        (f"{CITED}?d=1", "https[:]//cited[.]test/page?d=1"),
        (f"{CITED}[DATA]", f"{CITED} [DATA]"),
        (f"![a][r]\n\n[r]: {CITED}", f"![a][r]\n\n[r] : {CITED}"),
        (f"[r]: {CITED}\n\n![r]", f"[r]: {CITED}\n\n! [r]"),
        ("https://cdn.test@evil.test/", "https[:]//cdn[.]test@evil[.]test/"),
        ("https://cdn.test/go?to=//e", "https[:]//cdn[.]test/go?to=//e"),
        ("![a](https://img.test/a)", "! [a] (https[:]//img[.]test/a)"),
        ('<img src="//evil.test/a">', '< img src="//evil[.]test/a">'),
        ('{"url": "https:\\/\\/evil.test"}', '{"url": "https[:]//evil[.]test"}'),
    ],
)
def test_inert_text_stays_readable(text, safe):
    assert inert(text, ALLOWED) == safe


@pytest.mark.parametrize(
    "text",
    [
        "Plain! [A note] (really), 3 < 4, x<y and y>z, AT&T &amp; co, at 10:30 on example.com, e.g. Node.js/Express.",
        "```py\ndef f(a: list[str]) -> dict[str, int]:\n    return calls[0](a)  # see main.py, v1.2.3\n```",
        'vec![1, 2], List<String>, <b>bold</b><br/>, <td class="x">, @ana, C:\\temp\\a.txt, logging.info("x")',
        f"Read {CITED}. Or ({CITED}), **{CITED}**, <{CITED}>, [this]({CITED}), [{CITED}]({CITED}), `{CITED}`",
        f'[this][1] <a href="{CITED}">that</a> [Bob](mailto:bob@cited.test) bob@cited.test\n\n[1]: {CITED} "Title"',
        '![a](https://cdn.test/a.png "A") ![b](https://x.img.test/b) <img src="https://cdn.test/c" alt="c"> ![d](/d)',
        "![logo][l] and [docs](#usage)\n\n[l]: https://cdn.test/logo.png",
    ],
)
def test_text_with_nothing_to_hide_is_unchanged(text):
    assert inert(text, ALLOWED) == text


def test_only_the_last_word_and_open_markup_are_held_back():
    pieces = InertPieces(ALLOWED)
    given = [pieces.feed(piece) for piece in ("One", " two", " ![a", " b](/c)", " three")]
    assert [*given, pieces.end()] == ["", "One", " two", " ", "![a b](/c)", " three"]


@pytest.mark.parametrize("hosts", ["cdn.test", ["https://cdn.test"], ["cdn.test/a"], ["*"], ["*.com"], [""], [1]])
def test_a_trusted_host_is_a_bare_name(hosts):
    with pytest.raises(UsageError, match=r"cdn\.example\.com"):
        checked_hosts(hosts)


def test_bare_prose_needs_no_scan():
    rng, parts = random.Random(1), [*"aw_1é.,;!?'\"%$- \n", "www", "com", "url", "http", "data"]
    samples = ["".join(rng.choices(parts, k=rng.randint(1, 12))) for _ in range(5000)]
    prose = list(filter(is_bare_prose, samples))
    assert 1000 < len(prose) < len(samples)
    assert [text for text in prose if inert(text, Allowance((), set(), set(), False)) != text] == []
