"""The server's tables, which lie beside the journal's. Each `body` is sealed under the key of its thread."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from lockgate.journal.annex import Annex

OPEN = "status IN ('waiting', 'offered', 'running')"
"""Selects the runs that have not ended. The indexes that are limited to those need these very words."""

FLOWS = "flow:"
"""Starts the name of a stored flow's graph, before its id. Every worker takes the runs of all of those."""

_FIRST_BATCH = 200

_SCHEMA = (
    # A thread that is not `listed` was made for one run.
    """CREATE TABLE lockgate_served (
        thread INTEGER PRIMARY KEY, tenant TEXT NOT NULL, owner TEXT NOT NULL, listed INTEGER NOT NULL, graph TEXT,
        created REAL NOT NULL, updated REAL NOT NULL, body BLOB NOT NULL)""",
    "CREATE INDEX lockgate_served_listed ON lockgate_served (tenant, owner, created) WHERE listed = 1",
    "CREATE INDEX lockgate_served_used ON lockgate_served (tenant, owner, updated) WHERE listed = 1",
    # Only a server pages through a tenant's trail, or looks for erased threads.
    "CREATE INDEX lockgate_served_trail ON lockgate_threads (tenant, id)",
    "CREATE INDEX lockgate_served_erased ON lockgate_threads (id) WHERE erased != 0",
    """CREATE TABLE lockgate_shares (
        thread INTEGER NOT NULL, tenant TEXT NOT NULL, audience TEXT NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (thread, audience))""",
    "CREATE INDEX lockgate_shares_with ON lockgate_shares (tenant, audience)",
    # running/runs.py explains the columns.
    """CREATE TABLE lockgate_runs (
        id TEXT PRIMARY KEY, thread INTEGER NOT NULL, position INTEGER NOT NULL, tenant TEXT NOT NULL,
        owner TEXT NOT NULL, graph TEXT NOT NULL, status TEXT NOT NULL, due REAL NOT NULL, created REAL NOT NULL,
        updated REAL NOT NULL, turn INTEGER NOT NULL DEFAULT 0, worker TEXT, crashes INTEGER NOT NULL DEFAULT 0,
        mark INTEGER, cancel TEXT, canceller TEXT, events INTEGER NOT NULL DEFAULT 0, body BLOB NOT NULL,
        error BLOB, result BLOB, input BLOB)""",
    "CREATE UNIQUE INDEX lockgate_runs_in_order ON lockgate_runs (thread, position)",
    f"CREATE INDEX lockgate_runs_queued ON lockgate_runs (thread, position) WHERE {OPEN}",
    f"CREATE INDEX lockgate_runs_open ON lockgate_runs (status, due) WHERE {OPEN}",
    f"CREATE INDEX lockgate_runs_owned ON lockgate_runs (tenant, owner) WHERE {OPEN}",
    "CREATE INDEX lockgate_runs_results ON lockgate_runs (updated) WHERE result IS NOT NULL",
    # A row is a batch: the run's events after number `first`, up to number `last`.
    """CREATE TABLE lockgate_events (
        run TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, time REAL NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (run, first))""",
    "CREATE INDEX lockgate_events_aged ON lockgate_events (time)",
    # Only an index. Whether a request is open, and who may answer it, is always read from its thread.
    """CREATE TABLE lockgate_asks (
        thread INTEGER NOT NULL, id TEXT NOT NULL, tenant TEXT NOT NULL, audience TEXT NOT NULL,
        head INTEGER NOT NULL, asked REAL NOT NULL, expires REAL, PRIMARY KEY (thread, id, audience))""",
    "CREATE INDEX lockgate_asks_of ON lockgate_asks (tenant, audience, asked, thread)",
    "CREATE INDEX lockgate_asks_named ON lockgate_asks (id)",
    """CREATE TABLE lockgate_outbox (
        id TEXT PRIMARY KEY, thread INTEGER NOT NULL, due REAL NOT NULL, tries INTEGER NOT NULL,
        body BLOB NOT NULL)""",
    "CREATE INDEX lockgate_outbox_due ON lockgate_outbox (due)",
    # These two are sealed under the key of their owner's `collection`. A file has no `body` while it is on its way.
    """CREATE TABLE lockgate_files (
        id TEXT PRIMARY KEY, collection INTEGER NOT NULL, size INTEGER NOT NULL, updated REAL NOT NULL, body BLOB)""",
    "CREATE INDEX lockgate_files_owned ON lockgate_files (collection, updated)",
    """CREATE TABLE lockgate_file_parts (
        file TEXT NOT NULL, start INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (file, start))""",
    # `day` counts days since 1970 in UTC, and `cost` is in billionths of a US dollar.
    """CREATE TABLE lockgate_spend (
        tenant TEXT NOT NULL, owner TEXT NOT NULL, day INTEGER NOT NULL, runs INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost INTEGER NOT NULL,
        PRIMARY KEY (tenant, owner, day))""",
    "CREATE TABLE lockgate_attempts (scope TEXT PRIMARY KEY, tries INTEGER NOT NULL, until REAL NOT NULL)",
)


def prepare(annex: Annex) -> None:
    """Make the tables, unless they are there. A change to them is a further version, after `_SCHEMA`."""
    annex.ensure("server", _SCHEMA)


def paged(annex: Annex, query: str, values: Sequence[object], skip: int = 0) -> Iterator[Any]:
    """The rows of an ordered query, but for the first few to `skip`. They are read in ever larger batches."""
    size = _FIRST_BATCH
    while True:
        yield from (rows := annex.all(f"{query} LIMIT ? OFFSET ?", *values, size, skip))
        if len(rows) < size:
            return
        skip, size = skip + size, size * 2


def marks(count: int) -> str:
    """The placeholders of a list of values."""
    return ", ".join("?" * count)
