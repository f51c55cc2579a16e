import pytest

from lockgate import UsageError
from lockgate.compat.langflow import translate_tweaks

from support.flows import compiled
from support.langflow import imported, node


@pytest.fixture
def flow():
    edges = """ChatInput-1.message > Prompt Template-1.name; Prompt Template-1.prompt > Agent-1.input_value
               URL-1.component_as_tool > Agent-1.tools; Agent-1.response > ChatOutput-1.input_value"""
    prompt = node("Prompt Template-1", template="{greeting}, {name}", greeting="Hello", name="")
    model = node("OllamaModel-1", model_name="llama3")
    return imported(edges, prompt, node("Agent-1", title="Writer"), model, node("File-1")).flow


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (None, {}),
        ({"Agent-1": {}, "ChatOutput-1": {"input_value": "", "sender": "Machine", "session_id": ""}}, {}),
        (
            {"Writer": {"system_prompt": "Be brief.", "n_messages": 2}},
            {"Agent-1": {"instructions": "Be brief.", "history": 2}},
        ),
        ({"Agent-1": {"instructions": "Ours."}}, {"Agent-1": {"instructions": "Ours."}}),
        ({"Prompt Template-1": {"template": '{{"a": {name}}}'}}, {"Prompt-Template-1": {"template": '{"a": {name}}'}}),
        ({"OllamaModel-1": {"model_name": "qwen:7b"}}, {"OllamaModel-1": {"model": "ollama:qwen:7b"}}),
        ({"Agent-1": {"agent_llm": "Anthropic", "model_name": "c"}}, {"Agent-1": {"model": "anthropic:c"}}),
        ({"Agent-1": {"model": [{"name": "g", "provider": "OpenAI"}]}}, {"Agent-1": {"model": "openai:g"}}),
        ({"Agent-1": {"model_name": "gpt-4o"}}, {"Agent-1": {"model": "openai:gpt-4o"}}),
        ({"Agent-1": {"model": "groq:l"}}, {"Agent-1": {"model": "groq:l"}}),
        ({"File-1": {"path": ["u/a.pdf", "u/b.pdf"]}}, {"File-1": {"path": "u/a.pdf\nu/b.pdf"}}),
        ({"temperature": 0.2, "stream": False}, {"OllamaModel-1": {"temperature": 0.2}}),
        ({"OllamaModel-1": {"temperature": 1}, "temperature": 0}, {"OllamaModel-1": {"temperature": 1}}),
    ],
)
def test_tweaks_are_put_in_our_terms(flow, theirs, ours):
    assert translate_tweaks(flow, theirs) == ours


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ([], "values by node and field"),
        ({"Agent-2": {"system_prompt": "x"}}, "node 'Agent-2', which the flow does not have.*Agent-1"),
        ({"Agent-1": {"system_promt": "x"}}, "no field 'system_promt'.*system_prompt"),
        ({"colour": "red"}, "No node of the flow has a field 'colour'"),
        ({"name": "Ada"}, "free to be tweaked"),
        ({"Agent-1": {"code": "import os"}}, "is code"),
        ({"code": "import os"}, "is code"),
        ({"Agent-1": {"api_key": "sk-1"}}, "is a key"),
        ({"openai_api_key": "sk-1"}, "is a key"),
        ({"OllamaModel-1": {"base_url": "http://elsewhere.test"}}, "no field 'base_url'"),
        ({"Agent-1": {"model_name": "m"}}, "needs a provider"),
        ({"Agent-1": {"provider": "Acme", "model_name": "m"}}, "provider 'Acme'"),
    ],
)
def test_a_wrong_node_or_field_is_an_error(flow, theirs, words):
    with pytest.raises(UsageError, match=words) as raised:
        translate_tweaks(flow, theirs)
    assert "sk-1" not in str(raised.value)


def test_a_run_takes_the_tweaks_and_still_refuses_a_destination(flow):
    app = compiled(flow)
    assert app.run("Ada", tweaks=translate_tweaks(flow, {"greeting": "Ahoy"})).output == "<Ahoy, Ada>"
    with pytest.raises(UsageError, match=r"URL-1\.url is a destination"):
        app.run("Ada", tweaks=translate_tweaks(flow, {"URL-1": {"urls": ["elsewhere.test"]}}))
