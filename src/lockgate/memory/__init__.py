"""Memory that outlives a thread: stores, knowledge bases, and the file readers that fill those."""

from importlib import import_module
from typing import TYPE_CHECKING

from lockgate.core.store import GetOp, ListNamespacesOp, MatchCondition, Provenance, PutOp, SearchOp
from lockgate.memory.batches import TTLConfig
from lockgate.memory.in_memory import InMemoryStore
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.journal_store import JournalStore
from lockgate.memory.pgvector_store import PgVectorStore
from lockgate.memory.redis_store import RedisStore
from lockgate.memory.store import Forgotten, Store
from lockgate.memory.tools import memory_tools

if TYPE_CHECKING:
    from lockgate.memory.knowledge import (
        Citation,
        CitedAnswer,
        DocumentInfo,
        EmbedderChanged,
        IngestReport,
        KnowledgeBase,
        Passage,
    )
    from lockgate.memory.readers import (
        Document,
        FileTooLarge,
        ReadLimits,
        Section,
        UnreadableFile,
        html_to_markdown,
        read_document,
    )
else:

    def __getattr__(name):  # Most programs never need the readers or the index.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        readers = import_module(f"{__name__}.readers")
        return getattr(readers if name in readers.__all__ else import_module(f"{__name__}.knowledge"), name)


__all__ = [
    "Citation",
    "CitedAnswer",
    "Document",
    "DocumentInfo",
    "EmbedderChanged",
    "FileTooLarge",
    "Forgotten",
    "GetOp",
    "InMemoryStore",
    "IndexConfig",
    "IngestReport",
    "JournalStore",
    "KnowledgeBase",
    "ListNamespacesOp",
    "MatchCondition",
    "Passage",
    "PgVectorStore",
    "Provenance",
    "PutOp",
    "ReadLimits",
    "RedisStore",
    "SearchOp",
    "Section",
    "Store",
    "TTLConfig",
    "UnreadableFile",
    "html_to_markdown",
    "memory_tools",
    "read_document",
]
