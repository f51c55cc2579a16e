"""The folder that a user's calls of a server share, so that a shell or a workspace keeps its files between them.

It is the scratch folder of a thread that holds nothing else but the labels of all who have worked in it. So the
files are erased with that thread or with its user, and what they were made from is known for as long as they last.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress

from lockgate.core.errors import ThreadBusy, ThreadNotFound
from lockgate.core.labels import Labels
from lockgate.gate.run import RunContext, new_id
from lockgate.journal import scratch
from lockgate.journal.journal import Journal
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Actor, End, Label, Start

_BUSY_SECONDS = 0.01


class SharedFolder:
    """The folder of `thread`, as one call's `run` has it. The thread is made when a tool first needs it."""

    def __init__(self, journal: Journal, thread: str, graph: str, run: RunContext) -> None:
        self._journal, self._thread, self._graph, self._run = journal, thread, graph, run
        self._was_used = False

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Within the block, the run's tools work here in the place of their own thread's folder."""
        token = scratch.lender.set(self._borrowed)
        try:
            yield
        finally:
            scratch.lender.reset(token)
        if self._was_used:  # The last tool is a source too, once it has a result.
            with suppress(ThreadNotFound):
                await asyncio.to_thread(self._leave_labels, create=False)

    @contextmanager
    def _borrowed(self, genesis: bytes) -> Iterator[bytes]:
        """The run's labels go in before it can write, and the folder's come out after all that it can have read."""
        if (own := self._run.log.thread) is None or own.genesis != genesis:  # A tool may start a run of its own.
            yield genesis
            return
        self._was_used, (owner, labels) = True, self._leave_labels(create=True)
        try:
            yield owner
        finally:
            with suppress(ThreadNotFound):
                labels = labels.union(self._journal.read(self._thread, self._run.user)[1].labels)
            with (log := self._run.log).lock:
                if log.is_open:
                    log.append(Label(*labels), log.actor("lockgate"))

    def _leave_labels(self, *, create: bool) -> tuple[bytes, Labels]:
        """Gives the first link of the folder's thread, and its labels. Opening it counts as use, for retention."""
        with closing(self._open(create)) as log:
            if log.state.run is None:
                log.append(Start(self._graph, {}), actor := Actor(f"user:{self._run.user.id}", new_id()))
                log.append(End("done", None, 0, 0.0), actor)
            if (labels := log.state.labels.union(self._run.log.state.labels)) != log.state.labels:
                log.append(Label(*labels), log.actor("lockgate"))
            log.flush()
            assert log.thread is not None
            return log.thread.genesis, labels

    def _open(self, create: bool) -> ThreadLog:
        while True:
            with suppress(ThreadBusy):  # Another call has it, for a moment.
                return self._journal.open(self._thread, self._run.user, create=create)
            self._run.halt.check()
            time.sleep(_BUSY_SECONDS)
