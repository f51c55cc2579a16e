"""Writes the manual's reference pages from docstrings, help texts and the OpenAPI document."""

import inspect
import re
import textwrap
from itertools import groupby

import click
from release import surface

from lockgate.server.access.rules import RULES

_MADE = "<!-- Written by tests/release/reference.py. Change the source, and see contributing.md. -->"
_API = f"""# Python reference

{_MADE}

These modules' names are the public API, and [stay as they are](contributing.md#two-promises). Any other module or
member may change. The package is typed, so your editor has the annotations. A method's async twin, such as `arun` for
`run`, takes the same arguments.
"""
_COMMANDS = f"""# Command reference

{_MADE}

[The command line](cli.md) explains targets, exit codes and JSON. Every command takes `--help`.
"""
_ROUTES = f"""# Route reference

{_MADE}

A server gives each route's schemas at `GET /openapi.json`. [Access](access.md) says who has each permission.
"""
_TOLD_ELSEWHERE = {
    "lockgate.compat.langgraph": (
        "These have LangGraph's meanings, with [a few differences](langgraph.md). "
        "The importer after them is Lockgate's own."
    ),
    "lockgate.flows.components": "A class for each of the [components](components.md), as an exported flow uses them.",
}


def pages():
    """Each page's text, by its file's name."""
    return {"api.md": _api(), "commands.md": _commands(), "routes.md": _routes()}


def _api():
    links = " · ".join(f"[`{module}`](#{module.replace('.', '')})" for module in surface.MODULES)
    parts = [_API, links + "\n"]
    for module in surface.MODULES:
        names = surface.names_in(module)
        own = [name for name in names if surface.home_of(name) == module]
        parts.append(f"## {module}\n")
        if module in _TOLD_ELSEWHERE:
            ours = [name for name in own if getattr(name.value, "__module__", "").endswith(".importer")]
            parts.append(f"{_TOLD_ELSEWHERE[module]}\n\n{_listed(name for name in names if name not in ours)}\n")
            parts += [_entry(name, set()) for name in ours]
            continue
        errors = [name for name in own if inspect.isclass(name.value) and issubclass(name.value, BaseException)]
        constants = [name for name in own if not inspect.isclass(name.value) and name.parameters is None]
        described = {name.value for name in own if inspect.isclass(name.value)}
        parts += [_entry(name, described) for name in own if name not in errors and name not in constants]
        for title, group in (("Constants and types", constants), ("Errors", errors)):
            if group:
                rows = [(f"`{name.name}`", _summary(name.doc)) for name in group]
                parts += [f"### {title} of {module}\n", _table(("name", "meaning"), rows)]
        if others := [name for name in names if name not in own]:
            parts.append(f"It also has {_listed(others)}.\n")
    return "\n".join(parts)


def _entry(name, described):
    parts = [f"### {name.name}\n"]
    if name.parameters:
        call = textwrap.fill(_call(name), 110, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
        parts.append(f"```text\n{call}\n```\n")
    parts.append(_prose(name.doc) + "\n")
    taken = {parameter.partition("=")[0] for parameter in name.parameters or ()}
    names = {member.name for member in name.members}
    bases = [base for base in getattr(name.value, "__mro__", ())[1:] if base in described]
    inherited = {each for base in bases for each in base.__mro__}
    rows = [
        (f"`{_call(member)}`", _summary(member.doc))
        for member in name.members
        if member.value not in inherited
        and (member.doc or member.name not in taken)
        and not (member.name[0] == "a" and member.name[1:] in names and member.parameters is not None)
    ]
    if bases:
        parts.append(f"It has the members of `{bases[0].__name__}`.\n")
    return "\n".join([*parts, _table(("member", "meaning"), rows)] if rows else parts)


def _call(name):
    return name.name if name.parameters is None else f"{name.name}({', '.join(name.parameters)})"


def _listed(names):
    return textwrap.fill(", ".join(f"`{name.name}`" for name in names), 120)


def _prose(doc):
    """A docstring as Markdown, in which the section of arguments becomes a list."""
    text, _, arguments = doc.partition("Args:\n")
    arguments, _, rest = arguments.partition("\n\n")
    items = re.sub(r"^(\*{0,2}\w[\w, ]*):", r"- `\1`:", textwrap.dedent(arguments), flags=re.MULTILINE)
    return "\n\n".join(filter(None, (text.strip(), items, rest)))


def _summary(doc):
    return " ".join(doc.partition("\n\n")[0].split())


def _table(heading, rows):
    lines = [heading, ["---"] * len(heading), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _commands():
    parts, commands = [_COMMANDS], dict(surface.commands())
    options = {path: _options(command) for path, command in commands.items()}
    everywhere = [option for own in options.values() for option in own.items()]
    common = {flag: meaning for flag, meaning in everywhere if everywhere.count((flag, meaning)) >= 8}
    parts.append(_table(("common option", "meaning"), common.items()))
    for path, command in commands.items():
        usage = " ".join([path, *command.collect_usage_pieces(click.Context(command))[1:]])
        shared = [flag for flag, meaning in options[path].items() if common.get(flag) == meaning]
        also = f" Common options: {', '.join(re.sub(r' [^`]*', '', flag) for flag in shared)}." if shared else ""
        help = " ".join(inspect.cleandoc(command.help).replace("\b", "").split())
        parts.append(f"## {path}\n\n" + textwrap.fill(f"`{usage}`: {help}{also}", 120, break_on_hyphens=False) + "\n")
        if own := [(flag, meaning) for flag, meaning in options[path].items() if flag not in shared]:
            parts.append(_table(("option", "meaning"), own))
    return "\n".join(parts)


def _options(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    records = filter(None, (option.get_help_record(click.Context(command)) for option in options))
    return {f"`{flags}`": " ".join(meaning.split()) for flags, meaning in records}


def _routes():
    def area(route):
        return route.split("/")[1].partition(".")[0] or "studio"

    parts = [_ROUTES]
    for name, routes in groupby(sorted(surface.routes(), key=lambda route: (area(route), route.split()[::-1])), area):
        rows = [(f"`{r}`", RULES[r], _summary(surface.routes()[r].get("description", ""))) for r in routes]
        parts += [f"## /{name}\n", _table(("route", "needs", "does"), rows)]
    return "\n".join(parts)
