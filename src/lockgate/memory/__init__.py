"""Memory that outlives a thread."""

from lockgate.memory.in_memory import InMemoryStore
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.store import TTLConfig

__all__ = ["InMemoryStore", "IndexConfig", "TTLConfig"]
