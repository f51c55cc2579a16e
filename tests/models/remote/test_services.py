"""An address may be written as people copy it, and the environment's key goes only where it is meant for."""

from dataclasses import replace

import pytest

from lockgate.core.errors import ModelError
from lockgate.models.remote.services import ANTHROPIC, AZURE, GEMINI, OLLAMA, OPENAI

RESOURCE = "https://shop.openai.azure.com"
AT_HOME = replace(OPENAI)
LOCAL = replace(OLLAMA)


@pytest.mark.parametrize(
    ("service", "given", "url"),
    [
        (LOCAL, "", "http://127.0.0.1:11434/v1"),
        (LOCAL, "0.0.0.0", "http://127.0.0.1:11434/v1"),
        (LOCAL, ":8080", "http://127.0.0.1:8080/v1"),
        (LOCAL, "[::1]", "http://[::1]:11434/v1"),
        (LOCAL, "gpu.example:81/", "http://gpu.example:81/v1"),
        (LOCAL, "https://gpu.example/ollama/v1/", "https://gpu.example/ollama/v1"),
        (AZURE, f"{RESOURCE}/", f"{RESOURCE}/openai/v1"),
        (AZURE, f"{RESOURCE}/openai/v1/", f"{RESOURCE}/openai/v1"),
        (AZURE, f"{RESOURCE}/openai/deployments/d/chat/completions?api-version=2025-01-01", f"{RESOURCE}/openai/v1"),
        (ANTHROPIC, "https://a.example/v1/", "https://a.example"),
        (GEMINI, "https://a.example/v1beta", "https://a.example"),
    ],
)
def test_an_address_is_completed(monkeypatch, service, given, url):
    monkeypatch.setenv(service.url_variable, given)
    assert service.locate(None, "k").url == url


@pytest.mark.parametrize(
    ("usual", "url", "key"),
    [
        ("", "https://eu.api.openai.com/v1", "private"),
        ("", "http://api.openai.com/v1", ""),
        ("", "https://api.openai.com.a.example/v1", ""),
        ("", "https://notapi.openai.com/v1", ""),
        ("", "https://api.openai.com@a.example/v1", ""),
        ("https://a.example/v1", "https://a.example/v1/", "private"),
    ],
)
def test_where_the_environments_key_goes(monkeypatch, usual, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    monkeypatch.setenv("OPENAI_BASE_URL", usual)
    assert AT_HOME.locate(url, None).key == key


@pytest.mark.parametrize(
    ("service", "usual", "url"),
    [(AT_HOME, "https://a.example/v1", AT_HOME.url), (AZURE, RESOURCE, "https://other.openai.azure.com")],
)
def test_one_servers_key_does_not_go_to_the_provider_or_another_resource(monkeypatch, service, usual, url):
    monkeypatch.setenv(service.key_variables[0], "private")
    monkeypatch.setenv(service.url_variable, usual)
    with pytest.raises(ModelError, match=r"API key is set\. Set api_key="):
        service.locate(url, None)


def test_azure_has_no_default_address():
    with pytest.raises(ModelError, match="Set AZURE_OPENAI_ENDPOINT, or give base_url="):
        AZURE.locate(None, "k")
