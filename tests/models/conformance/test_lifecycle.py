"""A call that ends early closes its stream, and a model serves any event loop."""

import asyncio
import gc
from contextvars import ContextVar

import pytest

from lockgate.core.messages import Message
from lockgate.core.model import ModelRequest

from support.providers.server import Say

HI = [Message("user", "Hi")]
HANGING = Say("Half", then="hang")


class Stop(BaseException):
    pass


@pytest.fixture(autouse=True)
def _leaks_fail_the_test_that_made_them(caplog):
    yield
    gc.collect()
    assert [r.getMessage() for r in caplog.get_records("call") + caplog.records] == []


@pytest.mark.parametrize("kind", [Stop, KeyboardInterrupt, TimeoutError, OSError])
def test_an_error_from_on_text_closes_the_stream_and_passes(drive, model, server, kind):
    raised = kind()

    def on_text(text):
        raise raised

    server.queue(HANGING)
    with pytest.raises(kind) as caught:
        drive(model).complete(ModelRequest(HI, on_text=on_text))
    assert caught.value is raised
    assert server.client_left.wait(30)


def test_cancelling_closes_the_stream(model, server):
    async def main():
        started = asyncio.Event()
        task = asyncio.create_task(model.acomplete(ModelRequest(HI, on_text=lambda _: started.set())))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await asyncio.to_thread(server.client_left.wait, 30)

    server.queue(HANGING)
    asyncio.run(main())


def test_one_model_serves_one_loop_after_another(model, server):
    server.queue("One.", "Two.")
    assert [asyncio.run(model.acomplete(ModelRequest(HI))).message.content for _ in range(2)] == ["One.", "Two."]


def test_concurrent_calls_do_not_mix(model, server):
    prompts = [f"Prompt number {n}" for n in range(8)]

    async def main():
        requests = [ModelRequest([Message("user", p)], on_text=lambda _: None) for p in prompts]
        return await asyncio.gather(*map(model.acomplete, requests))

    server.default = lambda heard: heard[0][1]
    assert [reply.message.content for reply in asyncio.run(main())] == prompts


def test_a_sync_call_inside_a_running_loop_keeps_its_context(model, server):
    caller, seen = ContextVar("caller"), []

    async def main():
        caller.set("notebook")
        return model.complete(ModelRequest(HI, on_text=lambda text: seen.append((caller.get(), text))))

    server.queue("Yes.")
    assert asyncio.run(main()).message.content == "Yes."
    assert seen == [("notebook", "Yes.")]
