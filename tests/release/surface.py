"""Finds all that Lockgate offers to programs: Python names, commands and routes."""

import ast
import dataclasses
import enum
import inspect
import re
import sys
import textwrap
from functools import cache, cached_property
from importlib import import_module
from typing import NamedTuple

import click
from pydantic import BaseModel

from lockgate.cli.program import lockgate as program
from lockgate.server.app import described

_PACKAGES = """testing journal models memory toolbox evals flows flows.components flows.program flows.assistant client
server unsafe compat.langflow compat.langchain compat.langgraph"""
MODULES = ["lockgate", *(f"lockgate.{name}" for name in _PACKAGES.split())]
PRIVATE = ":meta private:"
_CALLED = (staticmethod, classmethod)


class Name(NamedTuple):
    """`parameters` is None for what cannot be called."""

    name: str
    value: object
    doc: str
    parameters: list | None = None
    members: tuple = ()


@cache
def names_in(module):
    module = import_module(module)
    return [_name(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)]


def commands(command=program, path="lockgate"):
    """Each command that does something, by its words."""
    if not isinstance(command, click.Group) or command.invoke_without_command:
        yield path, command
    for name in sorted(getattr(command, "commands", ())):
        yield from commands(command.commands[name], f"{path} {name}")


@cache
def routes():
    """Each operation of the OpenAPI document, by its method and path."""
    paths = described()["paths"]
    return {f"{method.upper()} {path}": operation for path in paths for method, operation in paths[path].items()}


def surface():
    """Everything by name, each with what it takes. An item with `=` may be left out."""
    found = {}
    for module in MODULES:
        for name in names_in(module):
            found[f"{module}.{name.name}"] = name.parameters or []
            if home_of(name) == module:
                found |= {f"{module}.{name.name}.{member.name}": member.parameters or [] for member in name.members}
    for path, command in commands():
        arguments = [_argument(each) for each in command.params if isinstance(each, click.Argument)]
        options = [flag for each in command.params if isinstance(each, click.Option) for flag in _flags(each)]
        found[path] = [*arguments, "*", *options]
    for route, operation in sorted(routes().items()):
        found[route] = ["*", *takes(operation)]
        if fields := gives(operation):
            found[f"{route} gives"] = ["*", *(f"{field}=" for field in fields)]
    return found


def home_of(name):
    """The first public module that offers a name."""
    modules = map(import_module, MODULES)
    return next(m.__name__ for m in modules if name.name in m.__all__ and getattr(m, name.name) is name.value)


def takes(operation):
    """A route's query, header and body fields."""
    outside = [(each["name"], each["required"]) for each in operation.get("parameters", ()) if each["in"] != "path"]
    fields = [*outside, *_fields(operation.get("requestBody", {}))]
    return [name if is_required else f"{name}=" for name, is_required in fields]


def gives(operation):
    answers = [answer for status, answer in operation["responses"].items() if status.startswith("2")]
    return list(dict.fromkeys(name for answer in answers for name, _ in _fields(answer)))


def _fields(body):
    return [field for content in body.get("content", {}).values() for field in _properties(content.get("schema", {}))]


def _properties(schema, is_certain=True):
    if "$ref" in schema:
        return _properties(_schemas()[schema["$ref"].rpartition("/")[2]], is_certain)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return list(dict.fromkeys(field for choice in choices for field in _properties(choice, is_certain=False)))
    own = [(name, is_certain and name in schema.get("required", ())) for name in schema.get("properties", ())]
    return own or (_properties(schema["items"], is_certain) if "items" in schema else [])


@cache
def _schemas():
    return described()["components"]["schemas"]


def _argument(argument):
    """An argument's name is no part of what is typed."""
    return f"{'*' if argument.nargs == -1 else ''}{argument.name}{'' if argument.required else '='}"


def _flags(option):
    default = option.default if isinstance(option.default, str | int | float) else ""
    flags = [flag if option.required else f"{flag}={default}" for flag in (*option.opts, *option.secondary_opts)]
    return flags + [f"{option.opts[-1]} {choice}=" for choice in getattr(option.type, "choices", ())]


def _name(name, value):
    if inspect.isclass(value) and _is_ours(value):
        return Name(name, value, _doc(value), _constructor(value), tuple(_members(value)))
    if inspect.isfunction(value):
        return Name(name, value, _doc(value), _parameters(value))
    return Name(name, value, _constant_doc(name, value))


def _is_ours(value):
    return value.__module__.partition(".")[0] == "lockgate"


def _doc(value):
    doc = inspect.cleandoc(value.__doc__ or "")
    return "" if doc.startswith(f"{getattr(value, '__name__', '')}(") else doc  # A dataclass makes one up.


def _constant_doc(name, value):
    """What is said under the assignment of a constant or an alias, in the module that makes it."""
    modules = [module for key, module in list(sys.modules.items()) if key.startswith("lockgate.")]
    docs = (_assigned(module).get(name) for module in modules if vars(module).get(name, modules) is value)
    return next(filter(None, docs), "")


@cache
def _assigned(holder):
    """The names that a class's or a module's body assigns, each with the string that follows."""
    try:
        body = ast.parse(textwrap.dedent(inspect.getsource(holder))).body
    except (OSError, TypeError):  # It was made at run time.
        return {}
    body, found = body[0].body if inspect.isclass(holder) else body, {}
    for statement, after in zip(body, [*body[1:], None], strict=False):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "target", None)
        if isinstance(target, ast.Name):
            is_doc = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            found[target.id] = inspect.cleandoc(after.value.value) if is_doc else ""
    return found


def _members(kind):
    bases = [base for base in (*kind.__mro__, *getattr(kind, "__orig_bases__", ())) if inspect.isclass(base)]
    found, hidden = {}, set()
    for base in filter(_is_ours, reversed(bases)):
        own = {name: Name(name, base, doc) for name, doc in _assigned(base).items()}
        for name, value in vars(base).items():
            if name[0] == "_":
                continue
            if isinstance(value, property | cached_property):
                own[name] = Name(name, base, _doc(value))
            elif inspect.isfunction(value) or isinstance(value, _CALLED):
                parameters = _parameters(getattr(value, "__func__", value))
                own[name] = Name(name, base, _doc(value), parameters[not isinstance(value, staticmethod) :])
        hidden |= {name for name, member in own.items() if PRIVATE in member.doc}
        found |= {name: member if member.doc or name not in found else found[name] for name, member in own.items()}
    of_pydantic = set(dir(BaseModel)) if issubclass(kind, BaseModel) else set()
    return [member for name, member in found.items() if name[0] != "_" and name not in hidden | of_pydantic]


def _constructor(kind):
    if PRIVATE in _doc(kind.__init__):
        return None
    if issubclass(kind, BaseModel):
        first = _parameters(kind.__init__)[1:-1] if _is_ours(kind.__init__) else []
        fields = [n if f.is_required() else f"{n}={_shown(f.default)}" for n, f in kind.model_fields.items()]
        return [*first, "*", *fields] if fields else first
    made_by = kind.__new__ if issubclass(kind, tuple) else kind.__init__
    is_written = inspect.isfunction(made_by) and (_is_ours(made_by) or issubclass(kind, tuple))
    if issubclass(kind, enum.Enum) or not (is_written or dataclasses.is_dataclass(kind)):
        return None
    hidden = {
        name for base in kind.__mro__ if _is_ours(base) for name, doc in _assigned(base).items() if PRIVATE in doc
    }
    parameters = _parameters(made_by)[1:]
    if hidden.intersection(parameters):  # It needs something that only Lockgate has.
        return None
    return [each for each in parameters if each.partition("=")[0] not in hidden]


def _parameters(function):
    """Parameters as they are written, without annotations. Those in an `Unpack` are spelled out."""
    signature, written = inspect.signature(function), []
    for parameter in signature.parameters.values():
        unpacked = re.fullmatch(r"(?:typing\.)?Unpack\[(?:[\w.]+\.)?(\w+)\]", str(parameter.annotation))
        if (unpacked or parameter.kind is parameter.KEYWORD_ONLY) and not any(each[0] == "*" for each in written):
            written.append("*")
        if unpacked:
            options = inspect.unwrap(function).__globals__[unpacked[1]]
            written += [f"{key}=..." for key in options.__annotations__]
        elif parameter.name[0] != "_" or parameter.name == "_cls":
            default = "" if parameter.default is parameter.empty else f"={_shown(parameter.default)}"
            stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
            written.append(f"{stars}{parameter.name}{default}")
    return written[:-1] if written[-1:] == ["*"] else written


def _shown(default):
    """A default that is a short literal. Any other reads differently from one Python or run to the next."""
    try:
        is_literal = ast.literal_eval(repr(default)) == default and not isinstance(default, set | frozenset)
    except (ValueError, SyntaxError):
        return "..."
    return repr(default) if is_literal and len(repr(default)) <= 60 else "..."
