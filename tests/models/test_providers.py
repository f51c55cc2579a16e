"""Strings name models."""

import subprocess
import sys

import pytest

from lockgate.core.errors import MissingExtra, UsageError
from lockgate.models import AnthropicChat, OllamaChat, OpenAIChat, model_from_environment, resolve_model
from lockgate.models.pricing import Tokens, price


@pytest.mark.parametrize(
    ("spec", "kind"), [("openai:ft:org/model:1", OpenAIChat), ("ollama:hf.co/org/model:Q4", OllamaChat)]
)
def test_a_name_may_hold_colons_and_slashes(spec, kind):
    model = resolve_model(spec)
    assert (type(model), model.name) == (kind, spec)
    assert resolve_model(model) is model


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("gpt-5", "names no provider. Write 'openai:gpt-5'"),
        ("claude-haiku-5-5", "Write 'anthropic:claude-haiku-5-5'"),
        ("google-genai:m", "Did you mean 'gemini'"),
        ("OpenAI:gpt-5", "no model provider 'OpenAI'. Did you mean 'openai'"),
        ("qwen3:4b", "Start the name with one of 'openai:', .* 'ollama:', 'hf:'"),
        ("openai:", "Write 'openai:NAME'"),
        ("ollama: qwen3", "Write 'ollama:NAME'"),
        (None, "type NoneType is not a model"),
    ],
)
def test_a_bad_name_is_refused_with_the_fix(spec, words):
    with pytest.raises(UsageError, match=words):
        resolve_model(spec)


@pytest.mark.parametrize(
    ("variable", "name", "prices"),
    [
        ("OPENAI_API_KEY", "openai:gpt-5.4-mini", "openai"),
        ("ANTHROPIC_API_KEY", "anthropic:claude-haiku-5-5", "anthropic"),
        ("GEMINI_API_KEY", "gemini:gemini-3.8-flash", "google"),
        ("AZURE_OPENAI_API_KEY", "azure:gpt-4o", "azure"),
    ],
)
def test_the_default_model_needs_a_key_and_has_a_price(monkeypatch, variable, name, prices):
    monkeypatch.setenv("AZURE_OPENAI_DEPLOYMENT", "gpt-4o")
    assert model_from_environment() is None
    monkeypatch.setenv(variable, "k")
    assert model_from_environment() == name
    assert price(prices, name.partition(":")[2], Tokens(1, 1)) > 0


def test_a_provider_whose_extra_is_missing_comes_last_and_then_says_how_to_install_it(send, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    assert model_from_environment().startswith("anthropic:")
    with pytest.raises(MissingExtra, match=r"\[anthropic\]"):
        send(AnthropicChat("m", base_url=server.url))
    monkeypatch.setenv("GEMINI_API_KEY", "k")
    assert model_from_environment().startswith("gemini:")


def test_naming_a_model_imports_no_sdk():
    code = (
        "import sys, lockgate.models as m; print('lockgate.models.remote' in sys.modules);"
        "[m.resolve_model(f'{p}:m') for p in ('openai', 'openai-responses', 'anthropic', 'gemini')];"
        "[getattr(m, name) for name in m.__all__];"
        "print(sorted({'openai', 'anthropic', 'google.genai', 'genai_prices', 'httpx2', 'numpy'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n[]\n"
