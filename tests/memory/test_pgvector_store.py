"""What only the store with pgvector does. `test_store.py` runs the searches of every store on it too."""

import random

import pytest

from lockgate import Journal, JournalError, Tampered, UsageError
from lockgate.core.store import PutOp
from lockgate.journal.postgres_roles import grant
from lockgate.journal.postgres_vectors import RowVectors
from lockgate.memory import JournalStore, PgVectorStore
from lockgate.testing import call

from support.memories import MEMORIES, OBEYING, poison, remember, rememberer
from support.postgres import query

pytestmark = pytest.mark.postgres

NS = ("notes",)


def embed(texts):
    return [[chance.gauss(0, 1) for _ in range(24)] for chance in map(random.Random, texts)]


INDEX = {"embed": embed, "fields": ["text"]}


@pytest.fixture
def stored(pgvector, lockgate_clock):
    with Journal(pgvector, default_user="ada", clock=lockgate_clock) as journal:
        yield journal


def opened(journal, **options):
    return PgVectorStore(journal, unsealed_vectors=True, **{"index": INDEX, "keywords": False} | options)


@pytest.fixture
def store(stored):
    return opened(stored)


@pytest.fixture
def vectors(pgvector):
    return lambda: query(pgvector, "SELECT count(*) FROM lockgate_vectors")[0][0]


def fill(store, count):
    store.batch([PutOp((*NS, str(n % 3)), f"k{n}", {"text": f"note {n}", "n": n}) for n in range(count)])


class Close(float):
    """A score, less its rounding."""

    def __eq__(self, other):
        return abs(self - other) < 1e-5

    __hash__ = None


def found(store, text, prefix=NS, **options):
    return [(item.key, Close(item.score)) for item in store.search(prefix, query=text, **options)]


@pytest.mark.parametrize("keywords", [False, True])
def test_it_ranks_as_the_sealed_store_does_and_reads_only_the_vectors_of_its_results(stored, monkeypatch, keywords):
    store, sealed = opened(stored, keywords=keywords), JournalStore(stored, index=INDEX, keywords=keywords).of("bob")
    for one in (store, sealed):
        fill(one, 60)
    read, loaded = RowVectors.read, []
    monkeypatch.setattr(RowVectors, "read", lambda *args: loaded.append(vectors := read(*args)) or vectors)
    for options in [{}, {"prefix": (*NS, "1")}, {"filter": {"n": {"$gt": 50}}}, {"offset": 20}]:
        assert found(store, "note 7", limit=4, **options) == found(sealed, "note 7", limit=4, **options)
    assert list(map(len, loaded)) == [4] * 4
    assert not any(row["vectors"] for row in stored.rows("store").all().values())


def test_the_table_shows_no_text_and_a_user_finds_only_their_own(store, pgvector):
    store.put(NS, "diet", {"text": "vegan"})
    store.of("bob").put(NS, "drink", {"text": "vegan"})
    assert found(store, "vegan") == [("diet", 1)]
    dump = b"".join(slot + tag for slot, tag in query(pgvector, "SELECT slot, tag FROM lockgate_vectors"))
    assert not any(word in dump for word in (b"diet", b"vegan", b"notes"))


@pytest.mark.parametrize(
    "remove",
    [
        lambda store: store.delete(NS, "k"),
        lambda store: JournalStore(store.journal).forget(NS, "k"),
        lambda store: store.clear(),
        lambda store: store.journal.erase_user("ada"),
        lambda store: (setattr(store.journal, "clock", lambda: 1e11), store.sweep()),
    ],
    ids=["deleted", "forgotten by a plain store", "cleared", "user erased", "expired"],
)
def test_vectors_go_with_their_item(store, vectors, remove):
    store.of("bob").put(NS, "k", {"text": "his"})
    for text in ("first", "second"):
        store.put(NS, "k", {"text": text}, ttl=5)
    assert vectors() == 3
    remove(store)
    assert (vectors(), found(store, "first"), found(store.of("bob"), "his")) == (1, [], [("k", 1)])


def test_vectors_go_with_their_version_and_an_earlier_one_is_found_again(store, stored, vectors):
    for text in ("first", "second", "first", "third"):
        store.put(NS, "k", {"text": text})
    assert (vectors(), found(store, "first") == [("k", 1)]) == (3, False)
    JournalStore(stored).rollback(NS, "k", to=1)
    assert (vectors(), found(store, "first")) == (1, [("k", 1)])


def test_a_poisoned_memory_still_taints_and_is_taken_back_with_its_vector(store, stored, vectors):
    remember(store, "rule", "Be kind.", user="ada")
    run = poison(store, user="ada")
    recall = [call("recall", query="unrelated words"), *OBEYING[1:]]
    assert rememberer(recall, store=store).run("Go on", user="ada").status == "paused"
    store.forget_from(thread=run.thread)
    assert (vectors(), store.get(MEMORIES, "rule").value["text"]) == (1, "Be kind.")


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM lockgate_vectors WHERE tag = (SELECT tag FROM lockgate_vectors LIMIT 1)",
        "UPDATE lockgate_vectors SET embedding = embedding + embedding",
        "UPDATE lockgate_vectors SET embedding = (SELECT embedding FROM lockgate_vectors LIMIT 1)",
        "UPDATE lockgate_vectors SET embedding = '[1]'",
    ],
)
def test_a_vector_that_was_changed_or_removed_is_noticed_and_writing_again_mends_it(store, pgvector, change):
    fill(store, 5)
    query(pgvector, change)
    with pytest.raises(Tampered, match="lockgate_vectors"):
        store.search(NS, query="note 1", limit=2)
    fill(store, 5)
    assert found(store, "note 1", limit=1) == [("k1", 1)]


@pytest.mark.parametrize("step", ["compare", "read"])
def test_a_writer_that_comes_between_the_steps_of_a_search_is_not_taken_for_tampering(store, stored, monkeypatch, step):
    fill(store, 2)
    original, writes = getattr(RowVectors, step), [lambda: opened(stored).delete((*NS, "0"), "k0")]
    monkeypatch.setattr(RowVectors, step, lambda *args: (writes and writes.pop()(), original(*args))[1])
    assert found(store, "note 1") == [("k1", 1)]


def test_a_write_whose_vectors_are_refused_changes_nothing(store, pgvector):
    store.put(NS, "k", {"text": "first"})
    query(pgvector, "ALTER TABLE lockgate_vectors ADD CHECK (false) NOT VALID")
    with pytest.raises(JournalError):
        store.put(NS, "k", {"text": "second"})
    assert (store.get(NS, "k").value, found(store, "first")) == ({"text": "first"}, [("k", 1)])


def test_sealed_vectors_are_searched_beside_the_others_until_they_are_moved(stored, vectors):
    sealed, store = JournalStore(stored, index=INDEX), opened(stored, keywords=True)
    fill(sealed, 210)
    store.put(NS, "new", {"text": "new"})
    before = found(store, "new", limit=5)
    assert (vectors(), before[0][0]) == (1, "new")
    assert [store.move_vectors() for _ in range(2)] == [210, 0]
    assert vectors() == 211
    assert found(store, "new", limit=5) == found(JournalStore(stored, index=INDEX), "new", limit=5) == before


def test_vectors_of_another_embedder_are_left_out(store, stored):
    store.put(NS, "old", {"text": "a"})
    other = opened(stored, index={"embed": lambda texts: [[1, 0]] * len(texts)})
    other.put(NS, "new", {"text": "a"})
    assert [(item.key, item.score) for item in other.search(NS, query="a")] == [("new", 1), ("old", None)]


def test_it_works_in_a_schema_of_its_own_under_the_limited_role(pgvector, pgvector_server):
    query(pgvector, "CREATE SCHEMA agents; CREATE EXTENSION vector")
    url = f"{pgvector}&options=-csearch_path%3Dagents"
    role, limited_url = pgvector_server.new_role(url)
    with Journal(url, default_user="ada") as owner:
        grant(owner, role)
        opened(owner)
    with Journal(limited_url, default_user="ada") as limited:
        fill(store := opened(limited), 3)
        assert found(store, "note 2", limit=1) == [("k2", 1)]
        limited.erase_user("ada")
    assert query(url, "SELECT count(*) FROM lockgate_vectors") == [(0,)]


def test_it_needs_consent_postgres_and_the_extension(journal, pgvector, pgvector_server):
    with pytest.raises(UsageError, match="unsealed_vectors=True"):
        PgVectorStore(journal, index=INDEX)
    with pytest.raises(UsageError, match="needs a journal in Postgres"):
        opened(journal)
    role, url = pgvector_server.new_role(pgvector)
    query(pgvector, f"GRANT CREATE ON SCHEMA public TO {role}")
    with Journal(url) as unprivileged, pytest.raises(JournalError, match="CREATE EXTENSION vector"):
        opened(unprivileged)
