"""The keyword arguments that an agent's methods share, and their checks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from lockgate.agent.runs import OnAsk
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.users import User
from lockgate.gate.grants import Grant
from lockgate.gate.tools import Tool


class Options(TypedDict, total=False):
    """Those of every method that runs."""

    user: User | str | None
    context: Any
    limits: Limits | None
    grants: Iterable[Grant]
    on_ask: OnAsk
    on_busy: Literal["raise", "wait"]


class RunOptions(Options, total=False):
    """The keyword arguments of `Agent.run` and `Agent.stream`."""

    thread: str | None
    request_id: str | None
    tools: Iterable[Tool[..., Any] | str] | None
    dry_run: bool


class ResumeOptions(Options, total=False):
    """The keyword arguments of `Agent.resume` and `Agent.stream_resume`."""

    by: User | str | None


def check_options(options: Mapping[str, Any], known: frozenset[str]) -> None:
    """Raise for an option that is not `known`, or has a value that it cannot."""
    for name in options.keys() - known:
        raise UsageError(f"There is no argument {name!r} here.{did_you_mean(name, known)}")
    for name, allowed in (("on_ask", ("pause", "deny", "raise")), ("on_busy", ("raise", "wait"))):
        if options.get(name, allowed[0]) not in allowed:
            raise UsageError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {options[name]!r}.")
    expect("limits", options.get("limits"), Limits)


def expect(name: str, value: object, kind: type) -> None:
    """Raise unless an argument is None or of this kind."""
    if value is not None and not isinstance(value, kind):
        raise UsageError(f"{name} must be a {kind.__name__}, not {value!r}.")
