from datetime import date
from decimal import Decimal

import pytest

from lockgate import ToolError
from lockgate.toolbox.sql.naming import changes_rows, numbered
from lockgate.toolbox.sql.results import as_plain


def test_each_name_gets_one_number_and_nested_values_are_json():
    found = numbered("SELECT :b::int, (:a), x[1:n] WHERE y=:b", {"a": {"é": 1}, "b": "2", "c": 3})
    assert found == ("SELECT $1::int, ($2), x[1:n] WHERE y=$1", ["2", '{"é": 1}'])


@pytest.mark.parametrize(
    "quoted", ["'it''s :a $1'", '":a"', "`:a`", r"E'\' :a'", "$$ :a $$", "$t$ $$ :a $t$", "/* ' :a */", "-- ' :a\n"]
)
def test_strings_names_and_comments_stay_as_they_are(quoted):
    assert numbered(f"SELECT {quoted} :b", {"b": 1}) == (f"SELECT {quoted} $1", [1])


@pytest.mark.parametrize(("text", "told"), [("SELECT :nme", "Did you mean 'name'"), ("SELECT $1, :name", "its name")])
def test_a_value_that_is_missing_or_numbered_is_refused(text, told):
    with pytest.raises(ToolError, match=told):
        numbered(text, {"name": 1})


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("-- select\nReplace INTO t VALUES (1)", True),
        ("WITH a AS (SELECT 1) DELETE FROM t", True),
        ("WITH a AS (SELECT replace('delete', 'e', '')) SELECT * FROM a", False),
        ("", False),
    ],
)
def test_a_change_is_told_from_a_query(text, changes):
    assert changes_rows(text) is changes


def test_rows_become_json_and_lose_no_digit():
    values = [Decimal("19.90"), Decimal("3.00"), Decimal("12345678901234567890.1"), Decimal("NaN"), float("inf")]
    plain = as_plain([{"a": values, "b": date(2024, 2, 29), "c": b"\0\xff"}])
    assert plain == [{"a": [19.9, 3, "12345678901234567890.1", "NaN", "inf"], "b": "2024-02-29", "c": "00ff"}]
