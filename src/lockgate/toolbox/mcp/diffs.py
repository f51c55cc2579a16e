"""Says how an extension's code or tool definitions differ from those that were approved."""

from __future__ import annotations

import difflib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lockgate.core.text import show_name, show_value
from lockgate.toolbox.mcp import manifests
from lockgate.toolbox.mcp.entries import Code, Definitions, Source, digest

_MAX_FILE, _MAX_SHOWN = 1_000_000, 200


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
    kept = manifests.scan(code.path)
    changed = [name for name in sorted({*approved, *found}) if approved.get(name) != found.get(name)]
    # Python's compiled files come last. They differ from one installation to the next, and could bury the rest.
    changed.sort(key=lambda name: name.endswith(".pyc"))
    lines: list[str] = []
    for name in changed[:_MAX_SHOWN]:
        how = "added" if name not in approved else "removed" if name not in found else "changed"
        lines.append(f"{how}: {show_value(name)}")
        if root is not None and kept.get(name) == approved.get(name):
            lines += _of_text(name, code.path / name, root if root.is_file() else root / name)
    if len(changed) > _MAX_SHOWN:
        lines.append(f"and {len(changed) - _MAX_SHOWN:,} more files")
    return "\n".join(lines)


def _of_text(name: str, old: Path, new: Path) -> Iterable[str]:
    before, after = _lines(old), _lines(new)
    return () if before is None or after is None else _unified(show_value(name), before, after)


def _lines(file: Path) -> list[str] | None:
    """None for what is too large, or is not text."""
    if not os.path.lexists(file):
        return []
    try:
        if file.is_symlink():
            return [f"link to {os.readlink(file)}"]
        return file.read_bytes().decode().split("\n") if file.is_file() and file.stat().st_size <= _MAX_FILE else None
    except (OSError, UnicodeDecodeError):
        return None


def _unified(name: str, old: list[str], new: list[str], context: int = 3) -> Iterator[str]:
    return difflib.unified_diff(old, new, f"{name} (approved)", f"{name} (now)", n=context, lineterm="")
