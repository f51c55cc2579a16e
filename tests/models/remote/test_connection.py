"""Chat models and embedders treat their keys and their tries alike."""

import secrets

import pytest

from lockgate.core.errors import ModelError, UsageError
from lockgate.core.messages import Message
from lockgate.core.model import ModelRequest
from lockgate.core.redaction.known import redact
from lockgate.models import OpenAIChat
from lockgate.models.embeddings import OpenAIEmbedder

from support.chat_server import ChatServer, Raw

pytestmark = pytest.mark.parametrize("kind", [OpenAIChat, OpenAIEmbedder])


class BusyServer(ChatServer):
    def _answer(self, request):
        self.requests.append(request)
        return Raw({}, 429, headers={"Retry-After-Ms": "900000"})


@pytest.fixture
def server():
    with BusyServer() as server:
        yield server


def use(model):
    if isinstance(model, OpenAIEmbedder):
        return model.embed_query("a")
    return model.complete(ModelRequest([Message("user", "a")], timeout=60))


def test_a_given_key_is_redacted(kind):
    key, token = secrets.token_hex(12), secrets.token_hex(12)
    assert redact(f"{key} {token}") == f"{key} {token}"
    kind("m", api_key=key, headers={"X-Token": token})
    assert (key in redact(key), token in redact(token)) == (False, False)


@pytest.mark.parametrize("given", [{"api_key": 1}, {"base_url": 1}, {"max_retries": -1}, {"headers": {"a": "\n"}}])
def test_a_wrong_argument_is_named(kind, given):
    with pytest.raises(UsageError, match=next(iter(given))):
        kind("m", **given)


@pytest.mark.parametrize(("get", "told"), [(lambda: 1 / 0, "failed"), (lambda: None, "gave a NoneType")])
def test_nothing_is_sent_if_the_key_function_gives_no_key(kind, server, get, told):
    with pytest.raises(ModelError, match=f"openai:m: its api_key function {told}"):
        use(kind("m", base_url=server.url, api_key=get))
    assert server.requests == []


def test_a_wait_past_the_timeout_is_told_and_not_made(kind, server):
    with pytest.raises(ModelError, match="the next try would be in 900 s, past the timeout"):
        use(kind("m", base_url=server.url))
    assert len(server.requests) == 1
