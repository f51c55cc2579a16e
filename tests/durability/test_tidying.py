"""A process is killed while it prunes or erases a thread."""

import shutil
import signal

import pytest

from support.errand import ONE_MAIL, World, tidy_until
from support.processes import Child
from support.stored import bytes_of, sql


@pytest.mark.parametrize("act", ["prune", "erase"])
def test_it_is_done_whole_or_not_at_all_and_can_be_done_again(tmp_path, act):
    with World(tmp_path / "start") as world:
        paused = world.agent(ONE_MAIL).run("Go", thread="t", context=world)
        records, [(key,)] = world.journal.verify().records, sql(world.journal, "SELECT key FROM lockgate_keys")
    with Child(tidy_until, shutil.copytree(tmp_path / "start", tmp_path / "whole"), act, None) as child:
        statements = child.receive()

    added = set()
    for fatal in range(statements, 0, -2):
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(fatal))
        with Child(tidy_until, folder, act, fatal) as child:
            assert child.exit_code() == -signal.SIGKILL
        with World(folder) as world:
            audit = world.journal.verify()
            assert audit.problems == [], fatal
            added.add(audit.records - records)
            getattr(world.journal, act)("t")
            if act == "prune":
                assert world.journal.pending() == paused.pending, fatal
            else:
                assert key not in bytes_of(world.journal), fatal
    assert added == {0, 2 if act == "prune" else 1}
