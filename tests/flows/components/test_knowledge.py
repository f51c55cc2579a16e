import pytest

from lockgate import Edit, User
from lockgate.flows import NodeFailed, check, models
from lockgate.flows.compiler.nodes import PREVIEW_CHARS
from lockgate.flows.folder import Folder
from lockgate.flows.standing import StandingGrants
from lockgate.memory.knowledge import KnowledgeBase
from lockgate.memory.knowledge.finding import Finder
from lockgate.models.embeddings import LocalEmbedder
from lockgate.testing import call

from support.chat_server import ChatServer, Raw
from support.flow_files import approved, calling, in_folder, with_tool
from support.flows import compiled, flow_of, host_of

KEYWORDS = ("embeddings", {"model": "none"})
HANDBOOK = "# Returns\n\nRefunds take five days. See https://example.com/refunds\n\n# Post\n\nShipping is free."


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """The texts that the local model was given. It is never loaded."""
    texts = []
    monkeypatch.setattr(LocalEmbedder, "_encode", lambda _, new, query: texts.extend(new) or [[1, 0]] * len(new))
    monkeypatch.setattr(LocalEmbedder, "token_limit", lambda _: 256)
    monkeypatch.setattr(LocalEmbedder, "count_tokens", lambda _, text: len(text) // 4)
    models._embedder.cache_clear()
    return texts


@pytest.fixture
def root(tmp_path):
    (tmp_path / "handbook.md").write_text(HANDBOOK)
    return tmp_path


def asking():
    return flow_of(
        "f.files > add.input; add.text > find.after; q.message > find.query; find.table > p.input; p.text > out.input",
        f=("file", {"path": "handbook.md"}),
        add="knowledge_ingest",
        q="chat_input",
        find=("knowledge_search", {"limit": 1}),
        p=("parser", {"template": "{source} | {where}"}),
        out="text_output",
    )


def adding(input, embeddings=KEYWORDS, **settings):
    nodes = {"e": embeddings, "add": ("knowledge_ingest", {"input": input, **settings}), "out": "text_output"}
    return flow_of("e.embeddings > add.embeddings; add.text > out.input", **nodes)


def searching(**settings):
    nodes = {"q": "chat_input", "find": ("knowledge_search", settings), "out": "text_output"}
    return flow_of("q.message > find.query; find.text > out.input", **nodes)


def stored():
    return [document.name for document in KnowledgeBase("documents", embedder=False).documents()]


def test_a_file_is_ingested_on_approval_and_embedded_only_once(root, drive, embedded):
    app = drive(in_folder(root, asking()))
    run = app.run("refunds")
    [request] = run.pending
    assert (list(request.args), request.args["input"][:7], stored()) == (["input", "base"], "sha256:", [])
    assert '"handbook.md", 91 characters' in request.preview
    assert "Refunds take five days" in request.preview
    assert approved(drive(in_folder(root, asking())), run).output == "handbook.md | Returns"
    embedded.clear()
    assert approved(app, app.run("shipping")).output == "handbook.md | Post"
    assert embedded == ["shipping"]


def test_an_approval_holds_only_for_the_content_that_was_shown(root):
    app = in_folder(root, asking())
    changed, edited = app.run("refunds"), app.run("refunds")
    with pytest.raises(NodeFailed, match="cannot be edited"):
        app.resume(edited.thread, {edited.pending[0].id: Edit({"input": "Other"})})
    (root / "handbook.md").write_text("Refunds take a year.")
    with pytest.raises(NodeFailed, match="has changed since"):
        approved(app, changed)
    assert stored() == []


def test_a_standing_grant_covers_a_file_that_has_links(root, journal):
    flow, host, grants = asking(), host_of(files=Folder(root)), StandingGrants(journal)
    given = grants.give("key", flow, "add", host=host, by=None)
    assert in_folder(root, flow, grants=given.grants).run("refunds").output == "handbook.md | Returns"


def test_a_standing_grant_for_a_shared_base_must_say_what_it_may_disclose(root, journal):
    nodes = {"f": ("file", {"path": "handbook.md"}), "add": ("knowledge_ingest", {"shared": True})}
    flow, host = flow_of("f.files > add.input", **nodes), host_of(files=Folder(root))
    for sources, status in (([], "paused"), (["f"], "done")):
        given = StandingGrants(journal).give("key", flow, "add", host=host, by=None, may_disclose=sources)
        assert in_folder(root, flow, grants=given.grants).run().status == status


def test_a_dry_run_adds_nothing_and_still_searches(root):
    run = in_folder(root, asking()).run("refunds", dry_run=True)
    assert (run.status, [skipped.tool for skipped in run.skipped], stored()) == ("done", ["add"], [])


def test_rows_replace_their_source_and_loose_texts_replace_nothing():
    for input in (
        [{"text": "Old fee", "source": "fees"}, {"url": "https://example.com", "text": "A page"}],
        [{"text": "New fee", "source": "fees", "where": "page 2"}],
        {"text": "One more", "source": "fees"},
        "A note",
        "A note",
        [{"item": "Tea", "price": 3}],
    ):
        compiled(adding(input)).run()
    assert [name.partition(" (")[0] for name in stored()] == ["fees", "fees", "https://example.com", "text", "text"]
    assert compiled(searching()).run("old").output == "No passage matches."
    assert compiled(searching()).run("new").output.endswith("[fees, page 2]\n> New fee")
    assert compiled(searching()).run("tea").output.endswith("> item: Tea | price: 3")
    assert compiled(adding(" ")).run().output == "There was nothing to add."


def test_a_base_keeps_its_embedder_and_its_index_from_run_to_run(embedded, monkeypatch):
    compiled(adding("Refunds take five days.")).run()
    indexed, add = [], Finder._add
    monkeypatch.setattr(Finder, "_add", lambda self, records: indexed.append(records) or add(self, records))
    assert all("five days" in compiled(searching()).run("refunds").output for _ in range(2))
    assert (len(indexed), embedded) == (1, [])
    with pytest.raises(NodeFailed, match="was made with no embedder"):
        compiled(adding("More", "embeddings")).run()


def test_a_providers_embeddings_are_asked_with_the_users_own_key(journal, monkeypatch):
    class Server(ChatServer):
        def _answer(self, request):
            self.requests.append(request)
            return Raw({"data": [{"index": at, "embedding": [1, 0]} for at in range(len(request.body["input"]))]})

    flow = adding("Refunds take five days.", ("embeddings", {"model": "openai:m"}))
    assert "no key for openai" in check(flow)[0].message
    journal.vault.set("OPENAI_API_KEY", "q8Zr2LmX41vB7nTk", user=journal.user())
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert (check(flow), server.requests) == ([], [])
        compiled(flow).run()
        assert "five days" in compiled(searching()).run("money back").output
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer q8Zr2LmX41vB7nTk"}


@pytest.mark.parametrize(
    ("model", "said"), [("hf:any/model", "is not allowed"), ("hf:./here", "is not allowed"), ("opnai:m", "'openai'")]
)
def test_a_flow_cannot_load_whatever_model_it_likes(model, said):
    [problem] = check(adding("x", ("embeddings", {"model": model})))
    assert (problem.node, problem.field, said in problem.message) == ("e", "model", True)


def test_a_base_is_its_users_own_unless_it_is_shared_which_asks():
    ada, bob, eve = User("ada", tenant="a"), User("bob", tenant="a"), User("eve", tenant="e")
    compiled(adding("My salary")).run(user=ada)
    assert "no documents" in compiled(searching()).run("salary", user=bob).output
    app = compiled(adding("Our salary bands", shared=True))
    [request] = app.run(user=ada, thread="t").pending
    assert "reaches other people" in request.why
    app.resume("t", {request.id: Edit(request.args)}, user=ada)
    assert "Our salary" in compiled(searching(shared=True)).run("salary", user=bob).output
    assert "no documents" in compiled(searching(shared=True)).run("salary", user=eve).output


def test_an_agent_adds_and_searches_and_is_tainted_by_what_it_finds(drive):
    edges = "e.embeddings > it.embeddings; find.tool > a.tools"
    flow = with_tool("knowledge_ingest", edges, e=KEYWORDS, find="knowledge_search")
    script = calling(call("it", input="Refunds take five days.", base="other"), call("find", query="refunds"))
    assert drive(compiled(flow, script)).run("Go").output.endswith("> Refunds take five days.")
    [request] = (
        drive(compiled(flow, calling(call("find", query="refunds"), call("it", input="More")))).run("Go").pending
    )
    assert (request.tool, "untrusted text from find" in request.why) == ("it", True)


def test_an_agent_can_add_only_the_files_that_are_connected(root):
    flow = with_tool("knowledge_ingest", "f.files > it.input", f=("file", {"path": "handbook.md"}))
    app = in_folder(root, flow, calling(call("it", input="Other")))
    assert approved(app, app.run("Go")).output == "The knowledge base documents: 1 added."
    assert stored() == ["handbook.md"]


def test_a_large_file_that_is_split_twice_is_stored_once_with_bounded_previews(tmp_path, journal):
    size = (tmp_path / "big.txt").write_text("".join(f"Line {n} {'of the log ' * 40}\n\n" for n in range(900)))
    flow = flow_of(
        "f.files > split.input; split.chunks > add.input; e.embeddings > add.embeddings; add.text > out.input",
        f=("file", {"path": "big.txt"}),
        split="split_text",
        e=KEYWORDS,
        add="knowledge_ingest",
        out="text_output",
    )
    app = in_folder(tmp_path, flow)
    for thread, said in (("one", "1 added"), ("two", "1 unchanged")):
        config = {"configurable": {"thread_id": thread}}
        shown = list(app.graph.stream({}, config, stream_mode=["updates", "values"]))
        assert said in approved(app, app.get(thread)).output
        state = app.graph.get_state(config).values
        assert state["node:split"]["chunks"].size > size > 400_000
        records = list(journal.read(thread, journal.user())[0].records())
        assert max(len(repr(each)) for each in (shown, state, records)) < 15 * PREVIEW_CHARS
    assert stored() == ["big.txt"]
