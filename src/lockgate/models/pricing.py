"""Prices a call from the table that ships with genai-prices. Nothing is fetched."""

from __future__ import annotations

import logging
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple


class Tokens(NamedTuple):
    """What one call used.

    `cached` and `written` are the parts of `input` that were read from the provider's cache, and written to it.
    `for_an_hour` is the part of `written` that is kept for longer, at a higher price.
    """

    input: int
    output: int
    cached: int = 0
    written: int = 0
    for_an_hour: int = 0

    def consistent(self) -> Tokens:
        """These counts, with no part larger than its whole."""
        cached = max(min(self.cached, self.input), 0)
        written = max(min(self.written, self.input - cached), 0)
        return Tokens(self.input, self.output, cached, written, max(min(self.for_an_hour, written), 0))


def estimate_tokens(text: str) -> int:
    """A rough count at four bytes a token, so that limits bind on servers that report no usage."""
    return (len(text.encode(errors="replace")) + 3) // 4


def price(provider: str, model: str, tokens: Tokens, served_by: str = "") -> Decimal | None:
    """The list price in US dollars, or None if neither `served_by` nor `model` is in the table."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
        cache_write_1h_tokens=tokens.for_an_hour,
    )
    for name in filter(None, (served_by, model)):
        with suppress(LookupError):
            return calc_price(usage, name, provider_id=provider).total_price
    _say_unpriced(f"{provider}:{model}")
    return None


@cache
def _say_unpriced(model: str) -> None:
    # Logged rather than warned: every local model is unpriced, and its user has nothing to mend.
    logging.getLogger("lockgate").warning("%s has no known price, so Limits.tokens bounds it, not Limits.cost.", model)
