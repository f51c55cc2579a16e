"""Turns whatever was given as an embedder into one."""

from __future__ import annotations

from collections.abc import Callable

from lockgate.core.errors import UsageError, WrongType, did_you_mean
from lockgate.models.embedder import Embedder
from lockgate.models.embeddings.adapted import Adapted, has_methods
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
    """The embedder that "provider:model" names, or for None the local default. Nothing is loaded or sent yet."""
    if spec is None:
        return LocalEmbedder()
    if isinstance(spec, Embedder):
        return spec
    if isinstance(spec, str):
        return _named(spec)
    if isinstance(spec, type):
        raise WrongType(f"{spec.__name__} is a class. Give an instance of it as the embedder.")
    if has_methods(spec) or callable(spec):
        return Adapted(spec)
    raise WrongType(
        f"A value of type {type(spec).__name__} is not an embedder. Give a string such as 'openai:NAME', a function "
        "from a list of texts to a list of vectors, or an object with embed_documents and embed_query."
    )


def _named(spec: str) -> Embedder:
    provider, colon, name = spec.partition(":")
    if colon and provider in _PROVIDERS:
        return _PROVIDERS[provider](name)
    raise UsageError(
        f"{spec!r} names no provider of embeddings.{did_you_mean(provider.lower(), _PROVIDERS)} "
        f"Start it with {', '.join(repr(f'{known}:') for known in _PROVIDERS)}. "
        "For any other server, use OpenAIEmbedder(name, base_url=...)."
    )
