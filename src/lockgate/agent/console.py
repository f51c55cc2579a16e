"""Asks the person at the terminal about a request."""

from __future__ import annotations

import json
import re
import sys
from typing import TYPE_CHECKING

from lockgate.core.requests import Answer, AnyAnswer, Approve, Edit, Happened, Reject, Request, Retry
from lockgate.core.text import show_name, show_question, show_value, visible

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
        rows = show_question(request.value)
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
    is_approval = request.kind == "approval"
    prompt = "Run it? [y]es, [n]o, [e]dit, [a]llow for this run, [s]top, [l]ater: "
    if not is_approval:
        prompt = "Check first. What now? [h]appened, [r]etry, [n]o, [l]ater: "
    while True:
        typed = _read(prompt).strip()
        # Only a refusal may go on: "yes, but to Bob" does not approve the call as it stands.
        if refusal := re.fullmatch(r"no?(?:[ ,:.]+(.*))?", typed, re.IGNORECASE):
            return Reject(refusal[1] or "")
        match typed.lower():
            case "y" | "yes" if is_approval:
                return Approve()
            case "a" | "allow" if is_approval:
                return Approve(for_run=True)
            case "s" | "stop":
                return Reject(end=True)
            case "e" | "edit" if is_approval:
                return _edit(request)
            case "h" | "happened" if not is_approval:
                return Happened("done")
            case "r" | "retry" if not is_approval:
                return Retry()
            case "l" | "later":
                return None
        print('Type one of the letters. To give the model a reason, type "no, " and the reason.', file=sys.stderr)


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
        line.encode()  # In some locales a bad byte is not refused, but read as a lone surrogate.
    except UnicodeError:
        return _read(f"That is not {sys.stdin.encoding}. Try again: ")
    if not line:
        raise EOFError
    return str(line).rstrip("\r\n")
