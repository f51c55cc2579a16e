"""Notices LangGraph's own objects, which a program hands over when only some of its imports were changed."""

from __future__ import annotations

from lockgate.core.errors import WrongType


def refuse_langgraphs(*values: object, only: str | None = None) -> None:
    """Raise if a value is of one of LangGraph's classes, or with `only` of the class of that name."""
    for value in values:
        for cls in type(value).__mro__:
            if cls.__module__.partition(".")[0] == "langgraph" and only in (None, cls.__name__):
                raise WrongType(
                    f"This {cls.__name__} is LangGraph's own, which Lockgate cannot use. "
                    f"Import {cls.__name__} from lockgate.compat.langgraph, not from {cls.__module__}."
                )
