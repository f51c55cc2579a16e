"""The work that `compare.py` times, on Lockgate with its defaults. Only limits are raised, to let the work fit."""

from pathlib import Path
from typing import Any

from graphs import RESULT, Work, concurrent, fan_out, loop

import lockgate


def plain_loop(folder: Path) -> Work:
    return loop(lockgate, None, {})


def stored_loop(folder: Path) -> Work:
    return loop(lockgate, lockgate.Journal(f"sqlite:///{folder}/threads.db"), {"durability": "sync"})


def wide_loop(folder: Path) -> Work:
    return loop(lockgate, None, {}, nodes=1000)


def sends(folder: Path) -> Work:
    return fan_out(lockgate)


def many_runs(folder: Path) -> Work:
    return concurrent(lockgate)


def agent(folder: Path, turns: int = 100) -> Work:
    from lockgate.testing import ScriptedModel, call

    @lockgate.tool(effect="read")
    def look_up(page: int) -> str:
        """Read a page."""
        return RESULT

    model = ScriptedModel([*(call("look_up", page=page) for page in range(turns)), "Done."])
    limits = lockgate.Limits(steps=3 * turns, model_calls=2 * turns, tool_calls=turns, tokens=10**12)
    journal = lockgate.Journal(f"sqlite:///{folder}/threads.db")
    reader = lockgate.Agent(model, tools=[look_up], journal=journal, limits=limits)

    def work(thread: str) -> Any:
        assert len(reader.run("Read every page", thread=thread).messages) == 2 * turns + 2

    return work


unsynced_agent = agent


def long_agent(folder: Path) -> Work:
    return agent(folder, 1000)
