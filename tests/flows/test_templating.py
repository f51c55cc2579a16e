import pytest

from lockgate.flows.templating import fill, names_in, renamed


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{a}, {first name}, {größe}", "A, FIRST NAME, GRÖSSE"),
        ('{"k": {"n": {a}}} {} { a } {1}', '{"k": {"n": A}} {} { a } {1}'),
        ("{{a}} {{{a}}} {{{{a}}}} {{a}", "{a} {A} {{a}} {A"),
        ("{a.__class__} {a[0]} {a!r}", "{a.__class__} {a[0]} {a!r}"),
        ("{" * 200_000, "{" * 200_000),
    ],
    ids=lambda value: value[:20],
)
def test_only_a_name_in_braces_is_filled(template, text):
    assert fill(template, str.upper) == text


def test_a_value_is_never_read_as_a_template():
    assert fill("{a}{b}", {"a": "{b}", "b": "{{a}}"}.get) == "{b}{{a}}"


def test_names_are_listed_and_renamed_only_where_they_are_filled():
    assert names_in("{b} {{c}} {a} {b}") == ["b", "a"]
    assert renamed("{a} {{a}} {{{a}}} {b}", {"a": "z"}) == "{z} {{a}} {{{z}}} {b}"
