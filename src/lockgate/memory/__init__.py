"""Memory that outlives a thread."""

from lockgate.memory.batches import TTLConfig
from lockgate.memory.in_memory import InMemoryStore
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.journal_store import JournalStore
from lockgate.memory.pgvector_store import PgVectorStore
from lockgate.memory.redis_store import RedisStore
from lockgate.memory.store import Forgotten, Store
from lockgate.memory.tools import memory_tools

__all__ = [
    "Forgotten",
    "InMemoryStore",
    "IndexConfig",
    "JournalStore",
    "PgVectorStore",
    "RedisStore",
    "Store",
    "TTLConfig",
    "memory_tools",
]
