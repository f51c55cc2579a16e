"""Turns a "provider:name" string into a model."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from lockgate.core.adapters import adapter
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.model import Model


class _Provider(NamedTuple):
    module: str
    model_class: str
    key_variable: str | None = None
    default_model: str | None = None
    sdk: str = "openai"


_PROVIDERS = {
    # Later OpenAI families reason by default, and Chat Completions refuses them tools while they do.
    "openai": _Provider("chat.model", "OpenAIChat", "OPENAI_API_KEY", "gpt-5.4-mini"),
    "openai-responses": _Provider("responses.model", "OpenAIResponses"),
    "anthropic": _Provider("anthropic.model", "AnthropicChat", "ANTHROPIC_API_KEY", "claude-haiku-5-5", "anthropic"),
    # GOOGLE_API_KEY may be for any of Google's services, so it does not choose a model.
    "gemini": _Provider("gemini.model", "GeminiChat", "GEMINI_API_KEY", "gemini-3.8-flash", "google.genai"),
    "azure": _Provider("chat.model", "AzureChat", "AZURE_OPENAI_API_KEY"),
    "azure-responses": _Provider("responses.model", "AzureResponses"),
    "ollama": _Provider("chat.model", "OllamaChat"),
    "hf": _Provider("local", "HuggingFaceChat"),
}
_FAMILIES = {r"gpt-\d|o\d": "openai", "claude": "anthropic", "gemini": "gemini", r"[\w.-]+/": "hf"}
DEFAULT_MODELS = {name: provider.default_model for name, provider in _PROVIDERS.items() if provider.default_model}
MODULES = {p.model_class: p.module for p in _PROVIDERS.values()} | {"Fallback": "fallback", "JsonTools": "prompted"}
"""Where each class of chat model is. None is imported until it is wanted."""


def model_class(name: str) -> Callable[..., Model]:
    """One of the classes in `MODULES`."""
    found: Callable[..., Model] = getattr(import_module(f"lockgate.models.{MODULES[name]}"), name)
    return found


def resolve_model(spec: object) -> Model:
    """The model that a string such as "openai:gpt-5.4-mini" names. A `Model` is returned as it is."""
    if isinstance(spec, Model):
        return spec
    if convert := adapter("model", type(spec)):
        model: Model = convert(spec)
        return model
    if not isinstance(spec, str):
        raise UsageError(
            f"A value of type {type(spec).__name__} is not a model. "
            "Give a string such as 'openai:NAME', an instance of a Model subclass, or a LangChain chat model."
        )
    provider, colon, name = spec.partition(":")
    if provider in _PROVIDERS:
        return model_class(_PROVIDERS[provider].model_class)(name)
    choices = f"Start the name with one of {', '.join(repr(f'{known}:') for known in _PROVIDERS)}."
    if not colon:
        likely = likely_provider(spec)
        raise UsageError(
            f"The model {spec!r} names no provider. " + (f"Write '{likely}:{spec}'." if likely else choices)
        )
    meant = "gemini" if provider.lower().startswith("google") else provider.lower()
    raise UsageError(
        f"There is no model provider {provider!r}.{did_you_mean(meant, _PROVIDERS)} {choices} "
        "For any other Chat Completions server, use OpenAIChat(name, base_url=...)."
    )


def likely_provider(name: str) -> str | None:
    """The provider of a model that is named without one, if its name tells."""
    return next((known for start, known in _FAMILIES.items() if re.match(start, name)), None)


def model_from_environment() -> str | None:
    """The name of an inexpensive model from the first provider whose key is set, or None if no key is.

    The order is OpenAI, Anthropic, Gemini and Azure, but a provider whose extra is not installed comes last. Azure has
    only the customer's own deployments, so there it takes AZURE_OPENAI_DEPLOYMENT too.
    """
    sdks = {}
    for name, provider in _PROVIDERS.items():
        model = os.environ.get("AZURE_OPENAI_DEPLOYMENT") if name == "azure" else provider.default_model
        if model and provider.key_variable and os.environ.get(provider.key_variable):
            sdks[f"{name}:{model}"] = provider.sdk
    return max(sdks, key=lambda model: _is_installed(sdks[model]), default=None)


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False
