"""Decides which server a model talks to, and which key goes there."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from lockgate.core.errors import ModelError

OPENAI_URL = "https://api.openai.com/v1"
OLLAMA_PORT = 11434

_KEY_LIKE = r"\bsk-[\w*-]+|[\w-]{0,40}\*{3,}[\w-]*"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A server and its key, with the names of the settings that they came from, for error messages.

    `ambient` is true if the OPENAI_* environment variables are meant for this server.
    """

    url: str = field(repr=False)
    key: str = field(repr=False)
    url_setting: str = "base_url="
    key_setting: str = "api_key="
    ambient: bool = False

    def __post_init__(self) -> None:
        if not _is_base_url(self.url):
            # A URL that does not parse cannot be stripped of its password, so it is not shown.
            raise ModelError(
                f"The model server's address is malformed. Set {self.url_setting} to a URL "
                "with a scheme and a host, such as http://localhost:8000/v1."
            )
        if not re.fullmatch(r"[!-~]*", self.key):
            raise ModelError(
                "The API key holds whitespace or a character that is not ASCII. "
                f"Copy it into {self.key_setting} again, with nothing around it."
            )
        if self.is_openai and not self.key:
            raise ModelError(
                "No OpenAI API key is set. Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a server that needs none."
            )

    @property
    def is_openai(self) -> bool:
        """Whether this is OpenAI's own service, in any region."""
        return _is_openai(self.url)

    @property
    def address(self) -> str:
        """The URL without the parts that may hold credentials."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    def redact(self, text: str) -> str:
        """`text` without this endpoint's credentials, or anything that looks like part of a key."""
        parts = urlsplit(self.url)
        secrets = [self.key, unquote(parts.password or ""), *(value for _, value in parse_qsl(parts.query))]
        # A placeholder key such as "x" must not eat letters out of other words.
        patterns = [
            re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(filter(None, secrets), key=len, reverse=True)
        ]
        return re.sub("|".join([*patterns, _KEY_LIKE]), "[hidden]", text)


def openai_endpoint(base_url: str | None, api_key: str | None) -> Endpoint:
    """The given server, else OPENAI_BASE_URL, else OpenAI. Only the last two get OPENAI_API_KEY."""
    usual = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    url, url_setting = (usual, "OPENAI_BASE_URL") if base_url is None else (base_url, "base_url=")
    ambient = url.rstrip("/") == usual.rstrip("/") or (_is_base_url(url) and _is_openai(url))
    if ambient and api_key is None:
        return Endpoint(url, os.environ.get("OPENAI_API_KEY", ""), url_setting, "OPENAI_API_KEY", ambient)
    return Endpoint(url, api_key or "", url_setting, ambient=ambient)


def ollama_endpoint(base_url: str | None, api_key: str | None) -> Endpoint:
    """The given server, else OLLAMA_HOST, else Ollama's local address."""
    if base_url is not None:
        return Endpoint(base_url, api_key or "")
    return Endpoint(_ollama_url(os.environ.get("OLLAMA_HOST", "").strip()), api_key or "", "OLLAMA_HOST")


def _ollama_url(setting: str) -> str:
    """OLLAMA_HOST is also the address that the server binds, so any part of it may be left out."""
    scheme, _, rest = setting.rpartition("://")
    host, slash, path = rest.partition("/")
    host = re.sub(r"^(0\.0\.0\.0|\[::\])?(?=:\d+$|$)", "127.0.0.1", host, count=1)
    if not scheme and not re.search(r":\d+$", host):
        host += f":{OLLAMA_PORT}"
    root = f"{scheme or 'http'}://{host}{slash}{path}".rstrip("/")
    return root.removesuffix("/v1") + "/v1"


def _is_openai(url: str) -> bool:
    return f".{urlsplit(url).netloc.lower()}".endswith(f".{urlsplit(OPENAI_URL).netloc}")


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and url.isprintable() and " " not in url
