"""A run is killed at every point where that could matter, and another process finishes it."""

import signal
from collections import Counter

import pytest

from support.drivers import DRIVERS
from support.errand import ERRAND, World, history, run_until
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


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_run_killed_anywhere_ends_the_same_with_each_effect_done_once(tmp_path, driver):
    with Child(run_until, tmp_path / "whole", driver, None) as child:
        points = child.receive()
    with World(tmp_path / "whole") as world:
        whole, approvals = world.agent(ERRAND).get("t"), requests_in(world, "approval")
        records = len(list(world.journal.records("t")))
    assert (whole.output, len(approvals)) == ("All done.", 4)
    places = [*(f"record {seq}" for seq in range(1, records + 1)), *(f"the effect {e}" for e in [*ONCE_ONLY, "charge"])]
    assert {f"{side} {place}" for side in ("before", "after") for place in places} < set(points)

    # Just after one write and just before the next, the file is the same. So each driver takes one side of each.
    other_side = "before" if driver == "sync" else "after"
    skipped = (f"{other_side} record", f"{other_side} other write")
    for number, point in enumerate(point for point in points if not point.startswith(skipped)):
        folder = tmp_path / str(number)
        with Child(run_until, folder, driver, point) as child:
            assert child.exit_code() == -signal.SIGKILL, point
        with World(folder) as world:
            assert world.journal.verify().problems == [], point
            uncertain = cut_short(world)
            run = world.see_through(DRIVERS[driver](world.agent(ERRAND)))

            charges = {mark for mark in world.marks if mark.startswith("charge")}
            assert len(charges) == 1, f"{point}: every attempt must carry the same idempotency key"
            assert Counter(mark for mark in world.marks if mark not in charges) == Counter(ONCE_ONLY), point
            assert requests_in(world, "unknown_outcome") == uncertain, point
            if (effect := point.partition("the effect ")[2]) in ONCE_ONLY:
                assert f'{{"text":"{effect}"}}' in uncertain, point
            assert requests_in(world, "approval") == approvals, point
            assert history(run) == history(whole), point
            assert (run.usage.tool_calls, run.usage.actions) == (whole.usage.tool_calls, whole.usage.actions), point
            assert world.journal.verify().problems == [], point
            assert (world.journal.pending(), world.journal.runs(status="running")) == ([], []), point
