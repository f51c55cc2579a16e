"""Shows an extension to the operator who must judge it: whole, and with nothing hidden."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterator
from typing import Any

from lockgate.cli.screen import Channel, count
from lockgate.core.lock import LockError
from lockgate.core.text import show_name, show_value, visible
from lockgate.toolbox.mcp import diffs, entries, permissions
from lockgate.toolbox.mcp.entries import Disabled, Entry
from lockgate.toolbox.mcp.tools import shown_name, why_unusable

_KINDS = {"pypi": "PyPI", "npm": "npm", "local": "local", "http": "streamable HTTP"}


def summary(name: str) -> dict[str, Any]:
    """An extension's row in the list."""
    try:
        entry = entries.load(name)
    except LockError:
        return {"name": name, "kind": None, "source": None, "status": "damaged"}
    tools = {"tools": len(entry.tools), "undeclared": len(entry.tools.keys() - entry.accepted.keys())}
    status = _status(diffs.why_disabled(entry))
    return {"name": name, "kind": entry.source.kind, "source": entry.source.where, **tools, "status": status}


def facts(name: str, entry: Entry) -> dict[str, Any]:
    """An extension as plain data."""
    disabled = diffs.why_disabled(entry)
    state = {"status": _status(disabled), "diff": disabled.diff if disabled else ""}
    return {"name": name, **state, **entry.model_dump(mode="json", exclude={"disabled"})}


def show_server(out: Channel, name: str, entry: Entry) -> None:
    """What would run, and all that it may reach."""
    out.line((f"Extension {name}", "bold"))
    _verbatim(out, "\n".join(_declaration(entry)))
    if code := entry.code:
        out.line(f"  {'code':<9}{count(code.files, 'file')}, sha256 {code.sha256}")
        if code.packages:
            out.line(f"  {'packages':<9}", ", ".join(f"{name} {p.version}" for name, p in code.packages.items()))
        if entry.source.kind == "local":
            out.line(f"  {'unpinned':<9}the system's programs, and the packages of Lockgate's own Python")


def show_changes(out: Channel, earlier: Entry | None, entry: Entry) -> bool:
    """How the code and permissions differ from those approved. Gives whether anything about them is new."""
    if earlier is None:
        return True
    declared = [line for line in difflib.ndiff([*_declaration(earlier)], [*_declaration(entry)]) if line[0] in "+-"]
    code = diffs.of_installs(earlier.code, entry.code) if earlier.code and entry.code else ""
    for heading, text in (("Changes to what it runs and reaches", "\n".join(declared)), ("Changes to its code", code)):
        if text:
            _section(out, heading, text)
    return bool(declared or code)


def show_stray_paths(out: Channel, entry: Entry) -> None:
    """Warn of each word that names a declared path here, and will not in the sandbox."""
    for word, path in permissions.stray_paths(entry.source, entry.permissions).items():
        advice = f"The server starts in a folder of its own, and will not find {word}. If that is a path, write {path}."
        out.line(("warning: ", "yellow"), advice)


def show_tools(out: Channel, name: str, entry: Entry, earlier: Entry | None = None) -> None:
    """Every definition in full, and then how they differ from those that were approved `earlier`."""
    for tool, definition in entry.tools.items():
        out.line()
        out.line((f"Tool {show_name(tool)}", "bold"), f", which the model calls {shown_name(name, tool)}")
        fields = [f"{show_name(key)}: {show_value(value)}" for key, value in definition.items() if key != "name"]
        _verbatim(out, "\n".join([f"effect: {_effect(entry, tool)}", *fields]))
    text = "".join(_strings(entry.tools))
    out.line()
    out.line(f"{count(len(entry.tools), 'tool')}, sha256 {entry.tools_sha256}")
    if visible(text, prose=True) != text:
        out.line(("warning: ", "yellow"), "The definitions hold invisible characters, shown above as \\u escapes.")
    if earlier is None:
        return
    if diff := diffs.of_tools(earlier.tools, entry.tools):
        _section(out, "Changes to its tools", diff)
    elif earlier.disabled and earlier.disabled.diff:
        _section(out, "Its tools are as approved now, but it was disabled when it listed these", earlier.disabled.diff)
    else:
        out.line("Its tools are as they were approved.")
    if dropped := sorted((earlier.accepted.keys() - entry.accepted.keys()) & entry.tools.keys()):
        out.line(f"These will be undeclared again: {', '.join(map(show_name, dropped))}.")


def show_status(out: Channel, name: str, entry: Entry) -> None:
    """Who approved it and, if it is disabled, why."""
    out.line(f"Approved by {entry.approved_by} at {entry.approved_at}.")
    if disabled := diffs.why_disabled(entry):
        _section(out, f"It is {_status(disabled)}", disabled.diff or "The change has been taken back.")
        out.line(f"Review it with `lockgate extensions approve {name}`.")


def show_next_steps(out: Channel, name: str, entry: Entry) -> None:
    """How to declare the tools, and how to use them."""
    if undeclared := [tool for tool in entry.tools if tool not in entry.accepted]:
        out.line("An undeclared tool asks at every call. Once you know what one does, declare it:")
        example = undeclared[0] if show_name(undeclared[0]) == undeclared[0] else "TOOL"
        out.line(f"  lockgate extensions accept {name} {example}=EFFECT")
    out.line(f'In Python: Agent(model, tools=[*extension("{name}")])')


def _status(disabled: Disabled | None) -> str:
    return f"disabled: its {disabled.what} changed" if disabled else "enabled"


def _declaration(entry: Entry) -> Iterator[str]:
    source, allowed = entry.source, entry.permissions
    carrier = "variable" if entry.code else "header"
    lists = {
        "reads": allowed.read,
        "writes": allowed.write,
        "hosts": [*allowed.hosts, *(f"{host} (internal)" for host in allowed.internal_hosts)],
        "secrets": [f"{secret}, in the {carrier} {key}" for key, secret in allowed.secrets.items()],
        "env" if entry.code else "headers": [f"{key}={value}" for key, value in allowed.values.items()],
    }
    rows = [("source", f"{source.where} ({_KINDS[source.kind]})")]
    if entry.code:
        rows += [("command", shlex.join(entry.code.command)), ("memory", f"{allowed.memory_mb:,} MB")]
    for label, values in lists.items():
        rows += [(label, value) for value in values or (["none"] if entry.code or label == "secrets" else [])]
    return (f"{label:<9}{value}".replace("\n", "\\n") for label, value in rows)


def _effect(entry: Entry, tool: str) -> str:
    if fault := why_unusable(entry, tool):
        return f"none, as it is left out. {show_value(fault)}"
    if how := entry.accepted.get(tool):
        return how.effect + "".join(f", to {show_name(name)}" for name in how.to) + ("" if how.private else ", public")
    return "undeclared" + (f" (the server suggests {claim})" if (claim := entry.suggested_effect(tool)) else "")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(part)
    elif isinstance(value, str):
        yield value.replace("\r\n", "\n")


def _section(out: Channel, heading: str, text: str) -> None:
    out.line()
    out.line((f"{heading}:", "bold"))
    _verbatim(out, text)


def _verbatim(out: Channel, text: str) -> None:
    """Not redacted, since a server could dress its words as a key to keep them from the operator."""
    for line in visible(text).split("\n"):
        out.write(f"  {line}\n")
