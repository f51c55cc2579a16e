"""What must survive a power cut is synced to the disk first. A kill cannot show that, so SQLite's statements do."""

from support.errand import ONE_NOTE, World


def test_an_actions_intent_is_synced_before_it_runs_and_nothing_else_is(tmp_path, drive):
    events = []
    with World(tmp_path, events.append) as world:
        world.journal._database._connection.set_trace_callback(events.append)
        drive(world.agent(ONE_NOTE)).run("Go", thread="t", context=world)
        world.journal._database._connection.set_trace_callback(None)
    assert events.count("PRAGMA synchronous = FULL") == 1
    synced = events[events.index("PRAGMA synchronous = FULL") : events.index("PRAGMA synchronous = NORMAL")]
    assert "'intent'" in synced[-2]
    assert synced[-1] == "COMMIT"
    assert events.index("PRAGMA synchronous = NORMAL") < events.index("before the effect note")
