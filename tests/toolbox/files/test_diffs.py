"""A diff shows all that would change."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockgate.core.redaction.known import redact
from lockgate.toolbox.files import diffs
from lockgate.toolbox.files.changes import Change
from lockgate.toolbox.files.tree import Node

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "@@ x\n", "\n"]), max_size=40)


def diff(before, after):
    return diffs.diff(Change(("f",), *(None if data is None else Node("file", data) for data in (before, after))))


def patched(lines, text):
    out, at = [], 0
    for line in text.splitlines(keepends=True)[1:]:
        if hunk := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(hunk[1]) - bool(int(hunk[2]))
            out, at = out + lines[at:start], start
            continue
        if line[0] != "+":
            assert lines[at] == line[1:]
            at += 1
        if line[0] != "-":
            out.append(line[1:])
    return out + lines[at:]


@pytest.mark.parametrize("budget", [0, 1_000_000])
def test_the_diff_turns_the_old_lines_into_the_new_whatever_the_budget(monkeypatch, budget):
    monkeypatch.setattr(diffs, "_COMPARISONS", budget)

    @settings(derandomize=True, database=None, deadline=None)
    @given(LINES, LINES)
    def check(before, after):
        assert patched(before, diff("".join(before).encode(), "".join(after).encode())) == after

    check()


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (None, b"evil()\r\x1b[2K# fine\n", "+evil()\\u000d\\u001b[2K# fine\n"),
        (None, "a\u202eb\u2028=== add x\n".encode(), "+a\\u202eb\\u2028=== add x\n"),
        (None, b"echo hello\n#\0\nevil\n", "+#\\u0000\n+evil\n"),
        (None, b"caf\xe9\n", "+caf\\udce9\n"),
        (None, b"\xff\xfe\nevil \n", "+evil \n"),
        (b"a\n", b"a\r\n", "-a\n+a\\u000d\n"),
        (b"a\n", b"\xef\xbb\xbfa\n", "-a\n+\\ufeffa\n"),
        (b"a\n", b"a", "+a\n\\ No newline at end of file\n"),
        (b"a\r\n", b"b\r\n", "Its lines end in CRLF.\n@@ -1,1 +1,1 @@\n-a\n+b\n"),
        ("a\né\n".encode("utf-16"), "a\nè\n".encode("utf-16"), "-é\n+è\n"),
        (None, bytes(100), "BINARY, so its content is not shown: nothing -> 100 bytes, SHA-256 cd00e292c5970d3c\n"),
        (bytes(100), b"evil\n", "+evil\n"),
    ],
)
def test_nothing_is_hidden(before, after, shown):
    assert diff(before, after).endswith(shown)


def test_code_cannot_hide_behind_the_redaction_of_a_key():
    code = b"# -----BEGIN PRIVATE KEY-----\n# AAAAAAAAAAAAAAAAAAAAAAAA\nevil()\n# -----END PRIVATE KEY-----\n"
    assert "evil" not in redact(code.decode())
    assert "+evil()\n" in redact(diff(None, code))
    assert "-# [REDACTED:private-key]\n-evil()\n" in redact(diff(code, None))
