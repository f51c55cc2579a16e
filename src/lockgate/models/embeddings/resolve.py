"""Turns whatever was given as an embedder into one."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.extras import needs_extra
from lockgate.models.embedder import Embedder
from lockgate.models.embeddings.adapted import Adapted
from lockgate.models.embeddings.local import LocalEmbedder
from lockgate.models.embeddings.remote import AzureEmbedder, GeminiEmbedder, OllamaEmbedder, OpenAIEmbedder

_PROVIDERS: dict[str, Callable[[str], Embedder]] = {
    "hf": LocalEmbedder,
    "openai": OpenAIEmbedder,
    "azure": AzureEmbedder,
    "gemini": GeminiEmbedder,
    "ollama": OllamaEmbedder,
}


def resolve_embedder(spec: object = None) -> Embedder:
    """The `Embedder` for whatever a knowledge base or a store would take as one. Nothing is loaded or sent yet.

    `spec` is "provider:model", a function from texts to vectors, an object with `embed_documents` and
    `embed_query`, or None for the local default.
    """
    with needs_extra("knowledge", "Search by meaning"):
        import_module("numpy")
    if spec is None:
        return LocalEmbedder()
    if isinstance(spec, Embedder):
        return spec
    return _named(spec) if isinstance(spec, str) else Adapted(spec)


def _named(spec: str) -> Embedder:
    provider, colon, name = spec.partition(":")
    if colon and provider in _PROVIDERS:
        return _PROVIDERS[provider](name)
    raise UsageError(
        f"{spec!r} names no provider of embeddings.{did_you_mean(provider.lower(), _PROVIDERS)} "
        f"Start it with {', '.join(repr(f'{known}:') for known in _PROVIDERS)}. "
        "For any other server, use OpenAIEmbedder(name, base_url=...)."
    )
