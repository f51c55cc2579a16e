"""Knowledge bases: documents that agents can search and cite."""

from lockgate.memory.knowledge.base import KnowledgeBase
from lockgate.memory.knowledge.embedding import EmbedderChanged
from lockgate.memory.knowledge.results import Citation, CitedAnswer, DocumentInfo, IngestReport, Passage

__all__ = ["Citation", "CitedAnswer", "DocumentInfo", "EmbedderChanged", "IngestReport", "KnowledgeBase", "Passage"]
