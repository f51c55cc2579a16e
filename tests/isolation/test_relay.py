"""The relay behaves as the plain sync driver does, though the run is not on the caller's thread."""

import signal
import threading
from contextvars import ContextVar

import pytest

from lockgate.isolation.drivers import SYNC, Overdue, finish
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.relay import relayed

NEVER = 300


@pytest.fixture
def stuck():
    """A call that does not return until the test is over."""
    over = threading.Event()
    yield over.wait
    over.set()


def run(work):
    return finish(relayed(work, SYNC))


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_calls_are_made_on_the_runs_own_thread():
    async def work(driver):
        return {threading.get_ident(), *[await driver.bounded(threading.get_ident, False, NEVER, Halt()) for _ in "ab"]}

    [thread] = run(work)
    assert thread != threading.get_ident()


def test_a_calls_error_reaches_the_run_and_then_the_caller():
    with pytest.raises(ZeroDivisionError):
        run(lambda driver: driver.bounded(lambda: 1 / 0, False, NEVER, Halt()))


def test_the_run_goes_on_without_a_call_that_is_overdue_though_earlier_ones_had_longer(stuck):
    async def work(driver):
        await driver.bounded(int, False, NEVER, Halt())
        for _ in range(3):
            with pytest.raises(Overdue):
                await driver.bounded(stuck, False, 0.01, Halt())
        return await driver.bounded(lambda: "went on", False, NEVER, Halt())

    assert run(work) == "went on"


def test_a_halt_ends_the_wait_for_a_call(stuck):
    halt = Halt()
    with pytest.raises(Halted, match="stopped"):
        run(lambda driver: driver.bounded(lambda: halt.set("stopped") or stuck(), False, NEVER, halt))


def test_the_run_sees_the_callers_context_and_a_call_cannot_change_it():
    mood = ContextVar("mood")
    mood.set("calm")

    async def work(driver):
        seen = await driver.bounded(lambda: (mood.get(), mood.set("wild"))[0], False, NEVER, Halt())
        return seen, mood.get()

    assert run(work) == ("calm", "calm")


@pytest.mark.parametrize("wait", ["call", "mailbox"])
def test_ctrl_c_unwinds_the_run_before_it_reaches_the_caller(stuck, wait):
    unwound = []

    async def work(driver):
        try:
            if wait == "call":
                await driver.bounded(lambda: press_ctrl_c() or stuck(), False, NEVER, Halt())
            else:
                press_ctrl_c()
                await driver.sleep(NEVER, Halt())
        except KeyboardInterrupt:
            unwound.append(wait)
            raise

    with pytest.raises(KeyboardInterrupt):
        run(work)
    assert unwound == [wait]
