"""The small parsers in components: templates, tables in text, chunks, links and patterns."""

import csv
import io
import json
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from lockgate import LockgateError
from lockgate.flows import values
from lockgate.flows.components import Convert, IfElse, SplitText
from lockgate.flows.components.file_formats import written
from lockgate.flows.components.source_code import function_in
from lockgate.flows.components.web import urls_in
from lockgate.flows.leaks import cleaned
from lockgate.flows.templating import fill, names_in, renamed, template_of

from support.damage import JUNK
from support.properties import fuzzed


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.characters(codec="utf-8"), max_size=most).map("".join)


BRACES = st.text("{}a ", max_size=6)
CELLS = made_of(*'ab |\\-:,;"=', most=4).map(lambda cell: " ".join(cell.split()))
TABLES = made_of(*'a|-:,;\t"\n\r[]{}\0\ufeff\\', "|---|", "```", "```json\n", "a,b\n", "| a | b |\n", most=16)


@fuzzed(100)
@given(BRACES, BRACES, BRACES)
def test_any_text_can_stand_around_a_name(a, b, c):
    template = template_of([(a, "x"), (b, "y"), (c, None)])
    assert (fill(template, str.upper), names_in(template)) == (f"{a}X{b}Y{c}", ["x", "y"])
    assert fill(renamed(template, {"x": "z"}), str.upper) == f"{a}Z{b}Y{c}"


@fuzzed(25)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3))
def test_a_table_comes_back_from_its_markdown_and_its_csv(cells):
    rows, text = [{"a": a, "b|": b} for a, b in cells], io.StringIO()
    csv.writer(text).writerows([rows[0], *cells])
    for each in (values.as_text(rows), text.getvalue()):
        assert Convert("c", to="table").run(None, each) == {"table": rows}


@fuzzed(40)
@given(TABLES | JUNK, st.sampled_from(["text", "json", "csv"]), st.sampled_from(["text", "data", "table"]))
def test_any_value_is_converted_and_saved_or_refused(value, format, to):
    with suppress(LockgateError):
        assert type(Convert("c", to=to).run(None, value)[to]) is {"text": str, "data": dict, "table": list}[to]
    with suppress(LockgateError):
        text = written(value, format).decode("utf-8-sig")
        if format == "json":
            json.loads(text)
        if format == "csv":
            assert not any(
                cell.startswith(("=", "+", "@")) for row in csv.reader(io.StringIO(text, newline="")) for cell in row
            )


@fuzzed(25)
@given(
    made_of("word", " ", "\n", "\n\n", ". ", "--", most=40),
    st.integers(10, 30),
    st.integers(0, 5),
    st.sampled_from(["", "--"]),
)
def test_chunks_fit_and_lose_nothing(text, size, overlap, separator):
    chunks = [row["text"] for row in SplitText("s", size=size, overlap=overlap, separator=separator).run(None, text)]
    assert all(0 < len(chunk) <= size and chunk in text for chunk in chunks)
    kept = iter("".join(chunks))
    assert all(char in kept for char in "".join(text.split()))


@fuzzed(25)
@given(
    made_of(
        "https://",
        "a.test",
        "/",
        ":",
        "80",
        " ",
        "\n",
        "[",
        "]",
        "(",
        ")",
        "@",
        "?",
        "password=",
        "token",
        "Bearer ",
        "1a2b3c4d5e6f7g8h",
    )
)
def test_links_are_urls_and_a_cleaned_text_stays_clean(text):
    with suppress(LockgateError):
        assert all(url.lower().startswith(("http://", "https://")) for url in urls_in(text))
    assert cleaned(once := cleaned(text)) == once


@fuzzed(25)
@given(made_of(*"ab()[]{}|*+?.^$\\,", "{2}", "{99999}", "(?x)", "(?i)", most=8), st.text("ab", max_size=5))
def test_any_pattern_takes_one_branch_or_is_refused(pattern, text):
    with suppress(LockgateError):
        branches = IfElse("i", test="matches").run(text, pattern)
        assert {*branches} == {text, None}
        if re.fullmatch(r"[ab|.]*", pattern):
            assert (branches.true is not None) == bool(re.search(pattern, text))


@fuzzed(30)
@given(made_of("def run", "(", ")", ":", "\n", " ", "pass", "\0", "'", "\\", "1" * 5000))
def test_any_code_is_parsed_or_refused(code):
    with suppress(LockgateError):
        assert function_in(code, "run") is None or "def" in code
