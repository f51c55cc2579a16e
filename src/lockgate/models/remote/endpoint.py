"""Decides which server a model talks to, and which key goes there."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from lockgate.core.errors import ModelError
from lockgate.core.redaction.known import secrets_in

_KEY_LIKE = r"\bsk-[\w*-]+|[\w-]{0,40}\*{3,}[\w-]*"


@dataclass
class Service:
    """A provider: its address, and the environment variables that it is known by.

    `hosts` are its own besides that of `url`. `complete` turns an address as people give it into the root of the API.
    `prices` is its name in the table of prices.
    """

    title: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...] = ()
    prices: str | None = None
    hosts: tuple[str, ...] = ()
    complete: Callable[[str], str] = str
    ends_in_v1: bool = True

    def locate(self, base_url: str | None, api_key: str | None, headers: Mapping[str, str] | None = None) -> Endpoint:
        """The given server, else the environment's, else the provider's. The environment's key is for the last two."""
        usual = os.environ.get(self.url_variable) or self.url
        if not (usual or base_url):
            raise ModelError(f"No {self.title} server is named. Set {self.url_variable}, or give base_url=.")
        usual = self.complete(usual)
        url, url_setting = (usual, self.url_variable) if base_url is None else (self.complete(base_url), "base_url=")
        # A key is good in all of a provider's regions, unless each customer has an address of their own.
        ambient = url.rstrip("/") == usual.rstrip("/") or bool(self.url and self.owns(url) and self.owns(usual))
        key_setting = "api_key="
        if ambient and api_key is None and self.key_variables:
            key_setting = next(filter(os.environ.get, self.key_variables), self.key_variables[0])
            api_key = os.environ.get(key_setting)
        return Endpoint(self, url, api_key or "", dict(headers or {}), url_setting, key_setting, ambient)

    def owns(self, url: str) -> bool:
        """Whether a URL is of the provider's own paid service."""
        if self.prices is None or not _is_base_url(url):
            return False
        parts, own = urlsplit(url), urlsplit(self.url or "https://")
        hosts = tuple(f".{host}" for host in (own.netloc, *self.hosts) if host)
        return parts.scheme == own.scheme and f".{parts.netloc.lower()}".endswith(hosts)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A server and its key, with the names of the settings that they came from, for error messages.

    `ambient` is true if the service's environment variables are meant for this server.
    """

    service: Service
    url: str = field(repr=False)
    key: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    url_setting: str
    key_setting: str
    ambient: bool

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
        if self.is_own and not self.key:
            other = f", or set {self.service.url_variable} to a server that needs none" if self.service.url else ""
            raise ModelError(f"No {self.service.title} API key is set. Set {self.key_setting}{other}.")

    @property
    def is_own(self) -> bool:
        """Whether this is the provider's own service, in any region."""
        return self.service.owns(self.url)

    @property
    def root(self) -> str:
        """The URL that paths are added to."""
        return re.split("[?#]", self.url)[0]

    @property
    def query(self) -> dict[str, str]:
        """The parameters that go with every request."""
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def address(self) -> str:
        """The URL without the parts that may hold credentials."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    def redact(self, text: str) -> str:
        """`text` without this endpoint's credentials, or anything that looks like part of a key."""
        secrets = [self.key, unquote(urlsplit(self.url).password or ""), *self.query.values()]
        secrets += [secret for name, value in self.headers.items() for secret in secrets_in(name, value)]
        # A placeholder key such as "x" must not eat letters out of other words.
        patterns = [
            re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(filter(None, secrets), key=len, reverse=True)
        ]
        return re.sub("|".join([*patterns, _KEY_LIKE]), "[hidden]", text)


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and url.isprintable() and " " not in url
