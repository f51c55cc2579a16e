"""Runs the same work on Lockgate and on LangGraph, and prints CPU time, peak memory and disk use side by side.

    python benchmarks/compare.py [ROW ...]

Each measurement has a process and a folder of its own, and the two libraries take turns. See docs/speed.md.
"""

import argparse
import compileall
import importlib
import json
import os
import platform
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

ROWS = {
    "plain_loop": "1,000-step loop, no checkpointer",
    "wide_loop": "the same, in a graph of 1,000 nodes",
    "stored_loop": "1,000-step loop on SQLite",
    "sends": "1,000-way `Send`",
    "many_runs": "1,000 concurrent async runs of 10 steps",
    "agent": "agent, 100 turns on SQLite",
    "unsynced_agent": "the same, with LangGraph at `synchronous=NORMAL`",
    "long_agent": "agent, 1,000 turns on SQLite",
    "import": "importing the agent",
}
LIBRARIES = ("lockgate", "langgraph")
IMPORTS = {"lockgate": "from lockgate import Agent", "langgraph": "from langchain.agents import create_agent"}
ENOUGH_SECONDS = 1.0
"""A process repeats its work until it has spent this long. A run that takes ten times as long is measured only once."""


class Figures(NamedTuple):
    seconds: float
    memory: float
    disk: float = 0


def measure_here(library: str, row: str, folder: Path) -> Figures:
    """The median CPU time of the runs after the first. Memory and disk are as the first leaves them."""
    work = getattr(importlib.import_module(f"on_{library}"), row)(folder)

    def timed(thread: int) -> float:
        start = time.process_time()
        work(str(thread))
        return time.process_time() - start

    first = timed(0)
    memory, disk = _peak_memory(resource.getrusage(resource.RUSAGE_SELF)), _disk(folder / "threads.db")
    times = [first] if first > 10 * ENOUGH_SECONDS else []
    while sum(times) < ENOUGH_SECONDS:
        times.append(timed(len(times) + 1))
    return Figures(statistics.median(times), memory, disk)


def measure(library: str, row: str) -> Figures:
    """One measurement, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "LOCKGATE_HOME": folder, "LANGSMITH_TRACING": "false"}
        if row != "import":
            command = [sys.executable, __file__, row, "--here", library, folder]
            return Figures(*json.loads(subprocess.check_output(command, env=environment)))
        (total, memory), (bare, _) = (_cost_of(code, environment) for code in (IMPORTS[library], "pass"))
        return Figures(total - bare, memory)


def compare(row: str, rounds: int) -> str:
    """A line of the table: for each library, the best of the rounds, since other load only ever adds."""
    taken: dict[str, list[Figures]] = {library: [] for library in LIBRARIES}
    for _ in range(rounds):
        for library, figures in taken.items():
            if not figures or figures[0].seconds < 10 * ENOUGH_SECONDS:
                figures.append(measure(library, row))
    ours, theirs = (Figures(*map(min, zip(*figures, strict=True))) for figures in taken.values())
    cells = [
        ROWS[row],
        f"{ours.seconds * 1e3:,.1f} ms",
        f"{theirs.seconds * 1e3:,.0f} ms",
        f"{theirs.seconds / ours.seconds:.1f}x",
        f"{ours.memory:.0f} / {theirs.memory:.0f} MB",
        f"{ours.disk:.2f} / {theirs.disk:.2f} MB" if ours.disk else "",
    ]
    return f"| {' | '.join(cells)} |"


def _cost_of(code: str, environment: dict[str, str]) -> tuple[float, float]:
    process = os.posix_spawn(sys.executable, [sys.executable, "-c", code], environment)
    _, status, usage = os.wait4(process, 0)
    assert status == 0, code
    return usage.ru_utime + usage.ru_stime, _peak_memory(usage)


def _peak_memory(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _disk(database: Path) -> float:
    """The file's size, once its log has been written into it."""
    if not database.exists():
        return 0
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return database.stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--rounds", type=int, default=5, help="how many processes for each library and row")
    parser.add_argument("--here", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"There is no row {min(unknown)!r}. Use any of {', '.join(ROWS)}.")
    if options.here:
        return print(json.dumps(measure_here(options.here[0], options.rows[0], Path(options.here[1]))))
    # An installer compiles a package, but not one that is installed as editable.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
    versions = ", ".join(f"{name} {version(name)}" for name in ("lockgate", "langgraph", "langchain"))
    print(f"{versions}; Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| work | Lockgate | LangGraph | ratio | peak memory | on disk |\n|---|--:|--:|--:|--:|--:|")
    for row in options.rows or ROWS:
        print(compare(row, options.rounds), flush=True)
    return None


if __name__ == "__main__":
    main()
