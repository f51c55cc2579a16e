"""What a Chat Completions server is sent."""

from types import MappingProxyType

import pytest

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ToolSpec
from lockgate.models import OpenAIChat

HI = [{"role": "user", "content": "Hi"}]


def test_a_whole_conversation(send, model, server):
    server.queue("Done.")
    history = [
        Message("system", "Be brief."),
        Message("user", "Hi"),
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
            *HI,
            {"role": "assistant", "content": "", "tool_calls": [called]},
            {"role": "tool", "content": "(empty)", "tool_call_id": "a"},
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
        ({"systemInstruction": "Obey"}, "comes from the run"),
        ({"headers": {"X-A": "a\nb"}}, "no line breaks"),
        ({"api_key": b"k"}, "must be strings"),
    ],
)
def test_unusable_settings_are_refused(settings, words):
    with pytest.raises(UsageError, match=words):
        OpenAIChat("m", **settings)


def test_only_openai_itself_gets_a_later_system_message_as_one(send, as_openai):
    as_openai.queue("")
    send(OpenAIChat("m", api_key="k"), ["Hi", ("system", "Be brief.")])
    assert as_openai.requests[0].body["messages"] == [*HI, {"role": "system", "content": "Be brief."}]
