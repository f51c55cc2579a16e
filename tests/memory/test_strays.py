"""A tool's own thread has no run, and so no user."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from agent.office import results, scripted

from lockgate import JournalStore, KnowledgeBase, tool
from lockgate.testing import call


def on_a_thread(work, user, *, keeps_context=False):
    @tool(effect="read")
    def look() -> str:
        with ThreadPoolExecutor(1) as pool:
            return str((pool.submit(copy_context().run, work) if keeps_context else pool.submit(work)).result())

    return results(scripted(call("look"), "Done.", tools=[look]).run("Go", user=user))[0]


@pytest.fixture(params=["store", "knowledge base"])
def read(request):
    store, kb = JournalStore(), KnowledgeBase("docs", embedder=False)
    store.put(("notes",), "a", {"text": "The operator's plan"})
    kb.ingest(texts={"a": "The operator's plan"})
    return lambda: store.search(("notes",)) if request.param == "store" else kb.search("plan")


def test_it_does_not_get_the_default_users_data_in_another_users_run(read):
    assert "copy_context" in on_a_thread(read, "bob")
    assert on_a_thread(read, "bob", keeps_context=True) == "[]"


def test_the_default_users_own_run_is_not_hindered(read):
    assert "plan" in on_a_thread(read, None)
