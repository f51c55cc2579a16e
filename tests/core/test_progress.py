"""A bar shows only at a terminal, and never in a program's output."""

import io
import sys

from lockgate.core.progress import progress

from support.bare import journal  # noqa: F401


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_it_is_silent_without_a_terminal(capsys):
    with progress("Reading", 3) as bar:
        bar.advance(3)
    assert capsys.readouterr() == ("", "")


def test_bars_share_a_terminal_and_leave_standard_output_alone(capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setenv("COLUMNS", "120")
        patch.setattr(sys, "stderr", terminal := Terminal())
        with progress("[bold]a\x1b]0;title\x07", 2_000_000, "bytes") as outer:
            outer.advance(1_500_000)
            with progress("Inner", 1200):
                print("the answer")
        assert sys.stderr is terminal
    for drawn in ("[bold]a\\u001b]0;title", "1.5 MB of 2.0 MB", "0 of 1,200"):
        assert drawn in terminal.getvalue()
    assert capsys.readouterr().out == "the answer\n"
