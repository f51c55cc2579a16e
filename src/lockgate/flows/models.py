"""Finds the model or the embedder that a node names, and the key for it.

A flow names a provider and never an address, so a flow from a stranger cannot send a key or a prompt elsewhere.
The key is the running user's, from the vault, or else the environment's.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from lockgate.core import settings
from lockgate.core.errors import ModelError, UsageError, did_you_mean
from lockgate.core.model import Model
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.journal.records import Noted
from lockgate.models import providers
from lockgate.models.hub.pins import DEFAULT_CHAT_MODEL, DEFAULT_EMBEDDER

if TYPE_CHECKING:
    from lockgate.flows.host import FlowHost
    from lockgate.models.embeddings import Embedder

KeySource: TypeAlias = Literal["own", "tenant", "environment"]

_CHOICES = "default models"


class Provider(NamedTuple):
    """`key` names both a secret and a variable. `waived_by` is a variable that names a server which may need none."""

    model_class: str
    key: str | None = None
    waived_by: str | None = None
    url: str | None = None


PROVIDERS = {
    "openai": Provider("OpenAIChat", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "openai-responses": Provider("OpenAIResponses", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": Provider("AnthropicChat", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "gemini": Provider("GeminiChat", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "azure": Provider("AzureChat", "AZURE_OPENAI_API_KEY"),
    "azure-responses": Provider("AzureResponses", "AZURE_OPENAI_API_KEY"),
    "ollama": Provider("OllamaChat"),
    "hf": Provider("HuggingFaceChat"),
    "deepseek": Provider("OpenAIChat", "DEEPSEEK_API_KEY", url="https://api.deepseek.com/v1"),
    "groq": Provider("OpenAIChat", "GROQ_API_KEY", url="https://api.groq.com/openai/v1"),
    "mistral": Provider("OpenAIChat", "MISTRAL_API_KEY", url="https://api.mistral.ai/v1"),
    "openrouter": Provider("OpenAIChat", "OPENROUTER_API_KEY", url="https://openrouter.ai/api/v1"),
    "xai": Provider("OpenAIChat", "XAI_API_KEY", url="https://api.x.ai/v1"),
}

EMBEDDERS = {
    "hf": "LocalEmbedder",
    "openai": "OpenAIEmbedder",
    "azure": "AzureEmbedder",
    "gemini": "GeminiEmbedder",
    "ollama": "OllamaEmbedder",
    "mistral": "OpenAIEmbedder",
    "openrouter": "OpenAIEmbedder",
}


def find_model(name: str, host: FlowHost, journal: Journal, user: User, **options: Any) -> Model:
    """The model that `name` stands for, or if that is empty the default. Raises `UsageError` with the fix."""
    if not name and not host.model and host.is_shared:
        name = choice_of(journal, user) or ""
    chosen = name or host.model or settings.current().flows.model or _by_keys(journal, user)
    if isinstance(chosen, Model):
        return chosen
    prefix, rest = _split(chosen, PROVIDERS)
    if prefix == "hf" and name:
        _check_local(rest, DEFAULT_CHAT_MODEL)
    key = _key_for(prefix, journal, user)
    given = tuple((option, value) for option, value in options.items() if value is not None)
    return _model(prefix, rest, key, () if prefix == "hf" else given)


def choice_of(journal: Journal, user: User) -> str | None:
    """The model that a user has made their default on a server, if any."""
    card = journal.cards(_CHOICES).get(_card_id(user))
    return card.data["model"] if card else None


def choose(name: str | None, host: FlowHost, journal: Journal, user: User) -> None:
    """Make a model a user's default, if a flow of theirs could name it. None takes their choice back."""
    if name:
        find_model(name, host, journal, user)
        journal.cards(_CHOICES).put(Card(_card_id(user), user, {"model": name}))
    else:
        journal.cards(_CHOICES).remove(_card_id(user))


def key_source(prefix: str, journal: Journal, user: User) -> KeySource | None:
    """Where a user's calls of a provider get their key, if anywhere."""
    provider = PROVIDERS[prefix]
    for secret in journal.vault.list(user=user):
        if secret.name == provider.key and secret.tool in (None, prefix):
            return "own" if secret.user else "tenant"
    return "environment" if any(name and os.environ.get(name) for name in (provider.key, provider.waived_by)) else None


def find_embedder(name: str, journal: Journal, user: User) -> Embedder:
    """The embedder that `name` stands for, or if that is empty the local default. Nothing is loaded yet."""
    prefix, rest = _split(name or f"hf:{DEFAULT_EMBEDDER}", EMBEDDERS)
    if prefix == "hf":
        _check_local(rest, DEFAULT_EMBEDDER)
    return _embedder(prefix, rest, _key_for(prefix, journal, user))


def _check_local(name: str, default: str) -> None:
    """A flow must not have the machine download and load whatever it likes."""
    flows = settings.current().flows
    if name not in (default, *flows.local_models) and f"hf:{name}" != flows.model:
        raise UsageError(
            f"The local model {name[:100]!r} is not allowed. Add it to flows.local_models in the settings."
        )


def _key_for(prefix: str, journal: Journal, user: User) -> Callable[[], Any] | None:
    """A function that gives the provider's key for each call, or None if its adapter can do without."""
    provider = PROVIDERS[prefix]
    if provider.key is None:
        return None
    if journal.vault.value_for(provider.key, user, prefix) or (provider.url and os.environ.get(provider.key)):
        return _key_getter(prefix)
    if os.environ.get(provider.key) or (provider.waived_by and os.environ.get(provider.waived_by)):
        return None
    raise UsageError(f"There is no key for {prefix}. Set it with `lockgate secrets set {provider.key}`.")


def _card_id(user: User) -> str:
    return f"{user.tenant}\n{user.id}"


def _split(name: str, known: Collection[str]) -> tuple[str, str]:
    prefix, _, rest = name.partition(":")
    if prefix not in known or not rest:
        raise UsageError(
            f"The model {name[:100]!r} is not written as 'provider:name'.{did_you_mean(prefix.lower(), known)} "
            f"The providers are {', '.join(known)}."
        )
    return prefix, rest


def _by_keys(journal: Journal, user: User) -> str:
    for prefix, name in providers.DEFAULT_MODELS.items():
        if (key := PROVIDERS[prefix].key) and journal.vault.value_for(key, user, prefix):
            return f"{prefix}:{name}"
    if found := providers.model_from_environment():
        return found
    raise UsageError(
        "It has no model, and there is no default. Choose one, such as 'openai:gpt-5.4-mini', or set a provider's "
        "key, as with `lockgate secrets set OPENAI_API_KEY`."
    )


@lru_cache(maxsize=256)
def _model(prefix: str, name: str, key: Callable[[], Any] | None, options: tuple[tuple[str, Any], ...]) -> Model:
    """One object serves all users, so that connections and loaded weights are kept."""
    provider = PROVIDERS[prefix]
    model = providers.model_class(provider.model_class)(name, **_reach(prefix, key), **dict(options))
    model.name = f"{prefix}:{name}" if provider.url else model.name
    return model


@lru_cache(maxsize=256)
def _embedder(prefix: str, name: str, key: Callable[[], Any] | None) -> Embedder:
    from lockgate.models import embeddings

    embedder: Embedder = getattr(embeddings, EMBEDDERS[prefix])(name, **_reach(prefix, key))
    embedder.name = f"{prefix}:{name}" if PROVIDERS[prefix].url else embedder.name
    return embedder


def _reach(prefix: str, key: Callable[[], Any] | None) -> dict[str, Any]:
    return {option: value for option, value in (("api_key", key), ("base_url", PROVIDERS[prefix].url)) if value}


@lru_cache
def _key_getter(prefix: str) -> Callable[[], Any]:
    name = PROVIDERS[prefix].key or ""

    async def key() -> str:
        if (scope := current.get()) and (journal := scope.run.journal):
            if value := journal.vault.value_for(name, scope.run.user, prefix):
                scope.record(Noted("secret used", {"name": name, "tool": prefix, "minted": False}))
                return value.strip()
            if value := os.environ.get(name):
                return value
        raise ModelError(f"the secret {name} is not set")

    return key
