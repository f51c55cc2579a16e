"""Procrastinate on the journal's own connections, so that it too is checked, patient and fit for a pooler.

Its calls block, in its worker's event loop too. That loop has a thread to itself, and one job at a time.
"""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg
from procrastinate import App, exceptions
from procrastinate.connector import BaseConnector, Notify
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from psycopg.rows import dict_row
from psycopg.types.json import JsonbDumper

from lockgate.core.errors import JournalError
from lockgate.journal.journal import Journal
from lockgate.journal.postgres import PostgresDatabase
from lockgate.journal.postgres_connection import Session
from lockgate.server.running.bell import WORK, Bell

FAILURES = (JournalError, exceptions.ConnectorException)

# Jobs are made again from the runs, so their commits need not wait for the disk. That matters, since Postgres lets
# only one transaction that notifies commit at a time.
_UNSYNCED = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off"
_FUNCTIONS = "SELECT proname FROM pg_proc WHERE starts_with(proname, 'procrastinate_') AND pg_function_is_visible(oid)"


def database_of(journal: Journal) -> PostgresDatabase:
    """The database of a journal that is known to be in Postgres."""
    assert isinstance(journal._database, PostgresDatabase)
    return journal._database


def prepare(journal: Journal) -> None:
    """Make Procrastinate's tables unless they are there, in which case they must suit the installed version."""
    database, schema = database_of(journal), SchemaManager.get_schema()
    if not database.verbatim(_FUNCTIONS):
        with database.transaction():
            if not database.verbatim(_FUNCTIONS):
                database.verbatim(schema)
    found = {name for (name,) in database.verbatim(_FUNCTIONS)}
    if missing := sorted(set(re.findall(r"CREATE FUNCTION (\w+)", schema)) - found):
        raise JournalError(
            f"The queue at {database.where} was made by another version of Procrastinate, and lacks {missing[0]}. "
            f"Install that version, or apply the newer migrations in {SchemaManager.get_migrations_path()}."
        )


def app_on(database: PostgresDatabase, bell: Bell) -> App:
    """An app whose worker looks for a job whenever the bell says `WORK`."""
    app = App(connector=_Connector(database, bell))
    app.job_manager = _Manager(app.connector)
    return app


class _Manager(JobManager):
    """Nobody waits for these two, so an error would end the heartbeats, or only be printed."""

    async def update_heartbeat(self, worker_id: int) -> None:
        with suppress(*FAILURES):
            await super().update_heartbeat(worker_id)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        with suppress(*FAILURES):
            await super().finish_job(job, status, delete_job)


class _Connector(BaseConnector):
    """A query whose answer is lost is sent again. At worst that leaves a job or a worker's row to be tidied away."""

    def __init__(self, database: PostgresDatabase, bell: Bell) -> None:
        self._database = database
        self._wake: Callable[[], object] = lambda: None
        bell.listeners.append(self._hear)

    def get_sync_connector(self) -> BaseConnector:
        return self

    def execute_query_all(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        def send(session: Session) -> list[dict[str, Any]]:
            # Values are bound here, so that the settings and the query are one message and one transaction.
            cursor = psycopg.ClientCursor(session, row_factory=dict_row)
            cursor.adapters.register_dumper(dict, JsonbDumper)
            try:
                cursor.execute(f"{_UNSYNCED}; {query}", arguments)
            except psycopg.errors.UniqueViolation as error:
                raise exceptions.UniqueViolation(
                    constraint_name=error.diag.constraint_name, queueing_lock=None
                ) from error
            except psycopg.errors.ForeignKeyViolation as error:  # Its worker was taken for dead.
                raise exceptions.ConnectorException from error
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

        return self._database.repeating(send)

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        news = asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        while await news.wait():
            news.clear()
            await on_notification(channel=WORK, payload=json.dumps({"type": "job_inserted"}))

    def _hear(self, topic: str) -> None:
        if topic == WORK:
            with suppress(RuntimeError):  # The loop has closed.
                self._wake()
