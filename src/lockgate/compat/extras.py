"""Whether the optional packages that `compat` works with are installed."""

from __future__ import annotations

from importlib.util import find_spec

from lockgate.core.errors import MissingExtra


def has_langchain() -> bool:
    """Whether LangChain's core can be imported."""
    try:
        return find_spec("langchain_core") is not None
    except ImportError:
        return False


def missing_langchain(what: str) -> MissingExtra:
    """The error for something that needs LangChain."""
    return MissingExtra(f"{what} needs LangChain. Install it with: pip install 'lockgate[langchain]'")


def require_langchain(what: str) -> None:
    """Raise unless LangChain is installed."""
    if not has_langchain():
        raise missing_langchain(what)
