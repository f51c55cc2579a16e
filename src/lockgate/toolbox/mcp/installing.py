"""Puts a server's code in Lockgate's own folder, without running any of it."""

from __future__ import annotations

import csv
import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lockgate.core.errors import MissingExtra, UsageError
from lockgate.toolbox.mcp import manifests
from lockgate.toolbox.mcp.entries import Code, Package, Source, code_folder, digest
from lockgate.toolbox.mcp.errors import ExtensionError
from lockgate.toolbox.mcp.permissions import shareable
from lockgate.toolbox.mcp.sources import canonical, package_name

PLACE = "/extension"
"""Where a package is, as its server sees it."""

PYTHON = sys.implementation.cache_tag

_SECONDS = 900
# A dependency that is given by URL is built whatever --only-binary says. A build is a process, so pip gets none.
_PIP = """
import runpy, sys
def refuse(event, args):
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.system", "os.fork"):
        raise PermissionError(1, "Lockgate installs wheels only, and lets no build run")
sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""
# As variables, these also bind the npm that npm starts to prepare a dependency from git, and outrank its .npmrc.
_NPM = {"ignore_scripts": "true", "git": "/bin/false", "script_shell": "/bin/false", "global": "false"}


class _Installed(NamedTuple):
    command: tuple[str, ...]
    packages: dict[str, Package]
    python: str | None = None


def install(name: str, source: Source) -> Code:
    """Install a package, or copy a local server, into a new folder."""
    with _new_folder(name) as path:
        return _sealed(path, {"pypi": _from_pypi, "npm": _from_npm, "local": _from_disk}[source.kind](source, path))


def as_it_is(name: str, source: Source, code: Code) -> Code:
    """A new folder with a server's code as it is now. A package that is gone, or is another Python's, is installed."""
    if source.kind == "local" or code.python not in (None, PYTHON) or not code.path.is_dir():
        return install(name, source)
    with _new_folder(name) as path:
        _copy(code.path, path, is_original=False)
        return _sealed(path, _Installed(code.command, code.packages, code.python))


def discard(folder: str | None) -> None:
    """Remove an installed folder."""
    if folder:
        shutil.rmtree(code_folder() / folder, ignore_errors=True)


@contextmanager
def _new_folder(name: str) -> Iterator[Path]:
    folder = f"{name}-{secrets.token_hex(6)}"
    try:
        for level in (code_folder().parent, code_folder(), code_folder() / folder):
            level.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path := code_folder() / folder / "code").mkdir()
        yield path
    except BaseException as error:
        discard(folder)
        if isinstance(error, OSError):
            raise ExtensionError(f"Cannot install {name}: {error}. Fix that, and try again.") from None
        raise


def _sealed(path: Path, installed: _Installed) -> Code:
    manifest = manifests.record(path)
    return Code(folder=path.parent.name, sha256=digest(manifest), files=len(manifest), **installed._asdict())


def _from_disk(source: Source, path: Path) -> _Installed:
    _copy(shareable(source.where, is_whole=True), path, is_original=True)
    return _Installed(source.command, {})


def _copy(root: str | Path, path: Path, *, is_original: bool) -> None:
    for name, file, _ in list(manifests.files_under(root, is_original=is_original)):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, path / name, follow_symlinks=False)


def _from_pypi(source: Source, path: Path) -> _Installed:
    if importlib.util.find_spec("pip") is None:
        raise MissingExtra("Adding a package from PyPI needs pip. Install it with: python -m ensurepip")
    report = path.with_name("report.json")
    options = ["--only-binary", ":all:", "--no-user", "--no-input", "--disable-pip-version-check", "--quiet"]
    _run(
        [sys.executable, "-Ic", _PIP, "install", *options, f"--target={path}", f"--report={report}", source.where],
        path.parent,
        {},
        f"pip could not install {source.where}. Check its name and version. It and all that it needs must have wheels.",
    )
    packages = {
        canonical(item["metadata"]["name"]): Package(
            version=item["metadata"]["version"],
            hash=item["download_info"].get("archive_info", {}).get("hash", "").replace("=", ":"),
        )
        for item in json.loads(report.read_bytes())["install"]
    }
    report.unlink()  # Its URLs may hold an index's password.
    program = _chosen(source, _scripts(path, package_name(source)))
    # With -S, it can import only what is pinned here, and nothing of Lockgate's environment.
    python = ("python", "-S", "-P") if _runs_in("python", path / "bin" / program) else ()
    return _Installed((*python, f"{PLACE}/bin/{program}", *source.command), dict(sorted(packages.items())), PYTHON)


def _scripts(path: Path, package: str) -> list[str]:
    records = [r for r in path.glob("*.dist-info/RECORD") if canonical(r.parent.stem.rpartition("-")[0]) == package]
    files = [Path(row[0]) for r in records for row in csv.reader(r.read_text("utf-8").splitlines()) if row]
    return [file.name for file in files if file.parts[0] == ".." and file.parent.name == "bin"]


def _from_npm(source: Source, path: Path) -> _Installed:
    if not (npm := shutil.which("npm")) or not shutil.which("node"):
        raise ExtensionError("Adding a package from npm needs node and npm on the PATH. Install Node.js.")
    (path / "package.json").write_text('{"private": true}')
    options = ["--ignore-scripts", "--omit=dev", "--save-exact", "--package-lock", "--no-audit", "--no-fund"]
    _run(
        [npm, "install", *options, "--no-update-notifier", "--loglevel=error", f"--prefix={path}", source.where],
        path,
        {f"npm_config_{key}": value for key, value in _NPM.items()},
        f"npm could not install {source.where}. Check its name and version. It can have no dependency from git.",
    )
    locked: dict[str, Any] = json.loads((path / "package-lock.json").read_bytes())["packages"]
    for file in ("package-lock.json", "node_modules/.package-lock.json"):  # Their URLs may hold a password.
        (path / file).unlink(missing_ok=True)
    packages = {place: item for place, item in sorted(locked.items()) if place and os.path.lexists(path / place)}
    for place, item in packages.items():
        if item.get("link") or str(item.get("resolved")).startswith(("git", "file:")):
            raise ExtensionError(f"{source.where} needs {place} from git or a local path, so it cannot be pinned.")
    programs = packages.get(f"node_modules/{package_name(source)}", {}).get("bin", {})
    file = os.path.normpath(f"node_modules/{package_name(source)}/{programs[_chosen(source, list(programs))]}")
    node = ("node",) if file.endswith((".js", ".mjs", ".cjs")) or _runs_in("node", path / file) else ()
    versions = {
        place.removeprefix("node_modules/"): Package(version=item.get("version", ""), hash=item.get("integrity", ""))
        for place, item in packages.items()
    }
    return _Installed((*node, f"{PLACE}/{file}", *source.command), versions)


def _chosen(source: Source, programs: Sequence[str]) -> str:
    """The program to run, of those that a package installs."""
    wanted = source.program or (programs[0] if len(programs) == 1 else package_name(source).rpartition("/")[2])
    if wanted in programs:
        return wanted
    if not programs:
        raise UsageError(f"{source.where} installs no program, so it cannot be started. Check the package's name.")
    raise UsageError(f"{source.where} has the programs {', '.join(sorted(programs))}. Choose one with --program.")


def _runs_in(interpreter: str, script: Path) -> bool:
    with script.open("rb") as file:
        head = file.readline(4096) + file.readline(4096)  # For a long path, pip names the interpreter on line two.
    return head.startswith(b"#!") and interpreter.encode() in head


def _run(command: list[str], cwd: Path, env: Mapping[str, str], failure: str) -> None:
    """Run an installer with the operator's own settings for it, such as their index, but none of Lockgate's keys."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("LOCKGATE_") and k.lower() not in env}
    try:
        done = subprocess.run(
            command, cwd=cwd, env={**kept, **env}, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ExtensionError(f"The installer took more than {_SECONDS} seconds. Check the network.") from None
    if done.returncode:
        raise ExtensionError(failure, done.stderr.decode(errors="replace")[-4000:])
