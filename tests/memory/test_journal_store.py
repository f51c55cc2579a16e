"""What the stores that outlive a process must do."""

import json
from dataclasses import dataclass

import pytest

from lockgate import CodecError, Journal, Tampered, UsageError
from lockgate.core.store import PutOp
from lockgate.memory import JournalStore

from support.memories import MEMORIES, OBEYING, poison, remember, rememberer, swap_numbers
from support.processes import racing
from support.stored import bytes_of, sql

NS = ("notes",)


def test_a_batch_is_atomic_among_processes(shared_store):
    store = shared_store().of("ada")
    store.put(("n",), "k", {"n": -1})
    with racing(swap_numbers, *[(shared_store.place, range(n, n + 30)) for n in (0, 30)]) as children:
        replaced = [number for child in children for number in child.receive()]
    assert sorted([*replaced, store.get(("n",), "k").value["n"]]) == list(range(-1, 60))


def test_a_search_sees_what_another_store_has_changed(shared_store):
    reader, writer = shared_store(keywords=True), shared_store()
    writer.put(NS, "a", {"text": "pizza"})
    assert [item.key for item in reader.search(NS, query="pizza")] == ["a"]
    writer.batch([PutOp(NS, "a", None), PutOp(NS, "b", {"text": "pizza"})])
    assert [item.key for item in reader.search(NS, query="pizza")] == ["b"]
    writer.clear()
    assert reader.search(NS, query="pizza") == []


def test_a_store_sees_its_own_last_write_forgotten_elsewhere(shared_store):
    store = shared_store()
    store.put(NS, "k", {})
    shared_store().forget(NS, "k")
    assert store.get(NS, "k") is None


def test_items_survive_a_new_master_key_and_not_their_users_erasure(shared_store):
    store = shared_store()
    for user in ("ada", "bob"):
        store.of(user).put(NS, "k", {"of": user})
    store.journal.rotate_key("a new key, of at least thirty-two characters")
    assert shared_store().of("ada").get(NS, "k").value == {"of": "ada"}
    store.journal.erase_user("ada")
    for opened in (store, shared_store()):
        assert [len(opened.of(user).search(NS)) for user in ("ada", "bob")] == [0, 1]


def test_a_value_that_cannot_be_stored_is_refused_and_changes_nothing(shared_store):
    @dataclass
    class Note:
        text: str

    store = shared_store()
    with pytest.raises(CodecError, match="Note is not of a built-in type"):
        store.batch([PutOp(NS, "good", {}), PutOp(NS, "bad", {"note": Note("x")})])
    store.put(NS, "later", {})
    assert [[item.key for item in opened.search(NS)] for opened in (store, shared_store())] == [["later"]] * 2


@pytest.mark.parametrize("keywords", [False, True])
def test_vectors_of_an_earlier_embedder_are_passed_over(shared_store, keywords):
    shared_store(index={"embed": lambda texts: [[1, 0]] * len(texts)}).put(NS, "old", {"text": "pizza"})
    store = shared_store(index={"embed": lambda texts: [[1, 0, 0]] * len(texts)}, keywords=keywords)
    store.put(NS, "new", {"text": "pizza"})
    assert {item.key for item in store.search(NS, query="pizza")} == {"new", "old"}
    assert keywords or [item.score for item in store.search(NS, query="pizza")] == [1, None]


def test_the_file_shows_no_text_key_or_namespace(journal):
    JournalStore().put(("the-namespace",), "the-key", {"the-field": "the-text"})
    assert b"the-" not in bytes_of(journal)


def test_forgetting_leaves_not_even_a_sealed_copy(journal):
    store = JournalStore()
    run = remember(store, "k", "Is vegan.")
    [(sealed,)] = sql(journal, "SELECT body FROM lockgate_rows")
    assert sealed in bytes_of(journal)
    store.forget_from(run=run.id)
    assert sealed[:40] not in bytes_of(journal)


def test_an_altered_item_ends_the_run_that_recalls_it(drive, journal):
    poison(JournalStore())
    sql(journal, "UPDATE lockgate_rows SET body = CAST(substr(body, 2) AS BLOB)")
    with pytest.raises(Tampered, match="not the one that was written"):
        drive(rememberer(OBEYING, store=JournalStore())).run("Go on")
    JournalStore().clear()
    assert journal.verify().ok


def test_a_users_export_has_the_memories_in_words(journal):
    remember(None, "diet", "Is vegan.", user="ada", thread="t")
    [row] = json.loads(json.dumps(journal.export_user("ada")))["rows"]["store"].values()
    assert (row["namespace"], row["value"], row["origin"]["thread"]) == ([*MEMORIES], {"text": "Is vegan."}, "t")


@pytest.mark.postgres
def test_on_postgres_code_outside_a_run_must_name_its_user(postgres):
    with Journal(postgres) as journal, pytest.raises(UsageError, match=r"store\.of\(user\)"):
        JournalStore(journal).get(NS, "k")
