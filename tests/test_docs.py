"""The examples in the README, the manual and the examples' READMEs run.

A page is followed from top to bottom in an empty folder, which has a link to `examples`, as the user `kim`.
An example's README is followed in a copy of its folder or, if that is a package, in the folder above the copy.

- Its `python` blocks are one program.
- A block that opens as ```python title="app.py" is saved under that name, in any language, and is not run by itself.
  If its title is an `https://` URL, it is what the web tools of a `python SCRIPT` find there. They find nothing else.
- Each command of an `sh` block must succeed. Variables last.
- In a `console` block, commands follow `$ `. Each must print the lines under it, in order, though it may print more,
  and may then exit with 1. `…` matches any text, and a time any time. An id of 12 or more hex digits matches any id,
  and stands for it in later commands.
- A `bash` block is not run, since it needs what CI lacks, such as Docker or a provider, or is CI's own work.
- A block inside an HTML comment runs too. That is for what a reader would have already, such as documents.
- `<!-- needs: sandbox -->` gives the page that pytest marker.

`lockgate serve` and `worker` go to the background, and 127.0.0.1:2024 then stands for the server, as localhost:8000
does after `uvicorn ... &`. A command that names any other server fails. `pip install` is only checked. `...` is a
secret, which is also what `lockgate secrets set` is given. `db.internal` is a new Postgres, whose database `shop`
belongs to the role `owner`. `https://witness.example.com`, `https://chat.example.com` and `http://localhost:4318` take
whatever is posted. An `openai:` model says "OK.", after the replies in any block titled `replies.json`, which must all
be used: a list of texts, and of calls as in `{"tool": {"argument": 1}}`.
"""

import ast
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.readers import Reader, blocks_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*/README.md"))
SECURITY = ROOT / "docs" / "security.md"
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


def with_needs(page):
    """The page, marked with the services that its examples need."""
    text = page.read_text()
    needs = re.findall(r"<!-- needs: (\w+) -->", text)
    if any("db.internal" in block.text for block in blocks_of(page) if block.language in ("sh", "console")):
        needs.append("postgres")
    return pytest.param(page, id=page_id(page), marks=[getattr(pytest.mark, need) for need in needs])


@pytest.mark.parametrize("page", [*map(with_needs, filter(blocks_of, PAGES)), *map(with_needs, EXAMPLES)])
def test_a_pages_examples_run(page, tmp_path, monkeypatch, request):
    if "AGENTS_URL" in page.read_text():
        shared = request.getfixturevalue("shared")
        monkeypatch.setenv("AGENTS_URL", shared.server.url)
        monkeypatch.setenv("AGENTS_KEY", shared.person(scopes="all").key)
    (folder := tmp_path / "reader").mkdir()
    monkeypatch.chdir(folder)
    with ExitStack() as stack:
        Reader(page, folder, stack).follow()


def test_each_example_has_a_readme_that_shows_what_its_commands_print():
    shown = {page.parent for page in EXAMPLES if any(block.language == "console" for block in blocks_of(page))}
    assert shown == {script.parent for script in ROOT.glob("examples/*/*.py")}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "SECURITY.md", *sorted(ROOT.glob("examples/**/*.md"))], ids=page_id)
def test_a_pages_links_lead_somewhere(page):
    links = [(page.parent / (path or page.name), anchor) for path, anchor in LINK.findall(prose(page))]
    assert [target for target, _ in links if not target.exists()] == []
    assert [(target.name, anchor) for target, anchor in links if anchor and anchor not in anchors(target)] == []


def test_the_readmes_table_lists_every_page():
    listed = re.findall(r"\]\(docs/(.*?)\)", PAGES[0].read_text().partition("## Manual")[2])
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
