"""A semaphore that threads and event loops can share, since one run may use both."""

from __future__ import annotations

import threading
from collections import deque

from lockgate.isolation import workers
from lockgate.isolation.drivers import Driver, Mailbox, Outcome, SyncDriver
from lockgate.isolation.halt import Halt


class Slots:
    """Lets `count` holders in at a time, first come, first served."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: deque[Mailbox] = deque()

    async def acquire(self, driver: Driver, halt: Halt) -> None:
        """Take a slot, waiting until one is free or the run ends."""
        with self._lock:
            # A sync call on an event loop's thread cannot wait: the holders may need that loop to finish.
            if self._free > 0 or (isinstance(driver, SyncDriver) and workers.running_loop()):
                self._free -= 1
                return
            mailbox = driver.mailbox()
            self._waiting.append(mailbox)
        try:
            await driver.receive(mailbox, float("inf"), halt)
        except BaseException:
            with self._lock:
                if mailbox in self._waiting:
                    self._waiting.remove(mailbox)
                    raise
            self.release()
            raise

    def release(self) -> None:
        """Give a slot back."""
        with self._lock:
            if self._waiting and self._free >= 0:
                self._waiting.popleft().put(Outcome())
            else:
                self._free += 1
