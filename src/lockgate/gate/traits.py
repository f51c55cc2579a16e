"""What Lockgate's own tools declare beyond the options of `tool`. The gate takes all of it on trust."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from lockgate.gate.links.following import Following

Links: TypeAlias = Literal["inert", "cited", "offered"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    """How the gate treats a tool. The defaults are those of an application's own."""

    links: Links = "cited"
    """The addresses in its results: a model could have built them, or a reply may repeat them, or they are also
    the web's own, as those of a page or a search are."""
    following: Following | None = None
    """If it may open some offered links unasked, which and how many."""
    reach: Literal["anywhere", "local", "nowhere"] = "anywhere"
    """Where its arguments can go. Lockgate itself keeps a `local` tool's from any outside party. One that reaches
    `nowhere` only computes, so even its errors hold no words but its caller's and its callees'."""
    always_asks: str = ""
    """Why no grant or policy may let it run unasked, if that is so."""
    needs_preview: bool = False
    """Whether an approval means nothing without the preview, so that a call whose preview fails is refused."""
    check_undo: Callable[[Any], None] | None = None
    """Given a call's result, raises `ToolError` if its undoing cannot work, so that nobody is asked about it."""
    outlives_turn: bool = True
    """Whether a call that waits for staff can still be made once the conversation has moved on."""
    fits_programs: bool = True
    """Whether it still does its work as another tool's callee."""


ORDINARY = Traits()
COMPUTING = Traits(links="inert", reach="nowhere")
LOCAL = Traits(links="inert", reach="local")
"""For a tool that works on what a model can write. It could put private data in a link there, and read that back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Views:
    """For a tool whose result a model reads in parts. The tool's own function is then for code, and for a model's
    programs: it gives the exact value or an error, since code would take a part for the whole.
    """

    for_model: Callable[..., Any]
    """Runs in the place of that function when a model calls. It has the same parameters, and is async if that is."""
    write: Callable[[Any], str] | None = None
    """Records the exact value as JSON for a program, if the return annotation cannot restore it."""
    read: Callable[[str], Any] | None = None
    """Gives back what `write` was given, or raises `ValueError`."""
