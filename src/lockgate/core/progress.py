"""A progress bar for long work. It is drawn on standard error if that is a terminal, and is otherwise silent."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias

from lockgate.core.text import visible

if TYPE_CHECKING:
    from rich.progress import Progress, Task, TaskID

Unit: TypeAlias = Literal["items", "bytes"]

# A terminal can have only one live display, so bars that are open at once, on any thread, share it.
_lock = threading.Lock()
_display: Progress | None = None


class Bar:
    """Counts work that is done. Any thread may advance it."""

    def __init__(self, drawn: tuple[Progress, TaskID] | None = None) -> None:
        self._drawn = drawn

    def advance(self, amount: float = 1) -> None:
        """Count this much more as done."""
        if self._drawn:
            self._drawn[0].advance(self._drawn[1], amount)


@contextmanager
def progress(label: str, total: float | None = None, unit: Unit = "items") -> Iterator[Bar]:
    """A bar for the length of the block, which then vanishes. With no `total` it only shows that work goes on."""
    global _display
    if not _is_terminal():
        yield Bar()
        return
    with _lock:
        display = _display = _display or _new_display()
        task = display.add_task(" ".join(visible(label, prose=True).split()), total=total, unit=unit)
        display.start()
    try:
        yield Bar((display, task))
    finally:
        with _lock:
            if len(display.tasks) == 1:
                _display = None
                display.stop()
            else:
                display.remove_task(task)


def notice(text: str) -> None:
    """Tell whoever runs the program of something slow that is about to start, terminal or not."""
    with _lock:
        if _display:
            _display.console.out(visible(text, prose=True), highlight=False)
        elif sys.stderr is not None:
            print(visible(text, prose=True), file=sys.stderr, flush=True)


def show_size(count: float) -> str:
    """A number of bytes, as in "91.1 MB"."""
    from rich.filesize import decimal

    return decimal(int(count))


def _is_terminal() -> bool:
    try:
        return bool(sys.stderr and sys.stderr.isatty())
    except ValueError:  # It is closed.
        return False


def _new_display() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, ProgressColumn, TextColumn, TimeRemainingColumn
    from rich.text import Text

    class Amount(ProgressColumn):
        def render(self, task: Task) -> Text:
            amounts = [task.completed, task.total] if task.total is not None else filter(None, [task.completed])
            show = show_size if task.fields["unit"] == "bytes" else "{:,.0f}".format
            return Text(" of ".join(map(show, amounts)))

    columns = TextColumn("{task.description}", markup=False), BarColumn(), Amount(), TimeRemainingColumn()
    # Standard output may be a pipe, and what is printed to it must stay there.
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
