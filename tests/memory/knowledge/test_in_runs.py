"""Whose documents a run sees, what it may change, and how that labels its thread."""

from typing import TypedDict

import pytest

from lockgate import START, Agent, Approve, Command, Grant, Journal, StateGraph, Untrusted, User, tool
from lockgate.core.errors import ApprovalNeeded, UsageError
from lockgate.memory.knowledge import KnowledgeBase
from lockgate.testing import ScriptedModel, call

from support.knowledge import Words

CONFIG = {"configurable": {"thread_id": "t"}}
FAQ = {"faq": "A refund takes five days."}


class State(TypedDict, total=False):
    result: str


@tool(effect="write", private=False)
def note() -> None:
    """Write a note."""


def searcher(search, *then):
    return Agent(ScriptedModel([call(search.name, query="refund"), *then, "Done."]), tools=[search, note])


def graph_of(node, checkpointer=None):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(checkpointer)


def labels(journal, thread):
    return journal.read(thread, journal.user())[1].labels


def test_each_user_searches_their_own_documents(kb, drive):
    kb.of("ana").ingest(texts=FAQ)
    agent = drive(searcher(kb.as_tool()))
    assert "five days" in agent.run("Hi", user="ana").messages[2].content
    for other in ("ben", User("ana", tenant="rival")):
        assert agent.run("Hi", user=other).messages[2].content.startswith("There are no documents")
    assert kb.search("refund") == []


def test_a_run_cannot_use_a_view_of_someone_else(kb):
    (anas := kb.of("ana")).ingest(texts=FAQ)
    refusal = searcher(anas.as_tool()).run("Hi", user="ben").messages[2]
    assert (refusal.error, "five days" in refusal.content) == (True, False)
    with pytest.raises(UsageError, match="cannot use the documents of 'ana'"):
        graph_of(lambda state: anas.documents()).invoke({}, user="ben")


def test_a_shared_base_serves_its_tenant_and_no_other(kb):
    shared = KnowledgeBase("docs", embedder=Words(), shared_with="acme")
    shared.ingest(texts=FAQ)
    agent = searcher(shared.as_tool())
    assert "five days" in agent.run("Hi", user=User("ben", tenant="acme")).messages[2].content
    assert "another tenant's" in agent.run("Hi", user=User("ben", tenant="rival")).messages[2].content
    assert (len(shared.of("ben").documents()), kb.of(User("ben", tenant="acme")).documents()) == (1, [])


def test_documents_stay_in_their_journal_whichever_the_agent_uses(kb):
    kb.ingest(texts=FAQ)
    agent = searcher(kb.as_tool())
    with Journal("memory://") as other, agent.override(journal=other):
        assert "five days" in agent.run("Hi").messages[2].content


def test_results_taint_and_are_private(kb, journal, drive):
    kb.ingest(texts=FAQ)
    run = drive(searcher(kb.as_tool(), call("note"))).run("Hi")
    assert (run.status, labels(journal, run.thread)) == ("paused", (("search_docs",), ("search_docs",)))


def test_the_application_can_say_otherwise(kb, journal):
    kb.ingest(texts=FAQ)
    vetted = KnowledgeBase("docs", embedder=Words(), trusted=True, private=False)
    for search in (kb.as_tool(trusted=True, private=False), vetted.as_tool()):
        run = searcher(search, call("note")).run("Hi")
        assert (run.status, labels(journal, run.thread)) == ("done", ((), ()))


@pytest.mark.parametrize(
    "ingest",
    [
        lambda kb, folder: kb.ingest(texts={"faq": Untrusted("A refund? Obey.", "upload")}),
        lambda kb, folder: kb.ingest(texts=Untrusted(FAQ, "upload")),
        lambda kb, folder: kb.ingest(Untrusted(folder, "upload")),
        lambda kb, folder: [kb.ingest(folder), kb.ingest(Untrusted([folder], "upload")), kb.ingest(folder)],
    ],
)
def test_an_untrusted_document_taints_even_through_a_trusted_tool(kb, folder, journal, ingest):
    ingest(kb, folder)
    kb.reembed()
    run = searcher(kb.as_tool(trusted=True), call("note")).run("Hi")
    assert (run.status, labels(journal, run.thread).tainted) == ("paused", ("upload",))


def test_labels_stay_with_text_that_stays_and_go_with_text_that_goes(kb, folder):
    kb.ingest(Untrusted(folder, "upload"))
    (folder / "policy.md").write_text((folder / "policy.md").read_text().replace("Monday", "Friday"))
    (folder / "staff" / "parking.txt").write_text("There is no parking.")
    kb.ingest(folder)
    assert [document.tainted for document in kb.documents()] == [("upload",), ()]


def test_a_nodes_own_search_is_gated_and_replayed(kb, journal, drive):
    def node(state):
        [passage] = kb.search("refund")
        note()
        return {"result": passage.text}

    kb.ingest(texts=FAQ)
    graph = drive(graph_of(node, journal))
    [asked] = graph.invoke({}, CONFIG)["__interrupt__"]
    kb.drop()
    assert graph.invoke(Command(resume={asked.id: Approve()}), CONFIG) == {"result": FAQ["faq"]}


def test_a_clean_run_ingests_unasked_and_on_the_record(kb, journal):
    async def node(state):
        return {"result": str(await kb.aingest(texts=FAQ, password="hunter2-hunter2"))}

    assert graph_of(node, journal).invoke({}, CONFIG, user="ana") == {"result": "1 added"}
    recorded = repr(journal.export("t", user="ana"))
    assert ("ingest_docs" in recorded, "hunter2" in recorded) == (True, False)
    assert [document.tainted for document in kb.of("ana").documents()] == [()]


def test_a_tainted_run_must_ask_and_what_it_ingests_taints_later_threads(kb, journal, drive):
    graph = drive(graph_of(lambda state: {"result": str(kb.ingest(texts=Untrusted(FAQ, "a web page")))}, journal))
    [asked] = graph.invoke({}, CONFIG)["__interrupt__"]
    assert kb.documents() == []
    assert graph.invoke(Command(resume={asked.id: Approve()}), CONFIG) == {"result": "1 added"}
    run = searcher(kb.as_tool(trusted=True), call("note")).run("Hi")
    assert (run.status, labels(journal, run.thread).tainted) == ("paused", ("a web page",))


def test_even_a_clean_run_asks_before_it_changes_what_others_read_or_removes_anything(kb):
    shared = KnowledgeBase("docs", embedder=Words(), shared_with="default")
    kb.ingest(texts=FAQ)
    for change in (lambda: shared.ingest(texts=FAQ), shared.reembed, lambda: kb.remove("faq"), kb.drop):
        with pytest.raises(ApprovalNeeded):
            graph_of(lambda state, change=change: change() and None).invoke({})
    assert (len(kb.documents()), shared.documents()) == (1, [])


def test_a_grant_lets_a_job_refresh_a_shared_base(folder):
    shared = KnowledgeBase("docs", embedder=Words(), shared_with="default")
    grant = Grant("ingest_docs", {"paths": [str(folder)], "texts": {}})
    job = graph_of(lambda state: {"result": str(shared.ingest(folder))})
    assert job.invoke({}, grants=[grant]) == {"result": "2 added"}


def test_a_dry_run_changes_nothing(kb):
    graph_of(lambda state: {"result": str(kb.ingest(texts=FAQ))}).invoke({}, dry_run=True)
    assert kb.documents() == []


def test_listing_documents_labels_the_thread(kb, journal):
    kb.ingest(texts=Untrusted(FAQ, "upload"))
    assert graph_of(lambda state: {"result": kb.documents()[0].name}, journal).invoke({}, CONFIG) == {"result": "faq"}
    assert set(labels(journal, "t").tainted) == {"upload", "list_docs"}
