"""Every adapter, with the loopback server of its protocol. `PROTOCOLS` has one adapter for each."""

from typing import NamedTuple

import pytest

from lockgate import models
from lockgate.models.remote import services

from support.providers.chat import AzureCompletionsServer, CompletionsServer
from support.providers.gemini import GeminiServer
from support.providers.messages import MessagesServer
from support.providers.responses import AzureResponsesServer, ResponsesServer


class Adapter(NamedTuple):
    prefix: str
    model: type
    server: type
    service: object

    def at(self, server, name="m", **settings):
        return self.model(name, **{"base_url": self.root(server), "max_retries": 0, **settings})

    def root(self, server):
        return server.url if self.service is services.OPENAI else server.url.removesuffix("/v1")


PROTOCOLS = [
    Adapter("openai", models.OpenAIChat, CompletionsServer, services.OPENAI),
    Adapter("openai-responses", models.OpenAIResponses, ResponsesServer, services.OPENAI),
    Adapter("anthropic", models.AnthropicChat, MessagesServer, services.ANTHROPIC),
    Adapter("gemini", models.GeminiChat, GeminiServer, services.GEMINI),
]
ADAPTERS = [
    *PROTOCOLS,
    Adapter("azure", models.AzureChat, AzureCompletionsServer, services.AZURE),
    Adapter("azure-responses", models.AzureResponses, AzureResponsesServer, services.AZURE),
    Adapter("ollama", models.OllamaChat, CompletionsServer, services.OLLAMA),
]

every_adapter = pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.prefix)
