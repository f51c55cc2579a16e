"""`extension`: the tools of an approved MCP server, built from the lock alone."""

from __future__ import annotations

import hashlib
import inspect
import re
import sys
import time
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from lockgate.core.counts import check_counts
from lockgate.core.errors import LockgateWarning, UsageError, did_you_mean
from lockgate.core.text import visible
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits, Views
from lockgate.toolbox.caps import MAX_CHARS, check_caps, clipped, reusable
from lockgate.toolbox.systems import require_linux

if TYPE_CHECKING:
    from lockgate.isolation.sandbox import Sandbox
    from lockgate.toolbox.mcp.entries import Entry

_MAX_NAME = 64


def extension(
    name: str,
    *,
    tools: Iterable[str] | None = None,
    prefix: str | None = None,
    approvers: str | Iterable[str] = (),
    timeout: float = 60.0,
    max_chars: int = MAX_CHARS,
    sandbox: Sandbox | None = None,
) -> list[Tool[..., Any]]:
    """Makes the tools of an MCP server that `lockgate extensions add` has pinned.

    Nothing is started until one is called. For a disabled extension it warns, and its calls fail.

    Args:
        tools: Those to give, by the server's names for them. The default is all whose schema can be used.
        prefix: What their names start with. The default is `name`, so that none can pass for another tool.
            With "", the server's own names are kept.
        approvers: Who approves the calls that ask.
        timeout: Seconds for a call, with any start of the server.
        max_chars: The text that a model gets of a result. A message of more than 10 MB fails the call.
        sandbox: The backend for a stdio server. The default is `Bubblewrap()`, which needs Linux.
    """
    from lockgate.toolbox.mcp import entries

    check_caps(timeout=timeout)
    check_counts(max_chars=max_chars)
    entry = entries.load(name)
    if entry.code and sandbox is None:
        require_linux(f"The extension {name}", "add the server by its URL")
    if entry.disabled:
        advice = f"Review the change with `lockgate extensions approve {name}`."
        warnings.warn(f"The extension {name} is disabled, so its calls fail. {advice}", LockgateWarning, stacklevel=2)
    usable = [tool for tool in entry.tools if why_unusable(entry, tool) is None]
    wanted = usable if tools is None else list(dict.fromkeys([tools] if isinstance(tools, str) else tools))
    for tool in wanted:
        if tool not in usable:
            raise UsageError(
                f"The extension {name} has no usable tool {tool!r}. See `lockgate extensions show {name}`."
                f"{did_you_mean(tool, usable)}"
            )
    options = {"approvers": reusable(approvers), "timeout": timeout}
    prefix = name if prefix is None else prefix
    return [_tool(name, entry, tool, shown_name(prefix, tool), max_chars, sandbox, options) for tool in wanted]


def extension_names() -> list[str]:
    """The names of all the extensions in the lock."""
    from lockgate.toolbox.mcp import entries

    return entries.names()


def close_extensions() -> None:
    """End every extension's processes and connections, as happens when Python exits.

    It is safe from any thread or task. A later call of a tool starts its server anew.
    """
    if pool := sys.modules.get("lockgate.toolbox.mcp.pool"):
        getattr(pool, "close", lambda: None)()  # Another thread may be importing it still.


def shown_name(prefix: str, tool: str) -> str:
    """What the model calls a tool. MCP allows names that providers do not, and those get a hash to stay distinct."""
    whole = f"{prefix}_{tool}" if prefix else tool
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    if plain == whole and 0 < len(whole) <= _MAX_NAME:
        return whole
    return f"{plain[: _MAX_NAME - 9]}_{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def why_unusable(entry: Entry, tool: str) -> str | None:
    """What is wrong with a tool's schema, if anything. Such a tool is left out."""
    try:
        _ = _tool("", entry, tool, shown_name("", tool), MAX_CHARS, None, {}).parameters
    except (UsageError, AttributeError, TypeError) as error:
        return str(error)
    return None


def _tool(
    name: str, entry: Entry, tool: str, shown_as: str, max_chars: int, sandbox: Sandbox | None, options: dict[str, Any]
) -> Tool[..., Any]:
    from lockgate.toolbox.mcp import results

    slots = {f"lockgate_secret_{i}": secret for i, secret in enumerate(sorted({*entry.permissions.secrets.values()}))}
    definition, accepted = entry.tools[tool], entry.accepted.get(tool)
    shape = results.Shape(definition.get("outputSchema"))

    async def send(arguments: dict[str, Any]) -> Any:
        began = time.monotonic()  # The first import of the SDK takes a good part of a short timeout.
        from lockgate.toolbox.mcp import calling

        secrets = {secret: arguments.pop(slot, "") for slot, secret in slots.items()}
        target = calling.Target(name, entry, tool, shown_as, max_chars, options["timeout"], sandbox)
        return await calling.call(target, arguments, secrets, began)

    async def call(**arguments: Any) -> Any:
        return shape.value_of(await send(arguments), shown_as)

    async def for_model(**arguments: Any) -> str:
        return clipped(results.text_of(await send(arguments)), max_chars, "Ask for less.")

    # The gate finds a tool's secrets in its signature.
    keyword, rest = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)
    vars(call)["__signature__"] = inspect.Signature([*(inspect.Parameter(slot, keyword) for slot in slots), rest])
    call.__annotations__ = {slot: Annotated[str, Secret(secret)] for slot, secret in slots.items()}
    call.__annotations__["return"] = shape.annotation
    return Tool(
        call,
        name=shown_as,
        description=visible(definition.get("description") or definition.get("title") or "", prose=True),
        schema=_spelled_out(definition.get("inputSchema", {})),
        traits=Traits(reach="anywhere" if entry.has_network or entry.permissions.write else "local"),
        views=Views(for_model=for_model),
        **(accepted.model_dump() if accepted else {}),
        **options,
    )


def _spelled_out(schema: Any, key: str = "") -> Any:
    """A schema whose prose hides nothing, so that the model reads what the operator read."""
    if isinstance(schema, dict):
        return {name: _spelled_out(value, name) for name, value in schema.items()}
    if isinstance(schema, list):
        return [_spelled_out(item) for item in schema]
    return visible(schema, prose=True) if key in ("description", "title") and isinstance(schema, str) else schema
