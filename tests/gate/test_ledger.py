import asyncio

import pytest

from lockgate.gate.ledger import _InnerSlots
from lockgate.isolation.drivers import ASYNC
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.slots import Slots


def test_a_sub_agents_waiter_that_is_cancelled_as_its_turn_comes_frees_no_slot_of_the_run():
    async def main():
        run, halted = Slots(1), Halt()
        halted.set("stopped")
        inner = _InnerSlots(1, run)
        await inner.acquire(ASYNC, Halt())
        waiter = asyncio.create_task(inner.acquire(ASYNC, Halt()))
        await asyncio.sleep(0)
        inner.release()
        waiter.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiter
        await run.acquire(ASYNC, halted)
        with pytest.raises(Halted):
            await run.acquire(ASYNC, halted)

    asyncio.run(main())
