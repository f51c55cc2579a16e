"""A user's store with many items, and a knowledge base whose folder has not changed.

A piece that counts calls makes as many at either size, so its growth should be near 1.
"""

import time

from lockgate import START, Journal, KnowledgeBase, StateGraph
from lockgate.memory import JournalStore, PutOp

CALLS = 200


def place(number):
    return ("notes", f"topic{number // 10}"), f"key{number}"


def items(size, folder):
    now = time.time()
    with Journal(f"sqlite:///{folder}/journal.db", clock=lambda: now) as journal:
        store, picked = JournalStore(journal), range(0, size, size // CALLS)
        for start in range(0, size, 100):
            store.batch(PutOp(*place(n), {"text": f"Order {n} is late."}, ttl=60) for n in range(start, start + 100))
        yield "put all, 100 at a time"
        store = JournalStore(journal, ttl={"refresh_on_read": False})
        assert store.get(*place(0))
        yield "open, and get one"
        for n in picked:
            store.put(*place(n), {"text": f"Order {n} has come."}, ttl=60)
        yield f"{CALLS} puts"
        assert all(store.get(*place(n)) for n in picked)
        yield f"{CALLS} gets"
        assert all(len(store.search(place(n)[0])) == len(store.search(("notes",))) == 10 for n in picked)
        yield f"{CALLS} searches by a narrow prefix, and by a wide one"
        assert store.search((), query="late")
        yield "first search by keyword"
        assert all(store.search((), query=f"order {n}")[0].key == f"key{n}" for n in picked)
        yield f"{CALLS} searches by keyword"
        assert all(store.list_namespaces(prefix=place(n)[0]) == [place(n)[0]] for n in picked)
        yield f"{CALLS} listings by prefix"
        assert len(store.list_namespaces(limit=size)) == size // 10
        yield "list all namespaces"
        assert all(store.forget(*place(n)).removed for n in picked[:20])
        yield "forget 20 items"
        write = StateGraph(dict).add_node("write", lambda state: store.put(("run",), "key", {}))
        write.add_edge(START, "write").compile(journal).invoke({}, {"configurable": {"thread_id": "t"}})
        run = store.get(("run",), "key").provenance.run
        yield None
        assert store.forget_from(run=run).removed == [(("run",), "key")]
        yield "forget what a run wrote"
        now += 2 * 3600
        assert store.sweep() == size - 20
        yield "sweep all"


def documents(size, folder):
    (shelf := folder / "documents").mkdir()
    for n in range(size):
        (shelf / f"{n}.txt").write_text("\n\n".join(f"Order {n}, part {part}, is late. " * 20 for part in range(5)))
    time.sleep(2.1)  # A file that is any newer is read again, since its times might not show a change.
    with Journal(f"sqlite:///{folder}/journal.db") as journal:
        yield None
        assert len(KnowledgeBase("shelf", embedder=False, journal=journal).ingest(shelf).added) == size
        yield "ingest"
        base = KnowledgeBase("shelf", embedder=False, journal=journal)
        assert len((report := base.ingest(shelf)).unchanged) == size
        yield "ingest again, unchanged"
        assert len(base.remove(report.unchanged)) == size
        yield "remove each by its path"


JOBS = {"items in a store": (10_000, items), "documents": (100, documents)}
