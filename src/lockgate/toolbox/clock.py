"""`clock`: the date and time, in any time zone."""

from __future__ import annotations

import time
from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from lockgate.core.errors import ToolError, UsageError, did_you_mean
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool
from lockgate.gate.traits import COMPUTING

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def clock(timezone: str = "UTC", *, name: str = "clock") -> Tool[[str], str]:
    """Makes the tool `clock(timezone)`, which tells the date and time in any IANA zone, by default `timezone`.

    In a run it reads the journal's clock. Neither its results nor its errors label the thread.
    """
    try:
        default = str(_zone(timezone))
    except ToolError as error:
        raise UsageError(str(error)) from None

    def clock(timezone: str = default) -> str:
        """The present date, time and weekday. Give a time zone by its IANA name, such as "Asia/Tokyo"."""
        scope, zone = current.get(), _zone(timezone)
        now = datetime.fromtimestamp(scope.run.log.clock() if scope else time.time(), zone)
        return f"{now.isoformat(timespec='seconds')} ({_DAYS[now.weekday()]}, {zone})"

    return Tool(clock, name=name, effect="read", trusted=True, private=False, traits=COMPUTING)


def _zone(name: object) -> tzinfo:
    """Only a listed name is opened, since `ZoneInfo` takes one as a path."""
    wanted = str(name).strip().lower().replace(" ", "_")
    if wanted == "utc":
        return UTC
    if wanted in (zones := _zones()):
        return ZoneInfo(zones[wanted])
    if not zones:
        raise ToolError("This machine knows no time zone but UTC. Install them with: pip install tzdata")
    city = next((zone for key, zone in zones.items() if key.endswith(f"/{wanted.rpartition('/')[2]}")), None)
    shown = str(name)[:64]
    hint = did_you_mean(city or shown, zones.values())
    raise ToolError(f"There is no time zone {shown!r}. Give an IANA name, such as 'Europe/Paris'.{hint}")


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in sorted(available_timezones()) if zone != "localtime"}
