"""The program that runs one call's statement on SQLite. It imports nothing of Lockgate's, so as to start quickly.

It is a process of its own because SQLite's cap on memory holds for a whole process, and because one call of a
function such as `instr` can run for hours without looking for an interruption.

Requests and replies are lines of JSON. The replies to a request end with one that is an object.
"""

from __future__ import annotations

import json
import math
import re
import resource
import signal
import sqlite3
import sys
from itertools import islice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_CHANGES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_BARRED_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_TABLE_FUNCTIONS = ("json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series")
_OWN_PRAGMAS = ("data_version", "page_size")  # Full-text tables ask for these, with no argument.
_DESCRIBING = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list")
# A text, a name in one of three kinds of quotes, or a comment. The group is a name in double quotes.
_QUOTED = r"""(?s)'[^']*+'|`[^`]*+`|\[[^\]]*+\]?|--[^\n]*+|/\*.*?(?:\*/|\Z)|"((?>(?:[^"]++|"")*))\""""
_NO_COLUMN = "no such column: "
_LOCK_SECONDS = 5
_PYTHON_MB = 256


class Refused(Exception):
    """A statement asks for something that it may not have."""


class Database:
    """A connection in a transaction. `allowed` holds the tables that may be used, or is None if all may."""

    def __init__(self, uri: str, writes: bool, tables: list[str] | None, own: str, memory_mb: int) -> None:
        self.writes, self.refusal, self.changes_rows, self.is_running = writes, "", False, False
        self.db = db = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_LOCK_SECONDS, cached_statements=0)
        db.text_factory = _text
        # Without spilling, the file is untouched until the commit, so that a kill leaves nothing to recover.
        for pragma in (f"hard_heap_limit={memory_mb << 20}", "temp_store=MEMORY", "cache_spill=OFF", "foreign_keys=ON"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        self.schema = db.execute("SELECT type, name, tbl_name, rootpage, sql FROM sqlite_master").fetchall()
        names = {_folded(name) for kind, name, *_ in self.schema if kind in ("table", "view")}
        for name in tables or ():
            if _folded(name) not in names:
                raise Refused(f"The tool's `tables` names {name!r}, which the database does not have. Tell the user")
        self.shown = {n for n in (names if tables is None else map(_folded, tables)) if not n.startswith(own)}
        virtual = {_folded(name) for kind, name, _, page, _ in self.schema if kind == "table" and not page}
        # A virtual table prepares statements of its own as it connects, which must precede the authorizer.
        self.cursors = self._opened_by((virtual & self.shown).union(_TABLE_FUNCTIONS))
        parts = self._parts_of_virtual_tables() if virtual else set()
        self.allowed: set[str] | None = None
        if tables is not None or self.shown != names:
            self.shown = {name for name in self.shown if not name.startswith("sqlite_")}  # These tell of all tables.
            self.allowed = self.shown | {part for part in parts if part.rpartition("_")[0] in self.shown}
        self.hidden = names - (names if self.allowed is None else self.allowed)
        self.shown -= parts

    def definitions(self) -> dict[str, Any]:
        listed = (row for row in self.schema if row[0] in ("table", "view") and not row[1].startswith("sqlite_"))
        return {"tables": {name: f"{text};" for _, name, _, _, text in listed if _folded(name) in self.shown}}

    def query(self, text: str, params: list[Any], limit: int, max_bytes: int) -> dict[str, Any]:
        cursor = self._run(text, params)
        if cursor.description is None:
            raise Refused("That is not a query. Give one SELECT")
        _send([column[0] for column in cursor.description])
        for row in islice(cursor, limit):
            if sum(len(value) for value in row if isinstance(value, str | bytes)) > max_bytes:
                return {"error": "oversized"}
            _send(row)
        return {}

    def change(self, text: str, params: list[Any]) -> dict[str, Any]:
        before = self.db.total_changes
        for _ in self._run(text, params):
            pass
        return {"rows": self.db.total_changes - before}

    def commit(self) -> dict[str, Any]:
        self.db.set_authorizer(None)
        self.db.execute("COMMIT")
        self.db.close()
        return {}

    def _run(self, text: str, params: list[Any]) -> sqlite3.Cursor:
        self.db.set_authorizer(self._authorize)
        if '"' in text:
            self._check_quoted_names(text, params)
        if self.writes or self.allowed is not None:
            program = self._execute(f"EXPLAIN {text}", params).fetchall()
            if self.writes and not self.changes_rows:
                raise Refused(self._only())
            self._check_program(program)
        self.is_running = True
        return self._execute(text, params)

    def _check_quoted_names(self, text: str, params: list[Any]) -> None:
        """SQLite takes an unknown name in double quotes for a text, but not one in backticks. So try it with those.

        Its own switch for that needs Python 3.12, and would break the views and triggers that rely on it.
        """
        names = []

        def strict(found: re.Match[str]) -> str:
            if found[1] is None:
                return found[0]
            names.append(name := found[1].replace('""', '"'))
            return f" `{name.replace('`', '``')}` "

        try:
            self._execute(f"EXPLAIN {re.sub(_QUOTED, strict, text)}", params).close()
        except sqlite3.Error as error:  # Any other fault is met again, in the statement as it was written.
            if str(error).startswith(_NO_COLUMN) and str(error).removeprefix(_NO_COLUMN) in names:
                raise Refused(f"{error}. Double quotes are for names; put a text in single quotes") from None

    def _execute(self, text: str, params: list[Any]) -> sqlite3.Cursor:
        try:  # To SQLite, $1 is a name.
            return self.db.execute(text, {str(number): value for number, value in enumerate(params, 1)})
        except sqlite3.ProgrammingError as error:
            if "has no name" not in str(error):
                raise
        return self.db.execute(text, params)

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        refusal = self._why_not(action, _folded(first or ""), second)
        self.refusal = self.refusal or refusal
        return sqlite3.SQLITE_DENY if refusal else sqlite3.SQLITE_OK

    def _why_not(self, action: int, name: str, detail: str | None) -> str:
        if action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE):
            return ""
        if action == sqlite3.SQLITE_FUNCTION:
            return f"The function {detail} is not allowed" if _folded(detail or "") in _BARRED_FUNCTIONS else ""
        if action == sqlite3.SQLITE_PRAGMA:
            is_harmless = (name in _OWN_PRAGMAS and detail is None) or (name in _DESCRIBING and self.allowed is None)
            return "" if is_harmless else self._only()
        if action in _CHANGES and name == "sqlite_master":
            # SQLite asks this as it sets up a table-valued function. It lets no statement write there directly.
            return "" if action == sqlite3.SQLITE_UPDATE else self._only()
        if action == sqlite3.SQLITE_READ or (action in _CHANGES and self.writes):
            self.changes_rows |= action in _CHANGES
            # The name may be that of a WITH clause, so the rest is left to `_check_program`.
            return _unlisted(name) if name in self.hidden else ""
        return self._only()

    def _check_program(self, program: list[Any]) -> None:
        """The authorizer is not told of a table that is only joined with USING, so see what the bytecode opens."""
        if self.allowed is None:
            return
        owners = {page: _folded(table) for _, _, table, page, _ in self.schema}
        usable = self.allowed | ({"sqlite_sequence"} if self.writes else set())
        for _, opcode, _, page, *rest in program:
            if opcode in ("OpenRead", "OpenWrite", "ReopenIdx") and owners.get(page) not in usable:
                raise Refused(_unlisted(owners.get(page, "sqlite_master")))
            if opcode == "VOpen" and rest[1] not in self.cursors:
                raise Refused("The statement uses a virtual table that is not among those that you may use")

    def _opened_by(self, tables: Iterable[str]) -> set[str]:
        """Connect these virtual tables, and give the handles by which bytecode names them."""
        handles: set[str] = set()
        for name in tables:
            quoted = name.replace('"', '""')
            try:
                program = self.db.execute(f'EXPLAIN SELECT * FROM "{quoted}"').fetchall()
            except sqlite3.OperationalError:  # This build lacks its module.
                continue
            handles.update(step[5] for step in program if step[1] == "VOpen")
        return handles

    def _parts_of_virtual_tables(self) -> set[str]:
        return {_folded(name) for _, name, kind, *_ in self.db.execute("PRAGMA table_list") if kind == "shadow"}

    def _only(self) -> str:
        if self.writes:
            return "This tool runs only one INSERT, UPDATE or DELETE"
        return "This tool is read-only, and runs only one SELECT"


def _unlisted(table: str) -> str:
    return f"The table {table} is not among those that you may use"


def _folded(name: str) -> str:
    """SQLite ignores the case of ASCII letters only."""
    return name.encode().lower().decode()


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


_spell = json.JSONEncoder(default=lambda data: {"hex": data.hex()}).encode


def _send(reply: object) -> None:
    sys.stdout.write(_spell(reply) + "\n")


def _failure(error: Exception, database: Database | None) -> dict[str, Any]:
    if isinstance(error, MemoryError):
        return {"error": "memory"}
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return {"error": "failed", "text": "Another program keeps the database locked. Try again later"}
    text = (database and database.refusal) or str(error)[:10_000]
    return {"error": "failed" if database is None or database.is_running else "invalid", "text": text}


def _cap_memory(memory_mb: int) -> None:
    """This also bounds Python's copies of a row, and a SQLite that was built not to count its memory."""
    if sys.platform == "linux":
        cap, (_, hard) = (2 * memory_mb + _PYTHON_MB) << 20, resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (cap if hard == resource.RLIM_INFINITY else min(cap, hard), hard))


def main() -> None:
    """Answer requests until there are no more. An alarm ends the process if nobody is left to kill it."""
    database = None
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for line in sys.stdin:
        verb, seconds, arguments = json.loads(line)
        signal.alarm(math.ceil(seconds) + 1)
        try:
            if database is None:
                _cap_memory(arguments["memory_mb"])
                database = Database(**arguments)
                _send({})
            else:
                _send(getattr(database, verb)(**arguments))
        except (sqlite3.Error, Refused, MemoryError, OverflowError, UnicodeError) as error:
            _send(_failure(error, database))
        sys.stdout.flush()
    if database is not None:
        database.db.close()


if __name__ == "__main__":
    main()
