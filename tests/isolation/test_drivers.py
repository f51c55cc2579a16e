"""Both drivers run the same logic to the same end."""

import asyncio
import threading
from contextvars import ContextVar
from functools import partial

import pytest

from lockgate.isolation.drivers import ASYNC, SYNC, Overdue, finish
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.slots import Slots

PATIENCE = 20

colour = ContextVar("colour", default="none")


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Runs a function from a driver to a coroutine."""
    return (lambda work: finish(work(SYNC))) if request.param == "sync" else (lambda work: asyncio.run(work(ASYNC)))


@pytest.fixture(params=[False, True], ids=["sync code", "async code"])
def bounded(request, run):
    """Runs a function through `Driver.bounded`, as it is or from a coroutine function."""

    def bounded(fn):
        async def from_coroutine():
            return fn()

        return run(lambda driver: driver.bounded(from_coroutine if request.param else fn, request.param, 20, Halt()))

    return bounded


def test_a_call_sees_its_callers_context(bounded):
    token = colour.set("red")
    assert bounded(colour.get) == "red"
    colour.reset(token)


@pytest.mark.parametrize("error", [ValueError("no"), TimeoutError("its own"), Halted("stopped")])
def test_a_calls_error_is_raised_as_it_is(bounded, error):
    def fail():
        raise error

    with pytest.raises(type(error)) as raised:
        bounded(fail)
    assert raised.value is error


def test_an_overdue_coroutine_is_cancelled(run):
    cancelled = threading.Event()

    async def forever():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(Overdue):
        run(lambda driver: driver.bounded(forever, True, 0.05, Halt()))
    assert cancelled.wait(PATIENCE)


def test_a_halt_ends_the_wait_for_a_blocked_thread_and_the_first_reason_stands(run):
    halt, released = Halt(), threading.Event()

    def block():
        halt.set("first")
        halt.set("second")
        released.wait(PATIENCE)

    with pytest.raises(Halted, match="first"):
        run(lambda driver: driver.bounded(block, False, PATIENCE, halt))
    released.set()
    assert halt.watchers == set()


def test_a_sync_call_made_on_the_background_loop_does_not_deadlock_it():
    async def inner():
        return "inner"

    async def outer():
        return finish(SYNC.bounded(inner, True, PATIENCE, Halt()))

    assert finish(SYNC.bounded(outer, True, PATIENCE, Halt())) == "inner"


@pytest.mark.parametrize(("width", "slots"), [(2, 6), (6, 2)])
def test_the_width_or_the_slots_bound_what_runs_at_once(run, width, slots):
    slots, halt, pair, running, counts = Slots(slots), Halt(), threading.Barrier(2), set(), []

    async def job(n, driver):
        await slots.acquire(driver, halt)
        running.add(n)
        counts.append(len(running))
        await driver.bounded(pair.wait, False, PATIENCE, halt)
        running.remove(n)
        slots.release()

    run(lambda driver: driver.gather([partial(job, n) for n in range(6)], width))
    assert (len(counts), max(counts)) == (6, 2)


def test_a_waiter_that_is_halted_takes_no_slot_with_it(run):
    slots, halted = Slots(1), Halt()
    halted.set("stopped")

    async def work(driver):
        await slots.acquire(driver, Halt())
        with pytest.raises(Halted):
            await slots.acquire(driver, halted)
        slots.release()
        await slots.acquire(driver, halted)  # It would raise if it had to wait.

    run(work)


def test_after_a_failure_no_further_job_starts(run):
    started = []

    async def job(n, driver):
        started.append(n)
        raise ValueError(n)

    with pytest.raises(ValueError, match="0"):
        run(lambda driver: driver.gather([partial(job, n) for n in range(3)], 1))
    assert started == [0]
