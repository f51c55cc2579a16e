"""`sql` and `sql_write`: tools that query a database, and one that changes its rows."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lockgate.core.counts import check_counts
from lockgate.core.errors import CallRefused, ToolError, UsageError
from lockgate.core.text import visible
from lockgate.gate.previews import Preview, approval
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits, Views
from lockgate.toolbox.calls import stamp
from lockgate.toolbox.caps import MAX_CHARS, check_caps, check_flags
from lockgate.toolbox.sql import results
from lockgate.toolbox.sql.results import counted
from lockgate.toolbox.sql.session import COMMIT_SECONDS, BadStatement, CommitLost, Session, Statement, Terms, Value
from lockgate.toolbox.sql.source import Source, Url

MAX_BYTES = 5_000_000
MAX_STATEMENT_CHARS = 100_000
MEMORY_MB = 256
TIMEOUT = 30

_MOST_SECONDS = 86_400
_FORECAST_SECONDS = 2
_SPARE_SECONDS = 5  # So that the tool's own limit, whose outcome is known, comes before the gate's.
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_UNKNOWN = "How many rows it would change is not known, as"
_PARAMS = "Write values as $1, $2 and so on, and give them in `params`."


def sql(
    url: Url,
    *,
    tables: Iterable[str] | None = None,
    row_security: bool = False,
    trusted_functions: Iterable[str] = (),
    name: str = "sql",
    description: str = "",
    max_rows: int = 10_000,
    max_bytes: int = MAX_BYTES,
    shown_rows: int = 200,
    max_chars: int = MAX_CHARS,
    memory_mb: int = MEMORY_MB,
    timeout: float = TIMEOUT,
) -> list[Tool[..., Any]]:
    """Makes two read-only tools on SQLite or Postgres: `sql` runs a query, and `sql_schema` shows the tables.

    A model reads a query's rows as compact text. Code that calls the tool gets them as a list of dicts.
    They need Linux or macOS, and for Postgres the `postgres` extra.

    Args:
        url: `sqlite:///path`, a `Path` or `postgresql://...`; a `Secret` that holds a URL; or a function from the run's
            `User`. A relative path starts from the working directory when the tool is made, or the function is called.
        tables: The only tables and views that may be used. On Postgres, a role that can use others is refused.
        row_security: Tell Postgres who the run's user is, and refuse a role that its policies do not bind.
        trusted_functions: Privileged Postgres functions, as `schema.name`, that are safe with any arguments.
        name: That of the first tool. The second adds `_schema`.
        description: What the model is told of the data.
        max_rows: The rows in a result for code. More are an error.
        max_bytes: The size of the values in a result. A first row that is larger is an error.
        shown_rows: The rows in a result for a model. More are cut off.
        max_chars: How much text the model is given at once.
        memory_mb: What SQLite may use for a statement. It writes no temporary files, so this bounds sorts too.
        timeout: Seconds after which a statement is ended, on the server too.
    """
    check_counts(max_rows=max_rows, shown_rows=shown_rows, max_chars=max_chars)
    source = Source(url, _terms(False, tables, timeout, max_bytes, memory_mb, row_security, trusted_functions))

    def gathered(query: str, params: list[Value] | None, url: str, limit: int) -> results.Table:
        statement = _statement(query, params)
        with source.session(url) as session:
            return results.gather(session.query(statement, limit + 1), limit, max_bytes)

    def rows(query: str, params: list[Value] | None = None, *, url: str) -> list[dict[str, Any]]:
        return results.as_dicts(gathered(query, params, url, max_rows))

    def lines(query: str, params: list[Value] | None = None, *, url: str) -> str:
        return results.as_lines(gathered(query, params, url, min(shown_rows, max_rows)), max_chars)

    def outline(limit: int | None) -> Callable[..., str]:
        def schema(table: str | None = None, *, url: str) -> str:
            with source.session(url) as session:
                return results.outline(session.dialect, session.definitions(), table, limit or sys.maxsize)

        return source.giving_url(schema)

    querying = Tool(
        source.giving_url(rows),
        name=name,
        description=f"Run one read-only SELECT on {_database(source)}. {_PARAMS} {name}_schema shows its tables. "
        f"{description}".strip(),
        effect="read",
        timeout=timeout + _SPARE_SECONDS,
        traits=Traits(links="inert"),  # A query can build any link out of private data.
        views=Views(for_model=source.giving_url(lines), write=results.as_json, read=results.from_json),
    )
    describing = Tool(
        outline(None),
        name=f"{name}_schema",
        description=f"Show the SQL dialect, tables, columns and keys of the database that {name} queries, "
        "or those of one `table`.",
        effect="read",
        timeout=timeout + _SPARE_SECONDS,
        views=Views(for_model=outline(max_chars)),
    )
    return [querying, describing]


def sql_write(
    url: Url,
    *,
    tables: Iterable[str] | None = None,
    row_security: bool = False,
    trusted_functions: Iterable[str] = (),
    name: str = "sql_write",
    description: str = "",
    approvers: str | Iterable[str] = (),
    max_rows: int = 100,
    memory_mb: int = MEMORY_MB,
    timeout: float = TIMEOUT,
) -> Tool[..., int]:
    """Makes an `irreversible` tool that runs one INSERT, UPDATE or DELETE in a transaction of its own.

    A statement that changes more than `max_rows`, counting triggers and cascades, is rolled back. `approvers` answer
    in place of the thread's owner. The other arguments are those of `sql`.
    """
    check_counts(max_rows=max_rows)
    source = Source(url, _terms(True, tables, timeout, MAX_BYTES, memory_mb, row_security, trusted_functions))
    writer = _Writer(source, max_rows)

    # A number holds no words, so a write does not taint its thread.
    def write(statement: str, params: list[Value] | None = None, *, url: str) -> int:
        return writer.write(statement, params, url)

    return Tool(
        source.giving_url(write),
        name=name,
        description=f"Run one INSERT, UPDATE or DELETE on {_database(source)}. {_PARAMS} It may change up to "
        f"{counted(max_rows)}. It returns how many it changed, and nothing of a RETURNING. {description}".strip(),
        effect="irreversible",
        approvers=approvers,
        timeout=timeout + COMMIT_SECONDS + _SPARE_SECONDS,
        preview=writer.preview,
        traits=Traits(needs_preview=True),
    )


class _Writer:
    def __init__(self, source: Source, max_rows: int) -> None:
        self._source, self._max_rows = source, max_rows

    def write(self, text: str, params: Sequence[Value] | None, url: str) -> int:
        try:
            statement, session = _statement(text, params), self._source.session(url)
            approved = _rows_approved(session)
            with session:
                changed = session.change(statement)
                if changed > self._max_rows:
                    raise ToolError(f"It came to {counted(changed)}, over the cap of {self._max_rows:,}. Narrow it.")
                if approved is not None and changed > approved:
                    raise ToolError(
                        f"It now comes to {counted(changed)}, but was approved for {approved:,}. Look again."
                    )
                session.commit()
        except CommitLost:
            raise
        except ToolError as error:
            raise ToolError(f"Nothing was changed. {error}") from None
        return changed

    def preview(self, statement: str, params: list[Value] | None = None) -> Preview:
        """What depends on the data goes to the approver only, or a model could read it with nobody's leave."""
        try:
            said, seen = self._forecast(_statement(statement, params))
        except BadStatement as error:
            raise CallRefused(f"Nothing was changed. {error}") from None
        text = f"{said}\nIt is rolled back if it changes over {counted(self._max_rows)}.\n\n{statement}"
        return Preview(visible(text), seen)

    def _forecast(self, statement: Statement) -> tuple[str, _Seen]:
        if self._source.is_secret:
            return f"{_UNKNOWN} the database's URL is withheld until approval.", _Seen(None, None)
        terms = self._source.terms
        session = self._source.session("", replace(terms, seconds=min(terms.seconds, _FORECAST_SECONDS)))
        said, rows = _tried(session, statement)
        return f"{said}\nThe database is {session.where}", _Seen(stamp(session.where), rows)


class _Seen(NamedTuple):
    """What an approver was shown: a stamp of which `database` it is, and the count of `rows` if that was exact."""

    database: str | None
    rows: int | None


def _tried(session: Session, statement: Statement) -> tuple[str, int | None]:
    try:
        with session:
            rows, is_exact = session.forecast(statement)
    except BadStatement:
        raise
    except ToolError as error:
        return f"{_UNKNOWN} finding out failed: {error}", None
    if is_exact:
        return f"A trial, which was rolled back, changed {counted(rows)}.", rows
    return f"The planner guesses {counted(rows)}, without triggers and cascades. It can be far off.", None


def _rows_approved(session: Session) -> int | None:
    """The exact count that the approver saw, if they left the call as it was. Raises if they saw another database."""
    if (approved := approval()) is None:
        return None
    if approved.fact is None:
        raise ToolError("The approver was not shown which database it is for. Ask again.")
    if (seen := _Seen(*approved.fact)).database not in (None, stamp(session.where)):
        raise ToolError(
            "It was approved for another database than this tool now names, as when a relative path is used from "
            "another working directory. Tell the user."
        )
    return None if approved.is_edited else seen.rows


def _statement(text: str, params: Sequence[Value] | None) -> Statement:
    if len(text) > MAX_STATEMENT_CHARS:
        raise BadStatement(f"The statement is over {MAX_STATEMENT_CHARS:,} characters. Put long values in `params`.")
    if "\0" in text:  # A database would stop reading there, and an approver would not.
        raise BadStatement("The statement holds a NUL character. Take it out.")
    if any(isinstance(part, str) and _SURROGATE.search(part) for part in (text, *(params or ()))):
        raise BadStatement("The statement or a parameter holds half of a surrogate pair. Take it out.")
    return Statement(text, params or ())


def _database(source: Source) -> str:
    return f"a {source.dialect} database" if source.dialect else "a database"


def _terms(
    writes: bool,
    tables: Iterable[str] | None,
    timeout: float,
    max_bytes: int,
    memory_mb: int,
    row_security: bool,
    trusted_functions: Iterable[str],
) -> Terms:
    check_caps(timeout=timeout)
    if timeout > _MOST_SECONDS:
        raise UsageError(f"timeout can be at most {_MOST_SECONDS:,} seconds, not {timeout!r}.")
    check_counts(max_bytes=max_bytes, memory_mb=memory_mb)
    check_flags(row_security=row_security)
    listed = None if tables is None else _names("tables", tables)
    if listed == ():
        raise UsageError("tables is empty, so nothing could be used. List some, or leave it out to allow all.")
    functions = _names("trusted_functions", trusted_functions)
    return Terms(writes, listed, timeout, max_bytes, memory_mb, row_security, functions)


def _names(option: str, given: object) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if odd := [name for name in names if not (isinstance(name, str) and name and name.isprintable())]:
        raise UsageError(f"{option} must be a list of names, and {odd[0]!r} is not one.")
    return names
