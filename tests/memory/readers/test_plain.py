import pytest

from lockgate.memory.readers import Section, read_document


def markdown(text):
    return read_document(text.encode(), "notes.md")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n"])
def test_text_is_cited_by_line_whatever_ends_its_lines(end):
    document = read_document(end.join(["", "one", "two", "", "", "three", ""]).encode(), "notes.txt")
    assert (document.title, document.sections) == ("notes", (Section("one\ntwo\n\nthree", "lines 2-6"),))


def test_long_text_is_cut_between_paragraphs():
    document = read_document(("word " * 200 + "\n\n").encode() * 3, "a.txt")
    assert [section.where for section in document.sections] == ["line 1", "line 3", "line 5"]


def test_a_log_with_no_empty_lines_still_has_places():
    document = read_document(("x" * 70 + "\n").encode() * 30, "a.log")
    assert [section.where for section in document.sections] == ["lines 1-25", "lines 26-30"]


def test_markdown_is_cited_by_its_path_of_headings():
    document = markdown("# Shop\n## Returns\nSoon.\n### [**Fees**](x.md) {#fees}\nNone.\n\nPost\n----\nSlow.\n## Last")
    assert document.title == "Shop"
    assert document.sections == (
        Section("# Shop\n\n## Returns\n\nSoon.", "Shop > Returns"),
        Section("### Fees\n\nNone.", "Shop > Returns > Fees"),
        Section("## Post\n\nSlow.", "Shop > Post"),
        Section("## Last", "Shop > Last"),
    )


def test_a_comment_in_code_is_not_a_heading():
    text = "# Use\n\n```sh\n# install\npip install x\n```\n\n[a]: https://example.com"
    assert markdown(text).sections == (Section(text, "Use"),)


def test_text_before_any_heading_is_cited_by_paragraph():
    assert markdown("One.\n\nTwo.\n\n## A\nx").sections[0] == Section("One.\n\nTwo.", "paragraphs 1-2")


def test_front_matter_gives_the_title():
    document = markdown('---\ntitle: "Returns"\ntags: [a]\n---\n# Other\nText')
    assert document.title == "Returns"
    assert [section.where for section in document.sections] == ["front matter", "Other"]


def test_a_markdown_tables_rows_carry_their_column_names():
    text = markdown("Before\n\n| plan | note |\n|---|--:|\n| Pro | a \\| b |\n| Max | |\n\nAfter").text
    assert text == "Before\n\nplan: Pro | note: a | b\nplan: Max\n\nAfter"
