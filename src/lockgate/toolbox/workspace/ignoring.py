"""What a workspace leaves out: its own `ignored` patterns, and what the real folder's `.gitignore` files list."""

from __future__ import annotations

import fnmatch
import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

from lockgate.toolbox.files.paths import Parts, Patterns, fits
from lockgate.toolbox.files.tree import Tree

_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z", "space": " \t"}


class Ignoring:
    """Decides for one pass over a folder. `real` has the `.gitignore` files, or is None if they do not count.

    The copy's own are never read, as a model writes them. As in git, a path that is `tracked` already stays so.
    """

    def __init__(self, patterns: Patterns, real: Tree | None, tracked: Container[Parts]) -> None:
        self.patterns, self._real, self._tracked = patterns, real, tracked
        self._files: dict[Parts, _File] = {}
        self._folders: dict[Parts, bool] = {(): False}

    def skips(self, parts: Parts, is_folder: bool) -> bool:
        """Whether a path is left out, in a walk that has not entered what is."""
        return self.patterns.match(parts) or self.by_git(parts, is_folder)

    def by_git(self, parts: Parts, is_folder: bool) -> bool:
        """Whether it is left out for a `.gitignore`. An exception among the patterns overrules that."""
        return self._real is not None and parts not in self._tracked and self._is_listed(parts, is_folder)

    def _is_listed(self, parts: Parts, is_folder: bool) -> bool:
        if self.patterns.verdict(parts) is False:
            return False
        if (above := parts[:-1]) not in self._folders:
            self._folders[above] = self._is_listed(above, True)
        if self._folders[above]:
            return True
        names = tuple(unicodedata.normalize("NFC", name) for name in parts)
        verdicts = (self._file(parts[:at]).verdict(names[at:], is_folder) for at in reversed(range(len(parts))))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _file(self, folder: Parts) -> _File:
        assert self._real is not None
        if folder not in self._files:
            path = (*folder, ".gitignore")
            node = None if self._real.is_hidden(path) else self._real.node(path)
            self._files[folder] = _File(node.data if node and node.kind == "file" else b"")
        return self._files[folder]


class _Rule(NamedTuple):
    ignores: bool
    only_folders: bool
    steps: list[re.Pattern[str] | None]


class _File:
    """One `.gitignore`. Unlike `Patterns`, it minds case, and a slash anywhere but at the end anchors a line."""

    def __init__(self, data: bytes) -> None:
        lines = unicodedata.normalize("NFC", data.decode("utf-8-sig", "surrogateescape")).split("\n")
        self._rules = [rule for line in reversed(lines) if (rule := _rule(line.removesuffix("\r")))]
        self._any_name = re.compile("|".join(last.pattern for rule in self._rules if (last := rule.steps[-1])))

    def verdict(self, names: Parts, is_folder: bool) -> bool | None:
        if not self._any_name.match(names[-1]):
            return None
        rules = (rule for rule in self._rules if is_folder or not rule.only_folders)
        return next((rule.ignores for rule in rules if fits(rule.steps, names)), None)


def _rule(line: str) -> _Rule | None:
    bare = line.rstrip(" ")
    glob = (line[: len(bare) + 1] if bare.endswith("\\") else bare).removeprefix("!")
    if line.startswith("#") or not (names := [name for name in glob.split("/") if name]):
        return None
    names = names if "/" in glob.rstrip("/") else ["**", *names]
    names = [*names, "*"] if names[-1] == "**" else names
    return _Rule(not line.startswith("!"), glob.endswith("/"), [None if one == "**" else _step(one) for one in names])


def _step(name: str) -> re.Pattern[str]:
    """Git's escapes and classes, as `fnmatch` spells them."""

    def respelt(found: re.Match[str]) -> str:
        if escaped := found[1]:
            return f"[{escaped}]" if escaped in "*?[" else escaped
        return _CLASSES.get(found[2], found[0]) if found[2] else "[!"

    return re.compile(fnmatch.translate(re.sub(r"\\(.)|\[:([a-z]+):\]|\[\^", respelt, name)))
