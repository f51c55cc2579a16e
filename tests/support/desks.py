"""A desk with a few tools, and a person who answers what its calls ask."""

import asyncio
from contextlib import asynccontextmanager
from functools import wraps

from lockgate import To, User, tool
from lockgate.server.mcp import Desk, Offer

from support.processes import PATIENCE

KIM = User("kim")
MAIL = {"to": "ana@example.com", "body": "Hi"}


def in_loop(test):
    """Runs an async test."""

    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), PATIENCE))

    return run


async def until(condition):
    """What `condition` gives, once that is true."""
    while not (found := condition()):
        await asyncio.sleep(0.01)
    return found


class Office:
    """`done` lists the actions that have run."""

    def __init__(self, journal):
        self.journal, self.done = journal, []

        @tool(effect="read")
        def payroll(page: int = 1) -> str:
            """Read the payroll."""
            return f"Page {page}"

        @tool(effect="write")
        def save(text: str) -> str:
            self.done.append(text)
            return "Saved."

        @tool(effect="send")
        def send_mail(to: To[str], body: str) -> str:
            self.done.append(body)
            return "Sent."

        self.payroll, self.save, self.send_mail = self.tools = [payroll, save, send_mail]

    @asynccontextmanager
    async def desk(self, *more, id="office", policy=None, limits=None, wait=PATIENCE, **options):
        """A server's life, from its start to its end."""
        offer = Offer([*self.tools, *more], id=id, policy=policy, limits=limits, journal=self.journal)
        async with Desk(offer, wait=wait, **options) as desk:
            attending = asyncio.create_task(desk.attend(KIM))
            try:
                yield desk
            finally:
                attending.cancel()

    def pending(self, by=KIM):
        return self.journal.pending(by=by)

    async def asking(self, desk, name, arguments, user=KIM):
        """Make a call, and give its task once the client has heard that it waits."""
        waits = asyncio.Event()

        async def tell(standing):
            if standing.startswith("Waiting"):
                waits.set()

        task = asyncio.create_task(desk.call(user, name, arguments, tell))
        await until(lambda: waits.is_set() or task.done())
        assert not task.done(), task.result()
        return task

    async def left_waiting(self, desk, name, arguments):
        """Make a call that asks, and give up on it as a client does that times out. Gives its request."""
        before = self.pending()
        await cancel(await self.asking(desk, name, arguments))
        [request] = [request for request in self.pending() if request not in before]
        return request


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])
