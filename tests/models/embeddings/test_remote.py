"""A provider's embeddings: what is sent, and that within a run each request passes the gate."""

import json
from decimal import Decimal
from typing import TypedDict

import pytest
from langchain_core.embeddings import Embeddings

from lockgate import START, Agent, Command, InMemoryStore, Limits, Policy, StateGraph, interrupt, tool
from lockgate.core.errors import ModelError, UsageError
from lockgate.models.embeddings import GeminiEmbedder, OpenAIEmbedder, resolve_embedder
from lockgate.models.remote.endpoint import Endpoint
from lockgate.testing import ScriptedModel, call

from support.chat_server import ChatServer, Events, Raw

KEY = "q8Zr2LmX41vB7nTk"


class Server(ChatServer):
    """With no step queued, it gives a text the vector (3, 4 times its length), last text first."""

    def _answer(self, request):
        self.requests.append(request)
        if self.script:
            return self.script.popleft()
        if "requests" in request.body:
            texts = [item["content"]["parts"][0]["text"] for item in request.body["requests"]]
            return Raw({"embeddings": [{"values": [3, 4 * len(text)]} for text in texts]})
        data = [{"index": index, "embedding": [3, 4 * len(text)]} for index, text in enumerate(request.body["input"])]
        return Raw({"data": data[::-1], "usage": {"prompt_tokens": 1000 * len(data)}})


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def searcher(embedder, texts=("a",), **options):
    @tool(effect="read", trusted=True)
    def search() -> int:
        return len(embedder.embed_documents(texts))

    return Agent(ScriptedModel([call("search"), "Done."]), tools=[search], **options)


@pytest.mark.parametrize(
    ("provider", "url_variable", "key_variable", "path", "header"),
    [
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/embeddings", "authorization"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/openai/v1/embeddings", "authorization"),
        ("ollama", "OLLAMA_HOST", "OPENAI_API_KEY", "/v1/embeddings", None),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "/v1beta/models/m:batchEmbedContents", "x-goog-api-key"),
    ],
)
def test_each_provider_is_asked_at_its_address_with_its_key(
    server, drive, monkeypatch, provider, url_variable, key_variable, path, header
):
    monkeypatch.setenv(url_variable, server.url.removesuffix("/v1"))
    monkeypatch.setenv(key_variable, KEY)
    vectors = drive(resolve_embedder(f"{provider}:m")).embed_documents(["a", "long"])
    assert (vectors[0].tolist(), vectors.shape) == (pytest.approx([0.6, 0.8]), (2, 2))
    [request] = server.requests
    assert (request.path, [name for name, value in request.headers.items() if KEY in value]) == (
        (path, [header] if header else [])
    )


def test_the_environments_key_does_not_go_to_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    OpenAIEmbedder("m", base_url=f"{server.url}/other").embed_query("a")
    assert KEY not in str(server.requests)


def test_gemini_is_told_what_a_text_is_for(server):
    embedder = GeminiEmbedder("gemini-embedding-001", base_url=server.url, dimensions=2)
    embedder.embed_query("a")
    embedder.embed_documents(["a"])
    sent = [request.body["requests"][0] for request in server.requests]
    assert [(item["taskType"], item["outputDimensionality"]) for item in sent] == (
        [("RETRIEVAL_QUERY", 2), ("RETRIEVAL_DOCUMENT", 2)]
    )


def test_texts_go_in_batches_once_each_and_none_is_empty(server):
    vectors = OpenAIEmbedder("m", batch_size=2).embed_documents(["a", "", "a", "b", "c" * 300_000])
    assert [request.body["input"] for request in server.requests] == [["a", " "], ["b"], ["c" * 300_000]]
    assert len(vectors) == 5


def test_retries_are_bounded_and_a_key_is_not_echoed(server):
    embedder = OpenAIEmbedder("m", api_key=lambda: KEY, max_retries=1)
    server.queue(Raw({}, 429))
    embedder.embed_query("a")
    server.queue(*[Raw({"error": {"message": f"Down for {KEY}"}}, 500)] * 3)
    with pytest.raises(ModelError, match=r"failed \(HTTP 500: Down for \[hidden\]\)"):
        embedder.embed_query("a")
    assert len(server.requests) == 4


@pytest.mark.parametrize("data", [[], [{"embedding": "AAAA"}], [{"embedding": [None]}], [{"embedding": []}], "x"])
def test_an_answer_that_is_not_vectors_is_refused(server, data):
    server.queue(Raw({"data": data}))
    with pytest.raises(ModelError, match="openai:m"):
        OpenAIEmbedder("m").embed_query("a")


def test_a_request_in_a_run_is_recorded_and_counted_without_its_vectors(server, drive, journal, monkeypatch):
    monkeypatch.setattr(Endpoint, "is_own", True)
    embedder = OpenAIEmbedder("text-embedding-3-small", api_key=KEY)
    run = drive(searcher(embedder, ["a", "b"])).run("Find", thread="t")
    assert (run.usage.model_calls, run.usage.cost) == (3, Decimal("0.00004"))
    [deed] = [deed for deed in journal.trail("t", models=True) if deed.name == embedder.name and deed.facts]
    assert deed.facts["input_tokens"] == 2000
    assert '{"embedded": 2}' in json.dumps(journal.export("t"))


def test_the_token_limit_stops_the_next_request(server, drive):
    agent = searcher(OpenAIEmbedder("m", batch_size=1), ["a", "b", "c"], limits=Limits(tokens=1500))
    run = drive(agent).run("Find")
    assert (run.status, run.reason, len(server.requests)) == ("stopped", "tokens", 2)


def test_the_model_timeout_bounds_a_request(server, drive):
    server.queue(Events([], then="hang"))
    run = drive(searcher(OpenAIEmbedder("m"), limits=Limits(model_timeout=2))).run("Find")
    assert "did not finish its reply in time" in run.messages[2].content


def test_a_policy_can_keep_text_from_a_provider(server, drive):
    policy = Policy("""
        permit(principal, action, resource);
        forbid(principal, action == Action::"model", resource) when { resource.name like "openai:*" };
    """)
    run = drive(searcher(OpenAIEmbedder("m"), policy=policy)).run("Find")
    assert (run.messages[2].error, server.requests) == (True, [])


def test_secrets_do_not_leave(server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    searcher(embedder := OpenAIEmbedder("m"), [f"a {KEY}"]).run("Find")
    embedder.embed_query(f"a {KEY}")
    assert (len(server.requests), KEY in str(server.requests)) == (2, False)


def test_a_node_that_starts_again_embeds_again_and_repeats_nothing_else(server, drive, journal):
    class State(TypedDict):
        first: float

    @tool(effect="read")
    def look() -> None:
        looks.append(1)

    def node(state):
        first = float(OpenAIEmbedder("m").embed_query("a")[0])
        look()
        interrupt("Go on?")
        return {"first": first}

    looks, config = [], {"configurable": {"thread_id": "t"}}
    graph = drive(StateGraph(State).add_node(node).add_edge(START, "node").compile(checkpointer=journal))
    graph.invoke({"first": 0}, config)
    assert graph.invoke(Command(resume="Yes"), config) == {"first": pytest.approx(0.6)}
    assert (len(server.requests), looks) == (2, [1])


class Own(Embeddings):
    def embed_documents(self, texts):
        return [[3, 4] for _ in texts]

    def embed_query(self, text):
        return [4, 3]


class Integration(Own):
    __module__ = "langchain_acme.embeddings"
    model = "small"


async def later(texts):
    return [[3, 4] for _ in texts]


@pytest.mark.parametrize("given", [Own(), Integration(), later, lambda texts: later(texts), Own().embed_documents])
def test_functions_and_objects_are_adapted(drive, given):
    assert drive(resolve_embedder(given)).embed_documents(["a"]).tolist() == [pytest.approx([0.6, 0.8])]


@pytest.mark.parametrize(("given", "name", "model_calls"), [(Own(), "Own", 2), (Integration(), "Integration:small", 3)])
def test_a_langchain_integration_passes_the_gate_and_the_applications_own_code_does_not(given, name, model_calls):
    embedder = resolve_embedder(given)
    assert (embedder.name, searcher(embedder).run("Find").usage.model_calls) == (name, model_calls)
    assert embedder.embed_query("a").tolist() == pytest.approx([0.8, 0.6])


@pytest.mark.parametrize("method", [False, True], ids=["object", "method"])
def test_a_stores_langchain_integration_passes_the_gate_too(drive, monkeypatch, method):
    class Listening(Integration):
        def embed_documents(self, texts):
            sent.extend(texts)
            return super().embed_documents(texts)

    @tool(effect="read", trusted=True)
    def note() -> None:
        store.put(("notes",), "k", {"text": f"a {KEY}"})

    monkeypatch.setenv("SHOP_TOKEN", KEY)
    sent, store = [], InMemoryStore(index={"embed": Listening().embed_documents if method else Listening()})
    run = drive(Agent(ScriptedModel([call("note"), "Done."]), tools=[note])).run("Note")
    assert (run.usage.model_calls, len(sent), KEY in str(sent)) == (3, 1, False)


@pytest.mark.parametrize("given", ["text-embedding-3-small", "opnai:m", "openai:", "hf:", 3, True, Own])
def test_what_is_no_embedder_is_refused(given):
    with pytest.raises(UsageError):
        resolve_embedder(given)


@pytest.mark.parametrize("texts", ["one text", [b"bytes"], None])
def test_what_is_not_a_list_of_texts_is_refused(texts):
    with pytest.raises(UsageError, match="text"):
        resolve_embedder(later).embed_documents(texts)
