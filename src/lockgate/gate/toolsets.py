"""Turns what an application passes as `tools` and `effects` into tools by name."""

from __future__ import annotations

import copy
import inspect
import traceback
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, cast

from lockgate.core.adapters import adapter
from lockgate.core.errors import LockgateWarning, UsageError, did_you_mean
from lockgate.gate.decision import Effect
from lockgate.gate.tools import Effects, Tool, ToolOptions, tool


def as_tools(candidates: Iterable[Any], effects: Effects | None = None) -> dict[str, Tool[..., Any]]:
    """Tools by name. `effects` declares those that do not declare themselves; any left over draw a warning."""
    if isinstance(candidates, str) or not isinstance(candidates, Iterable) or adapter("tool", type(candidates)):
        raise UsageError(f"tools must be a list, as in tools=[{getattr(candidates, 'name', 'my_tool')}].")
    if not isinstance(effects := effects or {}, Mapping):
        raise UsageError(f"effects must be a dict by tool name, as in {{'search': 'read'}}, not {effects!r}.")
    tools: dict[str, Tool[..., Any]] = {}
    bare = []
    for candidate in {id(candidate): candidate for candidate in candidates}.values():
        made = _as_tool(candidate)
        if made.name in effects:
            made = _declared(candidate, made, effects[made.name])
        elif made is not candidate and made.effect is None:
            bare.append(made.name)
        if tools.setdefault(made.name, made) is not made:
            raise UsageError(f"Two tools are called {made.name!r}. Give one another name=.")
    for name in effects.keys() - tools.keys():
        raise UsageError(f"effects names {name!r}, which is not one of the tools.{did_you_mean(name, tools)}")
    for name in bare:
        warnings.warn(
            f"{name} declares no effect, so every call will ask for approval. "
            f"Write @tool(effect=...) above it, or pass effects={{{name!r}: ...}}.",
            LockgateWarning,
            stacklevel=_frames_to_application(),
        )
    tools = {name: made.among(list(tools.values())) for name, made in tools.items()}
    known = dict(tools)  # Policies, grants and undo go by a tool's name.
    for made in tools.values():
        for callee in (callee for callee in made.callees if known.setdefault(callee.name, callee) is not callee):
            raise UsageError(
                f"Two tools are called {callee.name!r}, one of them within {made.name!r}. Give one another name=, "
                "or if they are the same, declare it with @tool(...) and pass that to both."
            )
    return tools


def _declared(candidate: Any, made: Tool[..., Any], declaration: Effect | ToolOptions) -> Tool[..., Any]:
    options: ToolOptions = declaration if isinstance(declaration, dict) else {"effect": declaration}
    for key in options.keys() - ToolOptions.__optional_keys__:
        known = ToolOptions.__optional_keys__
        raise UsageError(f"effects gives {made.name!r} the unknown option {key!r}.{did_you_mean(key, known)}")
    if all(getattr(made, key, None) == value for key, value in options.items()):
        return made
    if made.effect is not None:
        raise UsageError(f"Tool {made.name!r} has a declaration of its own, which effects contradicts. Keep one.")
    if made is not candidate:
        return cast(Tool[..., Any], tool(candidate, **options))
    if options.keys() != {"effect"}:
        raise UsageError(f"Tool {made.name!r} has options of its own. Give only its effect here, or all in @tool(...).")
    declared: Tool[..., Any] = copy.copy(made)
    declared.effect = options["effect"]
    declared._check_declaration()
    return declared


def _as_tool(candidate: Any) -> Tool[..., Any]:
    if isinstance(candidate, Tool):
        return candidate
    if inspect.isfunction(candidate) and candidate.__module__.startswith("lockgate."):
        name = candidate.__name__
        raise UsageError(f"{name} makes tools, and is not one. Call it, as in tools=[{name}(...)].")
    if isinstance(candidate, list | tuple):
        raise UsageError("One of the tools is itself a list. Unpack it, as in tools=[*files(root), fetch()].")
    if not callable(candidate) and not adapter("tool", type(candidate)):
        hint = "Pass its .as_tool()." if hasattr(candidate, "as_tool") else "Write @tool(effect=...) above a function."
        raise UsageError(f"{candidate!r} is not a tool. {hint}")
    return cast(Tool[..., Any], tool(candidate))


def _frames_to_application() -> int:
    """The `stacklevel` at which the caller's warning points at the nearest code that is not Lockgate's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((level for level, name in enumerate(modules) if not name.startswith("lockgate.")), 1)
