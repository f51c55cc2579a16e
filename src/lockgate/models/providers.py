"""Turns a "provider:name" string into a model."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NamedTuple

from lockgate.core.adapters import adapter
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.model import Model
from lockgate.models.chat.model import OllamaChat, OpenAIChat


class _Provider(NamedTuple):
    build: Callable[[str], Model]
    key_variable: str | None = None
    default_model: str | None = None


_PROVIDERS = {
    # Later OpenAI families reason by default, and Chat Completions refuses them tools while they do.
    "openai": _Provider(OpenAIChat, "OPENAI_API_KEY", "gpt-5.4-mini"),
    "ollama": _Provider(OllamaChat),
}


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
        return _PROVIDERS[provider].build(name)
    spellings = " or ".join(repr(f"{known}:{spec or 'NAME'}") for known in _PROVIDERS)
    if not colon:
        raise UsageError(f"The model {spec!r} names no provider. Write {spellings}.")
    raise UsageError(
        f"There is no model provider {provider!r}.{did_you_mean(provider.lower(), _PROVIDERS)} "
        f"Start the name with {' or '.join(repr(f'{known}:') for known in _PROVIDERS)}. "
        "For any other Chat Completions server, use OpenAIChat(name, base_url=...)."
    )


def model_from_environment() -> str | None:
    """The name of an inexpensive model from the first provider whose key is set, if there is one."""
    for name, provider in _PROVIDERS.items():
        if provider.key_variable and os.environ.get(provider.key_variable):
            return f"{name}:{provider.default_model}"
    return None
