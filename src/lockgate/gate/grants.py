"""`Grant`: leave for a run to act unasked, within bounds that the application or an approver fixed.

A call that satisfies the pins, and has every argument pinned, runs. With content left open:

irreversible    asks
write           runs, if the open text holds no link that the user did not write
send, fetch     also need declared, bounded destinations, and no private data beyond `may_disclose`
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.labels import Labels
from lockgate.gate.constraints import Anything, Constraint, OneOf
from lockgate.gate.labels import links_in

if TYPE_CHECKING:
    from lockgate.gate.decision import ToolFacts

# What mail and chat programs make a link of, besides whole http URLs.
_LINK_LIKE = re.compile(
    r"\w://|\b(?:https?|mailto|javascript):\S|\bdata:\w+/|\bwww\.\w|//[\w-]+\.\w|\w\.[a-z]{2,24}(?::\d+)?(?:/|\?\w)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Grant:
    """Lets a run call a tool without asking.

    Args:
        tool: The tool, or its name.
        pins: By argument: the exact value, or a constraint such as `OneOf`, `AtMost` or `Domain`.
        times: How many calls it covers. None is any number.
        may_disclose: The sources of private data, as tools or names, that open content may draw on.
        given_by: If a person gave it, their `user:ID` and `role:NAME`s. It then covers a call that has approvers only
            if they are one.
    """

    tool: str
    pins: Mapping[str, Constraint] = field(hash=False)
    times: int | None
    may_disclose: tuple[str, ...]
    given_by: tuple[str, ...]
    id: str
    """A short hash of its content, the same in every process."""

    def __init__(
        self,
        tool: ToolFacts | str,
        pins: Mapping[str, Any] | None = None,
        *,
        times: int | None = 1,
        may_disclose: Iterable[ToolFacts | str] | ToolFacts | str = (),
        given_by: Iterable[str] | str = (),
    ) -> None:
        name, pins = _name_of(tool), {} if pins is None else pins
        if not isinstance(pins, Mapping) or not all(isinstance(key, str) for key in pins):
            raise UsageError(f"The pins of a grant are a dict by argument, as in {{'to': 'a@b.com'}}, not {pins!r}.")
        if times is not None and (type(times) is not int or not 0 < times < 2**63):
            raise UsageError(f"The grant for {name} has times={times!r}. Write a whole number above 0, or None.")
        if isinstance(may_disclose, str) or not isinstance(may_disclose, Iterable):
            may_disclose = [may_disclose]
        object.__setattr__(self, "tool", name)
        object.__setattr__(self, "pins", MappingProxyType({key: _pin(key, pins[key]) for key in sorted(pins)}))
        object.__setattr__(self, "times", times)
        object.__setattr__(self, "may_disclose", tuple(sorted(set(map(_name_of, may_disclose)))))
        object.__setattr__(self, "given_by", tuple(sorted([given_by] if isinstance(given_by, str) else given_by)))
        object.__setattr__(self, "id", hashlib.blake2b(json.dumps(self.to_data()).encode(), digest_size=8).hexdigest())

    def __repr__(self) -> str:
        return f"Grant({self.tool!r}, {dict(self.pins)}, times={self.times}, may_disclose={self.may_disclose})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Grant.from_data, (self.to_data(),)

    def to_data(self) -> dict[str, Any]:
        """Plain data, from which `from_data` makes an equal grant.

        :meta private:
        """
        pins = {name: pin.to_data() for name, pin in self.pins.items()}
        data = {"tool": self.tool, "pins": pins, "times": self.times, "may_disclose": list(self.may_disclose)}
        return data | {"given_by": list(self.given_by)} if self.given_by else data

    @classmethod
    def from_data(cls, data: Any) -> Grant:
        """The grant that `to_data` described.

        :meta private:
        """
        try:
            pins = {name: Constraint.from_data(pin) for name, pin in data["pins"].items()}
            given_by = data.get("given_by", ())
            return cls(data["tool"], pins, times=data["times"], may_disclose=data["may_disclose"], given_by=given_by)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
            raise UsageError(f"This does not describe a grant ({error!r}). Pass what Grant.to_data gave.") from None

    def check(self, tool: ToolFacts) -> None:
        """Raise `UsageError` if a pin names no argument of `tool`.

        :meta private:
        """
        known = tool.parameters.schema.get("properties")
        for name in self.pins:
            if known is not None and name not in known:
                raise UsageError(
                    f"The grant for {self.tool} pins {name!r}, which is not one of its arguments "
                    f"({', '.join(known) or 'it has none'}).{did_you_mean(name, known)}"
                )

    def stands_for(self, approvers: Collection[str]) -> bool:
        """Whether whoever gave it may answer for these approvers. The application may for all.

        :meta private:
        """
        return not (self.given_by and approvers) or any(name in approvers for name in self.given_by)

    def objection(self, tool: ToolFacts, args: Mapping[str, Any], labels: Labels, user_links: Container[str]) -> str:
        """Why it does not cover a call, as a phrase. Empty if it does.

        :meta private:
        """
        if tool.name != self.tool:
            return f"it is for {self.tool}"
        if broken := self._broken_pin(tool, args):
            return broken
        content = [name for name in args if name not in self.pins or not self.pins[name].pins]
        if not content:
            return ""
        if tool.effect not in ("write", "send", "fetch"):
            return f"it does not pin {', '.join(content)}"
        destinations = tool.parameters.destinations
        bounded = [name for name in destinations if name in self.pins and self.pins[name].bounds]
        if tool.effect != "write":
            if not destinations:
                return f"it does not pin {', '.join(content)}, and the tool declares no destination"
            if loose := [name for name in destinations if name in args and name not in bounded]:
                return f"it does not bound the destination {', '.join(loose)}"
            if private := [source for source in labels.private if source not in self.may_disclose]:
                hint = self._near_miss(private, labels)
                return f"{', '.join(content)} could disclose private data from {', '.join(private)}{hint}"
        for name in content:
            texts = map(_beyond_host, _texts(args[name])) if name in bounded else _texts(args[name])
            if any(_holds_foreign_link(text, user_links) for text in texts):
                return f"{name} holds a link that the user did not write"
        return ""

    def _near_miss(self, withheld: list[str], labels: Labels) -> str:
        """Any text can name a source, so a misspelt one shows only once the real one stands in a call's way."""
        for name in self.may_disclose:
            if name not in labels.private and did_you_mean(name, withheld):
                return f" (may_disclose names {name!r}, which may be misspelt)"
        return ""

    def _broken_pin(self, tool: ToolFacts, args: Mapping[str, Any]) -> str:
        for name, pin in self.pins.items():
            if name in args:
                if not self._holds(tool, name, args[name]):
                    return f"{name} must be {pin.wanted}"
            elif not isinstance(pin, Anything):
                declared = tool.parameters.schema.get("properties", {}).get(name)
                has_default = isinstance(declared, Mapping) and "default" in declared
                if not (has_default and self._holds(tool, name, declared["default"])):
                    return f"{name} is left out, and must be {pin.wanted}"
        return ""

    def _holds(self, tool: ToolFacts, name: str, value: Any) -> bool:
        """To many tools an empty list means "all of them", though a message to no destination reaches nobody."""
        pin = self.pins[name]
        is_address = tool.effect in ("send", "fetch") and name in tool.parameters.destinations
        return pin.allows(value) if is_address else pin.allows_outright(value)


def _name_of(tool: object) -> str:
    name = tool if isinstance(tool, str) else getattr(tool, "name", None)
    if not isinstance(name, str) or not name:
        raise UsageError(f"A grant names tools and sources by a @tool or by a name, not by {tool!r}.")
    return name


def _pin(name: str, value: Any) -> Constraint:
    if callable(value):
        raise UsageError(f"The pin for {name} is {value!r}. Give a value, or a constraint such as Anything().")
    return value if isinstance(value, Constraint) else OneOf([value])


def _texts(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys too."""
    rest = [value]
    while rest:
        part = rest.pop()
        if isinstance(part, str):
            yield part
        elif isinstance(part, Mapping):
            rest += [*part, *part.values()]
        elif isinstance(part, list | tuple):
            rest += part


def _beyond_host(destination: str) -> str:
    """The query of a bounded destination. The place itself is allowed, but a redirect may lead on from it."""
    return unquote(destination.partition("?")[2] + " " + " ".join(links_in(destination[1:])))


def _holds_foreign_link(text: str, user_links: Container[str]) -> bool:
    links = set(links_in(text))
    if any(link not in user_links for link in links):
        return True
    for link in sorted(links, key=len, reverse=True):
        text = text.replace(link, " ")
    return _LINK_LIKE.search(text) is not None
