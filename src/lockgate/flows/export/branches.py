"""Arranges statements, each with the tests that it runs under, as `if` and `for` statements."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lockgate.flows.export.syntax import INDENT, WIDTH, Source, written

MOST_NESTED = 4


class Test(NamedTuple):
    """It holds if any of its expressions does. Of the `ways` tests that are `among` one node's, exactly one holds."""

    any_of: tuple[str, ...]
    among: str = ""
    ways: int = 0
    place: int = 0


Tests = tuple[Test, ...]
"""All of them hold. Each can be worked out once those before it have held."""


class Statement(NamedTuple):
    """A line that `sets` a variable, or none. One with a `body` opens a block."""

    source: Source
    sets: str = ""
    body: Suite | None = None


@dataclass
class _If:
    branches: dict[Tests, list[Statement | _If]] = field(default_factory=dict)

    def has_place_for(self, tests: Tests) -> bool:
        first = next(iter(self.branches))
        are_rivals = len(first) == len(tests) == 1 and first[0].among == tests[0].among != ""
        return are_rivals or tests in self.branches


class Suite:
    """The statements of a function or a loop, in which the tests that are `given` hold."""

    def __init__(self, given: Tests = ()) -> None:
        self.given = given
        self._items: list[Statement | _If] = []

    def add(self, statement: Statement, tests: Tests) -> None:
        """Have a statement run after all the earlier ones that can run with it."""
        items, left = self._items, tuple(test for test in tests if test not in self.given)
        levels = [(test,) for test in left[: MOST_NESTED - 1]] + [left[MOST_NESTED - 1 :]]
        for level in filter(None, levels):
            last = items[-1] if items else None
            if not (isinstance(last, _If) and last.has_place_for(level)):
                items.append(last := _If())
            items = last.branches.setdefault(level, [])
        items.append(statement)

    def lines(self, indent: str, needed: Collection[str]) -> Iterator[str]:
        """Its source. The variables that are `needed` outside their branch are None until it has run."""
        for item in self._items:
            if isinstance(item, _If):
                yield from (f"{indent}{name} = None" for name in _set_in(item) if name in needed)
            yield from _lines(item, indent, needed)


def _set_in(item: Statement | _If) -> Iterator[str]:
    if isinstance(item, Statement):
        yield item.sets
    else:
        yield from (name for items in item.branches.values() for inner in items for name in _set_in(inner))


def _lines(item: Statement | _If, indent: str, needed: Collection[str]) -> Iterator[str]:
    if isinstance(item, Statement):
        yield written(item.source, indent)
        yield from item.body.lines(indent + INDENT, needed) if item.body else ()
        return
    for number, (tests, items) in enumerate(sorted(item.branches.items(), key=lambda way: way[0][0].place), 1):
        while len(item.branches) == len(items) == 1 and isinstance(only := items[0], _If) and len(only.branches) == 1:
            [(more, items)] = only.branches.items()
            tests += more
        is_last_way = 1 < number == tests[0].ways
        yield f"{indent}else:" if is_last_way else _heading("if" if number == 1 else "elif", tests, indent)
        for inner in items:
            yield from _lines(inner, indent + INDENT, needed)


def _heading(word: str, tests: Tests, indent: str) -> str:
    if len(tests) == 1:
        terms = _joined("or", tests[0].any_of)
    else:
        terms = _joined("and", [f"({' or '.join(t.any_of)})" if len(t.any_of) > 1 else t.any_of[0] for t in tests])
    line = f"{indent}{word} {' '.join(terms)}:"
    lines = [f"{indent}{word} (", *(indent + INDENT + term for term in terms), f"{indent}):"]
    return line if len(line) <= WIDTH or len(terms) == 1 else "\n".join(lines)


def _joined(operator: str, terms: Sequence[str]) -> list[str]:
    return [terms[0], *(f"{operator} {term}" for term in terms[1:])]
