"""A session on Postgres: a new connection, one transaction, and one statement that the server has to parse as such.

A query is the body of a cursor and a change is first that of an EXPLAIN, both sent by the extended protocol. So the
server's own grammar turns away COPY, DO, SET, COMMIT, DDL and any second statement.
"""

from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from lockgate.core.errors import ToolError
from lockgate.core.users import User
from lockgate.toolbox.caps import clipped
from lockgate.toolbox.sql import postgres_roles
from lockgate.toolbox.sql.postgres_values import ADAPTERS, bound
from lockgate.toolbox.sql.postgres_wire import Wire
from lockgate.toolbox.sql.session import (
    COMMIT_SECONDS,
    MAX_ERROR_CHARS,
    BadStatement,
    CommitLost,
    Forecast,
    Oversized,
    Session,
    Statement,
    Terms,
)

_CONNECT_SECONDS = 10
_OWN_BYTES = 1 << 20
_CANCELLED, _SYNTAX = "57014", "42601"

_DECLARE = "DECLARE lockgate_query NO SCROLL CURSOR FOR "
_EXPLAIN = "EXPLAIN (FORMAT JSON) "
_ONLY = {
    _DECLARE: "This tool is read-only, and runs only one SELECT.",
    _EXPLAIN: "This tool runs only one INSERT, UPDATE, DELETE or MERGE.",
}
# With the old kind of string, a backslash could make an approver and the server see different statements.
_SETTINGS = {
    "standard_conforming_strings": "on",
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "cursor_tuple_fraction": "1",
    "client_min_messages": "error",
    "jit": "off",  # Compiling cannot be cancelled.
}
# What chooses the database, and the variable from which libpq takes each if the URL leaves it out.
_WHERE = {key: f"PG{key.upper()}" for key in ("service", "host", "hostaddr", "port", "user")} | {"dbname": "PGDATABASE"}
_CHANGED = """SELECT pg_catalog.sum(n_tup_ins), pg_catalog.sum(n_tup_upd), pg_catalog.sum(n_tup_del)
    FROM pg_catalog.pg_stat_xact_user_tables"""


class PostgresSession(Session):
    """All that it sets is local to its transaction, so a pooler may stand in front."""

    dialect = "PostgreSQL"

    def __init__(self, parameters: Mapping[str, Any], terms: Terms, user: Callable[[], User]) -> None:
        super().__init__(terms)
        self._parameters, self._user = parameters, user
        self._wire: Wire | None = None
        named = {key: parameters.get(key) or os.environ.get(variable) for key, variable in _WHERE.items()}
        self.where = " ".join(f"{key}={value}" for key, value in named.items() if value) or "libpq's default"

    def open(self) -> None:
        user = self._user() if self.terms.row_security else None
        self._connection = self._connect()
        self._wire = Wire(self._connection, self._watch)
        self._wire.start()
        with self._explaining():
            self._connection.execute(f"BEGIN READ {'WRITE' if self.terms.writes else 'ONLY'}; {self._settings()}")
            postgres_roles.check_role(self._connection, self.terms)
            if user is not None:
                # A query can change any setting, but it can neither close nor declare a cursor.
                who = json.dumps({"id": user.id, "tenant": user.tenant, "roles": sorted(user.roles)})
                self._connection.execute(f"DECLARE lockgate_user CURSOR FOR SELECT '{who.encode().hex()}'")

    def close(self) -> None:
        if self._wire is None:
            return
        try:
            if self._connection.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                with suppress(psycopg.Error):  # In one message, so that a pooler sends both to one server.
                    self._connection.execute("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all()")
        finally:
            self._wire.close()

    def definitions(self) -> dict[str, str]:
        with self._explaining():
            return postgres_roles.definitions(self._connection)

    def query(self, statement: Statement, limit: int) -> Iterator[Sequence[Any]]:
        self._execute(_DECLARE, statement)
        with self._explaining():
            yield [column.name for column in self._connection.execute("FETCH 0 lockgate_query").description or ()]
            # One fetch, since the query could lift the server's timeout for a second one.
            yield from self._connection.cursor().stream(f"FETCH {limit} lockgate_query")

    def forecast(self, statement: Statement) -> Forecast:
        """A trial would take locks, fire triggers and use up sequences, so the planner is asked."""
        plans = [one["Plan"] for one in self._execute(_EXPLAIN, statement).fetchall()[0][0] if isinstance(one, dict)]
        if not any(plan["Node Type"] == "ModifyTable" for plan in plans):
            raise BadStatement(_ONLY[_EXPLAIN])
        return Forecast(sum(map(_estimate, plans)), is_exact=False)

    def change(self, statement: Statement) -> int:
        self.forecast(statement)
        with self._explaining():
            if self._connection.execute("SHOW track_counts").fetchall() != [("on",)]:
                raise ToolError("The server has track_counts off, so changed rows cannot be counted. Tell the user.")
            before = self._changed()
            direct = self._execute("", statement).rowcount
            self._connection.execute(f"{self._settings()}; SET CONSTRAINTS ALL IMMEDIATE")  # Runs deferred triggers.
            return max(direct, self._changed() - before)

    def commit(self) -> None:
        self.check()
        self.deadline = time.monotonic() + COMMIT_SECONDS
        try:
            # A change can set things for the session, and a pooler would hand those on.
            self._connection.execute("RESET ALL; RESET ROLE; SELECT pg_catalog.pg_advisory_unlock_all()")
        except psycopg.Error as error:
            raise self._explain(error, "") from None
        try:
            self._connection.execute("COMMIT")
        except psycopg.Error as error:
            if error.diag.severity_nonlocalized == "ERROR" and not (error.sqlstate or "").startswith("08"):
                raise self._explain(error, "") from None
            raise CommitLost from None

    def _connect(self) -> psycopg.Connection[Any]:
        patience = math.ceil(min(self.terms.seconds, _CONNECT_SECONDS))
        given: dict[str, Any] = {"connect_timeout": patience, "fallback_application_name": "lockgate-sql"}
        given |= {**self._parameters, "client_encoding": "UTF8"}
        try:
            return psycopg.connect(
                autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, context=ADAPTERS, **given
            )
        except psycopg.Error as error:
            # What comes before the last colon is the server's address.
            cause = str(error).partition("\n")[0].rpartition(": ")[2].strip()
        raise ToolError(f"Cannot connect to the database ({cause}). Try again later, or tell the user.")

    def _settings(self) -> str:
        """The server's own timeouts are for when this process dies."""
        left = str(math.ceil(max(self.deadline - time.monotonic(), 0) * 1000) + 1000)
        settings = _SETTINGS | {"statement_timeout": left, "idle_in_transaction_session_timeout": left}
        return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items())

    def _watch(self) -> None:
        self.check()
        # Bytes come as hex, and each value with its length.
        if self._wire is not None and self._wire.received > 4 * self.terms.max_bytes + _OWN_BYTES:
            raise Oversized(self.terms.max_bytes)

    def _changed(self) -> int:
        return sum(int(count or 0) for count in self._connection.execute(_CHANGED).fetchall()[0])

    def _execute(self, prefix: str, statement: Statement) -> psycopg.Cursor[Any]:
        with self._explaining(prefix, statement.text):
            # Only the extended protocol has binary results, so this selects it even with no parameters.
            return self._connection.execute(prefix + statement.text, bound(statement.params), binary=True)

    @contextmanager
    def _explaining(self, prefix: str = "", text: str = "") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explain(error, prefix, text) from None

    def _explain(self, error: psycopg.Error, prefix: str, text: str = "") -> BaseException:
        if self._wire is not None and self._wire.fault is not None:
            return self._wire.fault
        if error.sqlstate == _CANCELLED and time.monotonic() >= self.deadline:
            return self.too_slow()
        if self._connection.closed:
            return ToolError("The connection to the database was lost. Try again.")
        diag = error.diag
        parts = [diag.message_primary or str(error), diag.message_detail, diag.message_hint]
        if text and diag.statement_position:
            at = max(int(diag.statement_position) - len(prefix) - 1, 0)
            parts.append(text[at:] and f"At: {text[at : at + 40]}")
        if prefix and error.sqlstate == _SYNTAX:
            parts += [_ONLY[prefix], "Parameters are written $1, $2 and so on." if "?" in text else None]
        words = clipped(" ".join(f"{part.rstrip('.')}." for part in parts if part), MAX_ERROR_CHARS)
        # Planning can run a function that reads rows, so only errors of grammar, names and rights are surely blind.
        is_blind = prefix and (error.sqlstate or "").startswith(("42", "08P01", "0A")) and not diag.context
        return BadStatement(words) if is_blind else ToolError(words)


def _estimate(plan: Mapping[str, Any]) -> int:
    """The rows that the planner expects to feed to each change in a plan."""
    parts, is_change = plan.get("Plans", ()), plan["Node Type"] == "ModifyTable"
    fed = sum(part["Plan Rows"] for part in parts if is_change and part["Parent Relationship"] in ("Outer", "Member"))
    return int(fed) + sum(map(_estimate, parts))
