"""A run is killed at every point where that could matter, and another process finishes it.

A kill leaves the files as they are at that moment. So one run is frozen at each point, and its files are copied.
"""

import signal
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.drivers import DRIVERS
from support.errand import ERRAND, World, history, run_in_stages
from support.processes import Child

ONCE_ONLY = ["note", "mail", "copy", "receipt"]


def requests_in(world, kind):
    asks = [record.body for record in world.journal.records("t") if record.kind == "ask"]
    return sorted(ask.args for ask in asks if ask.kind == kind)


def cut_short(world):
    """The once-only calls that the journal shows as begun and not ended."""
    begun = {}
    for record in world.journal.records("t") if world.journal.threads() else ():
        if record.kind == "intent" and record.body.name in ("note", "mail"):
            begun[record.body.ns, record.body.key] = record.body.args
        elif record.kind == "result":
            begun.pop((record.body.ns, record.body.key), None)
    return sorted(begun.values())


@contextmanager
def frozen(child):
    """Within the block, no thread of the child runs."""
    child.signal(signal.SIGSTOP)
    while not all(map(is_still, Path(f"/proc/{child._process.pid}/task").iterdir())):
        time.sleep(0.0005)
    yield
    child.signal(signal.SIGCONT)


def is_lasting(file):
    return not file.name.endswith("-shm")  # SQLite starts that afresh when no process has the database open.


def is_still(thread):
    try:
        return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "T"
    except (FileNotFoundError, ProcessLookupError):  # It has ended.
        return True


def files_at_each_point(folder, driver):
    """Each state that the errand's files pass through, with the points at which they are in it."""
    states = defaultdict(list)
    with Child(run_in_stages, folder, driver) as child:
        while (point := child.receive()) is not None:
            assert isinstance(point, str), point
            with frozen(child):
                files = tuple((file.name, file.read_bytes()) for file in sorted(folder.iterdir()) if is_lasting(file))
            states[files].append(point)
            child.send()
        assert child.exit_code() == 0
    return states


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_run_killed_anywhere_ends_the_same_with_each_effect_done_once(tmp_path, driver):
    states = files_at_each_point(tmp_path / "whole", driver)
    with World(tmp_path / "whole") as world:
        whole, approvals = world.agent(ERRAND).get("t"), requests_in(world, "approval")
        records = len(list(world.journal.records("t")))
    assert (whole.output, len(approvals)) == ("All done.", 4)
    places = [*(f"record {seq}" for seq in range(1, records + 1)), *(f"the effect {e}" for e in [*ONCE_ONLY, "charge"])]
    passed = {point for points in states.values() for point in points}
    assert {f"{side} {place}" for side in ("before", "after") for place in places} < passed

    for number, (files, points) in enumerate(states.items()):
        (folder := tmp_path / str(number)).mkdir()
        for name, data in files:
            (folder / name).write_bytes(data)
        with World(folder) as world:
            assert world.journal.verify().problems == [], points
            uncertain = cut_short(world)
            run = world.see_through(DRIVERS[driver](world.agent(ERRAND)))

            charges = {mark for mark in world.marks if mark.startswith("charge")}
            assert len(charges) == 1, f"{points}: every attempt must carry the same idempotency key"
            assert Counter(mark for mark in world.marks if mark not in charges) == Counter(ONCE_ONLY), points
            assert requests_in(world, "unknown_outcome") == uncertain, points
            for effect in {point.partition("the effect ")[2] for point in points}.intersection(ONCE_ONLY):
                assert f'{{"text":"{effect}"}}' in uncertain, points
            assert requests_in(world, "approval") == approvals, points
            assert history(run) == history(whole), points
            assert (run.usage.tool_calls, run.usage.actions) == (whole.usage.tool_calls, whole.usage.actions), points
            assert world.journal.verify().problems == [], points
            assert (world.journal.pending(), world.journal.runs(status="running")) == ([], []), points
