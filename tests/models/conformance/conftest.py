"""Runs each test once for every protocol, through its real SDK, against a strict server.

The other adapters differ only in their addresses, keys and prices. Tests of those are marked `every_adapter`.
"""

import pytest

from support.providers.adapters import PROTOCOLS


@pytest.fixture(params=PROTOCOLS, ids=lambda adapter: adapter.prefix)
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
