"""Runs each test once for every adapter, through its real SDK, against a strict server of its protocol."""

import pytest

from lockgate.core.messages import to_messages
from lockgate.core.model import ModelRequest

from support.providers.adapters import ADAPTERS, PROTOCOLS


@pytest.fixture(params=ADAPTERS, ids=lambda adapter: adapter.prefix)
def adapter(request):
    return request.param


@pytest.fixture(params=PROTOCOLS, ids=lambda adapter: f"from-{adapter.prefix}")
def other(request):
    """Another model, and its server."""
    with request.param.server() as server:
        yield request.param.at(server), server


@pytest.fixture
def server(adapter):
    with adapter.server() as server:
        yield server


@pytest.fixture
def model(adapter, server):
    return adapter.at(server)


@pytest.fixture(params=["plain", "streamed"])
def ask(request):
    """One call. Both drivers reach the same coroutine, so only the tests of its lifecycle use each."""
    on_text = None if request.param == "plain" else lambda text: None
    return lambda model, messages="Hi", **more: model.complete(
        ModelRequest(to_messages(messages), on_text=on_text, **more)
    )
