"""What is sent, to whom, and with which key."""

from types import MappingProxyType

import pytest

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ToolSpec
from lockgate.models import OpenAIChat, resolve_model
from lockgate.models.chat.endpoint import ollama_endpoint

HI = [{"role": "user", "content": "Hi"}]


def test_a_whole_conversation(send, model, server):
    server.queue("Done.")
    history = [
        Message("system", "Be brief."),
        Message("assistant", "", (ToolCall("f", '{ "x":1 }', "a"),)),
        Message("tool", "", tool_call_id="a", name="f"),
    ]
    send(model, history, tools=[ToolSpec("f", "Does f.", MappingProxyType({"type": "object"}))])
    called = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{ "x":1 }'}}
    offered = {"name": "f", "description": "Does f.", "parameters": {"type": "object"}}
    assert server.requests[0].headers["content-type"] == "application/json"
    assert server.requests[0].body == {
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "content": "", "tool_calls": [called]},
            {"role": "tool", "content": "", "tool_call_id": "a"},
        ],
        "tools": [{"type": "function", "function": offered}],
    }


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({}, {"stream_options": {"include_usage": True}}),
        ({"stream_options": None, "tool_choice": "auto"}, {}),
        (
            {"stream_options": None, "temperature": 0, "max_tokens": 9, "extra_body": {"top_k": 3}},
            {"temperature": 0, "max_tokens": 9, "top_k": 3},
        ),
    ],
)
def test_settings_are_fields(send, server, settings, fields):
    server.queue("")
    send(OpenAIChat("m", base_url=server.url, **settings), on_text=print)
    assert server.requests[0].body == {"model": "m", "messages": HI, "stream": True, **fields}


def test_openai_gets_its_own_name_for_max_tokens(send, as_openai):
    as_openai.queue("")
    send(OpenAIChat("m", api_key="k", max_tokens=9))
    assert as_openai.requests[0].body == {"model": "m", "messages": HI, "max_completion_tokens": 9}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"timeout": 3}, r"Use Limits\(model_timeout"),
        ({"extra_body": {"tools": []}}, "pass the gate"),
        ({"seed": object()}, "must be JSON values"),
        ({"max_retries": -1}, "0 or more"),
        ({"api_key": b"k"}, "must be strings"),
    ],
)
def test_unusable_settings_are_refused(settings, words):
    with pytest.raises(UsageError, match=words):
        OpenAIChat("m", **settings)


def test_lone_surrogates_are_replaced(ask, model, server):
    server.queue("")
    ask(model, [Message("assistant", "caf\udce9", (ToolCall("f", r'{"x":"\ud800"}', "a"),))])
    (sent,) = server.requests[0].body["messages"]
    assert sent["content"] == "caf\ufffd"
    assert sent["tool_calls"][0]["function"]["arguments"] == '{"x": "\ufffd"}'


def test_the_environment_is_read_at_first_use(ask, server, monkeypatch):
    model = resolve_model("openai:m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_API_KEY", "from-env")
    server.queue("")
    ask(model)
    assert server.requests[0].headers["authorization"] == "Bearer from-env"


def test_keys_belong_to_one_model(send, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.default = ""
    models = [OpenAIChat("m", api_key=key) for key in ("one", "two", None)]
    for model in models:
        send(model)
    assert [r.headers.get("authorization") for r in server.requests] == ["Bearer one", "Bearer two", None]
    assert repr(models[0]) == "OpenAIChat('m')"


def test_openai_credentials_reach_no_other_server(ask, model, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nauthorization: private")
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://").removesuffix("/v1"))
    server.default = ""
    ask(resolve_model("ollama:qwen3:4b"))
    ask(model)
    assert [r.body["model"] for r in server.requests] == ["qwen3:4b", "m"]
    assert [h for r in server.requests for h, value in r.headers.items() if "private" in value] == []


def test_a_base_url_keeps_its_query(send, server):
    server.queue("")
    send(OpenAIChat("m", base_url=server.url + "?api-version=1"))
    assert server.requests[0].path == "/v1/chat/completions?api-version=1"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("gpu.example:81/", "http://gpu.example:81/v1"),
        ("https://gpu.example/ollama/v1/", "https://gpu.example/ollama/v1"),
    ],
)
def test_ollama_host_is_completed(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert ollama_endpoint(None, None).url == url
