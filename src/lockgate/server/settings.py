"""The server's limits and addresses. Each field is set by the variable of its name, as `LOCKGATE_BODY_BYTES`."""

from __future__ import annotations

import base64
import os
from contextlib import suppress
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from ipaddress import ip_address
from typing import Any, Self, TypeAlias
from urllib.parse import SplitResult, urlsplit

from lockgate.core.errors import UsageError
from lockgate.core.settings_file import PREFIXES
from lockgate.server.access import guests
from lockgate.server.access.guests import Guests

SIGNING_PREFIX = "whsec_"

Text: TypeAlias = str
Url: TypeAlias = str
Issuer: TypeAlias = str

_LARGEST = 10**18
_READ_ELSEWHERE = ("home", "journal", "key", "new_key", "debug", "postgres_connections")
_NEEDS = (
    ("approval_webhook", "approval_webhook_secret"),
    ("oidc_issuer", "oidc_client_id"),
    ("oidc_client_id", "oidc_issuer"),
)


@dataclass(frozen=True, slots=True)
class ServerSettings:
    """docs/server.md says what each is for. Rates and streams are counted by each server, the rest by all."""

    body_bytes: int = 30_000_000
    file_bytes: int = 100_000_000
    file_bytes_per_user: int = 1_000_000_000
    flow_bytes_per_user: int = 1_000_000_000
    nesting: int = 64
    requests_per_second: float = 500
    streams_per_user: int = 1_000
    open_runs_per_user: int = 1_000
    open_runs: int = 20_000
    runs_per_worker: int = 100
    daily_cost: float = 50
    daily_tokens: int = 20_000_000
    event_seconds: float = 3600
    drain_seconds: float = 60
    login_hours: float = 12
    public_url: str = ""
    allowed_origins: tuple[str, ...] = ()
    approval_webhook: Url = field(default="", repr=False)
    approval_webhook_secret: bytes = field(default=b"", repr=False)
    oidc_issuer: Issuer = ""
    oidc_client_id: Text = ""
    oidc_client_secret: Text = field(default="", repr=False)
    oidc_scopes: Text = "email profile"
    oidc_user_claim: Text = "email"
    oidc_admit: tuple[Guests, ...] = ()

    def __post_init__(self) -> None:
        for name, needed in _NEEDS:
            if getattr(self, name) and not getattr(self, needed):
                raise UsageError(f"{variable(name)} is set, and cannot work without {variable(needed)}. Set that too.")

    @classmethod
    def from_environment(cls) -> Self:
        """The defaults, and what the environment says in their place."""
        given = {one: text for one in fields(cls) if (text := os.environ.get(variable(one.name), "").strip())}
        return cls(**{one.name: _PARSERS[str(one.type)](one.name, text) for one, text in given.items()})

    def limit(self, name: str) -> str:
        """A limit as a refusal names it."""
        return f"{variable(name)}={getattr(self, name):.15g}"


def variable(name: str) -> str:
    """The environment variable that sets a field."""
    return f"LOCKGATE_{name.upper()}"


def near_misses() -> list[str]:
    """A sentence on each variable that nothing reads, but whose name is nearly that of a setting."""
    known, prefix, said = [*(one.name for one in fields(ServerSettings)), *_READ_ELSEWHERE], variable(""), []
    for name in sorted(os.environ):
        # The operator's settings refuse their own unknown variables.
        if name.upper().startswith(prefix) and not name.startswith(PREFIXES):
            nearest = get_close_matches(name[len(prefix) :].lower(), known, n=1, cutoff=0.75)
            if nearest and name != variable(nearest[0]):
                said.append(f"{name} is not a setting, and has no effect. Did you mean {variable(nearest[0])}?")
    return said


def is_confidential(url: str) -> bool:
    """Whether nobody on the way can read or change what is sent to a URL: it is https, or on this machine."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme != "http":
            return parts.scheme == "https" and bool(parts.hostname)
        return parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    return False


def _number(name: str, text: str, kind: Any = float) -> Any:
    try:
        if 0 < (number := kind(text)) <= _LARGEST:
            return number
    except ValueError:
        pass
    raise UsageError(
        f"{variable(name)} must be a {'whole ' * (kind is int)}number above 0 and up to {_LARGEST:.0e}, not {text!r}."
    )


def _address(text: str) -> SplitResult | None:
    """The parts of an HTTP address that has no user name."""
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts
    return None


def _origin(name: str, text: str) -> str:
    if (parts := _address(text)) is None or parts.path.strip("/") or parts.query:
        shown = "one with a user name" if "@" in text else repr(text)
        raise UsageError(f"{variable(name)} takes an address such as https://agents.example.com, not {shown}.")
    return f"{parts.scheme}://{parts.netloc}".lower()


def _url(name: str, text: str) -> str:
    """It is not repeated, since it may hold a credential."""
    if _address(text):
        return text
    raise UsageError(f"{variable(name)} takes a whole address with no user name, such as https://example.com/path.")


def _issuer(name: str, text: str) -> str:
    if not is_confidential(_url(name, text)):
        raise UsageError(f"{variable(name)} must start with https://, unless the provider is on this machine.")
    return text.removesuffix("/.well-known/openid-configuration")


def _signing_key(name: str, text: str) -> bytes:
    with suppress(ValueError):
        if len(key := base64.b64decode(text.removeprefix(SIGNING_PREFIX), validate=True)) >= 24:
            return key
    how = f'echo "{SIGNING_PREFIX}$(openssl rand -base64 32)"'
    raise UsageError(f"{variable(name)} takes at least 24 random bytes in base64. Make them with: {how}")


def _guests(name: str, text: str) -> tuple[Guests, ...]:
    try:
        return guests.parse(text)
    except UsageError as error:
        why = str(error).rstrip(".")
        raise UsageError(f"{variable(name)} cannot be read: {why}. Write, for example, {guests.EXAMPLE}") from None


_PARSERS: dict[str, Any] = {
    "Text": lambda name, text: text,
    "Url": _url,
    "Issuer": _issuer,
    "bytes": _signing_key,
    "tuple[Guests, ...]": _guests,
    "int": lambda name, text: _number(name, text, int),
    "float": _number,
    "str": _origin,
    "tuple[str, ...]": lambda name, text: tuple(_origin(name, one) for one in text.replace(",", " ").split()),
}
