"""Code, and a model's program, get exact values or an error."""

import pytest

from lockgate import Grant, ToolError
from lockgate.toolbox.code import python
from lockgate.toolbox.files import files

from support.folders import by_name, fill
from support.programs import programmer, result_of


def run_program(root, code, drive=lambda agent: agent):
    tools = python(tools=files(root, max_chars=20))
    return result_of(drive(programmer(code, tools, grants=[Grant("write_file")])).run("Go")).content


@pytest.mark.parametrize(
    "data", [b"", b"old\n" * 50, b"old\r\nb", b"old\r\nb\nc\rd\n", b"\xef\xbb\xbfold\n", b"[1, 2]"]
)
def test_a_program_that_rewrites_a_file_loses_nothing(root, data):
    fill(root, {"a": data})
    assert "Error" not in run_program(root, 'write_file("a", read_file("a").replace("old", "new"))')
    assert (root / "a").read_bytes() == data.replace(b"old", b"new")


def test_a_program_gets_every_entry_and_every_match_as_values(root):
    fill(root, {"blob": bytes(9), **{f"many/{n}": "hit" + "x" * 2000 for n in range(9)}})
    code = """
found = search_files("hit")
[sum(e["size"] for e in list_files("many")), sum(len(m["text"]) for m in found["matches"]), found["skipped"]]
"""
    assert run_program(root, code) == "[18027, 18027, ['blob']]"


def test_a_range_and_an_empty_result_come_with_no_note(root):
    tools = by_name(files(root))
    assert (tools["read_file"]("notes.txt", 2, 2), tools["list_files"](glob="*.rs")) == ("two\n", [])


def test_what_cannot_be_given_exactly_is_an_error(root):
    tools = by_name(files(fill(root, {"a": b"\xef\xbb\xbfa \xff"}), max_bytes=60))
    with pytest.raises(ToolError, match="cannot be given exactly"):
        tools["read_file"]("a")
    with pytest.raises(ToolError, match="too large to give whole"):
        tools["list_files"]()


def test_a_secret_is_neither_given_nor_written_over(root):
    fill(root, {"a": (data := "key = sk-" + "aB3" * 10 + "\r\nold\r\n")})
    told = run_program(root, 'print(text := read_file("a"))\nwrite_file("a", text)')
    assert ("aB3" in told, (root / "a").read_bytes()) == (False, data.encode())
