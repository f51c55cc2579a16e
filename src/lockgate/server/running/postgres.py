"""The dispatch for many machines: each offer is a Procrastinate job, and the bell rings through the database.

A job is only an offer. It is over once its run has a thread and the worker has room for another. So a worker
fetches only what it can begin, and its loop can fail and start again while its runs go on.
"""

from __future__ import annotations

import asyncio
import hashlib
import logging
import math
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from procrastinate import JobContext
from procrastinate.exceptions import AlreadyEnqueued
from procrastinate.jobs import Job
from procrastinate.manager import get_channel_for_queues

from lockgate.core.errors import JournalError
from lockgate.journal.journal import Journal
from lockgate.journal.postgres_channels import Listener, Notifier
from lockgate.server.running import jobs
from lockgate.server.running.bell import CANCEL, WORK, Bell
from lockgate.server.running.dispatch import LOOK_SECONDS, Dispatch, Shift
from lockgate.server.tables import FLOWS, OPEN

TASK = "lockgate.attend"
SILENT_SECONDS = 30
"""How long after its last heartbeat a worker's row is removed. Its runs go by their leases, not by this."""

_NEWS, _CANCELS = "lockgate_news", "lockgate_cancels"
_LONGEST_QUEUE = 40  # It is part of a channel's name, which has at most 63 bytes.
_GRACE_SECONDS, _AT_ONCE = 1, 1000

_LOST = f"""SELECT id, graph FROM lockgate_runs r WHERE {OPEN} AND status = 'offered' AND updated < %(before)s
            AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE queueing_lock = r.id AND status = 'todo')
            ORDER BY due, id LIMIT {_AT_ONCE}"""
# A job that a live worker has is left for it to finish, unless its run ended long ago.
_DROP_STALE = f"""
    DELETE FROM procrastinate_jobs WHERE id IN (
        SELECT id FROM procrastinate_jobs job WHERE task_name = '{TASK}' AND (
            (status != 'todo' AND worker_id IS NULL)
            OR NOT EXISTS (SELECT FROM lockgate_runs WHERE id = job.queueing_lock AND (
                {OPEN} OR (job.status = 'doing' AND updated > extract(epoch FROM now()) - {SILENT_SECONDS}))))
        FOR UPDATE SKIP LOCKED)"""
_DROP_SILENT = f"SELECT procrastinate_prune_stalled_workers_v1({SILENT_SECONDS})"

log = logging.getLogger("lockgate.server")


class PostgresDispatch(Dispatch):
    """Makes Procrastinate's tables, if they are not there."""

    def __init__(self, journal: Journal, bell: Bell) -> None:
        self._database, self._now, self._bell = jobs.database_of(journal), journal.annex.now, bell
        jobs.prepare(journal)
        self._app = jobs.app_on(self._database, bell)
        self._notifier, self._name = Notifier(self._database), secrets.token_hex(8)
        self._listener: Listener | None = None
        bell.relays.append(self._relay)

    def offer(self, run: str, graph: str) -> None:
        with suppress(AlreadyEnqueued, *jobs.FAILURES):
            self._app.job_manager.defer_job(_job(run, graph))

    def listen(self) -> None:
        self._listener = self._listener or Listener(self._database, [_NEWS], self._hear)

    def deliver(self, shift: Shift) -> None:
        queues = {_queue(graph): graph for graph in shift.graphs}
        threads = ThreadPoolExecutor(shift.room, "lockgate-run")
        with closing(Listener(self._database, [_CANCELS, *get_channel_for_queues(queues)], self._hear)):
            asyncio.run(self._work(shift, queues, threads))
        threads.shutdown(wait=False)

    def mend(self) -> None:
        connector = self._app.connector
        with suppress(AlreadyEnqueued):  # Another server is at it.
            while lost := connector.execute_query_all(_LOST, before=self._now() - _GRACE_SECONDS):
                self._app.job_manager.batch_defer_jobs([_job(row["id"], row["graph"]) for row in lost])
                if len(lost) < _AT_ONCE:
                    break
        connector.execute_query_all(_DROP_SILENT)
        connector.execute_query_all(_DROP_STALE)

    def close(self) -> None:
        self._notifier.close()
        if self._listener:
            self._listener.close()

    async def _work(self, shift: Shift, queues: dict[str, str], threads: ThreadPoolExecutor) -> None:
        loop, busy = asyncio.get_running_loop(), set[asyncio.Future[None]]()

        async def attend(context: JobContext, run: str) -> None:
            if shift.closing.is_set():
                self.offer(run, queues[context.job.queue])
                return
            busy.add(future := loop.run_in_executor(threads, shift.attend, run))
            future.add_done_callback(busy.discard)
            while len(busy) >= shift.room:
                await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)

        self._app.task(name=TASK, pass_context=True)(attend)
        fetching = asyncio.create_task(self._keep_fetching(shift, list(queues)))
        fetching.add_done_callback(lambda _: shift.closing.set())
        await asyncio.to_thread(shift.closing.wait)
        fetching.cancel()
        with suppress(asyncio.CancelledError):
            await fetching

    async def _keep_fetching(self, shift: Shift, queues: list[str]) -> None:
        complaint = None
        while not shift.closing.is_set():
            try:
                await self._app.run_worker_async(
                    queues=queues,
                    concurrency=1,
                    delete_jobs="always",
                    fetch_job_polling_interval=LOOK_SECONDS,
                    abort_job_polling_interval=math.inf,  # A run is cancelled in its own row.
                    stalled_worker_timeout=SILENT_SECONDS,
                    shutdown_graceful_timeout=0,
                    install_signal_handlers=False,
                )
            except jobs.FAILURES as error:
                if isinstance(error, JournalError) and str(error) != complaint:
                    log.warning("This worker cannot take runs, and keeps trying. %s", complaint := str(error))
                await asyncio.sleep(LOOK_SECONDS)

    def _relay(self, topic: str) -> None:
        self._notifier.notify(_CANCELS if topic == CANCEL else _NEWS, f"{self._name} {topic}")

    def _hear(self, channel: str, text: str) -> None:
        sender, _, topic = text.partition(" ")
        if sender != self._name:
            self._bell.hear(topic if channel in (_NEWS, _CANCELS) else WORK)


def _job(run: str, graph: str) -> Job:
    return Job(queue=_queue(graph), lock=None, queueing_lock=run, task_name=TASK, task_kwargs={"run": run})


def _queue(graph: str) -> str:
    if graph.startswith(FLOWS):
        return FLOWS
    if len(graph) <= _LONGEST_QUEUE:
        return graph
    return f"{graph[: _LONGEST_QUEUE - 17]}~{hashlib.sha256(graph.encode()).hexdigest()[:16]}"
