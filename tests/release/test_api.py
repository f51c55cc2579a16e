"""A program that was written against a release keeps working. `api.json` lists all that has been released.

After adding to the API, or changing a docstring, `LOCKGATE_RENEW=1 pytest tests/release` renews that file and the
manual's reference pages. It will not record a break.
"""

import json
import os
import re
from itertools import takewhile
from pathlib import Path

import pytest
from release import reference, surface

from support.readers import ROOT, blocks_of

RELEASED = Path(__file__).with_name("api.json")


def breaks(old, new):
    """What a call that was right for the parameters `old` could get wrong with `new`."""

    def positions(parameters):
        return [each.partition("=")[0] for each in takewhile(lambda each: each[0] != "*", parameters)]

    def is_kept(parameter):
        return parameter in (*new, "*") or ("=" not in parameter and any(n.startswith(f"{parameter}=") for n in new))

    faults = [f"{each} is gone or changed" for each in old if not is_kept(each)]
    faults += [f"{each} is now required" for each in new if each not in old and "=" not in each and each[0] != "*"]
    if not faults and positions(new)[: len(positions(old))] != positions(old):
        faults.append("its positional parameters have moved")
    return faults


def assert_current(file, text):
    if os.environ.get("LOCKGATE_RENEW"):
        file.write_text(text)
    assert file.read_text() == text, f"{file.name} is stale. Renew it: LOCKGATE_RENEW=1 pytest tests/release"


@pytest.mark.parametrize(
    ("new", "faults"),
    [
        ("a b=1 * c=2", []),
        ("a=0 b=1 d=3 * c=2 e=4 **more", []),
        ("a b=1 c=2", []),
        ("a b=1", ["c=2 is gone or changed"]),
        ("a b=5 * c=2", ["b=1 is gone or changed"]),
        ("a b=1 * c=2 d", ["d is now required"]),
        ("a * b=1 c=2", ["its positional parameters have moved"]),
        ("a d=3 b=1 * c=2", ["its positional parameters have moved"]),
    ],
)
def test_what_counts_as_a_break(new, faults):
    assert breaks(["a", "b=1", "*", "c=2"], new.split()) == faults


def test_all_that_was_released_is_still_there_and_all_that_is_there_is_listed():
    now = surface.surface()
    faults = {
        name: breaks(old, now[name]) if name in now else ["it is gone"]
        for name, old in json.loads(RELEASED.read_text()).items()
    }
    assert {name: found for name, found in faults.items() if found} == {}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in now.items())
    assert_current(RELEASED, f"{{\n{lines}\n}}\n")


def test_the_reference_is_current():
    for name, text in reference.pages().items():
        assert_current(ROOT / "docs" / name, text)


def test_the_manual_and_the_examples_import_only_what_is_public():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    programs = [(page, block.text) for page in pages for block in blocks_of(page) if block.language == "python"]
    programs += [(file, file.read_text()) for file in ROOT.glob("examples/**/*.py")]
    public = {f"{module}.{name.name}" for module in surface.MODULES for name in surface.names_in(module)}
    imported = {
        (file.name, f"{module}.{name.split()[0]}")
        for file, text in programs
        for module, names in re.findall(r"^\s*from (lockgate[\w.]*) import (\([^)]*|.*)", text, re.MULTILINE)
        for name in filter(str.strip, names.partition("#")[0].strip("(").split(","))
    }
    assert len(imported) > 100
    assert {(file, name) for file, name in imported if name not in {*public, *surface.MODULES}} == set()
