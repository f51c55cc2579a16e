"""Sealed rows, on every backend."""

from functools import partial

import pytest

from lockgate import CodecError, Journal, Tampered, ThreadBusy, UsageError, User
from lockgate.journal.rows import Rows

from support.postgres import query
from support.stored import bytes_of, mailer, sql

NEW_KEY = "a new key, of at least thirty-two characters"
ADAS = "(SELECT id FROM lockgate_collections WHERE owner = 'ada')"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request, journal):
    return journal.url if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture
def stored(url):
    with Journal(url, default_user="ada") as journal:
        yield journal


@pytest.fixture
def execute(url, stored):
    return partial(sql, stored) if url.startswith("sqlite") else partial(query, url)


def test_rows_belong_to_one_owner_and_collection(stored):
    places = [("a", "ada", False), ("b", "ada", False), ("a", "ad", False), ("a", "ada", True)]
    places += [("a", User("ada", tenant="other"), wide) for wide in (False, True)]
    for number, (name, user, wide) in enumerate(places):
        stored.rows(name, user=user, tenant_wide=wide).write({"k": number})
    assert [stored.rows(name, user=user, tenant_wide=wide).get("k") for name, user, wide in places] == [*range(6)]
    assert stored.rows("a", user="bob", tenant_wide=True).all() == {"k": 3}
    assert [rows.name for rows in stored.collections()] == ["a", "b"]
    assert [(user.id, user.tenant) for user in stored.owners_of("b")] == [("ada", "default")]


def test_reading_and_removing_create_nothing(stored):
    stored.rows("a").write({"k": None})
    assert (stored.rows("a").get("k"), stored.rows("a").changes(), stored.collections()) == (None, {}, [])


def test_a_follower_learns_what_changed_elsewhere(stored, url):
    follower, many = stored.rows("a"), {str(n): n for n in range(1000)}
    with Journal(url) as other:
        writer = other.rows("a", user="ada")
        writer.write(many)
        assert (follower.changes(), follower.changes()) == (many, {})
        writer.write({"1": None, "2": (b"two",), "brief": 1})
        writer.write({"brief": None})
        assert follower.get_many(["1", "3"]) == {"3": 3}
        assert follower.changes() == {"1": None, "2": (b"two",)}
        writer.drop()
        writer.write({"3": "anew"})
    assert follower.changes() == dict.fromkeys(many.keys() - {"1"}) | {"3": "anew"}


def test_a_follower_lists_every_row_again_only_if_it_missed_many_removals(stored, monkeypatch):
    writer, follower, listed = stored.rows("a"), stored.rows("a"), []
    writer.write({str(n): n for n in range(400)})
    follower.changes()
    stamps = Rows._stamps

    def spy(*args):
        listed.append(len(found := stamps(*args)))
        return found

    monkeypatch.setattr(Rows, "_stamps", spy)
    writer.write({"0": None, "1": None})
    stored.rows("a").write({"1": "back", "2": None})
    listed.clear()
    assert (follower.changes(), listed) == ({"0": None, "1": "back", "2": None}, [1])
    writer.write(many := dict.fromkeys(map(str, range(100, 400))))
    assert (follower.changes(), listed[-1]) == (many, 98)
    assert stored.verify().ok


def test_rows_that_come_and_go_leave_nothing_in_memory_and_hide_no_change(journal):
    writer, follower = journal.rows("a"), journal.rows("a")
    writer.write({"told": 1})
    follower.changes()
    writer.write({"told": None, "new": 2})
    for key in map(str, range(50)):
        writer.write({key: 1})
        assert follower.get(key) == 1
        writer.write({key: None})
    assert max(len(rows._manifest.changed) for rows in (writer, follower)) < 10
    assert follower.changes() == {"told": None, "new": 2}


@pytest.mark.parametrize("before", [{}, {"a": 1}])
def test_a_write_that_fails_or_is_rolled_back_changes_nothing(stored, before):
    rows = stored.rows("a")
    rows.write(before)

    def write_twice():
        with rows.alone():
            rows.write({"a": 2, "b": 2})
            rows.write({"c": 3, "d": object()})

    with pytest.raises(CodecError):
        write_twice()
    stored.rows("a").write({"b": "theirs"})
    assert rows.all() == rows.changes() == before | {"b": "theirs"}


CHANGES = {
    "swapped": "UPDATE lockgate_rows SET body = (SELECT body FROM old WHERE version = 2) WHERE collection = 1",
    "removed": f"DELETE FROM lockgate_rows WHERE version = 1 AND collection = {ADAS}",
    "emptied": f"DELETE FROM lockgate_rows WHERE collection = {ADAS}",
    "taken from bob": f"UPDATE lockgate_rows SET collection = {ADAS}",
    "an older row": [
        "DELETE FROM lockgate_rows WHERE version = 2",
        "INSERT INTO lockgate_rows SELECT * FROM old WHERE version = 2",
    ],
    "bob's key": "UPDATE lockgate_collection_keys SET key = "
    "(SELECT key FROM lockgate_collection_keys WHERE collection = 2)",
    "bob's head": "UPDATE lockgate_collections SET head = (SELECT head FROM lockgate_collections WHERE id = 2)",
    "bob's collection": [
        "UPDATE lockgate_collections SET owner = 'gone' WHERE id = 1",
        "UPDATE lockgate_collections SET owner = 'ada', "
        "label = (SELECT label FROM lockgate_collections WHERE id = 1) WHERE id = 2",
    ],
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_altered_row_is_refused_and_fails_verification(stored, execute, change):
    rows = stored.rows("a")
    rows.write({"a": 1})
    rows.write({"b": "old"})
    stored.rows("a", user="bob").write({"a": "bob's"})
    execute("CREATE TABLE old AS SELECT * FROM lockgate_rows")
    if change == "an older row":
        rows.write({"b": "new"})
        execute("UPDATE lockgate_rows SET version = 2 WHERE version = 3")
    assert stored.verify().ok
    for statement in [CHANGES[change]] if isinstance(CHANGES[change], str) else CHANGES[change]:
        execute(statement)
    with pytest.raises(Tampered, match="of user 'ada' cannot be trusted"):
        stored.rows("a").all()
    assert "ada" in {problem.owner for problem in stored.verify().problems}


def test_a_removed_row_cannot_be_brought_back(stored, execute):
    stored.rows("a").write({"k": 1})
    execute("CREATE TABLE old AS SELECT * FROM lockgate_rows")
    stored.rows("a").write({"k": None})
    execute("INSERT INTO lockgate_rows SELECT * FROM old")
    with pytest.raises(Tampered):
        stored.rows("a").get("k")


def test_a_new_master_key_opens_the_rows(stored, url):
    rows = stored.rows("a")
    rows.write({"k": 1})
    stored.rotate_key(NEW_KEY)
    rows.write({"later": 2})
    with Journal(url, keys=NEW_KEY) as reopened:
        assert reopened.rows("a", user="ada").all() == {"k": 1, "later": 2}


def test_erasing_a_user_takes_their_threads_rows_and_secrets(stored):
    for user in ("ada", "bob"):
        mailer(stored).run("Go", thread="t", user=user)
        stored.rows("a", user=user).write({"k": user})
        stored.vault.set("smtp", f"the secret of {user}", user=user)
    stored.erase_user("ada")
    ada, bob = (stored.export_user(user) for user in ("ada", "bob"))
    assert (ada["threads"], ada["rows"], stored.vault.list(user="ada")) == ([], {}, ())
    assert (len(bob["threads"]), bob["rows"], len(stored.vault.list(user="bob"))) == (1, {"a": {"k": "bob"}}, 1)
    assert stored.verify().ok
    with pytest.raises(UsageError, match="Name the user"):
        stored.erase_user(None)


def test_erasing_a_user_destroys_the_key_and_says_what_it_had_to_leave(journal):
    mailer().run("Go", thread="t", user="ada")
    journal.rows("a", user="ada").write({"k": 1})
    [(key,)] = sql(journal, "SELECT key FROM lockgate_collection_keys")
    assert key in bytes_of(journal)
    log = journal.open("t", User("ada"))
    with pytest.raises(ThreadBusy):
        journal.erase_user("ada")
    log.close()
    assert key not in bytes_of(journal)
