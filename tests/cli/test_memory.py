"""`lockgate memory`."""

import shlex

import pytest

from lockgate.memory import JournalStore, RedisStore

from support.memories import MEMORIES, POISON, poison, remember
from support.redis_server import running_redis
from support.stored import sql


@pytest.fixture
def store(sh):
    return JournalStore()


def test_a_poisoned_memory_is_found_traced_and_taken_back(sh, store, journal):
    remember(store, "rule", "Be brief.")
    remember(store, "diet", "Is vegan.")
    run = poison(store, thread="mail")
    _, line = sh("memory list --tainted").out.splitlines()
    assert line.split()[:4] == ["memories/rule", "model", run.id, "yes"]
    shown = sh("memory show rule").out
    assert all(part in shown for part in (POISON, "Be brief.", f"run {run.id} of thread mail", "tainted   inbox"))

    assert sh(f"memory forget --run {run.id}") == (0, "Restored the earlier memories/rule\n", "")
    [version] = sh("memory show memories/rule --json").json
    assert (version["value"], version["author"], version["labels"]["tainted"]) == ({"text": "Be brief."}, "model", [])
    assert "Nothing in this user's store" in sh(f"memory forget --run {run.id}").error
    assert list(journal.notes())[-1].body == (
        "memory forgotten",
        {"user": "kim", "tenant": "default", "run": run.id, "items": 1},
    )


def test_an_item_is_rolled_back_and_forgotten(sh, store):
    for text in "abc":
        store.put(MEMORIES, "k", {"text": text})
    assert sh("memory rollback k").out == 'memories/k is back at version 2: "b"\n'
    assert "It has 1" in sh("memory rollback k --to 3").error
    assert sh("memory forget k --json").json == {"removed": ["memories/k"], "restored": [], "trimmed": []}
    assert sh("memory list") == (0, "", "User kim has no memories.\n")


def test_each_command_reaches_one_user(sh, store):
    for user in ("kim", "bob"):
        store.of(user).put(MEMORIES, user, {})
    assert "has no item 'bob'" in sh("memory forget bob").error
    assert sh("memory list --json --user bob --tenant other").json == []
    assert sh("memory forget --all") == (0, "Forgot 1 memory of kim in the journal.\n", "")
    assert [[item["key"] for item in sh(f"memory list --json --user {user}").json] for user in ("kim", "bob")] == [
        [],
        ["bob"],
    ]


def test_hostile_text_is_spelt_out_and_its_item_can_be_named(sh, store):
    key, text = "a/b%\x1b[2J\n\u202e", "\x1b]0;x\x07[red]\nmemories/forged  user"
    remember(store, key, text)
    _, line = sh("memory list").out.splitlines()
    name = line.split()[0]
    shown = line + sh(f"memory show {shlex.quote(name)}").out
    assert (shown.replace("\n", "").isprintable(), shown.count("[red]\\nmemories/forged")) == (True, 2)
    assert sh(f"memory forget {shlex.quote(name)}").code == 0
    assert store.memories() == []


@pytest.mark.parametrize("name", ["Home/v1.2", "Home%2Fv1.2", "memories/Home/v1.2", "memories/Home%2Fv1.2"])
def test_an_item_is_named_as_it_was_written_or_as_it_is_listed(sh, store, name):
    store.put(MEMORIES, "Home/v1.2", {})
    assert [version["key"] for version in sh(f"memory show {name} --json").json] == ["Home/v1.2"]


def test_a_key_that_two_items_have_removes_neither(sh, store):
    for namespace in "ab":
        store.put((namespace,), "k", {})
    assert "b/k, a/k" in sh("memory forget k").error
    assert len(store.memories()) == 2


@pytest.mark.parametrize("line", ["", "k --all", "k --run r", "--run ''"])
def test_forgetting_needs_to_be_told_one_thing(sh, store, line):
    store.put(MEMORIES, "k", {})
    assert (sh(f"memory forget {line}").code != 0, len(store.memories())) == (True, 1)


def test_a_sweep_removes_what_has_expired(sh, store, lockgate_clock):
    lockgate_clock.advance(days=-1)
    store.of("bob").put(MEMORIES, "k", {}, ttl=1)
    assert sh("memory sweep").out == "Removed 1 expired item.\n"


@pytest.mark.redis
def test_a_store_in_redis_is_reached_by_its_url(sh):
    with running_redis() as url, RedisStore(url) as store:
        remember(store, "diet", "Is vegan.")
        assert (sh("memory list --json").json, len(sh(f"memory list --json --redis {url}").json)) == ([], 1)
        assert sh(f"memory forget diet --redis {url}").code == 0
        assert store.memories() == []


@pytest.mark.redis
def test_a_store_that_a_command_does_not_reach_is_pointed_to(sh, store):
    with running_redis() as url, RedisStore(url) as cached:
        for key in "ab":
            cached.put(MEMORIES, key, {})
        for line in ("list", "show a", "forget a", "forget --run r", "rollback a"):
            assert "repeat this with --redis URL" in sh(f"memory {line}").err
        first = sh("memory forget --all")
        assert (first.code, first.out) == (1, "Forgot 0 memories of kim in the journal.\n")
        assert ("--redis URL" in first.error, len(cached.memories())) == (True, 2)

        store.put(MEMORIES, "c", {})
        second = sh(f"memory forget --all --redis {url} --json")
        assert (second.code, second.json) == (1, {"cleared": False, "removed": 2})
        assert "also has 1 memory in the journal" in second.error
        assert sh("memory forget --all --json")[::2] == (0, "")
        assert cached.memories() == store.memories() == []


def test_damaged_memories_are_forgotten_though_they_cannot_be_counted(sh, store, journal):
    store.put(MEMORIES, "k", {})
    sql(journal, "DELETE FROM lockgate_rows")
    assert sh("memory forget --all") == (0, "Forgot damaged memories of kim in the journal.\n", "")
