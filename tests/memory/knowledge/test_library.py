"""A search of a base with no documents says so, to the model and once to the developer."""

import pytest

from lockgate import Agent
from lockgate.memory.knowledge import KnowledgeBase
from lockgate.memory.knowledge.citations import NO_DOCUMENTS, NOTHING
from lockgate.testing import ScriptedModel, call


def base(name="docs", **options):
    return KnowledgeBase(name, embedder=False, **options)


def searcher(kb):
    model = ScriptedModel(lambda ms: ms[-1].content if ms[-1].role == "tool" else call("search_docs", query="zebra"))
    return Agent(model, tools=[kb.as_tool()])


def test_the_model_learns_only_that_there_are_none_and_the_developer_why(drive, caplog):
    base().of("ana").ingest(texts={"faq": "We open at nine."})
    agent = drive(searcher(base()))
    assert (agent.run("Hi", user="ana").output, caplog.messages) == (NOTHING, [])
    assert [agent.run("Hi", user=user).output for user in ("ben", "cy")] == [NO_DOCUMENTS] * 2
    [warning] = caplog.messages
    assert all(part in warning for part in ("for user 'ben'", "User 'ana' has a base", "shared_with='default'"))


def test_a_question_is_put_with_the_same_words(drive):
    answer = drive(base()).ask(ScriptedModel(lambda messages: messages[-1].content), "When?")
    assert (NO_DOCUMENTS in answer.text, answer.retrieved) == (True, [])


@pytest.mark.parametrize(
    ("stored", "searched", "advice"),
    [
        ({}, {"name": "docss"}, "Did you mean 'docs'?"),
        ({"shared_with": "default"}, {"name": "docss", "shared_with": "default"}, "Did you mean 'docs'?"),
        ({"shared_with": "default"}, {}, "The tenant shares one of that name: pass shared_with='default'."),
        ({}, {"shared_with": "default"}, "has a base of that name. Ingest them with shared_with='default'"),
    ],
)
def test_the_warning_guesses_the_mistake(caplog, stored, searched, advice):
    base(**stored).ingest(texts={"faq": "We open at nine."})
    assert base(**searched).of("ben").search("nine") == []
    assert advice in caplog.messages[0]
