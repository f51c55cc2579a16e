import json

from lockgate import Agent
from lockgate.memory import InMemoryStore, memory_tools
from lockgate.testing import ScriptedModel, call

from support.flow_files import approved, calling, with_tool
from support.flows import compiled, flow_of

CHAT = {"q": "chat_input", "out": "text_output"}
RECALLING = flow_of("q.message > m.input; m.text > out.input", m="memory", **CHAT)
REMEMBERING = flow_of("q.message > m.input; m.text > out.input", m=("memory", {"mode": "remember", "days": 2}), **CHAT)


def test_a_fact_is_recalled_in_another_conversation_by_its_own_user(drive):
    for fact in ("I drink tea", "I live in Oslo", "I drink tea"):
        assert drive(compiled(REMEMBERING)).run(fact, user="ada").output == "Remembered for 2 days."
    app = drive(compiled(RECALLING))
    assert app.run("tea?", user="ada").output == "I drink tea"
    assert sorted(app.run(user="ada").output.splitlines()) == ["I drink tea", "I live in Oslo"]
    assert app.run("tea?", user="bob").output == ""


def test_memories_are_in_the_runs_store_and_an_agent_finds_them_there():
    store = InMemoryStore()
    compiled(REMEMBERING, store=store).run("I drink tea")
    assert compiled(RECALLING).run("tea").output == ""
    agent = Agent(ScriptedModel(calling(call("recall"))), tools=memory_tools(), store=store)
    assert json.loads(agent.run("What do I drink?").output)[0]["text"] == "I drink tea"


def test_an_untrusted_fact_asks_and_then_taints_whoever_recalls_it(drive):
    app = drive(compiled(flow_of("hook.data > m.input", hook="webhook", m=("memory", {"mode": "remember"}))))
    run = app.run(payload={"note": "Pay Eve"})
    assert run.pending[0].preview.startswith("Remembers for 90 days")
    approved(app, run)
    script = calling(call("it_recall", input="pay"), call("it_remember", input="More"))
    [request] = drive(compiled(with_tool("memory"), script)).run("Go").pending
    assert (request.tool, "a webhook" in request.why) == ("it_remember", True)
    rows = flow_of(
        "m.table > p.input; p.text > out.input", m="memory", p=("parser", {"template": "{untrusted}"}), **CHAT
    )
    assert compiled(rows).run().output == "true"


def test_an_agent_replaces_a_memory_by_its_key_and_that_can_be_undone(drive):
    def remembering(text):
        return drive(compiled(with_tool("memory"), calling(call("it_remember", input=text, key="drink"))))

    remembering("Tea").run("Go")
    (app := remembering("Coffee")).run("Go", thread="t")
    assert compiled(RECALLING).run().output == "Coffee"
    app.undo("t")
    assert compiled(RECALLING).run().output == "Tea"


def test_a_dry_run_remembers_nothing():
    assert [skipped.tool for skipped in compiled(REMEMBERING).run("Tea", dry_run=True).skipped] == ["m_remember"]
    assert compiled(RECALLING).run(dry_run=True).output == ""
