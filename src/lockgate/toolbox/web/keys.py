"""Gives a tool's function its key, out of the model's sight."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from lockgate.core.errors import UsageError
from lockgate.core.redaction.known import PROCESS
from lockgate.gate.secrets.injection import Secret


def with_key(fn: Callable[..., Any], key: str | Secret | None, name: str) -> Callable[..., Any]:
    """`fn`, whose parameter `key` is this text, or is filled in by the gate. Either is redacted from then on."""
    if isinstance(key, Secret):
        fn.__annotations__["key"] = Annotated[str, key]
        return fn
    if key is not None and not (isinstance(key, str) and key.strip() and key.isascii() and key.strip().isprintable()):
        raise UsageError(f"The key for {name} must be a line of ASCII text, or a Secret('name'). Copy it in again.")
    if key:
        PROCESS.learn(key.strip(), name)
    return partial(fn, key=key or "")
