import pytest

from lockgate.memory.readers import UnreadableFile, read_document

TABLE = "item,size,price\nTea,big,3.5\nJam,small,4\n"


def read(text, **options):
    document = read_document(text.encode(), "prices.csv", **options)
    return [section.text for section in document.sections], " ".join(document.notes)


@pytest.mark.parametrize(
    ("above", "kept", "row"),
    [
        ("Price list\n\n", ["Price list"], 3),
        (",Price list,\n", ["Price list"], 2),
        ("Exported:,2024-01-01\n", ["Exported: | 2024-01-01"], 2),
        ("Shop,North\nBy,Ann\n\n", ["Shop | North", "By | Ann"], 4),
    ],
)
def test_titles_above_a_table_are_kept_apart_and_the_choice_is_noted(above, kept, row):
    rows, notes = read(above + TABLE)
    assert rows == [*kept, "item: Tea | size: big | price: 3.5", "item: Jam | size: small | price: 4"]
    assert f"taken from row {row}. If that is wrong, pass header_row" in notes


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Region,2023,2024\nNorth,5,6\nSouth,7,8", "Region: North | 2023: 5 | 2024: 6"),
        (",Q1,Q2\nNorth,5,6\nSouth,7,8", "North | Q1: 5 | Q2: 6"),
        (",city,role\nAnn,Oslo,chef\nBob,Rome,cook", "Ann | city: Oslo | role: chef"),
        ("who,30 days,60 days\nAnn,5,6\nBob,7,8", "who: Ann | 30 days: 5 | 60 days: 6"),
        ("item,price\nTea,n/a\nJam,4\nPie,5", "item: Tea | price: n/a"),
        ("item,price,,,\nTea,3,4,5,6\nJam,4,5,6,7", "item: Tea | price: 3 | 4 | 5 | 6"),
        ("item,price", "item | price"),
    ],
)
def test_the_first_row_names_the_columns(text, first):
    rows, notes = read(text)
    assert (rows[0], notes) == (first, "")


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("item,size,price\n,,EUR", "item: Tea | size: 2 | price / EUR: 3"),
        ("item,size,price\n,-,EUR", "item: Tea | size: 2 | price / EUR: 3"),
        ("What,,Cost\nitem,size,price", "What / item: Tea | What / size: 2 | Cost / price: 3"),
        ("item,Sales,\n,2023,2024", "item: Tea | Sales / 2023: 2 | Sales / 2024: 3"),
    ],
)
def test_a_header_of_two_rows_is_joined(header, first):
    rows, notes = read(f"{header}\nTea,2,3\nJam,1,4\n")
    assert rows[0] == first
    assert "row 1 and 2" in notes


def test_a_second_row_that_may_be_names_too_is_noted():
    rows, notes = read("item,price\nTea,ask us\nJam,4\nPie,5")
    assert rows[0] == "item: Tea | price: ask us"
    assert "pass header_row" in notes


def test_a_row_of_data_is_not_taken_for_names():
    rows, notes = read("Tea,3.5\nJam,4\n")
    assert rows == ["Tea | 3.5", "Jam | 4"]
    assert "No column names were found" in notes


def test_a_second_table_has_its_own_names():
    rows, notes = read(TABLE + "\nStaff\nname,age\nAnn,41\n")
    assert rows[2:] == ["Staff", "name: Ann | age: 41"]
    assert "row 6" in notes


@pytest.mark.parametrize("price", ["n/a", "ask us"])
def test_an_empty_row_does_not_end_a_table(price):
    rows, _ = read(TABLE + f"\nPie,big,{price}\nBun,small,2\n")
    assert rows[2:] == [f"item: Pie | size: big | price: {price}", "item: Bun | size: small | price: 2"]


def test_a_table_of_the_same_shape_needs_two_empty_rows_above_it():
    staff = "name,role,age\nAnn,chef,41\n"
    assert "If row 5 starts a new table" in read(f"{TABLE}\n{staff}")[1]
    assert read(f"{TABLE}\n\n{staff}")[0][-1] == "name: Ann | role: chef | age: 41"


def test_the_header_can_be_named_or_ruled_out():
    assert read("a,b\nc,d\ne,f", header_row=2) == (["a | b", "c: e | d: f"], "")
    assert read("a,b\nc,d", header_row=0) == (["a | b", "c | d"], "")


def test_an_empty_header_row_is_refused():
    with pytest.raises(UnreadableFile, match="nothing in row 9"):
        read(TABLE, header_row=9)


@pytest.mark.parametrize("address", ["{}@x.com", "https://x.com/{}"])
def test_an_address_over_addresses_is_data(address):
    rows, notes = read(f"{address.format('ada')},Ada\n{address.format('bob')},Bob\n")
    assert (rows[0], "No column names were found" in notes) == (f"{address.format('ada')} | Ada", True)
    assert read(f"Contact,Name\n{address.format('bob')},Bob\n") == (
        [f"Contact: {address.format('bob')} | Name: Bob"],
        "",
    )


@pytest.mark.parametrize(
    ("first", "is_noted"), [("A-1,Ada,London", True), ("code,name,city", False), ("Code,Name,City", False)]
)
def test_a_first_row_of_words_that_looks_like_the_others_is_noted(first, is_noted):
    assert ("If it is data, pass header_row=0" in read(f"{first}\nB-2,Bob,Paris\n")[1]) == is_noted
