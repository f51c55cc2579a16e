"""The source's regular expressions mean the same on every Python that Lockgate supports."""

import ast
import re
from importlib import import_module
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"
POSSESSIVE = re.compile(r"[*+?}]\+")
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def texts_in(file):
    """Each string that has a possessive quantifier, with the module's constants filled in."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.JoinedStr) and POSSESSIVE.search(ast.unparse(node)):
            constants = vars(import_module(".".join(file.relative_to(SOURCE).with_suffix("").parts)))
            parts = (part.value for part in node.values)
            yield "".join(p if isinstance(p, str) else str(constants.get(ast.unparse(p), "")) for p in parts)


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, as on Debian 12, `(?:ab?c)*+` matches "a". The atomic `(?>(?:ab?c)*)` is right everywhere."""
    files = [file for file in SOURCE.rglob("*.py") if POSSESSIVE.search(file.read_text())]
    assert files
    assert [(file.name, text) for file in files for text in texts_in(file) if POSSESSIVE_GROUP.search(text)] == []
