import pytest

from lockgate.memory.readers import Section, UnreadableFile, html_to_markdown, read_document


def test_a_page_is_cited_by_heading():
    page = (
        b"<title>Shop\n help</title><h1>Help</h1><p>Hello<h2><a href='https://example.com'>Fees</a></h2>None &amp; low"
    )
    document = read_document(page, "help.HTM")
    assert document.title == "Shop help"
    assert document.sections == (Section("# Help\n\nHello", "Help"), Section("## Fees\n\nNone & low", "Help > Fees"))


@pytest.mark.parametrize(
    "unseen",
    [
        "<script>let a = '<p>x</p>'</script>",
        "<style>p {}</style>",
        "<nav>x</nav>",
        "<div role=navigation>x</div>",
        "<!-- x -->",
        "<p hidden>x</p>",
        "<span style='color: red; DISPLAY : none'>x</span>",
        "<template><p>x</p></template>",
        "<iframe src='other.html'>x</iframe>",
    ],
)
def test_what_a_visitor_does_not_read_is_left_out(unseen):
    assert html_to_markdown(f"<body><div>a {unseen} b</div>") == "a b"


def test_only_the_main_content_is_kept_where_a_page_marks_it():
    assert html_to_markdown("<header>Menu</header><main>Text</main><footer>Legal</footer>") == "Text"
    assert html_to_markdown("<main></main><p>Text</p><footer>Legal</footer>") == "Text\n\nLegal"


@pytest.mark.parametrize(
    ("page", "markdown"),
    [
        ("<p>un<b>bro</b>ken\n text<br>next</p>", "unbroken text\nnext"),
        ("<ol start=3><li>a<ol type=i><li>b</ol><li>c</ol>", "3. a\n   i. b\n4. c"),
        ("<ul><li>a</li><ul><li>b</li></ul></ul>", "- a\n  - b"),
        ("<pre>if a:\r\n    <b>b</b></pre>", "```\nif a:\n    b\n```"),
        ("<blockquote>a<br>b</blockquote>", "> a\n> b"),
        ("10<sup>3</sup> <del>$9</del> <code>{x}</code> <img alt='a cat' src=c.png>", "10^3 ~~$9~~ `{x}` a cat"),
        ("<html><body>a</body></html><p>b", "a\n\nb"),
        ("<font>a " * 300, ("a " * 300).strip()),
        ("<my-card><h2>A</h2>b</my-card>", "## A\n\nb"),
        ("", ""),
    ],
    ids=lambda text: text[:20],
)
def test_markup_becomes_markdown(page, markdown):
    assert html_to_markdown(page) == markdown


def test_links_are_made_whole_and_only_lead_to_pages():
    page = (
        "<a href='b c'>one</a> <a href='javascript:go()'>two</a> <a href='#top'>three</a> <a href='http://['>four</a>"
    )
    assert html_to_markdown(page, url="https://example.com/a/") == "[one](https://example.com/a/b%20c) two three four"
    assert html_to_markdown(page) == "one two three four"
    assert "(https://example.com/z/b%20c)" in html_to_markdown(f"<base href='/z/'>{page}", url="https://example.com/a/")


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("<tr><th>Plan<th>For<tr><td>Pro<td>teams", ["Plan: Pro | For: teams"]),
        ("<tr><td><b>Plan</b><td><b>For</b><tr><td>Pro<td>teams", ["Plan: Pro | For: teams"]),
        ("<tr><td><th>Pro<tr><th>Seats<td>5", ["Seats | Pro: 5"]),
        ("<tr><th>Name<td>Ann<tr><th>City<td>Oslo", ["Name | Ann", "City | Oslo"]),
        (
            "<caption>Fees</caption><tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>Month<th>Year"
            "<tr><td colspan=3>Paid<tr><td rowspan=2>Pro<td>9<td>90<tr><td>8<td>80",
            [
                *("Fees", "", "Paid"),
                "Plan: Pro | Price / Month: 9 | Price / Year: 90",
                "Plan: Pro | Price / Month: 8 | Price / Year: 80",
            ],
        ),
        (
            "<tr><td>Side<td><h1>Top</h1><table><tr><th>A<th>B<tr><td>x<td>y</table>",
            ["Side", "", "# Top", "", "A: x | B: y"],
        ),
    ],
)
def test_a_tables_rows_carry_their_column_names(rows, lines):
    assert html_to_markdown(f"<table>{rows}</table>").splitlines() == lines


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ('<meta charset="iso-8859-2">', "iso-8859-2", "Łódź"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">', "cp1252", "It\u2019s 5 €"),
        ('<?xml version="1.0" encoding="shift_jis"?>', "shift_jis", "東京"),
        ('<meta charset="windows-1252">', "utf-8-sig", "Café"),
        ('<meta charset="utf-8">', "utf-16", "Café"),
        ("", "utf-8", "Café"),
    ],
)
def test_a_declared_charset_is_honoured_unless_a_byte_order_mark_overrules_it(declared, encoding, text):
    assert html_to_markdown(f"{declared}<p>{text}</p>".encode(encoding)) == text


def test_the_servers_charset_can_be_passed():
    assert html_to_markdown("<p>Łódź".encode("cp1250"), encoding="cp1250") == "Łódź"


def test_a_page_that_only_scripts_fill_is_refused():
    with pytest.raises(UnreadableFile, match=r"holds no text.*scripts"):
        read_document(b"<div id=app></div><script src=app.js></script>", "app.html")


@pytest.mark.parametrize(
    ("unseen", "is_noted"),
    [
        ("<div style='display:none'><b>Yes.</b></div>", True),
        ("<p hidden>Yes.</p>", True),
        ("<div hidden> <script>x</script></div>", False),
        ("<nav><p hidden>Menu</p></nav>", False),
    ],
)
def test_hidden_text_is_noted(unseen, is_noted):
    document = read_document(f"<p>Do you ship?</p>{unseen}".encode(), "faq.html")
    assert (document.text, "the page hides" in "".join(document.notes)) == ("Do you ship?", is_noted)


def test_hidden_elements_within_each_other_are_emptied_once():
    assert html_to_markdown("<p>Shown</p>" + "<div hidden>" * 1000 + "<i>x</i>" * 8000) == "Shown"
