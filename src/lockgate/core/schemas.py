"""Follows the references within a JSON Schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def referenced(reference: str, root: Any) -> Any:
    """The part of `root` that a `$ref` such as "#/$defs/Address" names, or None if it names none."""
    target: Any = {"#": root}
    for key in reference.split("/"):
        target = target.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(target, Mapping) else None
    return target
