"""The examples in the README and the manual run. A page's `python` blocks are one program; `py` marks a fragment."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SECURITY = ROOT / "docs" / "security.md"
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FENCE = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
NAMED_TEST = re.compile(r"`(tests/[^`:]+)::([^`]+)`")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def functions_in(file):
    return {node.name for node in ast.parse(file.read_text()).body if isinstance(node, FUNCTIONS)}


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=page_id)
def test_a_pages_examples_run(page, tmp_path, monkeypatch, request):
    module, text = ModuleType(f"example_{page.stem}"), page.read_text()
    if "AGENTS_URL" in text:
        shared = request.getfixturevalue("shared")
        monkeypatch.setenv("AGENTS_URL", shared.server.url)
        monkeypatch.setenv("AGENTS_KEY", shared.person(scopes="all").key)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_above + block[1], page, "exec"), vars(module))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "SECURITY.md", *sorted(ROOT.glob("examples/**/*.md"))], ids=page_id)
def test_a_pages_links_lead_somewhere(page):
    links = [(page.parent / (path or page.name), anchor) for path, anchor in LINK.findall(prose(page))]
    assert [target for target, _ in links if not target.exists()] == []
    assert [(target.name, anchor) for target, anchor in links if anchor and anchor not in anchors(target)] == []


def test_the_readmes_table_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_each_threat_names_tests_that_exist():
    _header, _rule, *threats = (line.split("|") for line in prose(SECURITY).splitlines() if line.startswith("|"))
    assert threats
    for _, threat, _default, tests, _not_covered, _ in threats:
        named = NAMED_TEST.findall(tests)
        assert 0 < len(named) == tests.count("`") / 2, threat
        assert [name for file, name in named if name not in functions_in(ROOT / file)] == [], threat


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 -m venv .*pytest.*$", PAGES[0].read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
