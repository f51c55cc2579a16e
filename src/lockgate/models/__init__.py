"""Chat models from providers. A class is imported when it is named, and its provider's SDK at the first call."""

from typing import TYPE_CHECKING

from lockgate.models import providers
from lockgate.models.providers import model_from_environment, resolve_model

if TYPE_CHECKING:
    from lockgate.models.anthropic.model import AnthropicChat
    from lockgate.models.chat.model import AzureChat, OllamaChat, OpenAIChat
    from lockgate.models.fallback import Fallback
    from lockgate.models.gemini.model import GeminiChat
    from lockgate.models.local import HuggingFaceChat
    from lockgate.models.prompted import JsonTools
    from lockgate.models.responses.model import AzureResponses, OpenAIResponses
else:

    def __getattr__(name):
        if name not in providers.MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return providers.model_class(name)


__all__ = [
    "AnthropicChat",
    "AzureChat",
    "AzureResponses",
    "Fallback",
    "GeminiChat",
    "HuggingFaceChat",
    "JsonTools",
    "OllamaChat",
    "OpenAIChat",
    "OpenAIResponses",
    "model_from_environment",
    "resolve_model",
]
