"""What every store must do."""

import asyncio
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest

from lockgate.core.errors import UsageError
from lockgate.core.store import GetOp, InvalidNamespaceError, PutOp, SearchOp
from lockgate.memory import InMemoryStore

NS = ("notes",)


def keys(items):
    return [item.key for item in items]


def count_letters(texts):
    return [[text.count("a"), text.count("b")] for text in texts]


async def acount_letters(texts):
    await asyncio.sleep(0)
    return count_letters(texts)


class Embeddings:
    def embed_documents(self, texts):
        return count_letters(texts)

    def embed_query(self, text):
        return count_letters([text])[0]


def test_replacing_an_item_keeps_the_time_it_was_created(new_store, drive, lockgate_clock):
    lockgate_clock.now = 0
    store = drive(new_store())
    store.put(NS, "k", {"n": 1})
    lockgate_clock.advance(minutes=1)
    store.put(NS, "k", {"n": 2})
    assert store.get(NS, "k").dict() == {
        "namespace": ["notes"],
        "key": "k",
        "value": {"n": 2},
        "created_at": "1970-01-01T00:00:00+00:00",
        "updated_at": "1970-01-01T00:01:00+00:00",
    }


def test_items_can_be_kept_in_a_set(new_store):
    store = new_store()
    store.put(NS, UUID(int=1), {"n": 1})
    assert len({store.get(NS, UUID(int=1)), store.get(NS, str(UUID(int=1)))}) == 1
    assert len({*store.search(NS), *store.search(NS)}) == 1


def test_changing_a_value_afterwards_does_not_change_the_store(new_store, drive):
    store, value = drive(new_store()), {"tags": ["a"]}
    store.put(NS, "k", value)
    for held in (value, store.get(NS, "k").value, store.search(NS)[0].value):
        held["tags"].append("b")
    assert store.get(NS, "k").value == {"tags": ["a"]}


def test_namespaces_match_by_whole_parts(new_store):
    store = new_store()
    for user in ("u1", "u10", "*"):
        store.put(("users", user), user, {})
    assert keys(store.search(("users", "u1"))) == ["u1"]
    assert keys(store.search(("users", "*"))) == ["*"]
    assert store.list_namespaces(prefix=("users", "u1")) == [("users", "u1")]
    assert store.list_namespaces(suffix=("0",)) == []


def test_a_prefix_of_any_length_finds_its_items_as_namespaces_come_and_go(store):
    store.batch([PutOp(tuple(path), path, {}) for path in ("abcdeg", "abcdef", "abcdx", "ab", "x")])
    store.delete(tuple("abcdeg"), "abcdeg")
    store.put(tuple("abcdeg"), "again", {})
    found = [keys(store.search(tuple(prefix), limit=10**30)) for prefix in ("ab", "abcde", "abcdefg")]
    assert found == [["abcdef", "abcdx", "ab", "again"], ["abcdef", "again"], []]
    assert store.list_namespaces(prefix=tuple("a*cde")) == [tuple("abcdef"), tuple("abcdeg")]


def test_only_namespaces_with_items_are_listed(new_store):
    store = new_store()
    store.put(NS, "k", {})
    store.delete(NS, "k")
    assert store.get(("other",), "k") is None
    assert store.list_namespaces() == []


@pytest.mark.parametrize("namespace", [(), "notes", ("a.b",), ("",), ("a", 1), None])
def test_a_faulty_namespace_is_refused(namespace):
    with pytest.raises(InvalidNamespaceError):
        InMemoryStore().put(namespace, "k", {})


@pytest.mark.parametrize(
    ("op", "complaint"),
    [
        (PutOp(NS, "k", "text"), "must be a dict"),
        (PutOp(NS, None, {}), "key cannot be a NoneType"),
        (PutOp(NS, "k", {"lock": threading.Lock()}), "cannot be copied"),
        (PutOp(NS, "k", {}, ttl=0), "minutes above 0"),
        (PutOp(NS, "k", {}, index="text"), "list of paths"),
        (PutOp(NS, "k", {}, index=["a[x]"]), "malformed"),
        (PutOp(NS, "k", {1: 1, "a": 1}), "cannot be indexed"),
        (SearchOp(NS, limit=-1), "limit must be"),
        (SearchOp(NS, query=["a"]), "must be a string"),
        (SearchOp(NS, {"n": {"$in": [1]}}), "Unsupported operator"),
        (SearchOp(NS, {"$or": []}), "search once for each"),
        ((NS, "k"), "cannot hold a tuple"),
    ],
)
def test_a_batch_with_a_faulty_operation_changes_nothing(new_store, op, complaint):
    store = new_store(index={"embed": count_letters, "dims": 2})
    with pytest.raises(UsageError, match=complaint):
        store.batch([PutOp(NS, "good", {}), op])
    assert store.search(()) == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"index": {"embed": 3}}, "is not an embedder"),
        ({"index": {"embed": count_letters, "field": ["a"]}}, "Did you mean 'fields'"),
        ({"ttl": 5}, "must be a dict"),
        ({"ttl": {"default_ttl": -1}}, "minutes above 0"),
    ],
)
def test_faulty_settings_are_refused(new_store, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        new_store(**settings)


def test_ordering_passes_over_values_that_have_no_order(new_store):
    store = new_store()
    for key, at in {"none": None, "list": [], "old": "2020-01-01", "new": "2030-01-01", "big": 2**60 + 1}.items():
        store.put(NS, key, {"at": at})
    assert keys(store.search(NS, filter={"at": {"$gt": "2025-01-01"}})) == ["new"]
    assert keys(store.search(NS, filter={"at": {"$gt": 2**60}})) == ["big"]


@pytest.mark.parametrize("embed", [count_letters, acount_letters, lambda texts: acount_letters(texts), Embeddings()])
def test_a_query_ranks_items_by_their_nearest_field(indexed_store, drive, embed):
    store = drive(indexed_store(index={"embed": embed, "dims": 2, "fields": ["texts[*]"]}))
    store.put(NS, "unindexed", {"texts": ["a"]}, index=False)
    for key, texts in {"blank": ["x"], "half": ["aaabbbb"], "near": ["b", "a"]}.items():
        store.put(NS, key, {"texts": texts})
    found = [(item.key, item.score) for item in store.search(NS, query="a")]
    assert found == [("near", 1), ("half", pytest.approx(0.6)), ("blank", 0), ("unindexed", None)]
    assert [keys(store.search(NS, query="a", offset=at, limit=1)) for at in (2, 3, 4)] == [["blank"], ["unindexed"], []]


def test_replacing_an_item_drops_its_old_vectors(indexed_store):
    store = indexed_store(index={"embed": count_letters, "dims": 2})
    store.put(NS, "k", {"t": "a"})
    store.put(NS, "k", {"t": "b"}, index=False)
    assert store.search(NS, query="a")[0].score is None


@pytest.mark.parametrize("returned", [None, [], [1.0, 2.0], [[1.0]], [[1.0, float("nan")]], [[1, 2], [3, 4]]])
def test_a_faulty_embedding_is_refused(new_store, returned):
    store = new_store(index={"embed": lambda texts: returned, "dims": 2})
    with pytest.raises(UsageError, match="`embed`"):
        store.put(NS, "k", {})
    assert store.get(NS, "k") is None


def test_the_store_serves_others_while_one_caller_embeds(indexed_store):
    def embed(texts):
        assert pool.submit(store.get, NS, "k").result(timeout=30) is None
        return count_letters(texts)

    store = indexed_store(index={"embed": embed})
    with ThreadPoolExecutor(1) as pool:
        store.put(NS, "k", {})
    assert keys(store.search(NS)) == ["k"]


def test_a_batch_is_atomic_among_threads(new_store):
    store = new_store()
    store.put(NS, "k", {"n": -1})

    def swap(n):
        return store.batch([GetOp(NS, "k"), PutOp(NS, "k", {"n": n}), PutOp((str(n),), "k", {}), SearchOp(())])[0]

    with ThreadPoolExecutor(8) as pool:
        replaced = [item.value["n"] for item in pool.map(swap, range(200))]
    assert sorted([*replaced, store.get(NS, "k").value["n"]]) == list(range(-1, 200))


def test_an_item_expires_unless_it_is_read(new_store, drive, lockgate_clock):
    store = drive(new_store(ttl={"default_ttl": 10}))
    for key in ("got", "found", "peeked", "unread"):
        store.put((key,), key, {})
    store.put(("kept",), "kept", {}, ttl=None)
    store.put(("long",), "long", {}, ttl=11)
    lockgate_clock.advance(minutes=9)
    assert store.get(("got",), "got")
    assert store.search(("found",))
    assert store.get(("peeked",), "peeked", refresh_ttl=False)
    lockgate_clock.advance(minutes=1)
    assert store.get(("unread",), "unread") is None
    assert keys(store.search(())) == ["got", "found", "kept", "long"]
    assert store.list_namespaces() == [("found",), ("got",), ("kept",), ("long",)]


def test_reading_can_be_set_not_to_renew(new_store, lockgate_clock):
    store = new_store(ttl={"refresh_on_read": False})
    store.batch([PutOp(NS, key, {}, ttl=2) for key in "ab"])
    lockgate_clock.advance(minutes=1)
    store.batch([GetOp(NS, "a"), GetOp(NS, "b", refresh_ttl=True)])
    lockgate_clock.advance(minutes=1)
    assert keys(store.search(NS)) == ["b"]


def test_a_later_write_frees_what_has_expired(lockgate_clock):
    alive = weakref.WeakSet()

    class Tracked:
        def __deepcopy__(self, memo):
            alive.add(copy := Tracked())
            return copy

    store = InMemoryStore(clock=lockgate_clock)
    store.put(NS, "old", {"part": Tracked()}, ttl=1)
    assert len(alive) == 1
    lockgate_clock.advance(minutes=5)
    store.put(NS, "new", {})
    gc.collect()
    assert len(alive) == 0


def test_words_find_the_items_that_have_them(new_store, drive):
    store = drive(new_store(keywords=True))
    store.put(NS, "food", {"text": "Likes pizzas", "tags": ["Café"]})
    store.put(NS, "both", {"text": "pizza in the rain", "n": 1})
    store.put(NS, "secret", {"text": "pizza"}, index=False)
    store.put(("other",), "elsewhere", {"text": "pizza"})
    assert keys(store.search(NS, query="rain, pizza?")) == ["both", "food"]
    assert keys(store.search(NS, query="rain, pizza?", offset=1)) == ["food"]
    assert keys(store.search(NS, query="pizza", filter={"n": 1})) == ["both"]
    assert keys(store.search(NS, query="cafe")) == ["food"]
    store.put(NS, "food", {"text": "sushi"})
    store.delete(NS, "both")
    assert (keys(store.search(NS, query="pizza")), keys(store.search(NS, query="sushi"))) == ([], ["food"])


def test_words_and_meaning_rank_together(indexed_store):
    store = indexed_store(keywords=True, index={"embed": count_letters, "fields": ["text"]})
    for key, text in {"far": "b", "near": "aa", "named": "aa INV-2041"}.items():
        store.put(NS, key, {"text": text})
    assert keys(store.search(NS, query="aaa inv-2041")) == ["named", "near", "far"]


def test_values_of_built_in_types_come_back_exactly(store):
    value = {"t": (1, {2}), "d": Decimal("1.10"), "on": date(2030, 1, 2), "b": b"\0", 3: "\ud800\0", "big": 2**70}
    store.put(("a/b", "\0"), '"]\ud800', value)
    assert store.get(("a/b", "\0"), '"]\ud800').value == value


def test_a_life_beyond_the_calendar_is_for_ever(store):
    store.batch([PutOp(NS, "a", {}, ttl=float("inf")), PutOp(NS, "b", {}, ttl=10**20)])
    assert [item.provenance.expires_at for item in store.search(NS)] == [None, None]


def test_sweeping_frees_the_expired_items_of_every_user(store, lockgate_clock):
    for user in ("ada", "bob"):
        store.of(user).batch([PutOp(NS, "old", {}, ttl=1), PutOp(NS, "kept", {})])
    lockgate_clock.advance(minutes=1)
    assert (store.sweep(), store.sweep(), keys(store.of("bob").search(NS))) == (2, 0, ["kept"])
