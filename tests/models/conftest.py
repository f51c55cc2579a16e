"""A loopback server, and ways to call a model on it. No test here can reach any other server."""

import os
import socket

import pytest

from lockgate.core.messages import to_messages
from lockgate.core.model import ModelRequest
from lockgate.models import OpenAIChat
from lockgate.models.remote import retries, services

from support.chat_server import ChatServer


@pytest.fixture
def dead_url():
    """An address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def _no_outside_world(monkeypatch, dead_url):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for service in (services.OPENAI, services.OLLAMA, services.ANTHROPIC, services.GEMINI):
        monkeypatch.setattr(service, "url", dead_url)
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def as_openai(server, monkeypatch):
    """The loopback server, standing in for OpenAI's own."""
    monkeypatch.setattr(services.OPENAI, "url", server.url)
    return server


@pytest.fixture
def model(server):
    return OpenAIChat("m", base_url=server.url, max_retries=0)


@pytest.fixture
def send():
    """One call. Both drivers reach the same coroutine, so only the tests of its lifecycle use each."""
    return lambda model, messages="Hi", **options: model.complete(ModelRequest(to_messages(messages), **options))


@pytest.fixture(params=["plain", "streamed"])
def ask(request, send):
    on_text = None if request.param == "plain" else lambda text: None
    return lambda model, messages="Hi", **options: send(model, messages, on_text=on_text, **options)
