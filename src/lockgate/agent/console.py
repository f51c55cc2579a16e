"""Asks the person at the terminal about a request."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from lockgate.core.requests import Answer, AnyAnswer, Approve, Edit, Happened, Reject, Request, Retry
from lockgate.core.text import show_name, show_value, visible

if TYPE_CHECKING:
    from rich.console import RenderableType

_TITLES = {"approval": "Approval needed", "unknown_outcome": "Did this happen?", "question": "Question"}


def ask_in_console(request: Request) -> AnyAnswer | None:
    """An `approver` that shows the exact call, and why it asks, and reads the answer from the terminal.

    With no terminal, or at the end of input, it gives no answer and the run stays paused.
    """
    if not has_terminal():
        return None
    from rich.console import Console

    _discard_typeahead()
    Console(stderr=True).print(render_request(request))
    try:
        if request.kind == "question":
            return Answer(_read("Your answer: "))
        return _choose(request)
    except EOFError:
        print(file=sys.stderr)
        return None


def has_terminal() -> bool:
    """Whether there is a person who can both see a question and type the answer."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def render_request(request: Request) -> RenderableType:
    """A request as a panel. Nothing in it is cut short, hidden, or read as markup."""
    from rich.panel import Panel
    from rich.table import Table
    from rich.text import Text

    if request.kind == "question":
        rows = [("asks", visible(request.value) if isinstance(request.value, str) else show_value(request.value))]
    else:
        rows = [("call", f"{show_name(request.tool)} ({request.effect})")]
        rows += [(f"  {show_name(name)}", show_value(value)) for name, value in request.args.items()]
        rows += [("preview", visible(request.preview))] if request.preview else []
        rows += [("why", visible(request.why))]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", overflow="fold")
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(Text(label), Text(text, style="bold" if label == "call" else ""))
    title = Text(f"{_TITLES[request.kind]}: {visible(request.agent)}, request {request.id}")
    return Panel(table, title=title, title_align="left", border_style="yellow")


def _discard_typeahead() -> None:
    """A "y" that was typed or pasted before a call was shown must not approve it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _choose(request: Request) -> AnyAnswer | None:
    choices: dict[str, Callable[[], AnyAnswer | None]]
    if request.kind == "approval":
        choices = {"yes": Approve, "no": _reject, "edit": lambda: _edit(request)}
    else:
        choices = {"happened": lambda: Happened("done"), "retry": Retry, "no": _reject}
    choices["later"] = lambda: None
    question = "Run it?" if request.kind == "approval" else "Check first. What now?"
    prompt = f"{question} {', '.join(f'[{word[0]}]{word[1:]}' for word in choices)}: "
    while True:
        typed = _read(prompt).strip().lower()
        for word, choose in choices.items():
            if typed in (word, word[0]):
                return choose()


def _reject() -> Reject:
    return Reject(_read("Reason for the model (optional): ").strip())


def _edit(request: Request) -> Edit:
    args = dict(request.args)
    for name, value in request.args.items():
        while typed := _read(f"{show_name(name)} (Enter keeps {show_value(value)}): "):
            try:
                args[name] = typed if isinstance(value, str) else json.loads(typed)
                break
            except ValueError:
                print("That is not JSON. Try again.", file=sys.stderr)
    return Edit(args)


def _read(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    try:
        line = sys.stdin.readline()
    except UnicodeDecodeError:
        return _read(f"That is not {sys.stdin.encoding}. Try again: ")
    if not line:
        raise EOFError
    return str(line).rstrip("\r\n")
