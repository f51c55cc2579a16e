"""Whether to try a failed request again, and how long to wait first."""

from __future__ import annotations

import math
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from lockgate.models.remote.faults import Fault

FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0

_PASSING = ("unreachable", "broken", "rate", "failed")
_IN_BODY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')


def wait_before_retry(fault: Fault, retries_so_far: int) -> float | None:
    """Seconds to wait: as many as the server asked for, or else twice as many each time. None if it is no use."""
    if fault.kind not in _PASSING or fault.headers.get("x-should-retry") == "false":
        return None
    if (asked := _asked_for(fault.headers, fault.detail)) is not None:
        return asked
    # Runs that failed together must not all come back together.
    return min(FIRST_WAIT * 2.0 ** min(retries_so_far, 10), _LONGEST_WAIT) * random.uniform(0.75, 1)


def _asked_for(headers: Mapping[str, str], body: str) -> float | None:
    after, in_body = headers.get("retry-after", ""), _IN_BODY.search(body)
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (after, 1), (in_body[1] if in_body else "", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(text) * unit) < math.inf:
                return seconds
    from email.utils import mktime_tz, parsedate_tz

    with suppress(OverflowError, ValueError):
        if date := parsedate_tz(after):
            return max(mktime_tz(date) - time.time(), 0)
    return None
