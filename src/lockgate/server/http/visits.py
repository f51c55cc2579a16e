"""What a route is given: the caller, the site, and the only ways in which it should look a thread up."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends
from starlette.requests import Request

from lockgate.core.users import User
from lockgate.server.access import callers, hooks
from lockgate.server.access.callers import Caller
from lockgate.server.http.door import refusing
from lockgate.server.http.hub import News
from lockgate.server.refusals import Forbidden
from lockgate.server.running.runs import ServedRun
from lockgate.server.running.threads import ServedThread, no_thread
from lockgate.server.site import Site

if TYPE_CHECKING:
    from lockgate.server.http.front import Front

Filter = Callable[[Mapping[str, Any]], bool]


def unfiltered(metadata: Mapping[str, Any]) -> bool:
    """The filter of a hook that gives none."""
    return True


@dataclass(frozen=True, slots=True)
class _Visit:
    front: Front
    request: Request
    admitted: Caller | None

    @property
    def site(self) -> Site:
        """The server's parts."""
        return self.front.site

    @property
    def caller(self) -> Caller:
        """Who is calling. A route that is open to anyone has none."""
        assert self.admitted is not None
        return self.admitted

    @property
    def user(self) -> User:
        """The caller's user."""
        return self.caller.user

    def narrow(self, resource: str, action: str, value: dict[str, Any]) -> Filter:
        """Ask the application's hook, which may change `value`. Gives its filter. Call it off the event loop."""
        if self.front.auth is None or (hook := self.front.auth.handler_for(resource, action)) is None:
            return unfiltered
        user = self.caller.profile or hooks.plain_profile(self.user)
        context = hooks.AuthContext(user, user.permissions, resource, action)
        with refusing(hook, Forbidden):
            if inspect.iscoroutine(verdict := hook(ctx=context, value=value)):
                verdict = asyncio.run_coroutine_threadsafe(verdict, self.front.loop).result()
        if verdict is None or verdict is True:
            return unfiltered
        if not isinstance(verdict, Mapping):
            raise Forbidden(f"The application's auth hook refuses you {resource}.{action}.")
        return lambda metadata: hooks.passes(verdict, metadata)

    def own_thread(self, name: str, action: str, value: dict[str, Any] | None = None) -> ServedThread:
        """One of the caller's threads, if the hook on `action` allows it."""
        passes = self.narrow("threads", action, {"thread_id": name} if value is None else value)
        if (thread := self.site.threads.find(name, self.user)) and passes(thread.metadata):
            return thread
        if thread is None and any(self.site.threads.shared_with(self.user, name)):
            raise Forbidden(f"Thread {name!r} is shared with you to read. To go on with it, copy it.")
        raise no_thread(name)

    def thread_to_change(self, name: str) -> ServedThread:
        """One of the caller's threads, for a change that leaves its metadata alone."""
        return self.own_thread(name, "update", {"thread_id": name, "metadata": {}})

    def readable_thread(self, name: str) -> ServedThread:
        """One of the caller's threads or, if they have none of that id, one that is shared with them."""
        passes = self.narrow("threads", "read", {"thread_id": name})
        if (thread := self._readable(name)) and passes(thread.metadata):
            return thread
        raise no_thread(name)

    def follow(self, run: ServedRun, after: int | None) -> AsyncGenerator[News, None]:
        """`Hub.follow`, for as long as the caller may read the run."""
        return self.front.hub.follow(run, after, self.user, partial(self._may_still_read, run.place.name))

    async def end_of(self, run: ServedRun) -> News:
        """Wait until a run has ended."""
        async with aclosing(self.follow(run, None)) as news:
            return [one async for one in news][-1]

    def _may_still_read(self, name: str) -> bool:
        return callers.is_still_valid(self.site.accounts, self.caller) and self._readable(name) is not None

    def _readable(self, name: str) -> ServedThread | None:
        threads = self.site.threads
        return threads.find(name, self.user) or next(threads.shared_with(self.user, name), None)


async def _visit(request: Request) -> _Visit:
    return _Visit(request.app.state.front, request, request.scope["lockgate.caller"])


Visit = Annotated[_Visit, Depends(_visit)]
