import pytest

from lockgate.core.errors import UsageError
from lockgate.memory.readers import UnreadableFile, read_document

WESTERN = "Café crème costs £5 \u2013 that\u2019s 6 € in Köln."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_that_can_be_told_for_certain_needs_no_note(encoding):
    document = read_document(WESTERN.encode(encoding), "a.txt")
    assert (document.text, document.notes) == (WESTERN, ())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (WESTERN, "utf-16-le"),
        (WESTERN, "utf-16-be"),
        (WESTERN, "cp1252"),
        ("Price: £5", "cp1252"),
        ("name;price\nCafé crème;3,50\nMüller;2", "cp1252"),
        ("имя;город\nИван;Москва", "cp1251"),  # noqa: RUF001
        ("Όνομα;Πόλη\nΓιάννης;Αθήνα", "cp1253"),  # noqa: RUF001
        ("名前,住所\n山田太郎,東京都", "cp932"),
        ("姓名,城市\n张三,北京", "gbk"),
        ("이름,도시\n김철수,서울", "cp949"),
    ],
)
def test_a_guessed_encoding_is_read_and_noted(text, encoding):
    document = read_document(text.encode(encoding), "a.txt")
    assert document.text == text
    assert "pass encoding" in document.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file_is_seen(encoding):
    data = ("a plain line\n" * 20_000 + "The café is closed on Mondays.").encode(encoding)
    assert read_document(data, "a.txt").text.endswith("The café is closed on Mondays.")


def test_the_encoding_can_be_named():
    document = read_document("Paweł, Łódź".encode("cp1250"), "a.txt", encoding="cp1250")
    assert (document.text, document.notes) == ("Paweł, Łódź", ())


def test_a_byte_order_mark_is_dropped_under_a_named_encoding():
    assert read_document("a,b\nx,y".encode("utf-8-sig"), "a.csv", encoding="utf-8").text == "a: x | b: y"


def test_a_wrong_encoding_is_refused_with_the_position():
    with pytest.raises(UnreadableFile, match=r"not utf-8 text .*position 3.* pass the right encoding"):
        read_document("Café au lait".encode("cp1252"), "a.txt", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "base64", "", 8])
def test_an_unknown_encoding_is_a_usage_error(encoding):
    with pytest.raises(UsageError, match="is not an encoding"):
        read_document(b"x", "a.txt", encoding=encoding)


def test_binary_data_is_refused():
    with pytest.raises(UnreadableFile, match="binary data"):
        read_document(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "a.txt")


def test_text_gets_one_spelling():
    text = "o\ufb03ce cafe\u0301 re\xadfund 5\xa0kg \x1b[31mred\x1b[0m\0 m² 👩\u200d💻"
    assert read_document(text.encode(), "a.txt", encoding="utf-8").text == "office café refund 5 kg red m² 👩\u200d💻"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_overrules_a_named_encoding(encoding):
    document = read_document(WESTERN.encode(encoding), "a.txt", encoding="cp1250")
    assert (document.text, document.notes) == (WESTERN, ())


def test_utf8_under_another_named_encoding_is_noted():
    assert "is valid UTF-8" in read_document("Café".encode(), "a.txt", encoding="cp1252").notes[0]


@pytest.mark.parametrize("encoding", ["mac_roman", "cp1252"])
@pytest.mark.parametrize("end", ["\r", "\n"])
def test_mac_roman_is_told_from_cyrillic_and_from_windows(encoding, end):
    text = "name,city\nRené,Zürich\nZoë,Genève"
    assert read_document(text.replace("\n", end).encode(encoding), "a.txt").text == text


@pytest.mark.parametrize("data", [b"Hi\x1b", b"\x1b[31mHi\x1b[0m\x07", b"Hi\n\x1a"])
def test_a_short_text_with_control_characters_is_not_binary(data):
    assert read_document(data, "a.md").text == "Hi"


@pytest.mark.parametrize("data", [bytes(range(1, 32)), "こんにちは".encode("iso2022_jp")])
def test_ascii_that_is_not_plain_text_is_still_refused(data):
    with pytest.raises(UnreadableFile, match="binary data"):
        read_document(data, "a.txt")
