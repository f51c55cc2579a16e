"""Reads `settings.toml` and its environment overrides into checked values, or says what is wrong with them."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.hosts import named_hosts
from lockgate.core.limits import Limits

_KEYS = {
    "ceilings": [field.name for field in fields(Limits)],
    "retention": ["prune_after_days", "erase_after_days"],
    "witness": ["path", "url"],
    "network": ["internal_hosts"],
    "flows": ["model", "local_models", "components", "folders"],
}
_VARIABLES = {f"LOCKGATE_{table}_{key}".upper(): (table, key) for table, keys in _KEYS.items() for key in keys}
PREFIXES = ("LOCKGATE_CEILING", "LOCKGATE_RETENTION", "LOCKGATE_WITNESS", "LOCKGATE_NETWORK", "LOCKGATE_FLOWS")
TOKEN_VARIABLE = "LOCKGATE_WITNESS_TOKEN"
_MOST_DAYS = 10**9

# The mark of UTF-32 begins with that of UTF-16, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read(path: Path, raw: bytes, environment: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """The values that are set, by table and key. `raw` is what the file at `path` holds."""
    tables: dict[str, dict[str, Any]] = {table: {} for table in _KEYS}
    for source in (_in_file(path, raw), _in_environment(environment)):
        given = [(table, key, _checked(table, key, value, where, path.parent)) for table, key, value, where in source]
        if places := [key for table, key, _ in given if table == "witness"]:
            if len(places) > 1:
                raise UsageError(f"The witness has both a path and a url, in {path} or in the environment. Keep one.")
            tables["witness"].clear()
        for table, key, value in given:
            tables[table][key] = value
    return tables


def checked_url(url: object) -> str:
    """`url` if a witness can be there. The error does not repeat it, since it may hold a password."""
    try:
        parts = urlsplit(url if isinstance(url, str) and url.isprintable() else "")
        is_plain = bool(parts.hostname) and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain or "@" in parts.netloc or parts.scheme not in ("http", "https"):
        raise UsageError(
            f"A witness's URL looks like https://host/path, with no password or query. Put a token in {TOKEN_VARIABLE}."
        )
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise UsageError("A witness on another machine needs https://, or anyone between could answer for it.")
    return str(url).rstrip("/")


def _in_file(path: Path, raw: bytes) -> Iterator[tuple[str, str, Any, str]]:
    for table, values in _parse(path, raw).items():
        if table not in _KEYS or not isinstance(values, dict):
            home = next((name for name, keys in _KEYS.items() if table in keys), None)
            advice = f"Put it under [{home}]." if home else f"The tables are [{'], ['.join(_KEYS)}]."
            hint = "" if home or table in _KEYS else did_you_mean(table.lower(), _KEYS)
            raise UsageError(f"{path}: {table!r} is not a table of settings. {advice}{hint}")
        for key, value in values.items():
            if key not in _KEYS[table]:
                known = _KEYS[table]
                raise UsageError(
                    f"{path}: [{table}] has no {key!r}. It takes {', '.join(known)}.{did_you_mean(key.lower(), known)}"
                )
            yield table, key, value, f"{path}: {table}.{key}"


def _in_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, str, Any, str]]:
    for name in [name for name in environment if name.startswith(PREFIXES) and name != TOKEN_VARIABLE]:
        if name not in _VARIABLES:
            raise UsageError(f"{name} is not a setting. Unset it.{did_you_mean(name, [*_VARIABLES, TOKEN_VARIABLE])}")
        if value := environment.get(name, "").strip():
            yield *_VARIABLES[name], value, name


def _parse(path: Path, raw: bytes) -> dict[str, Any]:
    if not raw:
        return {}
    import tomllib

    try:
        return tomllib.loads(decode(raw).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a"))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write `key = value` under a [table], numbers as 1000 or 2.5, "
            "and text in straight quotes, such as 'C:\\folder'."
        ) from None


def decode(raw: bytes) -> str:
    """The text of a file, in whichever encoding an editor or a shell saved it."""
    marked = next((encoding for mark, encoding in _MARKS.items() if raw.startswith(mark)), None)
    # With no mark, the zero half of a first Latin letter gives UTF-16 away.
    encoding = marked or {0: "utf-16-be", 1: "utf-16-le"}.get(raw.find(0), "utf-8-sig")
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def _checked(table: str, key: str, value: Any, where: str, folder: Path) -> Any:
    try:
        if table == "flows":
            return _for_flows(key, value, folder)
        if key == "url":
            return checked_url(value)
        if key == "internal_hosts":
            return named_hosts(value.replace(",", " ").split() if isinstance(value, str) else value)
        if key == "path":
            if not isinstance(value, str) or not value.strip() or not value.isprintable():
                raise UsageError(f"{value!r} is not a file's path. Put one that has backslashes in single quotes.")
            return folder / Path(value).expanduser()
        number = _number(value)
        if table == "ceilings":
            Limits(**{key: number})
        elif not 0 < number < _MOST_DAYS:
            raise UsageError(f"{value!r} is not a number of days above 0. To keep threads for good, leave it out.")
        return number
    except (UsageError, RuntimeError) as error:  # `expanduser` raises the latter for an unknown user.
        raise UsageError(f"{where}: {error}") from None


def _for_flows(key: str, value: Any, folder: Path) -> Any:
    if key == "model":
        if not isinstance(value, str) or ":" not in value:
            raise UsageError(f"{value!r} is not a model. Write it as 'provider:name'.")
        return value
    names = [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) and name.isprintable() and name for name in names):
        raise UsageError(f"{value!r} is not a list of names. Write it as ['one', 'another'].")
    return tuple(folder / Path(name).expanduser() if key == "folders" else name for name in names)


def _number(value: Any) -> Any:
    if type(value) in (int, float):
        return value
    try:
        number = float(value if isinstance(value, str) else "")
    except ValueError:
        raise UsageError(f"{value!r} is not a number. Write it as 1000 or 2.5, with no unit.") from None
    return int(number) if number.is_integer() else number
