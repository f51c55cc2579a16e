"""Tells the code that Langflow ships from edited code. `benchmarks/langflow_stock.py` writes the table."""

from __future__ import annotations

import hashlib
import json
from functools import cache
from importlib import resources
from typing import NamedTuple


class Stock(NamedTuple):
    """The type of each released source, by its fingerprint, and the names of those types' fields and outputs."""

    types: dict[str, str]
    names: frozenset[str]


def fingerprint(source: str) -> str:
    """A short hash that line endings, blank lines and trailing spaces do not change."""
    lines = (line.rstrip() for line in source.splitlines())
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:10]


@cache
def stock() -> Stock:
    """The table, read once."""
    table = json.loads(resources.files(__package__).joinpath("stock.json").read_bytes())
    types = {mark: type for type, marks in table["sources"].items() for mark in marks.split()}
    return Stock(types, frozenset(table["names"].split()))
