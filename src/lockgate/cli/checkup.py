"""The checks of `lockgate doctor`. None opens the journal, since even reading one makes files beside it."""

from __future__ import annotations

import os
import pickle
import shlex
import stat
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from lockgate.core import lock, settings
from lockgate.core.errors import LockgateError
from lockgate.core.progress import show_size
from lockgate.core.redaction.known import redact, secrets_in
from lockgate.gate.isolated import hiding, inside
from lockgate.isolation.confinement import why_unconfined
from lockgate.isolation.processes import Worker
from lockgate.isolation.sandbox import Bubblewrap, SandboxUnavailable
from lockgate.journal import keys, urls
from lockgate.journal.codec import unpack
from lockgate.models.hub import is_installed, pins
from lockgate.models.hub.source import Source
from lockgate.server.settings import ServerSettings, near_misses

_ANYONE_ELSE, _OTHERS_WRITE = 0o077, 0o022


@dataclass(frozen=True)
class Finding:
    """What a check found. A `note` is no fault, but has a `fix` that would make things safer."""

    name: str
    status: Literal["ok", "note", "fail"]
    found: str
    fix: str | None = None


def examine(url: str) -> Iterator[Finding]:
    """Make every check, for the journal at `url`. One that cannot be made has failed."""
    file = hiding.file_of(url)
    journal = Path(file) if file else None
    checks: dict[str, Callable[[str], Finding]] = {
        "master key": partial(_master_key, url, journal),
        "key and data": partial(_key_and_data, journal),
        "journal": partial(_journal, url, journal),
        "settings": _settings,
        "server": _server,
        "witness": partial(_witness, url, journal),
        "ceilings": _ceilings,
        "retention": _retention,
        "isolation": partial(_isolation, url),
        "sandbox": _sandbox,
        "redaction": _redaction,
        "lock": _lock,
        "local chat": partial(_local_model, "local", pins.CHAT_MODELS, pins.DEFAULT_CHAT_MODEL),
        "embeddings": partial(_local_model, "knowledge", pins.EMBEDDERS, pins.DEFAULT_EMBEDDER),
    }
    for name, check in checks.items():
        try:
            yield check(name)
        except (LockgateError, OSError) as error:
            yield Finding(name, "fail", str(error))


def _key_source() -> str | None:
    return next((key.source for key in keys.candidates(None)), None)


def _key_file() -> Path | None:
    """The key's file, or where it may be made. None if the key is somewhere else."""
    file = keys.key_file()
    return file if _key_source() in (None, str(file)) else None


def _master_key(url: str, journal: Path | None, name: str) -> Finding:
    source, file = _key_source(), _key_file()
    if file is None:
        return Finding(name, "ok", f"In {source}.")
    if source is not None:
        return _exposure(name, _ANYONE_ELSE, file, *file.parent.glob("master-keys/*")) or Finding(
            name, "ok", f"In {file}, for its owner alone."
        )
    if urls.is_postgres(url):
        fix = f"Unless the application passes keys=, set LOCKGATE_KEY. {keys.HOW_TO_MAKE}"
        return Finding(name, "fail", "There is none, and none is made for a journal in Postgres.", fix)
    if journal and journal.exists():
        fix = f"Unless the application passes keys=, set LOCKGATE_KEY or restore {file}."
        return Finding(name, "fail", "There is a journal, but no key.", fix)
    return Finding(name, "ok", f"None yet. The first run makes one, in the OS keychain or else in {file}.")


def _key_and_data(journal: Path | None, name: str) -> Finding:
    if (key := _key_file()) is None or journal is None:
        return Finding(name, "ok", f"Apart: the {'journal' if key else 'key'} is in no file.")
    fix = "Whoever copies that folder has both. Move the journal, or put the key in LOCKGATE_KEY and remove its file."
    if key.resolve().parent == journal.resolve().parent:
        return Finding(name, "fail", f"Both are in {journal.resolve().parent}.", fix)
    for folder in filter(None, (settings.home(), key.parent, journal.parent)):
        if _is_under(key, folder) and _is_under(journal, folder):
            return Finding(name, "note", f"Both are under {folder}.", fix)
    return Finding(name, "ok", "They are in separate folders.")


def _journal(url: str, journal: Path | None, name: str) -> Finding:
    if url in ("memory://", "sqlite:///:memory:"):
        return Finding(
            name, "note", "In memory, so no record outlives its process.", "Name a file in LOCKGATE_JOURNAL."
        )
    if urls.is_postgres(url):
        from lockgate.journal.postgres_connection import parameters

        parameters(url)
        return Finding(name, "ok", f"At {urls.shown(url)}. `lockgate audit verify` connects, and checks what it holds.")
    if journal is None:  # The URL may hold a password, so it is not shown.
        fix = "Use sqlite:///path/to/file.db, or postgresql://user@host/database."
        return Finding(name, "fail", "Its URL is not one that can be opened.", fix)
    if not journal.exists():
        return Finding(name, "ok", f"None yet. The first run makes {journal}.")
    return _exposure(name, _ANYONE_ELSE, *_database_files(journal)) or Finding(
        name, "ok", f"At {journal}, for its owner alone. `lockgate audit verify` checks what it holds."
    )


def _settings(name: str) -> Finding:
    settings.current()
    file = settings.file()
    found = f"In {file}." if file.exists() else f"There is no {file}, so only the environment sets any."
    return _exposure(name, _OTHERS_WRITE, file, file.parent) or Finding(name, "ok", found)


def _server(name: str) -> Finding:
    ServerSettings.from_environment()
    if misses := near_misses():
        return Finding(name, "note", " ".join(misses), "Correct the name, or unset it.")
    return Finding(name, "ok", "The variables that a server or a worker would read here are valid.")


def _witness(url: str, journal: Path | None, name: str) -> Finding:
    place = settings.current().witness
    if not isinstance(place, Path):
        return Finding(name, "ok", f"At {place}. `lockgate audit verify` checks that it answers.")
    fix = "Set LOCKGATE_WITNESS_URL to a witness on another machine."
    if journal and place.resolve().parent == journal.resolve().parent:
        found = f"{place} is beside the journal, so restoring that folder would roll back both."
        return Finding(name, "fail", found, f"{fix} Or set LOCKGATE_WITNESS_PATH to a file in another folder.")
    found = f"In {place}. It exposes a rollback, but not by someone who can write that file too."
    if urls.is_postgres(url):
        found = (
            f"In {place}, though the journal is in Postgres. Each machine then witnesses only its own runs, "
            "and a container that is replaced forgets them, so a rollback may go unseen."
        )
    return _exposure(name, _OTHERS_WRITE, *_database_files(place)) or Finding(name, "note", found, fix)


def _ceilings(name: str) -> Finding:
    if ceilings := settings.current().ceilings:
        return Finding(name, "ok", ", ".join(f"{limit}={most:.15g}" for limit, most in ceilings.items()))
    fix = f"Add a [ceilings] table to {settings.file()}, as in cost = 20."
    return Finding(name, "note", "None. Runs have the default limits, which a caller can raise.", fix)


def _retention(name: str) -> Finding:
    now = settings.current()
    rules = {"pruned": now.prune_after_days, "erased": now.erase_after_days}
    if told := [f"{what} after {days:g} days" for what, days in rules.items() if days is not None]:
        return Finding(name, "ok", f"Idle threads are {' and '.join(told)}.")
    fix = f"Add a [retention] table to {settings.file()}, as in erase_after_days = 365."
    return Finding(name, "note", "None. Threads are kept until they are erased.", fix)


def _isolation(url: str, name: str) -> Finding:
    if os.name != "posix":
        return Finding(name, "note", "isolate=True is refused on this system.", "Use Linux, or WSL.")
    if fault := why_unconfined():
        found = f"Isolated tools get a scrubbed process, but can read the keys and the journal: {fault}."
        if sys.platform != "linux":
            return Finding(name, "note", found, "Run them on Linux.")
        fix = "Install bubblewrap (apt-get install bubblewrap), and let it make user namespaces and mount /proc."
        return Finding(name, "fail", found, fix)
    if seen := _seen_by_a_worker(url):
        return Finding(
            name, "fail", f"A trial worker could see {', '.join(seen)}.", "Check what `bwrap` on the PATH is."
        )
    return Finding(name, "ok", "bubblewrap kept a trial worker from the keys, the journal and other processes.")


def _sandbox(name: str) -> Finding:
    try:
        Bubblewrap().check()
    except SandboxUnavailable as error:
        return Finding(name, "note", "The shell, full Python and local MCP servers will refuse to run.", str(error))
    return Finding(name, "ok", "The shell, full Python and local MCP servers can be confined.")


def _seen_by_a_worker(url: str) -> list[str]:
    from lockgate.gate.isolated.outside import kind_of

    # This file is hidden too, so that there is something to miss on a machine that has no key yet.
    places = (*hiding.places(url, settings.current().witness), __file__)
    worker = Worker(kind_of(("doctor",), (), places))
    try:
        seen, processes = unpack(worker.ask(pickle.dumps(partial(inside.look_around, places))))
    finally:
        worker.close()
    return [*seen, *(["other processes"] if processes == os.readlink("/proc/self/ns/pid") else [])]


def _redaction(name: str) -> Finding:
    secrets = {variable: [*secrets_in(variable, text)] for variable, text in sorted(os.environ.items())}
    if missed := [variable for variable, values in secrets.items() if any(redact(v) == v for v in values)]:
        return Finding(name, "fail", f"The value of {', '.join(missed)} would not be redacted.", "Use a longer one.")
    known = ", ".join(variable for variable, values in secrets.items() if values)
    variables = f"So are the values of {known}." if known else "No variable here looks like a secret."
    return Finding(name, "ok", f"The vault's secrets and well-known key patterns are redacted. {variables}")


def _lock(name: str) -> Finding:
    file = lock.file()
    pinned = [one for section in (pins.CHAT_MODELS, pins.EMBEDDERS, "extensions") for one in lock.read(section)]
    found = f"{file} pins {', '.join(pinned)}." if pinned else f"Nothing is pinned in {file} yet."
    return _exposure(name, _OTHERS_WRITE, file) or Finding(name, "ok", found)


def _local_model(extra: str, section: str, default: str, name: str) -> Finding:
    if not is_installed(extra):
        return Finding(name, "ok", f"Not installed. To run {default} with no key: pip install 'lockgate[{extra}]'")
    from lockgate.models.hub.download import cache_folder
    from lockgate.models.hub.files import presence

    found = presence(Source(default), section)
    assert found is not None
    if found.damaged:
        fix = f"To have it downloaded again: {found.damaged}"
        return Finding(name, "fail", f"A file of {default} in the cache is not of its pinned size.", fix)
    if found.missing:
        return Finding(name, "ok", f"The first use of {default} downloads {show_size(found.missing)}.")
    return Finding(name, "ok", f"{default} is in {cache_folder()}, and is checked against its pin at each load.")


def _exposure(name: str, forbidden: int, *paths: Path) -> Finding | None:
    """The failure, if other users have any of the `forbidden` rights to one of these."""
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in paths if os.name == "posix" and path.exists()}
    if not (loose := [str(path) for path, mode in modes.items() if mode & forbidden]):
        return None
    verb, change = ("change", "go-w") if forbidden == _OTHERS_WRITE else ("read or change", "go-rwx")
    return Finding(name, "fail", f"Other users may {verb} {', '.join(loose)}.", shlex.join(["chmod", change, *loose]))


def _database_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm")]


def _is_under(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
