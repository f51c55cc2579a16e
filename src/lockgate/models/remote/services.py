"""Where each provider is, and how its address may be written."""

from __future__ import annotations

import re
from functools import partial

from lockgate.models.remote.endpoint import Service

_OLLAMA_PORT = 11434


def _ending_in(ending: str, in_place_of: str, url: str) -> str:
    path, mark, query = url.partition("?")
    return re.sub(f"({in_place_of})$", "", path.rstrip("/")) + ending + mark + query


def _azure_url(url: str) -> str:
    """The portal shows the address of one deployment's call, at a dated version, and people paste that whole."""
    undated = re.sub(r"(?<=[?&])api-version=\d[^&]*&?", "", url).rstrip("?&")
    return _ending_in("/openai/v1", "(?<!/)/openai(/.*)?", undated)


def _ollama_url(setting: str) -> str:
    """OLLAMA_HOST is also the address that the server binds, so any part of it may be left out."""
    scheme, _, rest = setting.strip().rpartition("://")
    host, slash, path = rest.partition("/")
    host = re.sub(r"^(0\.0\.0\.0|\[::\])?(?=:\d+$|$)", "127.0.0.1", host, count=1)
    if not scheme and not re.search(r":\d+$", host):
        host += f":{_OLLAMA_PORT}"
    return _ending_in("/v1", "/v1", f"{scheme or 'http'}://{host}{slash}{path}")


OPENAI = Service("OpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "openai")
OLLAMA = Service("Ollama", "127.0.0.1", "OLLAMA_HOST", complete=_ollama_url)
AZURE = Service(
    "Azure OpenAI",
    "",
    "AZURE_OPENAI_ENDPOINT",
    ("AZURE_OPENAI_API_KEY",),
    "azure",
    hosts=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
    complete=_azure_url,
)
ANTHROPIC = Service(
    "Anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    ("ANTHROPIC_API_KEY",),
    "anthropic",
    complete=partial(_ending_in, "", "/v1"),
    ends_in_v1=False,
)
GEMINI = Service(
    "Gemini",
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "google",
    complete=partial(_ending_in, "", "/v1beta"),
    ends_in_v1=False,
)
