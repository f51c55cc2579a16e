"""A tool that a system cannot confine is refused as it is made, by the system's name."""

from types import SimpleNamespace

import pytest

from lockgate import Unsupported
from lockgate.toolbox import extension, files, full_python, python, sandbox_files, shell, sql, systems, workspace
from lockgate.toolbox.mcp import entries

from support.extensions import add


def stdio_extension():
    code = entries.Code(folder="notes", sha256="", files=1, command=("notes",))
    source = entries.Source(kind="local", where="/notes")
    entry = entries.Entry(source=source, permissions=entries.Permissions(), code=code, tools_sha256=entries.digest({}))
    entries.keep("notes", lambda _: entry)
    return extension("notes")


NEED_LINUX = [shell, full_python, lambda: workspace("."), stdio_extension, lambda: add("notes", __file__)]
NEED_POSIX = [python, lambda: files("."), lambda: workspace(".", shell=False), lambda: sql(lambda user: "a.db")]


def test_macos_is_refused_what_needs_the_sandbox_and_nothing_else(monkeypatch):
    monkeypatch.setattr(systems, "sys", SimpleNamespace(platform="darwin"))
    for make in NEED_LINUX:
        with pytest.raises(Unsupported, match=r"needs Linux for its sandbox, and this is macOS\. Use a Linux VM, or "):
            make()
    assert all(make() for make in NEED_POSIX)
    assert "shell" not in {tool.name for tool in workspace(".", shell=False)}


def test_windows_is_refused_those_that_need_posix_too(monkeypatch, journal):
    monkeypatch.setattr(systems, "sys", SimpleNamespace(platform="win32"))
    for make in (*NEED_LINUX, *NEED_POSIX, lambda: sandbox_files(journal, "t")):
        with pytest.raises(Unsupported, match=r"needs Linux.*, and this is Windows\. Use WSL\."):
            make()
