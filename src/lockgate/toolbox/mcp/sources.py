"""Reads what an operator asks to add, and refuses whatever could stand for other code tomorrow."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from typing import Literal

from lockgate.core.errors import UsageError
from lockgate.core.redaction.known import redact
from lockgate.isolation.http import HttpError
from lockgate.isolation.http.client import checked_url
from lockgate.toolbox.mcp.entries import Source

_PYPI_NAME = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_NPM_NAME = r"(?:@[a-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*"
_PINNED = {
    "pypi": re.compile(
        rf"{_PYPI_NAME}(?:\[[\w,.-]+\])?==(?:\d+!)?\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.post\d+)?(?:\.dev\d+)?"
        r"(?:\+[a-z0-9.]+)?",
        re.ASCII,
    ),
    "npm": re.compile(rf"{_NPM_NAME}@\d+\.\d+\.\d+(?:-[0-9A-Za-z.-]+)?", re.ASCII),
}
_ARCHIVES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz")  # The installers read a name that ends so as a file's.
_INTERPRETER = re.compile(r"python[\d.]*|node(js)?|(ba|da|z)?sh|ruby|perl|php|java")
_DOWNLOADERS = ("uv", "pipx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "docker", "podman")
_MAIN_FILES = ("server.py", "main.py", "__main__.py", "server.js", "server.mjs", "index.js", "index.mjs")


def parse(words: Sequence[str], program: str | None = None) -> Source:
    """What `PACKAGE ARGS`, `FOLDER COMMAND`, `COMMAND` or `URL` means."""
    if any(redact(word) != word for word in words):
        raise UsageError("That holds a key or a password, which the lock would store in the clear. Use --secret.")
    if not words or not words[0]:
        raise UsageError("Give a pinned package, a folder, a command or a URL.")
    source = _parsed(words[0], tuple(words[1:]))
    for word in source.command if source.kind == "local" else ():  # As in `/usr/bin/env npx`.
        if os.path.basename(word) in ("npx", "uvx"):
            _refuse_downloader(os.path.basename(word))
    if program is not None and source.kind not in _PINNED:
        raise UsageError("--program chooses among a package's programs. For anything else, leave it out.")
    return source.model_copy(update={"program": program}) if program else source


def package_name(source: Source) -> str:
    """The name of a pinned package, as its installer reports it."""
    if source.kind == "npm":
        return source.where.rpartition("@")[0]
    return canonical(re.split(r"[\[=]", source.where)[0])


def canonical(name: str) -> str:
    """The one spelling of a Python package's name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _parsed(first: str, rest: tuple[str, ...]) -> Source:
    tool = os.path.basename(first)
    if re.match(r"https?://", first, re.IGNORECASE):
        return _url(first, rest)
    for kind in ("pypi", "npm"):
        if _PINNED[kind].fullmatch(first):
            return _package(kind, first, rest)
    # A bare word is never taken for a folder, so the working directory cannot stand in for a package.
    is_path = first.startswith((".", "~", "/")) or ("/" in first and os.path.exists(first))
    if is_path and os.path.isdir(path := os.path.realpath(os.path.expanduser(first))):
        return _folder(path, rest)
    if tool in ("npx", "uvx"):
        return _through_runner(tool, rest)
    _refuse_downloader(tool)
    if _INTERPRETER.fullmatch(tool):
        return _script(first, rest)
    if is_path:
        return _program(os.path.expanduser(first), rest)
    if found := shutil.which(first):
        raise UsageError(
            f"{first} could be a package or a program. Pin the package, as in {first}==1.2.3 or {first}@1.2.3, "
            f"or give the program's path, {found}."
        )
    if " " in first.strip() and re.match(r"(npx|uvx|python[\d.]*|node) ", first):
        raise UsageError(f"Give the command's words one by one, after --, as in: -- {first}")
    raise _unpinned(first, "pypi", "npm")


def _url(url: str, rest: tuple[str, ...]) -> Source:
    if rest:
        raise UsageError(f"A URL takes no arguments. Remove {rest[0]!r} and what follows.")
    try:
        return Source(kind="http", where=str(checked_url(url)))
    except HttpError as error:
        raise UsageError(str(error)) from None


def _package(kind: Literal["pypi", "npm"], spec: str, args: Sequence[str], program: str | None = None) -> Source:
    if not _PINNED[kind].fullmatch(spec) or spec.lower().endswith(_ARCHIVES):
        raise _unpinned(spec, kind)
    return Source(kind=kind, where=spec, program=program, command=tuple(args))


def _unpinned(spec: str, *kinds: str) -> UsageError:
    found = re.match(_NPM_NAME, spec, re.ASCII)
    name = found[0] if found and ":" not in spec else "NAME"
    forms = {"pypi": f"{name}==1.2.3 for PyPI", "npm": f"{name}@1.2.3 for npm"}
    ways = " or ".join(forms[kind] for kind in (("npm",) if name.startswith("@") else kinds))
    return UsageError(
        f"{spec} is not pinned to one version, so its code could change unseen. Give the exact version, as in {ways}. "
        "A local path starts with ./ or /."
    )


def _through_runner(runner: str, words: tuple[str, ...]) -> Source:
    """The package that `npx` or `uvx` would download. Neither is run."""
    rest, spec = list(words), None
    while rest and rest[0].startswith("-"):
        flag, _, value = rest.pop(0).partition("=")
        if flag in ("--from", "--package", "-p") and spec is None and (value or rest):
            spec = value or rest.pop(0)
        elif flag not in ("-y", "--yes", "-q", "--quiet"):
            raise UsageError(f"Lockgate installs the package itself, and cannot follow {runner}'s {flag}. Remove it.")
    if not rest:
        raise UsageError(f"{runner} is given nothing to run. Name a package with its exact version.")
    spec, program = (rest[0], None) if spec is None else (spec, rest[0])
    if runner == "npx":
        return _package("npm", spec, rest[1:], program)
    return _package("pypi", re.sub(r"@(?=\d)", "==", spec), rest[1:], program)


def _refuse_downloader(tool: str) -> None:
    if tool in (*_DOWNLOADERS, "npx", "uvx"):
        raise UsageError(
            f"{tool} picks its code when it runs, so that code cannot be pinned. Give the package itself, as "
            "NAME==1.2.3 or NAME@1.2.3, or a folder and a command such as `python server.py`."
        )


def _folder(path: str, command: tuple[str, ...]) -> Source:
    if not command:
        main = next((name for name in _MAIN_FILES if os.path.isfile(os.path.join(path, name))), None)
        if main is None:
            raise UsageError(
                f"{path} has none of {', '.join(_MAIN_FILES)}. Give its command too, as in: -- python app.py"
            )
        command = (_interpreter_for(main) or "", main)
    _refuse_downloader(os.path.basename(command[0]))
    return Source(kind="local", where=path, command=command)


def _script(interpreter: str, args: tuple[str, ...]) -> Source:
    for index, arg in enumerate(args):
        if arg in ("-m", "-c", "-e"):
            break
        if os.path.isfile(arg):
            path = os.path.realpath(arg)
            program = os.path.abspath(interpreter) if "/" in interpreter else interpreter
            return Source(kind="local", where=path, command=(program, *args[:index], path, *args[index + 1 :]))
    raise UsageError(
        f"That command gives {interpreter} no file that exists, so there is no code to pin. Give its script, or put "
        "its folder before the command, or add its package with an exact version."
    )


def _program(given: str, args: tuple[str, ...]) -> Source:
    if not os.path.isfile(path := os.path.realpath(given)):
        raise UsageError(f"There is no file or folder {given}. Check the path.")
    interpreter = _interpreter_for(path)
    if interpreter is None and not os.access(path, os.X_OK):
        raise UsageError(f"{given} is not executable. Make it so, or put its interpreter before it.")
    return Source(kind="local", where=path, command=(*([interpreter] if interpreter else ()), path, *args))


def _interpreter_for(file: str) -> str | None:
    return {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node"}.get(os.path.splitext(file)[1])
