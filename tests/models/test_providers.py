"""Strings name models."""

import subprocess
import sys

import pytest

from lockgate.core.errors import UsageError
from lockgate.models import OllamaChat, OpenAIChat, model_from_environment, resolve_model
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
        ("gpt-5", "names no provider. Write 'openai:gpt-5' or 'ollama:gpt-5'"),
        ("OpenAI:gpt-5", "no model provider 'OpenAI'. Did you mean 'openai'"),
        ("qwen3:4b", "Start the name with 'openai:' or 'ollama:'"),
        ("openai:", "Write 'openai:NAME'"),
        ("ollama: qwen3", "Write 'ollama:NAME'"),
        (None, "type NoneType is not a model"),
    ],
)
def test_a_bad_name_is_refused_with_the_fix(spec, words):
    with pytest.raises(UsageError, match=words):
        resolve_model(spec)


def test_the_default_model_needs_a_key_and_has_a_price(monkeypatch):
    assert model_from_environment() is None
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    assert model_from_environment() == "openai:gpt-5.4-mini"
    assert price("openai", "gpt-5.4-mini", Tokens(1, 1)) is not None


def test_naming_a_model_imports_no_sdk():
    code = (
        "import sys, lockgate.models as m; m.resolve_model('openai:m');"
        "print(sorted({'openai', 'genai_prices', 'httpx2'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
