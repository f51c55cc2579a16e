"""Which component each of Langflow's types becomes, and what its fields and outputs are called here."""

from __future__ import annotations

import re
from functools import partial

from lockgate.compat.langflow import effects, models, shaping
from lockgate.compat.langflow.draft import Rule
from lockgate.compat.langflow.export import LOOP_BACK


def key_of(type: str) -> str:
    """One spelling of a type, be it a name, a class's name or a key such as `ext:openai:OpenAIModel@official`."""
    name = re.sub(r"[^a-z0-9]", "", type.partition("@")[0].rpartition(":")[2].lower())
    return name.removesuffix("component").removesuffix("vectorstore")


def _to(ours: str, theirs: str) -> dict[str, str]:
    return dict.fromkeys(theirs.split(), ours)


_MODEL = _to("model", "llm agent_llm")
_ASKING = {"input_value": "input", **_to("instructions", "system_message system_prompt"), "model": "model"}
_QUERY = _to("query", "query search_query input_value") | _to("max_results", "max_results k num_results")
_HITS = {"title": "title"} | _to("url", "url link href id") | _to("text", "text content snippet summary body")
_PASSAGES = _to("text", "text content page_content") | _to("source", "source file_path") | _to("score", "score _score")
_RESULT = _to("text", "text result")
_CHAT_VENDORS = {
    "OpenAI": "OpenAIModel",
    "Anthropic": "AnthropicModel",
    "Azure OpenAI": "AzureOpenAIModel AzureChatOpenAI",
    "Google": "GoogleGenerativeAIModel GoogleGenerativeAI",
    "Ollama": "OllamaModel ChatOllama",
    "Groq": "GroqModel",
    "Mistral": "MistralModel MistralAIModel",
    "DeepSeek": "DeepSeekModel",
    "OpenRouter": "OpenRouter",
    "xAI": "xAIModel",
    "Amazon Bedrock": "AmazonBedrockModel AmazonBedrock AmazonBedrockConverseModel AmazonBedrockConverse",
    "Hugging Face": "HuggingFaceModel HuggingFaceEndpoints",
    "IBM watsonx": "IBMwatsonxModel WatsonxAI",
    "Vertex AI": "VertexAiModel ChatVertexAI",
    "Baidu": "BaiduQianfanChatModel QianfanChatEndpoint",
    "Maritalk": "Maritalk MaritalkModel",
    **{
        v: f"{v}Model"
        for v in ("AIML", "Cohere", "CometAPI", "LMStudio", "Novita", "NVIDIA", "Perplexity", "SambaNova")
    },
    "": "LanguageModel",
}
_EMBEDDING_VENDORS = {
    "OpenAI": "OpenAIEmbeddings",
    "Azure OpenAI": "AzureOpenAIEmbeddings",
    "Google": "GoogleGenerativeAIEmbeddings",
    "Ollama": "OllamaEmbeddings",
    "Mistral": "MistalAIEmbeddings MistralAIEmbeddings",
    "Hugging Face": "HuggingFaceEmbeddings HuggingFaceInferenceAPIEmbeddings",
    "Cloudflare": "CloudflareWorkersAIEmbeddings",
    **{v: f"{v}Embeddings" for v in ("AIML", "AmazonBedrock", "Cohere", "LMStudio", "NVIDIA", "VertexAI", "Watsonx")},
    "": "EmbeddingModel",
}
_STORES = (
    "Astra AstraDB AstraDBGraph Cassandra Chroma Clickhouse Couchbase Elasticsearch FAISS HCD LocalDB Milvus "
    "MongoDBAtlasVector Mongo OpenSearch pgvector Pinecone Qdrant Redis Supabase Upstash Vectara Weaviate "
    "Knowledge KnowledgeBase KnowledgeIngestion KnowledgeRetrieval"
)

_RULES = {
    "ChatInput": Rule("chat_input", {"input_value": "text"}),
    "TextInput": Rule("text_input", {"input_value": "text"}),
    "ChatOutput": Rule("chat_output", {"input_value": "input"}),
    "TextOutput": Rule("text_output", {"input_value": "input"}),
    "Webhook InboundWebhookTrigger": Rule("webhook", adapt=shaping.webhook),
    "ScheduleTrigger": Rule("schedule", {"cron_expression": "cron", "timezone": "timezone"}),
    "Prompt PromptTemplate": Rule("prompt", adapt=shaping.prompt),
    "CombineText": Rule("prompt", {"text1": "text1", "text2": "text2"}, adapt=shaping.combine_text),
    "Parser ParseData ParseDataFrame": Rule(
        "parser", _to("input", "input_data data df") | {"sep": "separator"}, {}, {"missing": "empty"}, shaping.parser
    ),
    "TypeConverter": Rule("convert", {"input_data": "input"}, adapt=shaping.convert),
    "MessageToData": Rule("convert", {"message": "input"}, values={"to": "data", "parse": False}),
    "DataToDataFrame": Rule("convert", {"data_list": "input"}, values={"to": "table"}),
    "SplitText CharacterTextSplitter RecursiveCharacterTextSplitter LanguageRecursiveTextSplitter": Rule(
        "split_text",
        _to("input", "data_inputs data_input inputs")
        | {"chunk_size": "size", "chunk_overlap": "overlap", "text_key": "column"},
        adapt=shaping.split_text,
    ),
    "ConditionalRouter": Rule(
        "if_else",
        {
            "input_text": "input",
            "match_text": "compare",
            "true_case_message": "if_true",
            "false_case_message": "if_false",
        },
        {"true_result": "true", "false_result": "false"},
        adapt=shaping.if_else,
    ),
    "DataConditionalRouter": Rule(
        "if_else",
        {"data_input": "input", "compare_value": "compare", "key_name": "column"},
        {"true_output": "true", "false_output": "false"},
        adapt=shaping.data_if_else,
    ),
    "Pass PassMessage": Rule(
        "if_else",
        {"ignored_message": "input", "input_message": "if_true"},
        {"output_message": "true"},
        {"test": "contains"},
        shaping.pass_on,
    ),
    "Loop": Rule("loop", {"data": "items", LOOP_BACK: "result"}, {"item": "item", "done": "done"}),
    "HumanInput": Rule("human_input", {"prompt": "question"}, adapt=shaping.human_input),
    "Memory": Rule("history", adapt=shaping.history, columns={"text": "text"} | _to("role", "sender sender_name")),
    "StoreMessage MessageStore": Rule("convert", {"message": "input"}, adapt=shaping.store_message),
    "MemoryBase": Rule("memory", {"search_query": "input", "top_k": "limit"}, adapt=effects.memory_base),
    "Agent ToolCallingAgent OpenAIToolsAgent XMLAgent": Rule(
        "agent", _ASKING | _MODEL | {"tools": "tools", "chat_history": "instructions"}, adapt=models.agent
    ),
    "StructuredOutput": Rule("structured_output", _ASKING | _MODEL, adapt=models.structured_output),
    "BatchRun": Rule(
        "batch_run",
        {
            "model": "model",
            "system_message": "instructions",
            "df": "table",
            "column_name": "column",
            "output_column_name": "into",
        },
        values={"into": "model_response"},
        adapt=models.choose,
    ),
    "SmartTransform SmartFunction LambdaFilter": Rule(
        "smart_transform",
        _MODEL | {"model": "model", "data": "input", "filter_instruction": "instruction"},
        {"data_output": "value", "dataframe_output": "value", "filtered_data": "value", "dataframe": "value"},
        adapt=models.choose,
    ),
    **{
        types: Rule("model", _ASKING, adapt=partial(models.model, vendor=vendor))
        for vendor, types in _CHAT_VENDORS.items()
    },
    **{
        types: Rule("embeddings", adapt=partial(models.embeddings, vendor=vendor))
        for vendor, types in _EMBEDDING_VENDORS.items()
    },
    _STORES: Rule(
        "knowledge_search",
        _to("query", "search_query search_input lexical_terms")
        | _to("limit", "number_of_results top_k")
        | _to("embeddings", "embedding embedding_model"),
        adapt=effects.vector_store,
        columns=_PASSAGES,
    ),
    "File": Rule("file", _to("path", "file_path file_path_str"), adapt=effects.file),
    "SaveToFile": Rule(
        "save_file", _to("input", "input data df message") | _to("name", "file_name file_path"), adapt=effects.save_file
    ),
    "URL": Rule(
        "url", {"urls": "url"}, adapt=effects.url, columns=_to("text", "text content") | _to("url", "url source")
    ),
    "APIRequest": Rule(
        "api_request",
        _to("url", "urls url_input") | {"query_params": "query", "body": "body", "method": "method"},
        {"data": "text"},
        adapt=effects.api_request,
        columns=_RESULT,
    ),
    "UnifiedWebSearch WebSearch WebSearchNoAPI": Rule("web_search", _QUERY, adapt=effects.web_search, columns=_HITS),
    "ArXiv": Rule("web_search", _QUERY, values={"provider": "arxiv"}, adapt=effects.search, columns=_HITS),
    "Wikipedia WikipediaAPI": Rule(
        "web_search", _QUERY, values={"provider": "wikipedia"}, adapt=effects.search, columns=_HITS
    ),
    "TavilySearch TavilyAISearch TavilySearchTool": Rule(
        "web_search", _QUERY, {}, {"provider": "tavily"}, effects.tavily, _HITS
    ),
    "BingSearchAPI DuckDuckGoSearch GoogleSearchAPI GoogleSearchAPICore GoogleSerperAPI GoogleSerperAPICore "
    "NewsSearch Search SearchAPI SearchAPITool SerpAPITool SearXNGTool Serp SerpAPI": Rule(
        "web_search", _QUERY, adapt=effects.other_search, columns=_HITS
    ),
    "SQL SQLExecutor": Rule("sql", {"query": "query"}, adapt=effects.sql),
    "Calculator CalculatorTool": Rule("calculator", {"expression": "expression"}, columns=_RESULT),
    "CurrentDate": Rule("clock", {"timezone": "timezone"}),
    "MCP MCPTools": Rule("mcp_tools", {"tool": "tool"}, adapt=effects.mcp_tools),
    "PythonREPL PythonREPLTool": Rule("python", {"python_code": "code"}, adapt=effects.python, columns=_RESULT),
    "RunFlow SubFlow FlowTool": Rule(
        "sub_flow",
        _to("flow", "flow_name flow_name_selected") | {"input_value": "input", "tool_description": "description"},
        adapt=effects.sub_flow,
    ),
}

RULES = {key_of(type): rule for types, rule in _RULES.items() for type in types.split()}
"""By `key_of` a type."""
