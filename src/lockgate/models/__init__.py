"""Chat models from providers. A provider's SDK is imported at the first call, not before."""

from lockgate.models.chat.model import OllamaChat, OpenAIChat
from lockgate.models.providers import model_from_environment, resolve_model

__all__ = ["OllamaChat", "OpenAIChat", "model_from_environment", "resolve_model"]
