from contextlib import ExitStack

import pytest

from lockgate import Journal
from lockgate.journal.journal import resolve_user
from lockgate.memory import InMemoryStore, JournalStore, PgVectorStore, RedisStore

from support.postgres import server_with_pgvector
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


@pytest.fixture(scope="session")
def pgvector_server(postgres_server):
    with server_with_pgvector(postgres_server) as server:
        yield server


@pytest.fixture
def pgvector(pgvector_server):
    """The URL of an empty database that can have pgvector. A test that uses it is marked `postgres`."""
    return pgvector_server.new_database()


@pytest.fixture
def stores(request, journal, lockgate_clock):
    """Gives, for a kind of backend, a function that opens a store there. Its `place` is for another process."""

    def opener(kind):
        url = request.getfixturevalue(kind) if kind in ("postgres", "pgvector") else journal.url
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
            if kind == "pgvector":
                return PgVectorStore(own, unsealed_vectors=True, keywords=keywords, **options)
            return JournalStore(own, keywords=keywords, **options)

        open_store.place = url, redis
        return open_store

    with ExitStack() as stack:
        yield opener


@pytest.fixture(params=["memory", *SHARED])
def new_store(request, stores):
    """Runs the test on every backend."""
    return stores(request.param)


@pytest.fixture(params=["memory", "memory journal", *SHARED, pytest.param("pgvector", marks=pytest.mark.postgres)])
def indexed_store(request, stores):
    """Runs the test on every backend, also the one that needs an `index`."""
    return stores(request.param)


@pytest.fixture(params=SHARED)
def shared_store(request, stores):
    """Runs the test on every backend that processes can share. Each call opens the same items anew."""
    return stores(request.param)


@pytest.fixture
def store(new_store):
    return new_store()
