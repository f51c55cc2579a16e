"""Whether a call runs or asks. A pure function: the whole rule is on this page.

effect          clean thread    tainted thread
read            runs            runs
fetch           runs            runs for a whole URL that the user wrote and nothing else; else asks
write           runs            asks
send            asks            asks
irreversible    asks            asks
undeclared      asks            asks
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Literal, NamedTuple, TypeAlias

from lockgate.core.labels import Labels

Effect: TypeAlias = Literal["read", "fetch", "write", "send", "irreversible"]

EFFECTS: tuple[Effect, ...] = ("read", "fetch", "write", "send", "irreversible")


class Decision(NamedTuple):
    """Whether to ask a person, and if so the reason to give them."""

    asks: bool
    why: str = ""


RUNS = Decision(False)

_RISKS: dict[Effect | None, str] = {
    "fetch": "Its request leaves this machine and can carry data",
    "write": "It changes something",
    "send": "It reaches other people",
    "irreversible": "It cannot be taken back",
    None: "Its effect is undeclared, so it counts as irreversible",
}


def is_action(effect: Effect | None) -> bool:
    """Whether a call with this effect changes the world, and so must happen at most once."""
    return effect not in ("read", "fetch")


def decide(effect: Effect | None, args: Mapping[str, object], labels: Labels, user_links: Container[str]) -> Decision:
    """Decide on a call, given what its thread has read and the URLs that the user wrote."""
    if effect == "read":
        return RUNS
    if effect in ("fetch", "write") and not labels.tainted:
        return RUNS
    if effect == "fetch" and len(args) == 1:
        (url,) = args.values()
        if isinstance(url, str) and url in user_links:
            return RUNS
    why = _RISKS[effect]
    if labels.tainted:
        why += f", and the thread is tainted by untrusted text from {', '.join(labels.tainted)}"
    return Decision(True, why + ".")
