"""Tokens are always counted. A price is given only when it is known."""

from decimal import Decimal

import pytest

from lockgate.models import OpenAIChat

from support.chat_server import Reply

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}


@pytest.mark.parametrize(("name", "cost"), [("gpt-4o-mini", Decimal("0.00018")), ("unheard-of", None)])
def test_openai_is_priced_with_cached_tokens(ask, as_openai, name, cost):
    as_openai.queue(Reply("Hi", usage=USAGE))
    reply = ask(OpenAIChat(name, api_key="k"))
    assert (reply.input_tokens, reply.output_tokens, reply.cost) == (1000, 100, cost)


def test_another_server_has_no_price(ask, server):
    server.queue(Reply("Hi", usage=USAGE))
    assert ask(OpenAIChat("gpt-4o-mini", base_url=server.url)).cost is None


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": -3}])
def test_missing_usage_is_estimated(ask, model, server, usage):
    server.queue(Reply("a" * 40, usage=usage))
    reply = ask(model, "b" * 400)
    assert (reply.input_tokens, reply.output_tokens) == (109, 10)
