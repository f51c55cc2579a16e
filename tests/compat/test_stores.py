import asyncio
import sqlite3
import threading
from contextlib import closing

import aiosqlite
import pytest
from langgraph.store import sqlite as theirs

from lockgate import LockgateWarning, Unsupported
from lockgate.compat import langgraph as lg

from support.peers import THEIRS, line, thread

NS = ("notes",)


@pytest.fixture(params=["Sqlite", pytest.param("Postgres", marks=pytest.mark.postgres)])
def database(request, tmp_path):
    """The start of the classes' names, and the string to connect with."""
    kind = request.param
    return kind, str(tmp_path / "store.db") if kind == "Sqlite" else request.getfixturevalue("postgres")


def counter(library, store, saver=None):
    def count(state, *, store):
        seen = store.get(NS, "n")
        store.put(NS, "n", {"n": seen.value["n"] + 1 if seen else 1})

    return line(library, count, store=store, checkpointer=saver)


def test_a_program_gives_langgraphs_results(tmp_path):
    def results(library, cls):
        with cls.from_conn_string(str(tmp_path / cls.__module__)) as store:
            store.setup()
            for n in range(3):
                store.put(("texts", "a"), str(n), {"n": n})
            store.delete(("texts", "a"), "2")
            for _ in range(2):
                counter(library, store).invoke({"messages": "hi"})
            found = [item.key for item in store.search(("texts",), filter={"n": {"$gt": 0}})]
            return found, store.get(NS, "n").value, store.list_namespaces()

    assert results(lg, lg.SqliteStore) == results(THEIRS, theirs.SqliteStore)


def test_items_outlive_the_store_and_come_newest_first(database):
    kind, where = database
    with getattr(lg, f"{kind}Store").from_conn_string(where) as store:
        store.setup()
        for key in "abc":
            store.put(NS, key, {})

    async def reopen():
        async with getattr(lg, f"Async{kind}Store").from_conn_string(where) as store:
            await store.setup()
            return [item.key for item in await store.asearch(NS, query="ignored")]

    assert asyncio.run(reopen()) == ["c", "b", "a"]


@pytest.mark.parametrize("store_in_memory", [False, True])
def test_code_that_names_no_user_sees_one_store_whatever_the_saver(database, store_in_memory):
    kind, where = database
    with (
        getattr(lg, f"{kind}Store").from_conn_string(where) as stored,
        getattr(lg, f"{kind}Saver").from_conn_string(where) as saver,
    ):
        store = lg.InMemoryStore() if store_in_memory else stored
        store.put(NS, "n", {"n": 10})
        for checkpointer in (saver, lg.InMemorySaver(), None):
            counter(lg, store, checkpointer).invoke({"messages": "hi"}, thread())
        counter(lg, store, saver).invoke({"messages": "hi"}, thread(), user="ada")
        assert (store.get(NS, "n").value, store.of("ada").get(NS, "n").value) == ({"n": 13}, {"n": 1})


def test_a_user_who_is_merely_called_langgraph_gets_a_part_of_their_own():
    store = lg.InMemoryStore()
    counter(lg, store).invoke({"messages": "hi"}, user="langgraph")
    assert store.get(NS, "n") is None


def test_stores_on_one_connection_in_memory_share_their_items():
    with closing(sqlite3.connect(":memory:")) as conn:
        lg.SqliteStore(conn).put(NS, "k", {})
        assert lg.SqliteStore(conn, deserializer=None).get(NS, "k")


def test_an_async_store_takes_a_connection_and_sweeps(tmp_path, lockgate_clock):
    async def main():
        async with aiosqlite.connect(tmp_path / "store.db") as conn:
            async with lg.AsyncSqliteStore(conn, ttl={"default_ttl": 1}, clock=lockgate_clock) as store:
                await store.aput(NS, "k", {})
                lockgate_clock.advance(minutes=1)
                sweeping = await store.start_ttl_sweeper()
                swept = await store.sweep_ttl()
            await sweeping
            return swept

    assert asyncio.run(main()) == 1


def test_the_sweeper_sweeps_until_it_is_stopped(monkeypatch):
    swept = threading.Event()
    with lg.SqliteStore.from_conn_string(":memory:") as store:
        monkeypatch.setattr(store, "sweep", swept.set)
        sweeping = store.start_ttl_sweeper(1e-5)
        assert (swept.wait(60), store.stop_ttl_sweeper(), sweeping.done()) == (True, True, True)


def test_langgraphs_items_are_pointed_out_and_imported_as_tainted(tmp_path):
    path = str(tmp_path / "store.db")
    with theirs.SqliteStore.from_conn_string(path) as old, closing(sqlite3.connect(path)) as conn:
        old.put(NS, "k", {"n": 1})
        with pytest.warns(LockgateWarning, match="import_items"):
            store = lg.SqliteStore(conn)
        assert (store.import_items(old), store.import_items(old)) == (1, 0)
        item = lg.SqliteStore(conn).get(NS, "k")
    assert (item.value, item.provenance.labels.tainted) == ({"n": 1}, ("an imported LangGraph store",))


def test_a_distance_other_than_cosine_is_refused():
    with pytest.raises(Unsupported, match="cosine"):
        lg.SqliteStore(None, index={"embed": list, "distance_type": "l2"})
