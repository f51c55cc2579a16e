"""Prices a call from the table that ships with genai-prices. Nothing is fetched."""

from __future__ import annotations

import logging
from decimal import Decimal
from functools import cache
from typing import NamedTuple


class Tokens(NamedTuple):
    """What one call used. `cached` is the part of `input` that was read from the provider's cache."""

    input: int
    output: int
    cached: int = 0


def estimate_tokens(text: str) -> int:
    """A rough count at four bytes a token, so that limits bind on servers that report no usage."""
    return (len(text.encode(errors="replace")) + 3) // 4


def price(provider: str, model: str, tokens: Tokens) -> Decimal | None:
    """The list price in US dollars, or None if the model is not in the table."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, cache_read_tokens=tokens.cached)
    try:
        return calc_price(usage, model, provider_id=provider).total_price
    except LookupError:
        _say_unpriced(f"{provider}:{model}")
        return None


@cache
def _say_unpriced(model: str) -> None:
    # Logged rather than warned: every local model is unpriced, and its user has nothing to mend.
    logging.getLogger("lockgate").warning("%s has no known price, so Limits.tokens bounds it, not Limits.cost.", model)
