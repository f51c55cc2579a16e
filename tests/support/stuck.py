"""Application code that does not end by itself, and ways to tell what became of it."""

import asyncio
import threading
from concurrent.futures import Future

PATIENCE = 20


class Stuck:
    """`entered` is set once the code runs, and `left` once it has ended, in whatever way."""

    def __init__(self):
        self.entered, self.left, self.released = threading.Event(), threading.Event(), threading.Event()

    def blocks(self, *_):
        """Waits in C, where Python cannot reach it."""
        try:
            self.entered.set()
            self.released.wait()
        finally:
            self.left.set()

    def spins(self, *_):
        """Runs Python, and swallows every `Exception`."""
        try:
            self.entered.set()
            while not self.released.is_set():
                try:
                    sum(number for number in range(1000))
                except Exception:
                    continue
        finally:
            self.left.set()

    async def awaits(self, *_):
        try:
            self.entered.set()
            while not self.released.is_set():
                await asyncio.sleep(0.01)
        finally:
            self.left.set()

    def wait(self):
        assert self.entered.wait(PATIENCE)

    def check_fate(self, how):
        """Blocked code must still be there, which shows that the run did not wait for it. Other code must end."""
        assert not self.left.is_set() if how == "blocks" else self.left.wait(PATIENCE)


def beside(fn, *args, **kwargs):
    """Start a call on a thread of its own, and give its future."""
    future = Future()

    def call():
        try:
            future.set_result(fn(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def until(condition):
    """Wait for what nothing announces."""
    for _ in range(PATIENCE * 100):
        if condition():
            return
        threading.Event().wait(0.01)
    raise AssertionError("it never came to be")
