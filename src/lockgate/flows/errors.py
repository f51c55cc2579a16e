"""What can be wrong with a flow: before it runs, and while it does."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from lockgate.core.errors import ToolError, UsageError, did_you_mean

_MOST_SHOWN, _MOST_COMPARED = 20, 5_000


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that a check found, and its fix. `field` is a setting or a port. A warning stops no run."""

    node: str | None
    message: str
    field: str | None = None
    is_warning: bool = False

    def __str__(self) -> str:
        return f"{self.node}: {self.message}" if self.node else self.message


class InvalidFlow(UsageError):
    """A file is not a flow, or a flow cannot run as it is. If checks say so, they are in `problems`."""

    def __init__(self, message: str, *, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(problems)


class NodeFailed(ToolError):
    """A node could not do its work. The text starts with its id."""


def listing(names: Collection[str]) -> str:
    """The first of some names, for a message."""
    return (", ".join(islice(names, _MOST_SHOWN)) or "none") + ", …" * (len(names) > _MOST_SHOWN)


def hint(name: str, known: Collection[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name, or else lists them."""
    return did_you_mean(name[:100], islice(known, _MOST_COMPARED)) or f" It has {listing(known)}."


def refuse(name: str, problems: Sequence[Problem]) -> None:
    """Raise unless the problems of the flow `name` are all warnings."""
    if errors := [problem for problem in problems if not problem.is_warning]:
        lines = [f"- {problem}" for problem in errors[:_MOST_SHOWN]]
        lines += [f"- and {len(errors) - _MOST_SHOWN:,} more"] * (len(errors) > _MOST_SHOWN)
        raise InvalidFlow("\n".join([f"The flow {name!r} cannot run:", *lines]), problems=errors)
