"""Finds the master key: from `keys=` or `LOCKGATE_KEY`, else the OS keychain, else a file."""

from __future__ import annotations

import codecs
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from lockgate.core import settings
from lockgate.core.errors import JournalError, WrongKey
from lockgate.core.files import sync_folder, whole_file
from lockgate.journal.sealing import MasterKey

Keys: TypeAlias = str | bytes | Sequence[str | bytes]

_MIN_LENGTH = 32
_KEYCHAIN_ITEM = ("lockgate", "master-key")
_KEYCHAIN = "the OS keychain"
_NEW_KEY = "LOCKGATE_NEW_KEY"
_GIVEN = "new_key="
_USERS = "keyed-journals.txt"

HOW_TO_MAKE = "Make one with: python -c 'import secrets; print(secrets.token_urlsafe(32))'"


def candidates(keys: Keys | None) -> Iterator[MasterKey]:
    """The master keys on offer, best first. A key that was named outright rules out the stored ones."""
    if keys is not None:
        for secret in keys if isinstance(keys, Sequence) and not isinstance(keys, str | bytes) else [keys]:
            yield _master(secret, "keys=")
    elif secret := os.environ.get("LOCKGATE_KEY", ""):
        yield _master(secret, "LOCKGATE_KEY")
        if secret := os.environ.get(_NEW_KEY, ""):
            yield _master(secret, _NEW_KEY)
    else:
        if stored := _read_keychain():
            yield _master(stored, _KEYCHAIN)
        if (saved := _read_file(key_file())) is not None:
            yield _master(saved, str(key_file()))


def for_new_journal(keys: Keys | None, *, may_make: bool = True) -> MasterKey:
    """The best key on offer. If there is none, one is made and stored, if it `may_make` one."""
    if keys is None and not any(candidates(None)):
        if not may_make:
            raise WrongKey(
                "A journal in Postgres needs a master key, the same on every machine, in LOCKGATE_KEY or keys=. "
                f"Keep a copy, since nothing can be read without it. {HOW_TO_MAKE}"
            )
        if journals := _users_of_key_file():
            raise WrongKey(
                f"The master key of the journal at {journals[0]} is gone, and no new one is made in its place. "
                f"Restore {key_file()}, or set LOCKGATE_KEY. If the key is lost for good, move that journal away."
            )
        secret = secrets.token_urlsafe(32)
        if not _write_keychain(secret):
            _write_file(key_file(), secret.encode())
    # Read back, since another process may have stored its own key first.
    for key in candidates(keys):
        return key
    raise WrongKey("keys= is empty. Give a master key, or leave it out to use the stored one.")


def remember_use(key: MasterKey, journal: str) -> None:
    """Note that a new journal needs the key file, so that the file's loss can be told from a first use."""
    if key.source == str(key_file()):
        with suppress(OSError):  # The journal may be elsewhere because this folder cannot be written.
            settings.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            paths = dict.fromkeys([*_users_of_key_file(), journal])
            with whole_file(settings.state_folder() / _USERS, private=True) as file:
                file.write(b"".join(os.fsencode(path) + b"\n" for path in paths))


def _users_of_key_file() -> list[str]:
    try:
        paths = map(os.fsdecode, (settings.state_folder() / _USERS).read_bytes().splitlines())
        return [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]
    except OSError:
        return []


def for_journal(keys: Keys | None, fingerprint: bytes, where: str) -> MasterKey:
    """The key that sealed an existing journal."""
    tried = []
    for key in candidates(keys):
        if key.fingerprint == fingerprint:
            return key
        tried.append(key.source)
    is_stored = keys is None and not os.environ.get("LOCKGATE_KEY")
    if is_stored and (kept := _kept(fingerprint)):
        return kept
    problem = f"the key in {' and '.join(dict.fromkeys(tried))} is not its key" if tried else "its key is missing"
    fix = "Set LOCKGATE_KEY to the key that it was made with or last rotated to"
    if is_stored:
        fix += f", or restore {key_file()}"
        if settings.home() is None:
            fix += ". If it is in the OS keychain, unlock that, and install the extra `keychain`"
    raise WrongKey(f"Cannot open the journal at {where}: {problem}. {fix}.")


def successor(old: MasterKey, given: str | bytes | None, *, may_make: bool = True) -> MasterKey:
    """The key to rotate to. If `old` is a stored key, the new one is stored when this returns.

    Other journals and backups may need the key that it displaces, and so may this journal if the rotation is cut
    off. So both keys are first kept under their fingerprints, where nothing ever overwrites them.
    """
    if old.source in ("keys=", "LOCKGATE_KEY", _NEW_KEY, _GIVEN):
        if given is not None:
            return _master(given, _GIVEN)
        if secret := os.environ.get(_NEW_KEY, ""):
            return _master(secret, _NEW_KEY)
        raise WrongKey(
            f"The master key comes from {old.source}, so Lockgate has nowhere to store a new one. "
            f"Make one, keep it safe, and give it in {_NEW_KEY}."
        )
    if given is None and not may_make:
        raise WrongKey(f"Every machine needs the new key, so give it as {_GIVEN} or --new-key-file. {HOW_TO_MAKE}")
    place = _KEYCHAIN if old.source == _KEYCHAIN else str(key_file())
    new = _master(secrets.token_urlsafe(32) if given is None else given, _GIVEN)
    new.source = place
    displaced = [key for key in candidates(None) if key.source == place]
    if place == _KEYCHAIN:
        _replace_in_keychain(displaced, new)
    else:
        for key in (*displaced, new):
            _write_file(_kept_file(key.fingerprint), key.secret)
        sync_folder(settings.config_folder())
        _write_file(key_file(), new.secret, replace=True)
    return new


def _replace_in_keychain(displaced: Sequence[MasterKey], new: MasterKey) -> None:
    items = [(_kept_item(key.fingerprint), key) for key in (*displaced, new)]
    try:
        for item, key in [*items, (_KEYCHAIN_ITEM, new)]:
            _keyring().set_password(*item, key.secret.decode())
            if _read_keychain(item) != key.secret.decode():
                raise LookupError
    except Exception as error:
        raise JournalError(
            f"Cannot store the new key in {_KEYCHAIN} ({type(error).__name__}). Unlock it, and give a key that is "
            "text. The journal was not changed."
        ) from None


def _kept(fingerprint: bytes) -> MasterKey | None:
    if not isinstance(fingerprint, bytes) or len(fingerprint) > _MIN_LENGTH:
        return None
    path = _kept_file(fingerprint)
    for secret, source in ((_read_keychain(_kept_item(fingerprint)), _KEYCHAIN), (_read_file(path), str(path))):
        if secret and (key := _master(secret, source)).fingerprint == fingerprint:
            return key
    return None


def _kept_file(fingerprint: bytes) -> Path:
    return settings.config_folder() / "master-keys" / f"{fingerprint.hex()}.key"


def _kept_item(fingerprint: bytes) -> tuple[str, str]:
    return _KEYCHAIN_ITEM[0], f"{_KEYCHAIN_ITEM[1]}-{fingerprint.hex()}"


def _master(secret: object, source: str) -> MasterKey:
    if not isinstance(secret, str | bytes):
        raise WrongKey(f"The master key in {source} is a {type(secret).__name__}. Give the key itself, as text.")
    raw = _as_typed(secret)
    if len(raw) < _MIN_LENGTH:
        fix = f"Restore {source} or, if no journal needs it, delete it." if source == str(key_file()) else HOW_TO_MAKE
        raise WrongKey(f"The master key in {source} is shorter than {_MIN_LENGTH} characters. {fix}")
    return MasterKey(raw, source)


def _as_typed(secret: str | bytes) -> bytes:
    """The key without what editors and shells add: a byte-order mark, UTF-16, and blanks at the ends."""
    if isinstance(secret, str):
        return secret.lstrip("\ufeff").strip().encode(errors="surrogatepass")
    is_utf16 = secret.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeError):
        typed = _as_typed(secret.decode("utf-16" if is_utf16 else "utf-8"))
        if typed.isascii() or not is_utf16:  # Random bytes can begin like UTF-16, and most then decode.
            return typed
    return secret


def key_file() -> Path:
    """Where the master key is stored, if no keychain takes it."""
    return settings.config_folder() / "master.key"


def _read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise WrongKey(f"Cannot read the key file {path}: {error.strerror}. Fix it, or set LOCKGATE_KEY.") from None


def _write_file(path: Path, secret: bytes, *, replace: bool = False) -> None:
    """Publish the file whole or not at all, readable only by its owner, and over another only if `replace`."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_file(path, private=True, durable=True, replace=replace) as file:
            file.write(secret + b"\n" * secret.isascii())
    except OSError as error:
        raise JournalError(
            f"Cannot write the key file {path}: {error.strerror}. "
            "Point LOCKGATE_HOME at a writable folder with free space, or set LOCKGATE_KEY."
        ) from None


def _keyring() -> Any:
    """The `keyring` module, unless it is not installed or `LOCKGATE_HOME` keeps the keys to itself."""
    if settings.home() is None:
        with suppress(ImportError):
            import keyring

            return keyring
    return None


# Each keychain backend has errors of its own for being absent or locked. The key file stands in for all.
def _read_keychain(item: tuple[str, str] = _KEYCHAIN_ITEM) -> str | None:
    with suppress(Exception):
        if keyring := _keyring():
            return keyring.get_password(*item)  # type: ignore[no-any-return]
    return None


def _write_keychain(secret: str) -> bool:
    with suppress(Exception):
        # Asked again, so that a keychain that is only locked raises here and its key is never replaced.
        if (keyring := _keyring()) and keyring.get_password(*_KEYCHAIN_ITEM) is None:
            keyring.set_password(*_KEYCHAIN_ITEM, secret)
    return _read_keychain() is not None
