"""Paths as a model writes them, and the patterns that keep some of them from it."""

from __future__ import annotations

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

from lockgate.core.errors import ToolError, UsageError
from lockgate.core.text import show_value, visible

Parts: TypeAlias = tuple[str, ...]
"""A path below a root, as its names. None of them is `.` or `..`, and the root itself is `()`."""

MAX_DEPTH = 64

_MAX_CHOICES = 100
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

HIDDEN = (
    *(".env", ".env.*", "*.env", ".envrc", "!.env.example", "!.env.sample", "!.env.template"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".ssh", ".gnupg", ".password-store", "Library/Keychains"),
    *(".aws", ".azure", ".kube", ".docker/config.json", ".config/gcloud", ".config/gh", ".vault-token"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".git/config"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "credentials.json", "client_secret*.json", ".*_history"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
)
"""Files that commonly hold secrets. The tools neither list, read nor write them."""

PROTECTED = (
    *(".git", ".hg", ".svn", ".jj", ".gitconfig", ".gitmodules", ".config/git"),
    *(".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml"),
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", "Jenkinsfile"),
    *(".vscode", ".idea", ".devcontainer", "*.code-workspace", ".mcp.json", ".claude", ".cursor"),
    *(".profile", ".bashrc", ".bash_*", ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".config/fish", ".vimrc"),
    *(".config/autostart", ".config/systemd", "Library/LaunchAgents", ".local/bin"),
    *("sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc", "site-packages", ".venv", "node_modules"),
)
"""Files that other programs run without being told to. The tools read them, but do not change them."""


class Patterns:
    """Globs as in `.gitignore`: one matches at any depth unless it starts with `/`, and covers all below it.

    The last one to match decides, and one that starts with `!` makes an exception. Case is ignored.
    Braces give a choice, as in `*.{yml,yaml}`.
    """

    def __init__(self, globs: Iterable[str], what: str) -> None:
        listed = list(globs) if isinstance(globs, Iterable) and not isinstance(globs, str) else None
        if listed is None or not all(isinstance(glob, str) and glob.strip("!/") for glob in listed):
            raise UsageError(f"{what} must be a list of patterns, as in {what}=['*.log', 'build'], not {globs!r}.")
        self._rules = [
            (not glob.startswith("!"), _Glob(choice))
            for glob in reversed(listed)
            for choice in _choices(glob.removeprefix("!"), what)
        ]
        self._any_name = re.compile("|".join(glob.last for _, glob in self._rules))

    def cover(self, parts: Parts) -> bool:
        """Whether the path, or a folder above it, matches."""
        return any(self.match(parts[:depth]) for depth in range(1, len(parts) + 1))

    def match(self, parts: Parts) -> bool:
        """Whether the path itself matches."""
        return bool(self.verdict(parts))

    def verdict(self, parts: Parts) -> bool | None:
        """True if the path itself matches, False if it is an exception, and None if no pattern speaks of it."""
        if not self._rules or not self._any_name.match(folded(parts[-1])):
            return None
        names = tuple(map(folded, parts))
        return next((verdict for verdict, glob in self._rules if glob.matches(names)), None)


def _choices(glob: str, what: str) -> set[str]:
    """The globs that its braces stand for, and itself, since a name can have braces too."""
    choices = {glob}
    while any(map(_BRACES.search, choices)):
        choices = {choice for one in choices for choice in _expanded_once(one)}
        if len(choices) > _MAX_CHOICES:
            raise UsageError(f"The braces in {what} give over {_MAX_CHOICES} choices. Use fewer, or a wildcard.")
    return {glob, *(choice for choice in choices if choice.strip("/"))}


def _expanded_once(glob: str) -> list[str]:
    if (found := _BRACES.search(glob)) is None:
        return [glob]
    return [glob[: found.start()] + choice + glob[found.end() :] for choice in found[1].split(",")]


class _Glob:
    def __init__(self, glob: str) -> None:
        names = [name for name in glob.split("/") if name not in ("", ".")] or ["*"]
        names = [*names[:-1], "*"] if names[-1] == "**" else names
        names = names if glob.startswith("/") else ["**", *names]
        self._steps = [None if name == "**" else re.compile(fnmatch.translate(folded(name))) for name in names]
        self.last = fnmatch.translate(folded(names[-1]))

    def matches(self, names: Parts) -> bool:
        return fits(self._steps, names)


def fits(steps: Iterable[re.Pattern[str] | None], names: Parts) -> bool:
    """Whether each name matches its step. A step that is None takes any number of names. It never backtracks."""
    reached = {0}
    for step in steps:
        if step is None:
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(names) and step.match(names[at])}):
            return False
    return len(names) in reached


def folded(name: str) -> str:
    """One spelling for all those that some file system takes for the same name."""
    if not name.isascii():
        name = "".join(char for char in unicodedata.normalize("NFKC", name) if unicodedata.category(char) != "Cf")
    return name.casefold().rstrip(". ")


def parse(path: str, alias: str | None = None) -> Parts:
    """The names in a path. `alias` is an absolute path by which the model also knows the root."""
    if alias and f"{path}/".startswith(f"{alias}/"):
        path = f".{path.removeprefix(alias)}"
    parts = tuple(name for name in path.split("/") if name not in ("", "."))
    if path.startswith("/") or parts[:1] == ("~",) or ".." in parts:
        raise ToolError(
            f"{show_value(path[:200])} is not allowed. Give a path from the top of the folder, "
            "such as docs/notes.txt, with no '..' and no '/' at its start."
        )
    if len(parts) > MAX_DEPTH or not all(map(_is_name, parts)):
        raise ToolError(f"That cannot be a path. Use up to {MAX_DEPTH} names, each of up to 255 ordinary characters.")
    return parts


def _is_name(name: str) -> bool:
    try:
        return len(name) <= 255 and b"\0" not in os.fsencode(name)
    except UnicodeError:
        return False


def is_plain(name: str) -> bool:
    """Whether a name reads as what it is."""
    return visible(name, prose=True) == name == name.strip() and not re.search(r"[\n\t\\]", name)


def shown(parts: Parts) -> str:
    """A path on one line, in quotes if it could pass for anything else."""
    path = "/".join(parts) or "."
    return path if all(map(is_plain, parts)) and '"' not in path else show_value(path)
