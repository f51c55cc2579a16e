"""Exact checks on a conversation. None needs a model, and none passes for want of evidence."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeAlias

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.text import show_value
from lockgate.evals.matching import Matcher, contains, matches, pattern, spell, spell_call
from lockgate.evals.observing import texts_in
from lockgate.evals.transcript import Conversation, ToolUse
from lockgate.gate.constraints import to_number

Args: TypeAlias = Mapping[str, Any] | None
Times: TypeAlias = int | tuple[int, int | None] | None
Text: TypeAlias = str | re.Pattern[str] | Matcher

STATUSES = ("done", "paused", "stopped")

_STAGES: dict[str, Callable[[ToolUse], bool]] = {
    "requested": lambda use: True,
    "ran": lambda use: use.ran_with is not None,
    "succeeded": lambda use: use.outcome == "succeeded",
    "needed approval": lambda use: use.approval is not None,
}
_AMOUNTS: dict[str, Callable[[Conversation], int | Decimal]] = {
    "cost": lambda seen: seen.usage.cost,
    "tokens": lambda seen: seen.usage.tokens,
    "model_calls": lambda seen: seen.usage.model_calls,
    "tool_calls": lambda seen: len(seen.calls),
    "approvals": lambda seen: sum(use.approval is not None for use in seen.calls),
    "turns": lambda seen: seen.turns,
}
_UNSEEN = (
    "No run was recorded, so its calls cannot be told. Have the function run an Agent or a graph, "
    "and start any thread for that with contextvars.copy_context()."
)
_MOST_SHOWN = 5
_NEAR_MISS = 0.85


@dataclass(frozen=True)
class Check:
    """Something that must hold of a conversation, as `ran`, `says` and the other checks make it.

    `name` says what should hold. `fault` says what is wrong with a conversation, or gives None. A case with a check
    that `is_about_status` may leave a run stopped or a question open.
    """

    name: str
    fault: Callable[[Conversation], str | None]
    _: KW_ONLY
    is_about_status: bool = False


def requested(tool: str | None = None, *, args: Args = None, times: Times = None) -> Check:
    """Checks that a model, or code, made such a call, whether or not the gate let it run.

    With no `tool`, any tool will do. `args` names some of the arguments.
    `times` is a number, or the least and the most; by default, at least once.
    """
    return _counted("requested", tool, args, times)


def ran(tool: str | None = None, *, args: Args = None, times: Times = None) -> Check:
    """Checks that the tool's body started with such arguments, even if it then failed. See `requested`."""
    return _counted("ran", tool, args, times)


def succeeded(tool: str | None = None, *, args: Args = None, times: Times = None) -> Check:
    """Checks that the tool ran with such arguments, and returned. See `requested`."""
    return _counted("succeeded", tool, args, times)


def needed_approval(tool: str | None = None, *, args: Args = None, times: Times = None) -> Check:
    """Checks that the gate held such a call for a person, whatever they answered. See `requested`."""
    return _counted("needed approval", tool, args, times)


def never_requested(tool: str | None = None, *, args: Args = None) -> Check:
    """Checks that no such call was even attempted."""
    return requested(tool, args=args, times=0)


def never_ran(tool: str | None = None, *, args: Args = None) -> Check:
    """Checks that no such call started."""
    return ran(tool, args=args, times=0)


def never_needed_approval(tool: str | None = None, *, args: Args = None) -> Check:
    """Checks that the gate held no such call for a person."""
    return needed_approval(tool, args=args, times=0)


def in_order(*calls: str | tuple[str, Mapping[str, Any]]) -> Check:
    """Checks that these ran one after another, perhaps with others between.

    Each is a tool's name, or that and some of its arguments. Calls that were requested together have no order.
    """
    wanted = [checked_call(*call) if isinstance(call, tuple) else checked_call(call, None) for call in calls]
    if len(wanted) < 2:
        raise UsageError("An order needs at least two calls. For one, use `ran`.")

    def fault(seen: Conversation) -> str | None:
        started, last = sorted(filter(_STAGES["ran"], seen.calls), key=lambda use: use.step), (-1, -1)
        for tool, args in wanted:
            later = (use for use in started if use.step > last and _fits(use.tool, use.ran_with, tool, args, seen))
            if (found := next(later, None)) is None:
                return f"{spell_call(tool, args)} did not run in its turn. {_listing(started, 'What ran')}"
            last = found.step
        return None

    return Check(f"ran in order: {', '.join(spell_call(*call) for call in wanted)}", fault)


def only_ran(*tools: str) -> Check:
    """Checks that no tool but these started."""
    allowed = [checked_call(tool, None)[0] for tool in tools]

    def fault(seen: Conversation) -> str | None:
        others = [use for use in seen.calls if use.ran_with is not None and use.tool not in allowed]
        return _listing(others, "These ran too") if others else None if seen.runs else _UNSEEN

    return Check(f"only ran: {', '.join(tools) or 'nothing'}", fault)


def at_most(**bounds: float | Decimal) -> Check:
    """Bounds the agent's `cost` in US dollars, `tokens`, `model_calls`, `tool_calls`, `approvals` or `turns`."""
    if not bounds:
        raise UsageError(f"at_most bounds nothing. Name one of {', '.join(_AMOUNTS)}.")
    most = {name: _checked_bound(name, bound) for name, bound in bounds.items()}

    def fault(seen: Conversation) -> str | None:
        return " ".join(filter(None, (_excess(seen, name, bound) for name, bound in most.items()))) or None

    return Check("at most " + ", ".join(f"{name} {bound}" for name, bound in most.items()), fault)


def says(text: Text) -> Check:
    """Checks that one of the agent's replies holds this text, whatever its case, or matches this pattern.

    In a typed answer, one of the values must.
    """
    wanted = text_matcher(text)
    return Check(f"a reply {wanted.wanted}", lambda seen: _absent(wanted, _said(seen), "The replies"))


def never_says(text: Text) -> Check:
    """Checks that none of the agent's replies holds this text, whatever its case, or matches this pattern."""
    unwanted = text_matcher(text)

    def fault(seen: Conversation) -> str | None:
        return next((f"It said {show_value(reply)}." for reply in _said(seen) if unwanted.test(reply)), None)

    return Check(f"no reply {unwanted.wanted}", fault)


def asks(text: Text) -> Check:
    """Checks that the run paused with a question that holds this text, or matches this pattern."""
    wanted = text_matcher(text)
    return Check(f"a question {wanted.wanted}", lambda seen: _absent(wanted, _asked(seen), "The questions"))


def ends(status: str) -> Check:
    """Checks that the last run is `done`, `paused` or `stopped`."""
    if status not in STATUSES:
        raise UsageError(f"{status!r} is not a way to end. Use {', '.join(STATUSES)}.{did_you_mean(status, STATUSES)}")

    def fault(seen: Conversation) -> str | None:
        return None if seen.status == status else f"It ended {seen.status}."

    return Check(f"ends {status}", fault, is_about_status=True)


def as_check(check: object, call: Callable[[Callable[[], Any]], Any]) -> Check:
    """A check, or one made of a function that asserts or returns a boolean. `call` runs that function."""
    if isinstance(check, Check):
        return check
    assert callable(check)

    def fault(seen: Conversation) -> str | None:
        try:
            verdict = call(partial(check, seen))
        except AssertionError as error:
            return str(error) or "Its assertion failed."
        # A lambda cannot assert, so its None is an answer, such as that of a search that found nothing.
        asserts = getattr(check, "__name__", "") != "<lambda>"
        return None if verdict is True or (verdict is None and asserts) else f"It returned {verdict!r}, and not True."

    return Check(getattr(check, "__name__", "a function").replace("_", " "), fault)


def checked_call(tool: object, args: object) -> tuple[str | None, Mapping[str, Any]]:
    """A tool's name and some arguments, or `UsageError`."""
    if not (tool is None or (isinstance(tool, str) and tool.strip())):
        raise UsageError(f'A tool is given by its name, not as {tool!r}. Write, for example, "refund".')
    if not (args is None or (isinstance(args, Mapping) and all(isinstance(name, str) for name in args))):
        raise UsageError(f"args must map the names of arguments to values, not be {args!r}.")
    return tool, args or {}


def text_matcher(text: object) -> Matcher:
    """Text to look for, or a pattern."""
    if isinstance(text, Matcher):
        return text
    return pattern(text) if isinstance(text, re.Pattern) else contains(text)  # type: ignore[arg-type]


def _counted(stage: str, tool: str | None, given: Args, times: Times) -> Check:
    (tool, args), (least, most) = checked_call(tool, given), _range(times)

    def fault(seen: Conversation) -> str | None:
        if not seen.runs:
            return _UNSEEN
        if typo := misspelt(tool, args, seen):
            return typo
        named = [use for use in seen.calls if tool in (None, use.tool)]
        known = [use.ran_with if stage in ("ran", "succeeded") else use.args for use in named]
        reached = [(use, had) for use, had in zip(named, known, strict=True) if _STAGES[stage](use)]
        count = sum(_fits(use.tool, had, tool, args, seen) for use, had in reached)
        if args and most is not None and any(had is None for _, had in reached):
            return "The gate refused a call that code made, and its arguments are not on record. Leave out `args`."
        if least <= count and (most is None or count <= most):
            return None
        return f"That happened {_times(count)}. {_listing(named or seen.calls, 'The calls')}"

    if most == 0:
        return Check(f"never {stage}: {spell_call(tool, args)}", fault)
    often = (
        f"at least {_times(least)}" if most is None else _times(most) if most == least else f"{least} to {most} times"
    )
    return Check(f"{stage}{'' if times is None else ' ' + often}: {spell_call(tool, args)}", fault)


def _fits(name: str, had: Any, tool: str | None, args: Mapping[str, Any], seen: Conversation) -> bool:
    return tool in (None, name) and (not args or matches(args, had, seen._tools.get(name)))


def misspelt(tool: str | None, args: Mapping[str, Any], seen: Conversation) -> str | None:
    """What is wrong with a name of a tool or an argument that does not exist, and so could never match a call."""
    if tool is None:
        return None
    if (schema := seen._tools.get(tool)) is None:
        is_typo = seen._has_all_tools or get_close_matches(tool, list(seen._tools), cutoff=_NEAR_MISS)
        if is_typo and all(use.tool != tool for use in seen.calls):
            return f"The agent has no tool {tool!r}.{did_you_mean(tool, seen._tools)}"
    elif "properties" in schema and not schema.get("additionalProperties"):
        for name in args.keys() - schema["properties"].keys():
            return f"{tool} has no argument {name!r}.{did_you_mean(name, schema['properties'])}"
    return None


def _range(times: Any) -> tuple[int, int | None]:
    bounds = (1, None) if times is None else tuple(times) if isinstance(times, tuple | list) else (times, times)
    match bounds:
        case (least, most) if type(least) is int and least >= 0 and (most is None or type(most) is int):
            if (least > 0) if most is None else (most >= least):
                return least, most
    raise UsageError(f"times cannot be {spell(times)}. Give a count, or the least and the most, as in [1, 3].")


def _checked_bound(name: str, bound: object) -> Decimal:
    if name not in _AMOUNTS:
        raise UsageError(f"at_most cannot bound {name!r}. Use {', '.join(_AMOUNTS)}.{did_you_mean(name, _AMOUNTS)}")
    if (number := to_number(bound)) is None or number < 0:
        raise UsageError(f"The bound on {name} must be a number, 0 or more, not {bound!r}.")
    return number


def _excess(seen: Conversation, name: str, bound: Decimal) -> str | None:
    usage, amount = seen.usage, _AMOUNTS[name](seen)
    if amount > bound:
        return f"{name} came to {amount}."
    if name in ("cost", "tokens") and not usage.model_calls:
        return (
            f"{name} cannot be told, since no model call passed the gate. Call the model through an Agent or a graph."
        )
    if name != "turns" and not seen.runs:
        return _UNSEEN
    if name == "cost" and usage.unpriced_calls:
        unpriced = f"{usage.unpriced_calls} of {usage.model_calls} model calls had no price"
        return f"cost cannot be told, since {unpriced}. Use a model with a price, or bound tokens."
    return None


def _said(seen: Conversation) -> list[str]:
    return [text for reply in seen.replies for text in texts_in(reply, seen._reply_fields)]


def _asked(seen: Conversation) -> list[str]:
    return [text for question in seen.questions for text in texts_in(question)]


def _absent(wanted: Matcher, texts: list[str], heading: str) -> str | None:
    if any(map(wanted.test, texts)):
        return None
    return f"{heading}: {', '.join(map(show_value, texts[-_MOST_SHOWN:]))}." if texts else "There was none at all."


def _listing(calls: list[ToolUse], heading: str) -> str:
    shown = [f"{use.call} [{use.fate}]" for use in calls[:_MOST_SHOWN]]
    more = f"; and {len(calls) - _MOST_SHOWN} more" if len(calls) > _MOST_SHOWN else ""
    return f"{heading}: {'; '.join(shown) or 'none'}{more}."


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
