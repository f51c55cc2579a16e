"""What a layer above keeps in the journal's database: sealed cards, and tables about threads."""

import sqlite3
from contextlib import closing

import pytest

from lockgate import Journal, User
from lockgate.core.errors import JournalError, Tampered, ThreadNotFound
from lockgate.journal.cards import Card

OWNER, OTHER = User("u1"), User("u2")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "annex.db"


@pytest.fixture
def stored(path):
    with Journal(f"sqlite:///{path}") as journal:
        yield journal


def test_a_reserved_thread_is_not_listed_until_it_runs(stored):
    place = stored.annex.reserve("t1", OWNER)

    assert stored.annex.reserve("t1", OWNER).number == place.number
    assert stored.threads(user=OWNER) == []
    with pytest.raises(ThreadNotFound):
        stored.read("t1", OWNER)
    assert stored.verify().problems == []


def test_erasing_a_thread_that_never_ran_destroys_its_key(stored):
    first = stored.annex.reserve("t1", OWNER)
    sealed = first.seal({"title": "private"}, "thread")

    stored.erase("t1", user=OWNER)

    assert stored.annex.numbered(first.number) is None
    with pytest.raises(Tampered):
        stored.annex.reserve("t1", OWNER).open(sealed, "thread")
    assert stored.verify().problems == []
    assert [deed.thread for deed in stored.trail(user=OWNER)] == ["t1"]


def test_cards_are_found_by_id_owner_and_time(stored):
    cards = stored.cards("things")
    assert cards.add(Card("a", OWNER, {"n": 1}, due=10))
    assert not cards.add(Card("a", OTHER, {"n": 2}))
    cards.put(Card("b", OTHER, {"n": 3}, due=20))

    assert cards.get("a") == Card("a", OWNER, {"n": 1}, 10)
    assert [card.id for card in cards.of("default", "u2")] == ["b"]
    assert [card.id for card in cards.due(15, 10)] == ["a"]
    assert stored.cards("others").get("a") is None
    assert (cards.remove("a"), cards.remove("a")) == (True, False)


def test_a_card_cannot_be_given_to_another_user_in_the_database(stored, path):
    stored.cards("keys").put(Card("a", OWNER, {}))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE lockgate_cards SET owner = 'admin'")

    with pytest.raises(Tampered):
        stored.cards("keys").get("a")


def test_erasing_a_user_takes_their_cards_and_reserved_threads(stored):
    for user in (OWNER, OTHER):
        stored.cards("keys").put(Card(user.id, user, {}))
        stored.annex.reserve("t1", user)

    stored.erase_user(OWNER)

    assert [card.id for card in stored.cards("keys").of()] == ["u2"]
    assert (stored.annex.find("t1", OWNER), bool(stored.annex.find("t1", OTHER))) == (None, True)


def test_tables_are_brought_up_to_date_once_and_later_ones_are_refused(stored):
    first, second = ["CREATE TABLE lockgate_things (a INTEGER)"], ["ALTER TABLE lockgate_things ADD b INTEGER"]
    stored.annex.ensure("things", first)
    stored.annex.run("INSERT INTO lockgate_things VALUES (1)")

    for _ in range(2):
        stored.annex.ensure("things", first, second)

    assert stored.annex.all("SELECT * FROM lockgate_things") == [(1, None)]
    with pytest.raises(JournalError, match="Upgrade Lockgate"):
        stored.annex.ensure("things", first)
