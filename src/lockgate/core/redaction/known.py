"""Which secrets are known where: the process's own everywhere, and a user's only in that user's runs.

Redaction tells whoever sees it that a guess was right, so nobody's text is checked against another's secrets.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any
from urllib.parse import unquote

from lockgate.core.redaction.redactor import Redactor

_SECRET_WORD = re.compile(
    r"(?:key|token|secret|password|passwd|passphrase|credential)s?\d*$|^(?:pass|pwd|pw|pat|auth|authorization)$"
)
_ABOUT_A_SECRET = frozenset({"file", "path", "dir", "name", "id", "url", "uri", "endpoint", "host", "user", "username"})
_IN_URL = re.compile(
    r"://[^\s/:@]*:([^\s/]+)@|[?&;](?:password|pwd|token|secret|sig|api_?key|key)=([^\s&;#]+)", re.IGNORECASE
)
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[\w.@-]{1,24}){2,}/?|[A-Za-z]:\\.*")
_WORDS = re.compile(r"[a-z]{1,12}(?:[-_. ][a-z]{1,12})*|[A-Z]{1,12}(?:[-_. ][A-Z]{1,12})*")
_MIN_LENGTH, _MIN_DISTINCT, _MIN_DIGITS, _MIN_PHRASE = 8, 6, 16, 24

in_run: ContextVar[Callable[[], Redactor] | None] = ContextVar("lockgate_redactor", default=None)
"""Gives the redactor of the run that the calling code is in."""


class _Process:
    """The secrets of the environment, and those that the application has handed to models."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._given: dict[str, str] = {}
        self._read: tuple[Mapping[Any, Any] | None, Redactor] = (None, Redactor({}))

    def redactor(self) -> Redactor:
        """One that knows the environment as it is now."""
        # Comparing the undecoded variables takes a hundredth of the time of reading them.
        now = getattr(os.environ, "_data", None) or dict(os.environ)
        seen, redactor = self._read
        if now != seen:
            with self._lock:
                seen = dict(now)
                found = {value: name for name, text in os.environ.copy().items() for value in secrets_in(name, text)}
                redactor = Redactor({}).knowing(self._given | found)
                self._read = seen, redactor
        return redactor

    def learn(self, value: str, name: str) -> None:
        """Redact `value` from now on, everywhere."""
        if value not in self._given:
            with self._lock:
                self._given[value] = name
                self._read = self._read[0], self._read[1].knowing({value: name})


PROCESS = _Process()


def redactor() -> Redactor:
    """The redactor for the calling code: its run's, or else the process's."""
    return (in_run.get() or PROCESS.redactor)()


def redact(text: str) -> str:
    """`text` with a marker in the place of each known secret, and of whatever looks like a key."""
    return redactor()(text)


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The secrets in a setting: all of it if its name and its looks say so, and the passwords of its URLs."""
    if "://" in value:
        for found in _IN_URL.finditer(value):
            yield from filter(_looks_random, {found[1] or found[2], unquote(found[1] or found[2])})
    words = re.findall(r"[a-z0-9]+", name.lower())
    if not any(map(_SECRET_WORD.search, words)) or words[-1] in _ABOUT_A_SECRET or name in ("PWD", "SSH_AUTH_SOCK"):
        return
    if name == "LOCKGATE_KEY":
        yield from value.replace(",", " ").split()
    elif _looks_random(value := value.strip()) and not _PATH.fullmatch(value):
        yield value
        if value.startswith(("Bearer ", "Basic ")):
            yield value.partition(" ")[2]


def _looks_random(value: str) -> bool:
    """Numbers and plain words, such as `4096` and `postgres`, are in too much text that is no secret."""
    if len(value) < _MIN_LENGTH or len(set(value)) < _MIN_DISTINCT:
        return False
    if value.isdecimal():
        return len(value) >= _MIN_DIGITS
    return len(value) >= _MIN_PHRASE or not _WORDS.fullmatch(value)
