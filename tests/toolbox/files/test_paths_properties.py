"""No path or glob reads, lists or changes what is outside the root, hidden or protected."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate import ToolError
from lockgate.toolbox import HIDDEN, PROTECTED, files
from lockgate.toolbox.files.folder import Rules
from lockgate.toolbox.workspace.ignoring import _File

from support.folders import as_model_reads, fill
from support.properties import fuzzed

NAMES = ["docs", "a.txt", ".env", ".ENV", ".env. ", "\uff0eenv", ".e\u200bnv", ".git", "config", "out", "leak", "twin"]
NAMES += ["outside", "root", "..", ".", "", "~", "workspace", "\\", "\0", "\ud800", "\udc80", "é", "x" * 300]
paths = st.lists(st.sampled_from(NAMES), max_size=5).map("/".join)
globs = st.lists(st.sampled_from([*"*?[]{},!/\\^-.az&~|", "**", "[:alpha:]", "\0", "\udc80"]), max_size=8).map("".join)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    top = fill(tmp_path_factory.mktemp("fuzzed"), {"outside/a.txt": "CANARY"})
    root = fill(top / "root", {"docs/a.txt": "text", "docs/.env": "CANARY", ".env": "CANARY", ".git/config": "CANARY"})
    (root / "out").symlink_to(top / "outside")
    (root / "leak").symlink_to(".env")
    (root / "twin").hardlink_to(top / "outside/a.txt")
    return root


@pytest.fixture(scope="module")
def tools(root):
    return as_model_reads(files(root, read_only=True))


def told(tool, *args):
    try:
        return tool(*args)
    except ToolError as error:
        return str(error)


@fuzzed(60)
@given(paths, globs)
def test_reading_gives_only_what_may_be_seen_or_a_clear_error(root, tools, path, glob):
    said = [told(tools["read_file"], path), told(tools["list_files"], path, glob)]
    said += [told(tools["search_files"], "A", where, glob) for where in (path, ".")]
    assert not any("CANARY" in text or str(root.parent) in text for text in said)


RULES = Rules(HIDDEN, PROTECTED, None, 1000, 1000, alias="/workspace")


@fuzzed(60)
@given(paths)
def test_a_write_is_planned_only_for_an_ordinary_place_under_the_root(root, path):
    with RULES.open(root) as tree:
        try:
            changes = RULES.plan_write(tree, path, "text")
        except ToolError:
            return
    for change in changes:
        place = root.joinpath(*change.parts)
        assert (place.resolve(), root in place.parents) == (place, True)
        assert not {".env", ".ENV", ".git"} & set(change.parts)
        assert change.before is None or change.before.data == b"text"


@fuzzed(40)
@given(st.lists(globs, max_size=3))
def test_any_gitignore_is_read_and_its_last_line_decides(lines):
    listed = _File("\n".join([*lines, "!kept"]).encode(errors="surrogateescape"))
    assert listed.verdict(("docs", "kept"), False) is False
