"""Chat models and embedders. A class is imported when it is named, and its provider's SDK at the first call."""

from importlib import import_module
from typing import TYPE_CHECKING

from lockgate.models import providers
from lockgate.models.providers import model_from_environment, resolve_model

if TYPE_CHECKING:
    from lockgate.models.anthropic.model import AnthropicChat
    from lockgate.models.chat.model import AzureChat, OllamaChat, OpenAIChat
    from lockgate.models.embeddings import (
        AzureEmbedder,
        Embedder,
        GeminiEmbedder,
        LocalEmbedder,
        OllamaEmbedder,
        OpenAIEmbedder,
        resolve_embedder,
    )
    from lockgate.models.fallback import Fallback
    from lockgate.models.gemini.model import GeminiChat
    from lockgate.models.local import HuggingFaceChat
    from lockgate.models.prompted import JsonTools
    from lockgate.models.responses.model import AzureResponses, OpenAIResponses
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{providers.MODULES.get(name, 'embeddings')}"), name)


__all__ = [
    "AnthropicChat",
    "AzureChat",
    "AzureEmbedder",
    "AzureResponses",
    "Embedder",
    "Fallback",
    "GeminiChat",
    "GeminiEmbedder",
    "HuggingFaceChat",
    "JsonTools",
    "LocalEmbedder",
    "OllamaChat",
    "OllamaEmbedder",
    "OpenAIChat",
    "OpenAIEmbedder",
    "OpenAIResponses",
    "model_from_environment",
    "resolve_embedder",
    "resolve_model",
]
