"""A page of threads costs what it shows, however many there are before and after it."""

import pytest

from support.fronts import on_both_databases
from support.sites import USER


@pytest.fixture
def server(fronts, monkeypatch):
    """Its user has the threads t0 to t8, of which the odd ones are of a graph. `opened` lists those that are read."""
    monkeypatch.setattr("lockgate.server.tables._FIRST_BATCH", 2)
    server = fronts()
    for n in range(9):
        server.site.threads.create(f"t{n}", USER, {"third": n % 3}, graph="gone" if n % 2 else None)
    server.opened, numbered = [], server.site.annex.numbered
    monkeypatch.setattr(server.site.annex, "numbered", lambda n: server.opened.append(n) or numbered(n))
    return server


def names(reply):
    return [thread["thread_id"] for thread in reply.json()], reply.headers.get("x-pagination-next")


@on_both_databases
def test_only_a_search_by_what_is_sealed_opens_the_threads_that_it_passes(server):
    def search(**body):
        return names(server.http.post("/threads/search", json=body))

    assert server.http.post("/threads/count", json={"status": "idle"}).json() == 9
    assert search(status="busy") == search(ids=[]) == ([], None)
    assert search(ids=["t4", "nothing"]) == (["t4"], None)
    assert search(offset=5, limit=2) == (["t3", "t2"], "7")
    assert names(server.http.get("/threads?graph=gone&offset=3")) == (["t1"], None)
    assert len(server.opened) == 5

    assert search(metadata={"third": 0}, offset=1, sort_order="asc") == (["t3", "t6"], None)
    assert server.http.post("/threads/count", json={"metadata": {"third": 1}}).json() == 3
