import re

import pytest

from lockgate import Answer, Approve
from lockgate.compat.langflow import translate_tweaks
from lockgate.flows import check
from lockgate.testing import call

from support.flows import compiled, echo, host_of
from support.langflow import Field, imported, node, said, wires

ASK = "ChatInput-1.message > Agent-1.input_value; Agent-1.response > ChatOutput-1.input_value"
SCHEMA = [{"name": "n", "type": "int", "multiple": "False"}, {"name": "tags", "type": "str", "multiple": "True"}]


def values(made):
    return imported("", made).flow.node(made["id"]).values


def as_tool(made, output="component_as_tool"):
    return imported(f"{ASK}; {made['id']}.{output} > Agent-1.tools", made).flow


@pytest.mark.parametrize(
    ("template", "is_double", "text"),
    [
        ('{{"a": {{"b": {x}}}}}', False, '{"a": {"b": V}}'),
        ("{{x}} {{{x}}} {{{{x}}}} {other} {empty}.", False, "{x} {V} {{x}} {other} ."),
        ('{{x}} {{ x }} {x} {"a": {"b": 1}}', True, 'V V {x} {"a": {"b": 1}}'),
        ("{1st}", False, "first"),
    ],
)
def test_a_prompt_gives_the_text_that_it_gave(template, is_double, text):
    prompt = node("Prompt-1", template=template, use_double_brackets=is_double, x="V", empty="", **{"1st": "first"})
    assert compiled(imported("Prompt-1.prompt > ChatOutput-1.input_value", prompt).flow).run().output == text


@pytest.mark.parametrize(
    ("made", "model"),
    [
        (node("AnthropicModel-1", model="claude-x"), "anthropic:claude-x"),
        (node("OllamaModel-1", model_name="llama3:8b"), "ollama:llama3:8b"),
        (node("AzureOpenAIModel-1", azure_deployment="mine"), "azure:mine"),
        (node("Agent-1", agent_llm="Groq", model_name="llama"), "groq:llama"),
        (node("LanguageModelComponent-1", provider="Google", model_name="models/gemini-x"), "gemini:gemini-x"),
        (node("Agent-1", model=[{"name": "gpt-x", "provider": "OpenAI", "metadata": {}}]), "openai:gpt-x"),
        (node("Agent-1", model=""), None),
        (node("HuggingFaceModel-1", model_id="some/model"), None),
        (node("OpenAIEmbeddings-1", model="small"), "openai:small"),
        (node("EmbeddingModel-1", provider="Anthropic", model="small"), None),
    ],
)
def test_each_versions_way_of_naming_a_model_is_read(made, model):
    assert values(made).get("model") == model


def test_a_models_address_and_an_unknown_provider_are_reported():
    own = node("OpenAIModel-1", model_name="m", openai_api_base="http://10.0.0.9:8000/v1", max_tokens=0, temperature=9)
    flow, report = imported("", own, node("CohereModel-1", model_name="command"))
    assert flow.nodes[0].values == {"model": "openai:m"}
    assert "called a server at 10.0.0.9" in said(report, "OpenAIModel-1")
    assert "'temperature' is not valid" in said(report, "OpenAIModel-1")
    assert "no provider for Cohere" in said(report, "CohereModel-1")


@pytest.mark.parametrize(
    ("provider", "fields", "words"),
    [
        ("Ollama", {"ollama_base_url": "http://gpu.test:11434"}, "at gpu.test.* in OLLAMA_HOST"),
        ("OpenAI", {"openai_api_base": Field("MY_URL", load_from_db=True)}, "that MY_URL names.* in OPENAI_BASE_URL"),
        ("Groq", {"base_url": "https://api.groq.com", "groq_api_base": "https://own.test"}, "at own.test.* groq's"),
        ("OpenAI", {"ollama_base_url": "http://gpu.test:11434"}, None),
    ],
)
def test_no_models_address_is_dropped_unsaid(provider, fields, words):
    report = imported("", node("LanguageModel-1", provider=provider, model_name="m", **fields)).report
    changes = said(report, "LanguageModel-1")
    assert re.search(f"It called a server {words}", changes) if words else "server" not in changes


def test_an_agents_built_in_tools_become_nodes():
    flow, report = imported(ASK, node("Agent-1", add_calculator_tool=True, add_current_date_tool=True, n_messages=5000))
    script = [call("Agent-1-calculator", expression="6*7"), call("Agent-1-clock"), "Done."]
    assert (compiled(flow, script).run("Go").output, flow.node("Agent-1").values) == ("Done.", {"history": 1000})
    assert {"Agent-1-calculator.tool > Agent-1.tools", "Agent-1-clock.tool > Agent-1.tools"} < wires(flow)
    assert report.edges_in == report.edges_kept == 2


def test_added_tools_stand_to_the_left_of_their_agent_where_there_is_room():
    agent = node("Agent-1", add_calculator_tool=True, add_current_date_tool=True, at=(400, 0))
    flow, _ = imported(ASK, agent, node("ChatOutput-1", at=(800, 0)))
    assert {flow.node(f"Agent-1-{tool}").at for tool in ("calculator", "clock")} == {(40, 240), (40, -240)}


def test_the_date_is_filled_into_an_agents_system_prompt():
    flow, _ = imported(ASK, node("Agent-1", system_prompt="It is {current_date}. Keep {this}.{optional_user_context}"))
    output = compiled(flow, lambda messages: messages[0].content).run("Go").output
    assert output.endswith(". Keep {this}.")
    assert output.startswith("It is ")
    assert "{current_date}" not in output


def test_an_agent_with_only_a_system_prompt_is_asked_that():
    edges = "ChatInput-1.message > Agent-1.system_prompt; Agent-1.response > ChatOutput-1.input_value"
    assert compiled(imported(edges, node("Agent-1", input_value="")).flow).run("Write").output == "<Write>"


def test_an_agent_has_columns_only_if_its_structured_answer_is_read():
    agent = node("Agent-1", output_schema=SCHEMA)
    assert "columns" not in imported(ASK, agent).flow.node("Agent-1").values
    flow, _ = imported(ASK.replace(".response", ".structured_response"), agent)
    assert "Agent-1.data > ChatOutput-1.input" in wires(flow)
    assert flow.node("Agent-1").values["columns"] == [
        {"name": "n", "type": "integer", "is_optional": True},
        {"name": "tags", "is_list": True, "is_optional": True},
    ]


def test_a_structured_output_has_many_rows_if_its_table_is_read():
    made = node("StructuredOutput-1", output_schema=SCHEMA)
    assert "many" not in values(made)
    assert imported("StructuredOutput-1.dataframe_output > Parser-1.input_data", made).flow.nodes[0].values["many"]
    assert imported("", node("StructuredOutput-1", output_schema=[])).report.placeholders


def test_an_agent_chooses_a_tools_arguments_whatever_was_typed_in():
    pages = node("URL-1", urls=Field(["example.com", ""], tool_mode=True))
    assert (values(pages), as_tool(pages).node("URL-1").values) == ({"url": "https://example.com"}, {})
    assert as_tool(node("CalculatorTool-1", expression="2+2"), "api_build_tool").node("CalculatorTool-1").values == {}


def test_a_loop_over_a_search_reads_our_columns(internet, monkeypatch):
    hits = '{"results": [{"title": "A", "url": "http://a.test/", "content": "a"}, {"title": "B", "url": "http://b.test/"}]}'
    monkeypatch.setenv("LOCKGATE_SEARXNG_URL", internet.site("s.test", {"/search": (200, {}, hits)}, internal=True).url)
    edges = """ChatInput-1.message > UnifiedWebSearch-1.query; UnifiedWebSearch-1.results > Loop-1.data
               Loop-1.item > Parser-1.input_data; Parser-1.parsed_text > Loop-1.@item
               Loop-1.done > Parser-2.input_data; Parser-2.parsed_text > ChatOutput-1.input_value"""
    parsers = node("Parser-1", pattern="{link} {content}{published}"), node("Parser-2", pattern="{text}", sep="|")
    flow, report = imported(edges, *parsers)
    assert compiled(flow).run("tea").output == "http://a.test/ a|http://b.test/ "
    assert "'published', which UnifiedWebSearch-1 does not give" in said(report, "Parser-1")
    assert "column" not in said(report, "Parser-2")


@pytest.mark.parametrize(("question", "outputs"), [("ab", {"ChatOutput-1": "M"}), ("cab", {"ChatOutput-2": "M"})])
def test_a_router_matches_from_the_start_and_passes_its_message_either_way(question, outputs):
    edges = """ChatInput-1.message > ConditionalRouter-1.input_text; TextInput-1.text > ConditionalRouter-1.message
               ConditionalRouter-1.true_result > ChatOutput-1.input_value
               ConditionalRouter-1.false_result > ChatOutput-2.input_value"""
    router = node("ConditionalRouter-1", operator="regex", match_text="x|a.")
    assert compiled(imported(edges, router, node("TextInput-1", input_value="M")).flow).run(question).outputs == outputs


def test_combine_pass_and_convert_do_what_they_did():
    edges = """ChatInput-1.message > CombineText-1.text2; CombineText-1.combined_text > Pass-1.input_message
               ChatInput-1.message > Pass-1.ignored_message; Pass-1.output_message > TypeConverter-1.input_data
               TypeConverter-1.data > ParseData-1.data; ParseData-1.text > ChatOutput-1.input_value"""
    made = node("CombineText-1", text1="{a}", delimiter="{b}"), node("ParseData-1", template="[{text}]")
    assert compiled(imported(edges, *made).flow).run("c").output == "[{a}{b}c]"


def test_a_human_input_has_an_output_for_each_decision():
    edges = "ChatInput-1.message > HumanInput-1.prompt; HumanInput-1.branch_send_it > ChatOutput-1.input_value"
    app = compiled(imported(edges, node("HumanInput-1", decisions=["Drop", "Send it"])).flow)
    [request] = app.run("Draft", thread="t").pending
    assert app.resume("t", {request.id: Answer("Send it")}).output == "Draft"


def test_message_history_reads_the_conversation():
    memory = node("Memory-1", n_messages=2, sender_type="User", sender="Machine")
    assert values(memory) == {"count": 2, "role": "user"}
    report = imported("", node("Memory-1", order="Descending", template="{sender_name}: {text}")).report
    assert report.nodes[0].left == ["order"]
    flow, _ = imported("ChatInput-1.message > Memory-1.message", node("Memory-1", mode="Store"))
    assert wires(flow) == {"ChatInput-1.message > Memory-1.input"}


def keyword_run(flow):
    nodes = [each.but(values={"model": "none"}) if each.type == "embeddings" else each for each in flow.nodes]
    return compiled(flow.but(nodes=nodes), echo, approver=lambda request: Approve()).run("tea").output


@pytest.mark.parametrize("filled", ["Chroma-1", "Chroma-2"])
def test_a_vector_store_is_filled_before_it_is_searched(filled):
    edges = f"""TextInput-1.text > SplitText-1.data_inputs; SplitText-1.dataframe > {filled}.ingest_data
                OpenAIEmbeddings-1.embeddings > Chroma-1.embedding; OpenAIEmbeddings-1.embeddings > {filled}.embedding
                ChatInput-1.message > Chroma-1.search_query; Chroma-1.search_results > Parser-1.input_data
                Parser-1.parsed_text > ChatOutput-1.input_value"""
    stores = [node(id, collection_name="my docs", persist_directory="/etc") for id in {"Chroma-1", filled}]
    text = node("TextInput-1", input_value="Green tea is hot.")
    flow, report = imported(edges, *stores, text, node("Parser-1", pattern="{content}"))
    assert (keyword_run(flow), report.edges_kept, report.edges_to_fix) == ("Green tea is hot.", 7, [])
    assert flow.node("Chroma-1").values == {"base": "my-docs"}


def test_a_search_does_not_wait_for_what_follows_from_it():
    edges = "ChatInput-1.message > FAISS-1.search_query; FAISS-1.search_results > FAISS-2.ingest_data"
    assert not [p for p in check(imported(edges).flow, host=host_of()) if "cycle" in p.message]


@pytest.mark.parametrize(
    ("made", "kept"),
    [
        (node("File-1", path=Field("", file_path=["0a1b/cv.pdf", "C:\\Users\\me\\b.txt"])), {"path": "cv.pdf\nb.txt"}),
        (node("File-1", path="/etc/passwd"), {"path": "passwd"}),
        (node("SaveToFile-1", file_path="../../out.csv", file_format="csv"), {"name": "out.csv", "format": "csv"}),
        (node("RunFlow-1", flow_name_selected="/srv/Other"), {"flow": "Other"}),
        (node("SQLComponent-1", database_url="sqlite:////etc/x.db"), {"database": "DATABASE_URL"}),
        (
            node("MCPTools-1", command="uvx fetch", tool="get", url="u"),
            {"server": "mcp", "tool": "get", "arguments": {"url": "u"}},
        ),
        (node("MCP-1", mcp_server={"name": "My Notes", "config": {"command": "sh"}}), {"server": "my-notes"}),
    ],
)
def test_no_path_command_or_database_of_the_export_takes_effect(made, kept):
    assert values(made) == kept


@pytest.mark.parametrize(
    ("made", "kept"),
    [
        (
            node("SplitText-1", chunk_size=100, chunk_overlap=200, separator="\\n"),
            {"size": 100, "overlap": 50, "separator": "\n"},
        ),
        (node("Agent-1", n_messages=Field("7", type="int")), {"history": 7}),
        (node("Webhook-1", data='{"a": 1}'), {"sample": {"a": 1}}),
        (node("ArXivComponent-1", max_results=50), {"provider": "arxiv", "max_results": 10}),
        (node("TextInput-1", input_value={"text": "Hi", "sender": "User"}), {"text": "Hi"}),
        (node("Parser-1", mode="Stringify", pattern="{text}"), {"missing": "empty"}),
        (node("PythonREPL-1", python_code="math.pi", global_imports="math,os"), {"code": "import math\nmath.pi"}),
        (
            node("APIRequest-1", urls=["a.test"], method="POST", body=[{"key": "k", "value": 1}], headers='{"A": "b"}'),
            {"url": "https://a.test", "method": "POST", "body": {"k": 1}, "headers": {"A": "b"}},
        ),
    ],
)
def test_values_are_put_in_our_terms(made, kept):
    assert values(made) == kept


def test_a_system_prompt_that_uses_the_date_can_still_be_tweaked():
    flow, _ = imported(ASK, node("Agent-1", system_prompt="It is {current_date}."))
    tweaks = translate_tweaks(flow, {"Agent-1": {"system_prompt": "Be brief."}})
    assert compiled(flow, lambda messages: messages[0].content).run("Go", tweaks=tweaks).output == "Be brief."
