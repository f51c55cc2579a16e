"""Embedders, which turn texts into vectors: a local one by default, a provider's, or the application's own."""

from lockgate.models.embedder import Embedder, Vectors
from lockgate.models.embeddings.local import LocalEmbedder
from lockgate.models.embeddings.remote import AzureEmbedder, GeminiEmbedder, OllamaEmbedder, OpenAIEmbedder
from lockgate.models.embeddings.resolve import resolve_embedder

__all__ = [
    "AzureEmbedder",
    "Embedder",
    "GeminiEmbedder",
    "LocalEmbedder",
    "OllamaEmbedder",
    "OpenAIEmbedder",
    "Vectors",
    "resolve_embedder",
]
