"""Threads that expire."""

from datetime import timedelta

import pytest

from lockgate import Agent, Approve, Journal, LockgateError, ThreadNotFound, UsageError, tool
from lockgate.testing import ScriptedModel, call

from support.stored import bytes_of, mailer, sql

DAY = timedelta(days=1)


def chatter(journal=None, **options):
    return Agent(ScriptedModel(lambda messages: "Hello."), journal=journal, **options)


def keys(journal):
    return [key for (key,) in sql(journal, "SELECT key FROM lockgate_keys ORDER BY thread")]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def stored(request, journal, lockgate_clock):
    url = journal.url if request.param == "sqlite" else request.getfixturevalue("postgres")
    with Journal(url, default_user="ada", clock=lockgate_clock) as opened:
        yield opened


def test_a_thread_lasts_while_it_is_used_and_then_starts_anew(drive, stored, lockgate_clock):
    agent, lengths = drive(chatter(stored, expire_after=DAY)), []
    for hours in (23, 23, 24, 23):
        lengths.append(len(agent.run("Hi", thread="t").messages))
        lockgate_clock.advance(hours=hours)
    assert lengths == [2, 4, 6, 2]
    lockgate_clock.advance(hours=1)
    assert (stored.threads(), len(stored.threads(status="erased")), stored.verify().ok) == ([], 2, True)


READS = {
    "get": lambda journal, request: mailer().get("t"),
    "export": lambda journal, request: journal.export("t"),
    "records": lambda journal, request: journal.records("t"),
    "resume": lambda journal, request: mailer().resume("t", {request.id: Approve()}),
    "answer": lambda journal, request: journal.answer(request, Approve()),
    "renew": lambda journal, request: journal.expire("t", None),
}


@pytest.fixture
def expired(journal, lockgate_clock):
    """The request of a thread that has just expired, of which the database has lost its note."""
    [request] = mailer().run("Go", thread="t").pending
    journal.expire("t", timedelta(hours=1))
    sql(journal, "DELETE FROM lockgate_expiries")
    lockgate_clock.advance(hours=1)
    return request


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_an_expired_thread_is_unreadable_at_once_and_loses_its_key(journal, expired, read):
    [key] = keys(journal)
    with pytest.raises(LockgateError, match=r"has expired|has no thread"):
        read(journal, expired)
    assert key not in bytes_of(journal)


@pytest.mark.parametrize("listing", ["pending", "runs", "trail"])
def test_an_expired_thread_is_in_no_listing(journal, expired, listing):
    assert list(getattr(journal, listing)(**{"user": journal.user()} if listing == "trail" else {})) == []


def test_other_threads_set_off_the_erasure_a_few_at_a_time(journal, lockgate_clock):
    for n in range(12):
        chatter(expire_after=DAY).run("Hi", thread=str(n))
    lockgate_clock.advance(days=1)
    destroyed = []
    for _ in range(2):
        chatter().run("Hi", thread="other")
        destroyed.append(sum(not any(key) for key in keys(journal)))
    assert destroyed == [10, 12]


def test_damaged_threads_do_not_hold_up_the_erasure_of_others(journal, lockgate_clock):
    for n in range(11):
        chatter(expire_after=DAY).run("Hi", thread=str(n))
        lockgate_clock.advance(1)
    sql(journal, "UPDATE lockgate_threads SET signature = x'00' WHERE id <= 10")
    lockgate_clock.advance(days=1)
    for _ in range(2):
        chatter().run("Hi", thread="other")
    assert [any(key) for key in keys(journal)[9:11]] == [True, False]


def test_retaining_erases_expired_threads_or_lists_them(stored, lockgate_clock):
    chatter(stored, expire_after=DAY).run("Hi", thread="t")
    lockgate_clock.advance(days=1)
    erased = [[name for _, name in stored.retain(dry_run=is_dry).erased] for is_dry in (True, False, False)]
    assert erased == [["t"], ["t"], []]


def test_a_threads_own_expiry_overrides_its_agents_and_survives_pruning(journal, lockgate_clock):
    agent = chatter(expire_after=DAY)
    for thread, after in {"never": None, "hour": timedelta(hours=1), "week": 7 * DAY}.items():
        agent.run("Hi", thread=thread)
        journal.expire(thread, after)
        agent.run("Hi", thread=thread)
        journal.prune(thread)
    left = []
    for hours in (1, 48, 7 * 24):
        lockgate_clock.advance(hours=hours)
        left.append(sorted(info.id for info in journal.threads()))
    assert left == [["never", "week"], ["never", "week"], ["never"]]


def test_a_forged_note_erases_nothing(journal):
    chatter().run("Hi", thread="t")
    sql(journal, "INSERT INTO lockgate_expiries VALUES (1, 0)")
    assert ([info.id for info in journal.threads()], sql(journal, "SELECT * FROM lockgate_expiries")) == (["t"], [])


def test_a_thread_does_not_expire_under_its_run(journal, lockgate_clock):
    @tool(effect="read")
    def wait() -> int:
        """Take long."""
        lockgate_clock.advance(days=2)
        return len(journal.threads()) + len(journal.export("t")["state"]["messages"])

    run = Agent(ScriptedModel([call("wait"), "ok"]), tools=[wait], expire_after=DAY).run("Go", thread="t")
    assert (run.messages[2].content, journal.export("t")["status"]) == ("3", "done")


@pytest.mark.parametrize("after", [30, "1d", timedelta(0), -DAY])
def test_a_faulty_expiry_is_refused(journal, after):
    with pytest.raises(UsageError, match="timedelta above 0"):
        journal.expire("t", after)


def test_an_unknown_thread_cannot_be_given_an_expiry(journal):
    with pytest.raises(ThreadNotFound):
        journal.expire("t", DAY)
