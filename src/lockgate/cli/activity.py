"""Shows a run while it goes: the agent's words on stdout, its tools and sub-agents on stderr."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import cast

from lockgate.agent.results import Event, Finished, Run, Text, ToolCalled, ToolReturned
from lockgate.cli.screen import Screen, Span
from lockgate.core.text import show_call, show_name

_GLANCE = 400


def follow(events: Iterator[Event], screen: Screen, *, words: bool = True, tools: bool = True) -> Run:
    """Take a stream to its end, showing the agent's `words` and its `tools` if they are wanted."""
    # Closing the stream is what records the run as stopped when Ctrl-C comes between two events.
    with closing(cast(Generator[Event, None, None], events)):
        for event in events:
            match event:
                case Text(text, depth=0) if words:
                    screen.out.pour(text)
                case ToolCalled() | ToolReturned() if tools:
                    screen.out.end_line()
                    screen.err.glance(*_describe(event))
                case Finished(run):
                    screen.out.end_line()
    return run


def _describe(event: ToolCalled | ToolReturned) -> list[Span]:
    speaker = ("  " * event.depth + (f"[{event.agent}] " if event.depth else ""), "magenta")
    if isinstance(event, ToolCalled):
        return [speaker, ("-> ", "cyan"), (show_call(event.call.name, event.call.args)[:_GLANCE], "dim")]
    result = " ".join(event.message.content[:_GLANCE].split())
    arrow = ("<! ", "red") if event.message.error else ("<- ", "green")
    return [speaker, arrow, (f"{show_name(event.call.name)}: {result}", "dim")]
