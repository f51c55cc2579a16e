from contextlib import ExitStack

import pytest

from lockgate import Journal
from lockgate.journal.journal import resolve_user
from lockgate.memory import InMemoryStore, JournalStore, RedisStore

from support.redis_server import client_of, running_redis

SHARED = [
    "sqlite",
    pytest.param("postgres", marks=pytest.mark.postgres),
    pytest.param("redis", marks=pytest.mark.redis),
]


@pytest.fixture(scope="session")
def redis_server():
    with running_redis() as url:
        yield url


@pytest.fixture
def redis_url(redis_server):
    """The URL of an empty Redis. A test that uses it is marked `redis`."""
    with client_of(redis_server) as client:
        client.flushall()
    return redis_server


@pytest.fixture
def stores(request, journal, lockgate_clock):
    """Gives, for a kind of backend, a function that opens a store there. Its `place` is for another process."""

    def opener(kind):
        url = request.getfixturevalue("postgres") if kind == "postgres" else journal.url
        redis = request.getfixturevalue("redis_url") if kind == "redis" else None
        own = Journal(
            "memory://" if kind == "memory journal" else url, default_user=resolve_user(None), clock=lockgate_clock
        )
        stack.enter_context(own)

        def open_store(keywords=False, **options):
            if kind == "memory":
                return InMemoryStore(clock=lockgate_clock, keywords=keywords, **options)
            if redis:
                return stack.enter_context(RedisStore(redis, journal=own, keywords=keywords, **options))
            return JournalStore(own, keywords=keywords, **options)

        open_store.place = url, redis
        return open_store

    with ExitStack() as stack:
        yield opener


@pytest.fixture(params=["memory", "memory journal", *SHARED])
def new_store(request, stores):
    """Runs the test on every backend."""
    return stores(request.param)


@pytest.fixture(params=SHARED)
def shared_store(request, stores):
    """Runs the test on every backend that processes can share. Each call opens the same items anew."""
    return stores(request.param)


@pytest.fixture
def store(new_store):
    return new_store()
