import os

import pytest

from lockgate.flows import InvalidFlow
from lockgate.flows.reading import MAX_BYTES, MAX_DEPTH, read_file, read_json

TEXT = '{\n  "name": "Thé \\u00e9\\n",\n  "values": [true, null, -1.5e3, {}]\n}\n'
DATA = {"name": "Thé é\n", "values": [True, None, -1500.0, {}]}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_opens_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "f.json").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_file(path) == DATA


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_stops_anywhere_is_called_truncated(encoding):
    raw = TEXT.strip().encode(encoding)
    for length in range(4, len(raw)):
        with pytest.raises(InvalidFlow, match="is truncated"):
            read_json(raw[:length])


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (b" \r\n", "is empty"),
        (b"PK\x03\x04...", "ZIP archive"),
        (b'{\n"a": 1,\n}', "not valid JSON.*line [23]"),
        (b"```json\n{}\n```", "a Markdown fence at line 1"),
        (b'{\n// Mine\n"a": 1}', "a comment at line 2"),
        (b"<!DOCTYPE html>", "HTML or XML at line 1"),
        (b'{"a": 1} x', "not valid JSON: Extra data"),
        (b'{"a": 1, "a": 2}', "the key 'a' twice"),
        (b"[NaN]", "NaN is not a number"),
        (b"[1e999]", "1e999 is not a number"),
        (b"[" + b"9" * 5000 + b"]", "cannot be read"),
        (b'{"\\ud800": 1}', "half of an escaped character"),
        (b"[" * (MAX_DEPTH + 2) + b"]" * (MAX_DEPTH + 2), "nested more than"),
        (b"[" * 1_000_000, "nested more than"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_refusal_names_the_file_and_the_fault(raw, words):
    with pytest.raises(InvalidFlow, match=rf"^f\.json .*{words}"):
        read_json(raw, "f.json")


def test_a_huge_file_is_refused_without_being_read_whole(tmp_path):
    (path := tmp_path / "f.json").touch()
    os.truncate(path, MAX_BYTES * 1000)
    with pytest.raises(InvalidFlow, match="over the limit of 20,000,000 bytes"):
        read_file(path)


def test_what_is_not_a_file_is_not_opened(tmp_path):
    with pytest.raises(InvalidFlow, match="is not a file"):
        read_file(tmp_path)
    with pytest.raises(InvalidFlow, match=r"Cannot read .*Check the path"):
        read_file(tmp_path / "none.json")
