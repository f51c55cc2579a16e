"""Says how an extension's code or tool definitions differ from those that were approved."""

from __future__ import annotations

import difflib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from lockgate.core.text import show_name, show_value, visible
from lockgate.toolbox.mcp import manifests
from lockgate.toolbox.mcp.entries import Code, Definitions, Disabled, Entry, Source, digest

_MAX_FILE, _MAX_SHOWN, _STRAY_BYTES = 1_000_000, 200, 100
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class _Unshown(Exception):
    """Says why a file's lines cannot be shown."""


def why_disabled(entry: Entry) -> Disabled | None:
    """What has changed, as far as can be told without starting the server."""
    if entry.disabled and entry.disabled.what != "code":
        return entry.disabled
    diff = of_code(entry.source, entry.code) if entry.code else ""
    return Disabled(what="code", diff=diff) if diff or entry.disabled else None


def of_tools(old: Definitions, new: Definitions) -> str:
    """A unified diff for each tool that was changed, added or removed."""

    def lines(tools: Definitions, name: str) -> list[str]:
        text = json.dumps(tools[name], indent=2, sort_keys=True, ensure_ascii=False) if name in tools else ""
        return text.split("\n") if text else []

    names = sorted({*old, *new})
    return "\n".join(line for name in names for line in _unified(show_name(name), lines(old, name), lines(new, name)))


def of_code(source: Source, code: Code) -> str:
    """How the installed files, or a local server's own, have changed. Empty if they have not."""
    places = [(code.path, False), *([(Path(source.where), True)] if source.kind == "local" else ())]
    for root, is_original in places:
        if digest(found := manifests.scan(root, is_original=is_original)) != code.sha256:
            return _of_files(code, found, root if is_original else None)
    return ""


def of_installs(old: Code, new: Code) -> str:
    """How one installation differs from another: by package, or if those are the same, by file."""
    if old.packages != new.packages:
        before, after = ([f"{name} {p.version} {p.hash}" for name, p in c.packages.items()] for c in (old, new))
        return "\n".join(_unified("packages", before, after, context=0))
    return "" if old.sha256 == new.sha256 else _of_files(old, manifests.scan(new.path), new.path)


def _of_files(code: Code, found: manifests.Manifest, root: Path | None) -> str:
    """`root` is where the files that were `found` are, if the approved ones are still there to compare with."""
    if (approved := manifests.approved(code)) is None:
        return "The approved files are gone, so there is nothing to compare with."
    if "" in found:
        return "Its files are gone, cannot be read, or are too many."
    changed = [name for name in sorted({*approved, *found}) if approved.get(name) != found.get(name)]
    # Python's caches differ from one installation to the next. Every other file is named, however many there are.
    caches = [name for name in changed if "__pycache__/" in name and name.endswith(".pyc")]
    lines = [f"{_how(name, approved, found)}: {show_value(name)}" for name in caches[:_MAX_SHOWN]]
    if len(caches) > _MAX_SHOWN:
        lines.append(f"and {len(caches) - _MAX_SHOWN:,} more of Python's compiled files")
    # Edits come last, next to the question, where a flood of new files cannot push them off the screen.
    names = sorted({*changed} - {*caches}, key=lambda name: (_how(name, approved, found) == "changed", name))
    if root is None:
        return "\n".join([*lines, *(f"{_how(name, approved, found)}: {show_value(name)}" for name in names)])
    return "\n".join([*lines, *_by_line(names, approved, found, code.path, root)])


def _how(name: str, approved: manifests.Manifest, found: manifests.Manifest) -> str:
    return "added" if name not in approved else "removed" if name not in found else "changed"


def _by_line(
    names: list[str], approved: manifests.Manifest, found: manifests.Manifest, old: Path, new: Path
) -> Iterator[str]:
    """Each file, with its diff or with why it has none."""
    kept, unshown = manifests.scan(old), 0
    for index, name in enumerate(names):
        yield f"{(how := _how(name, approved, found))}: {show_value(name)}"
        try:
            if how != "changed" and index >= _MAX_SHOWN:
                raise _Unshown(f"more than {_MAX_SHOWN} files were added or removed")
            if kept.get(name) != approved.get(name):
                raise _Unshown("the approved copy has changed")
            before, after = _lines(old / name), _lines(new if new.is_file() else new / name)
        except _Unshown as why:
            unshown += 1
            yield f"  not shown, as {why}"
            continue
        yield from map(visible, _unified(show_value(name), before, after))
        if before == after:
            yield "  only its mode or its kind differs"
    if unshown:
        yield f"warning: The contents of {unshown:,} of these files are not shown. Check them before you approve."


def _lines(file: Path) -> list[str]:
    """A byte that is not UTF-8 is kept, as a lone surrogate. Raises `_Unshown`."""
    try:
        if file.is_symlink():
            return [f"link to {os.readlink(file)}"]
        if not file.is_file():
            return []
        if file.stat().st_size > _MAX_FILE:
            raise _Unshown(f"it has more than {_MAX_FILE:,} bytes")
        text = file.read_bytes().decode(errors="surrogateescape")
    except OSError:
        raise _Unshown("it cannot be read") from None
    if len(_NOT_TEXT.findall(text)) > max(_STRAY_BYTES, len(text) // 4):
        raise _Unshown("it is not text")
    return text.split("\n")


def _unified(name: str, old: list[str], new: list[str], context: int = 3) -> Iterator[str]:
    return difflib.unified_diff(old, new, f"{name} (approved)", f"{name} (now)", n=context, lineterm="")
