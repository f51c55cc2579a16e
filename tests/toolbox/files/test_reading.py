"""Reading, listing and searching."""

import io
import os
import re
import sys
import unicodedata

import openpyxl
import pytest

from lockgate import ToolError
from lockgate.toolbox.files import files

from support.folders import as_model_reads, fill

LETTER = "Café Zoë: the crème brûlée costs £4.\nIt’s très bon.\n"  # noqa: RUF001
KEY = "-----BEGIN PRIVATE KEY-----\n" + "QUJDREVGR0hJSktMTU5PUFFSU1RVVldY\n" * 3 + "-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(use, root, encoding, newline):
    fill(root, {"a.txt": LETTER.replace("\n", newline).encode(encoding)})
    text, _, note = use.read_file("a.txt").partition("[")
    assert (text, bool(note)) == (LETTER, encoding in ("utf-16-le", "cp1252"))
    assert use.search_files("très") == f"a.txt:2: {LETTER.splitlines()[1]}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_plain_text_needs_no_extra(use, root, monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "chardet", None)
    fill(root, {"a.txt": LETTER.encode(encoding)})
    assert use.read_file("a.txt").startswith(LETTER)


def test_a_named_encoding_serves_the_files_that_are_not_unicode(root):
    fill(root, {"old.txt": "Łódź".encode("cp1250"), "new.txt": "Łódź"})
    read = as_model_reads(files(root, encoding="cp1250"))["read_file"]
    assert [read("old.txt"), read("new.txt")] == ["Łódź", "Łódź"]


def test_a_stray_nul_does_not_make_a_log_binary(use, root):
    fill(root, {"a.log": "started\n\0stopped\n"})
    assert use.read_file("a.log") == "started\n\0stopped\n"


def test_a_range_of_lines(use, root):
    assert use.read_file("notes.txt", 2, 2) == "two\n[Lines 2 to 2 of 3.]"
    assert use.read_file("./notes.txt", 1, 99) == "one\ntwo\nthree\n"
    for lines in ((4, None), (0, None), (2, 1), (1, 0), (1, 2, 0)):
        with pytest.raises(ToolError, match="lines 1 to 3"):
            use.read_file("notes.txt", *lines)
    fill(root, {"feed.txt": "a\x0cb\u2028c\nd\n"})
    assert use.read_file("feed.txt", 2).startswith("d\n")


def test_following_the_notes_reads_all_of_a_long_file(root):
    text = "short\n" * 9 + "x" * 45 + "y\nlast"
    read, place, pieces = as_model_reads(files(fill(root, {"a": text}), max_chars=20))["read_file"], {}, []
    while True:
        piece, _, note = read("a", **place).rpartition("\n[")
        pieces.append(piece)
        if not (place := {name: int(value) for name, value in re.findall(r"(start_\w+)=(\d+)", note)}):
            break
    assert "".join(pieces).replace("\n", "") == text.replace("\n", "")
    assert max(map(len, pieces)) == 20


def test_a_workbook_is_read_as_text_and_never_written(use, root):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in (["item", "price"], ["tea", 3]):
        book.active.append(row)
    book.save(data)
    fill(root, {"a.xlsx": data.getvalue()})
    assert "[sheet Sheet, row 2] item: tea | price: 3" in use.read_file("a.xlsx")
    with pytest.raises(ToolError, match="not a text file"):
        use.write_file("a.xlsx", "x")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("note.txt", "There is no note.txt. Did you mean 'notes.txt'?"),
        ("src", "src is a folder, not a file."),
        ("", ". is a folder, not a file."),
        ("notes.txt/a", "notes.txt is a file, not a folder."),
        ("a.png", "a.png is not text, but 264 bytes of binary data."),
        ("big", "big has 1,001 bytes, and the limit is 1,000."),
    ],
)
def test_an_error_says_what_is_wrong(root, path, said):
    fill(root, {"a.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "big": "x" * 1001})
    with pytest.raises(ToolError) as caught:
        as_model_reads(files(root, max_bytes=1000))["read_file"](path)
    assert str(caught.value) == said


def test_a_listing_shows_one_folder_or_what_a_glob_matches(use, root):
    fill(root, {"src/deep/b.py": "", "node_modules/c.py": "", "two\nlines": ""})
    assert use.list_files() == 'node_modules/\nnotes.txt (14 bytes)\nsrc/\n"two\\nlines" (0 bytes)'
    for glob in ("*.py", "**/*.py", "src/**/*.py"):
        assert use.list_files(glob=glob) == "src/app.py (13 bytes)\nsrc/deep/b.py (0 bytes)"
    assert use.list_files("src", "deep/*") == "src/deep/b.py (0 bytes)"
    assert use.list_files("node_modules", "*.py") == "node_modules/c.py (0 bytes)"
    assert use.list_files(glob="*.rs") == "[Nothing was found.]"


def test_a_name_that_is_not_unicode_is_spelled_out(use, root):
    (root / os.fsdecode(b"caf\xe9")).write_text("two")
    assert use.search_files("two").startswith('"caf\\udce9":1: two')


def test_long_results_say_that_they_were_cut(root):
    tools = as_model_reads(files(fill(root, {f"many/{n}.txt": "hit\n" for n in range(9)}), max_chars=50))
    assert tools["list_files"]("many").endswith("\n[Cut off after 2 lines. Narrow it with path or glob.]")
    assert "\n[Cut off after 2 lines." in tools["search_files"]("hit")


def test_a_search_is_for_plain_text_unless_told_otherwise(use, root):
    assert use.search_files("two") == "notes.txt:2: two"
    assert use.search_files("two", ignore_case=True, glob="*.py") == "src/app.py:1: print('Two')"
    assert use.search_files("print(", "src/app.py") == "src/app.py:1: print('Two')"
    assert use.search_files("^T.O$", regex=True, ignore_case=True) == "notes.txt:2: two"
    fill(root, {"mac.txt": unicodedata.normalize("NFD", "café"), "a.bin": bytes(range(256))})
    assert use.search_files("café") == (
        "mac.txt:1: café\n[Files not searched, as they are binary, too large or unreadable: 1.]"
    )


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)*b", "(.*a){20}b"])
def test_an_expression_that_would_backtrack_for_ever_ends(use, root, pattern):
    fill(root, {"a.txt": "a" * 50_000 + "!"})
    assert use.search_files(pattern, "a.txt", regex=True) == "[No line matches.]"


def test_a_glob_that_would_backtrack_for_ever_ends(use, root):
    fill(root, {"a/" * 40 + "a" * 200: ""})
    assert use.list_files(glob="**/a/" * 20 + "b/" + "*a" * 40) == use.list_files(glob="*a" * 90 + "b")


@pytest.mark.parametrize(
    ("pattern", "said"),
    [("(", "unclosed group"), ("(?=a)", "look-around"), ("(.{0,100}){100}", "repeats"), ("", "one line")],
)
def test_a_bad_expression_is_explained(use, pattern, said):
    with pytest.raises(ToolError, match=said):
        use.search_files(pattern, regex=True)


@pytest.mark.parametrize("at", [0, 697, 997, 1400, 2994])
def test_a_match_is_found_anywhere_in_a_long_line(use, root, at):
    fill(root, {"a": ("x" * at + "needle").ljust(3000, "x")})
    assert "needle" in use.search_files("ne+dle", "a", regex=True)
    assert len(use.search_files("needle", "a")) < 1100


def test_a_key_is_not_given_away_a_piece_at_a_time(use, root):
    fill(root, {"a.txt": f"{KEY}after\n"})
    assert "QUJD" not in use.read_file("a.txt", 2, 3) + use.search_files("QUJD") + use.search_files(".", regex=True)
    assert use.read_file("a.txt", 6) == "after\n[Lines 6 to 6 of 6.]"
    with pytest.raises(ToolError, match=r"not in the file\. Read"):
        use.edit_file("a.txt", "QUJD", "x")
    with pytest.raises(ToolError, match="stands for a secret"):
        use.write_file("a.txt", use.read_file("a.txt"))
    use.edit_file("a.txt", "after", "later")
    assert (root / "a.txt").read_text() == f"{KEY}later\n"


def test_braces_in_a_pattern_give_a_choice(use, root):
    fill(root, {"src/b.ts": "two", "{a,b}": "", "{{name}}/c": ""})
    for glob in ("*.{py,ts}", "{src,lib}/{app.{py,js},b.ts}", "{*.py,*.ts,}"):
        assert use.list_files(glob=glob) == "src/app.py (13 bytes)\nsrc/b.ts (3 bytes)"
    assert use.search_files("two", glob="!*.{txt,py}") == "src/b.ts:1: two"
    assert [use.list_files(glob=glob) for glob in ("{a,b}", "{{name}}/*")] == [
        "{a,b} (0 bytes)",
        "{{name}}/c (0 bytes)",
    ]
    assert as_model_reads(files(root, hidden=["*.{py,ts}"]))["list_files"]("src") == "[Nothing was found.]"
    with pytest.raises(ToolError, match="over 100 choices"):
        use.list_files(glob="{a,b}" * 40)


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_is_found_however_its_accents_are_stored(use, root, stored, typed):
    on_disk, path = (unicodedata.normalize(form, "été/café.txt") for form in (stored, typed))
    folder = fill(root, {on_disk: "one"}) / os.path.dirname(on_disk)
    use.write_file(path, "two")
    use.edit_file(path, "two", "2")
    assert (use.read_file(path), use.search_files("2", path)) == ("2", f"{on_disk}:1: 2")
    assert use.list_files(os.path.dirname(path), os.path.basename(path)) == f"{on_disk} (1 bytes)"
    use.delete_file(path)
    use.write_file(f"{os.path.dirname(path)}/new", "")
    assert os.listdir(folder) == ["new"]


def test_a_file_is_found_by_a_part_of_its_name(use, root):
    fill(root, {"2024/Invoice 7.txt": "Paid", "invoice.key": ""})
    assert use.search_files("invoice", ignore_case=True) == "[No line matches.]\n[Names that match: 2024/Invoice 7.txt]"
    assert "put * around a part" in use.list_files(glob="invoice")
    assert use.list_files(glob="*invoice*") == "2024/Invoice 7.txt (4 bytes)"
