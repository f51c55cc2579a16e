"""Whatever a server sends, `fetch` gives text or a clear error, and gives a model nothing that a page hides."""

from hypothesis import given
from hypothesis import strategies as st

from lockgate import ToolError
from lockgate.isolation.http import Reply
from lockgate.toolbox.web.contents import text_of

from support.mutations import mutated_text
from support.properties import fuzzed

BLOCKS = ["div", "blockquote", "ul", "ol start=3 type=i", "li", "h2", "pre", "section", "table", "tr", "td colspan=2"]
INLINE = ["b", "code", "sup", "del", "span", "a href=/x", "a href='javascript:go()'"]
UNSEEN = ["<script>UNSEEN</script>", "<span hidden>UNSEEN</span>", "<!-- UNSEEN -->", "<nav>UNSEEN</nav>"]
PIECES = [
    "<",
    ">",
    "</",
    "'",
    "&#0;",
    "&#xd800;",
    "\0",
    "\r",
    "<meta charset=utf-16>",
    "<td rowspan=0>",
    "</body>",
    "é",
]
CHARSETS = [None, "utf-16", "idna", "utf-7", "hex", "undefined", "latin-1"]


def wrapped(parts):
    elements = st.tuples(st.sampled_from(BLOCKS + INLINE), st.lists(parts, max_size=3))
    return elements.map(lambda pair: f"<{pair[0]}>{''.join(pair[1])}</{pair[0].split()[0]}>")


pages = st.recursive(st.sampled_from([" word ", "<br>", *UNSEEN]), wrapped, max_leaves=12).map("<html><body>".__add__)


def read(page, charset=None, is_cut=False):
    reply = Reply("https://site.test/", 200, {"content-type": "text/html"}, page.encode(), charset, is_cut, False)
    return text_of(reply)


@fuzzed(40)
@given(pages)
def test_each_word_that_a_visitor_sees_is_kept_and_no_other(page):
    text = read(page)
    assert ("UNSEEN" in text, "javascript" in text) == (False, False)
    assert text.count("word") >= page.count("word")


@fuzzed(40)
@given(pages.flatmap(lambda page: mutated_text(page, PIECES)), st.sampled_from(CHARSETS), st.booleans())
def test_a_damaged_page_gives_text_that_can_be_recorded_or_a_clear_error(page, charset, is_cut):
    try:
        text = read(page, charset, is_cut)
    except ToolError:
        return
    assert text.encode().decode() == text
