"""A model keeps its connections between calls, and they are closed without anyone asking."""

import asyncio
import gc
import threading

import pytest

from lockgate.core.messages import Message
from lockgate.core.model import ModelRequest

from support.chat_server import Raw
from support.providers.server import Say

HI = ModelRequest([Message("user", "Hi")])


@pytest.fixture
def connections(server):
    """For each request, the server's thread that took it. Such a thread lives as long as its connection."""
    threads = []

    def keep_alive(heard):
        threads.append(threading.current_thread())
        return Raw(server.whole(Say("Hello."), {"model": "m"}), headers={"Connection": "keep-alive"})

    server.default = keep_alive
    return threads


def is_closed(connection):
    connection.join(10)
    return not connection.is_alive()


def test_calls_on_one_loop_share_a_connection_that_closes_with_the_loop(model, connections):
    async def twice():
        await model.acomplete(HI)
        await model.acomplete(HI)

    asyncio.run(twice())
    assert connections[0] is connections[1]
    assert is_closed(connections[0])


def test_sync_calls_share_one_too_and_a_dropped_models_is_closed_at_the_next_call(adapter, server, model, connections):
    dropped = adapter.at(server)
    dropped.complete(HI)
    dropped.complete(HI)
    del dropped
    gc.collect()
    server.queue("Hello.")
    model.complete(HI)
    assert connections[0] is connections[1]
    assert is_closed(connections[0])
