"""Each change to a local server's code is shown, or is said not to be."""

import pytest

from lockgate.toolbox.mcp import diffs, installing, sources

UNSHOWN = "warning: The contents of {} of these files are not shown. Check them before you approve."


@pytest.fixture
def diff_after(tmp_path):
    """Gives the diff of a server with the files `before`, once those `after` are written."""
    (folder := tmp_path / "notes").mkdir()

    def write(files):
        for name, content in files.items():
            (folder / name).write_bytes(content)

    def diff(before, after):
        write({"server.py": b"", **before})
        code = installing.install("notes", source := sources.parse([str(folder)]))
        write(after)
        text = diffs.of_code(source, code)
        assert text == diffs.of_installs(code, installing.install("notes", source))
        return text.split("\n")

    return diff


@pytest.mark.parametrize(
    ("added", "shown"),
    [(b"run('caf\xe9')", r"+run('caf\udce9')"), (b"# \0\rrun()", r"+# \u0000\u000drun()")],
    ids=["Latin-1", "control characters"],
)
def test_a_stray_byte_does_not_hide_a_files_lines(diff_after, added, shown):
    assert diff_after({"a.py": b"pass\n"}, {"a.py": b"pass\n" + added})[-1] == shown


def test_an_edit_is_shown_last_however_many_files_were_added(diff_after):
    flood = {f"{letter}{n}.py": b"pass" for letter in "az" for n in range(125)}
    lines = diff_after({"m.py": b"old()"}, {**flood, "m.py": b"new()"})
    assert all(f'added: "{name}"' in lines for name in flood)
    assert lines[-3:] == ["-old()", "+new()", UNSHOWN.format(50)]


def test_every_edit_is_shown_however_many_there_are(diff_after):
    after = {f"{n}.py": b"new(%d)" % n for n in range(250)}
    lines = diff_after(dict.fromkeys(after, b"old()"), after)
    assert sum(line.startswith("+new(") for line in lines) == 250


@pytest.mark.parametrize(
    ("content", "why"),
    [(b"\xff\0" * 200, "it is not text"), (b"#" * 1_000_001, "it has more than 1,000,000 bytes")],
    ids=["binary", "huge"],
)
def test_a_file_that_cannot_be_shown_is_named_with_a_warning(diff_after, content, why):
    lines = diff_after({"a.py": b""}, {"a.py": content})
    assert lines == ['changed: "a.py"', f"  not shown, as {why}", UNSHOWN.format(1)]
