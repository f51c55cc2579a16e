"""Schedules fire once for each time, as their owner."""

import uuid

from lockgate.server.running import crons

from support.serving import OPERATOR
from support.sites import USER


def schedule(site, **fields):
    now, order = site.journal.clock(), {"metadata": {}}
    return crons.add(site, crons.Cron(str(uuid.uuid4()), USER, "echo", "*/5 * * * *", now, now, order, {}, **fields))


def fired(site, after):
    site.journal.clock.advance(after)
    crons.fire_due(site)
    return site.work()


def test_a_schedule_fires_when_due_and_missed_times_count_as_one(site):
    site.threads.create("t1", USER, {})
    cron = schedule(site, thread="t1")

    assert fired(site, 0) == []
    assert [run.order.metadata for run in fired(site, 3600)] == [{"cron_id": cron.id}]
    assert fired(site, 0) == []
    fired(site, 300)
    assert site.values("echo") == {"log": ["echo", "echo"]}


def test_a_server_that_dies_while_firing_causes_no_second_run(site):
    schedule(site)
    [before] = site.journal.cards("crons").of()
    assert len(fired(site, 300)) == 1

    site.journal.cards("crons").put(before)

    assert fired(site, 0) == []


def test_a_schedule_ends_at_its_end_time(site):
    cron = schedule(site, end=site.journal.clock() + 300, keep=True)

    assert (len(fired(site, 300)), len(fired(site, 300))) == (1, 0)
    assert (crons.get(site, cron.id, USER).due, len(list(site.threads.of(USER)))) == (None, 1)


def test_a_schedule_stops_with_its_owners_role_and_says_why(site):
    cron = schedule(site)
    site.accounts.change(USER, by=OPERATOR, roles=["viewer"])

    assert fired(site, 300) == []
    assert "may no longer run" in crons.get(site, cron.id, USER).error


def test_a_local_time_is_kept_across_a_change_of_the_clocks():
    saturday = 1774692000  # 28 March 2026, 11:00 in Paris

    first = crons.next_time("0 12 * * *", "Europe/Paris", saturday)

    assert (first - saturday, crons.next_time("0 12 * * *", "Europe/Paris", first) - first) == (3600, 23 * 3600)
