"""What only Anthropic's protocol has: cache marks, thinking budgets, and blocks whose order is signed."""

from decimal import Decimal

import pytest
from anthropic.types import Message as SdkMessage

from lockgate.core.model import ToolSpec
from lockgate.models import AnthropicChat
from lockgate.models.remote.services import ANTHROPIC

from support.chat_server import Raw
from support.providers.messages import MessagesServer
from support.providers.server import Say

BRIEF = [("system", "Be brief."), "Hi"]


@pytest.fixture
def server(monkeypatch):
    with MessagesServer() as server:
        monkeypatch.setattr(ANTHROPIC, "url", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
        server.default = "Done."
        yield server


@pytest.mark.parametrize(
    ("settings", "mark"),
    [
        ({}, {"type": "ephemeral"}),
        ({"cache_control": None}, None),
        ({"cache_control": {"type": "ephemeral", "ttl": "1h"}}, {"type": "ephemeral", "ttl": "1h"}),
    ],
)
def test_the_instructions_and_the_conversation_are_cached(send, server, settings, mark):
    send(AnthropicChat("m", **settings), BRIEF)
    body = server.requests[0].body
    assert body.get("cache_control") == body["system"][0].get("cache_control") == mark


def test_an_hours_cache_costs_more_than_five_minutes(send, server):
    usage = {"input_tokens": 0, "output_tokens": 100, "cache_creation_input_tokens": 3000}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 1000}
    server.queue(Raw(server.whole(Say("Hi"), {"model": "claude-haiku-4-5-20251001"}) | {"usage": usage}))
    assert send(AnthropicChat("an-alias")).cost == (2000 * Decimal("1.25") + 1000 * 2 + 100 * 5) / 10**6


def test_a_thinking_budget_fits_in_the_default_and_is_never_forced(ask, server):
    model = AnthropicChat("m", thinking={"type": "enabled", "budget_tokens": 20_000})
    ask(model, tools=[ToolSpec("f", "", {})], must_call=True)
    assert (server.refusals, server.requests[0].body["max_tokens"]) == ([], 36_384)


def test_blocks_go_back_in_their_order(send, server):
    server.signatures += ["one", "two"]
    content = [
        {"type": "thinking", "thinking": "First.", "signature": "one"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "A. "},
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        {"type": "thinking", "thinking": "Then.", "signature": "two"},
        {"type": "text", "text": "B."},
        {"type": "tool_use", "id": "b", "name": "f", "input": {"x": 1}},
    ]
    reply = server.whole(Say(calls=[("f", "{}")]), {"model": "m"}) | {"content": content}
    SdkMessage.model_validate(reply)
    server.queue(Raw(reply))
    message = send(model := AnthropicChat("m")).message
    send(model, ["Hi", message])
    assert (message.content, message.reasoning) == ("A. B.", "First.\n\nThen.")
    assert server.requests[1].body["messages"][1]["content"] == content
