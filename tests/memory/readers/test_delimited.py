import pytest

from lockgate.core.errors import UsageError
from lockgate.memory.readers import Section, UnreadableFile, read_document

ROWS = ["item: Tea | size: big | price: 3.5", "item: Jam | size: small | price: 4"]


def read(text, **options):
    return read_document(text.encode(), "prices.csv", **options)


def rows(text, **options):
    return [section.text for section in read(text, **options).sections]


@pytest.mark.parametrize(
    "text",
    [
        "item,size,price\nTea,big,3.5\nJam,small,4\n",
        "\ufeffitem,size,price\r\nTea,big,3.5\r\nJam,small,4",
        "item,size,price\rTea,big,3.5\rJam,small,4\r",
        "item;size;price\nTea;big;3.5\nJam;small;4\n",
        "item\tsize\tprice\nTea\tbig\t3.5\nJam\tsmall\t4\n",
        "item|size|price\nTea|big|3.5\nJam|small|4\n",
        "sep=^\r\nitem^size^price\r\nTea^big^3.5\r\nJam^small^4\r\n",
        '"item", "size" , "price"\n"Tea", "big", "3.5"\n"Jam", "small", "4"\n',
        ",item,,size,price,\n,Tea,,big,3.5,\n   \n,,,,,\n,Jam,,small,4,\n,,,,,\n\n",
        "item,size,price\nTea,big,3.5\nitem,size,price\nJam,small,4\n",
        "```csv\nitem,size,price\nTea,big,3.5\nJam,small,4\n```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    document = read(text)
    assert ([section.text for section in document.sections], document.notes) == (ROWS, ())


def test_excels_unicode_text_is_read():
    data = "item\tprice\r\nCafé\t3\r\n".encode("utf-16")
    assert read_document(data, "PRICES.TSV").text == "item: Café | price: 3"


def test_values_are_kept_as_typed():
    assert rows("item;price;on\nTea;1.234,50;01/02/2024\nJam;007;1,5\n") == [
        "item: Tea | price: 1.234,50 | on: 01/02/2024",
        "item: Jam | price: 007 | on: 1,5",
    ]


def test_a_comma_in_every_row_of_a_semicolon_file_does_not_split_it():
    assert rows("item;price, EUR\nTea;3,5\nJam;4,0\n")[0] == "item: Tea | price, EUR: 3,5"


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    assert read('sep=,\nitem,note\nTea,"hot,\r\nsay ""please"""\n\nJam,5" jar\n').sections == (
        Section('item: Tea | note: hot, say "please"', "row 2"),
        Section('item: Jam | note: 5" jar', "row 4"),
    )


@pytest.mark.parametrize("rest", ['"hot', '"hot\nJam,cold\n', '"hot\nJam,"cold"\nPie,warm\n'])
def test_an_open_quote_is_refused_rather_than_swallowing_rows(rest):
    with pytest.raises(UnreadableFile, match="quote in row 2 that is never closed"):
        read(f"item,note\nTea,{rest}")


def test_a_row_with_too_many_cells_is_kept_and_noted():
    document = read("item,price\nTea,3\nJam, red,4\nPie,5\n")
    assert document.sections[1].text == "item: Jam | price: red | 4"
    assert "Row 3 has 3 cells where most have 2" in document.notes[0]


def test_rows_may_leave_out_their_last_cells():
    document = read("item,price,note\nTea,3\nJam,4,red\nPie,5\nBun,6\n")
    assert (document.sections[1].text, document.notes) == ("item: Jam | price: 4 | note: red", ())


def test_a_single_column_is_not_split_at_a_stray_mark():
    assert rows("note\nred; green\nblue\nx\n") == ["note: red; green", "note: blue", "note: x"]


def test_the_delimiter_can_be_named_and_makes_a_text_file_a_table():
    assert read_document(b"a~b,c\nx~y,z", "export.txt", delimiter="~").text == "a: x | b,c: y,z"


@pytest.mark.parametrize(
    "options", [{"delimiter": "tab"}, {"delimiter": '"'}, {"header_row": -1}, {"header_row": True}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        read("a,b", **options)
