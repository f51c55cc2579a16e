"""The addresses that a tool's result holds, which a model may then repeat as links."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Mapping
from typing import Any
from urllib.parse import unquote

from lockgate.core.redaction.data import map_text
from lockgate.gate.links.addresses import addresses_in, digest, digests

_DOT_IN_A_WORD = re.compile(r'\.[^\s"]')
_OFFERED = "offered "  # No address has a space in it.


def cited_in(result: Any, suspect_args: Mapping[str, Any] | None, *, offered: bool = False) -> bytes | None:
    """Their digests. One that only echoes `suspect_args`, which a hijacked model may have chosen, is left out.

    Those that a page or a search `offered` are noted as such. Other tools, such as code, can build one to order.
    """
    addresses: list[str] = []

    def collect(text: str) -> str:
        if _DOT_IN_A_WORD.search(text) or "://" in text:
            addresses.extend(addresses_in(text.replace("\\n", " ").replace("\\t", " ").replace("\\/", "/")))
        return text

    map_text(result, collect)
    if addresses and suspect_args:
        chosen = _bare(json.dumps(suspect_args, ensure_ascii=False))
        addresses = [address for address in addresses if _bare(address).split("://", 1)[-1].rstrip("/") not in chosen]
    if offered:
        addresses += [_OFFERED + address for address in addresses if "://" in address]
    return digests(addresses) if addresses else None


def was_offered(url: str, cited: Container[bytes]) -> bool:
    """Whether a page or a search gave this very URL."""
    return digest(_OFFERED + url) in cited


def _bare(text: str) -> str:
    return unquote(text).replace("+", " ").lower()
