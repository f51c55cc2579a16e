"""The sync client. It has no logic of its own."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2

from lockgate.client.calls import AsyncClient
from lockgate.client.link import RETRIES, TIMEOUT, BlockingLink, http_options
from lockgate.isolation.drivers import finish

P = ParamSpec("P")
T = TypeVar("T")


def drained(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """The items of an async generator that never suspends."""
    try:
        while True:
            try:
                item = finish(anext(items))
            except StopAsyncIteration:
                return
            yield item
    finally:
        finish(items.aclose())


def _call(method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Client, P], T]:
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._calls, *args, **kwargs))

    return wraps(method)(call)


def _stream(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Client, P], Generator[T, None, None]]:
    def stream(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return drained(method(self._calls, *args, **kwargs))

    return wraps(method)(stream)


class Client:
    """`AsyncClient`, but each call blocks. Threads may share one. Close it, or use it in `with`."""

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        link = BlockingLink(httpx2.Client(**http_options(timeout)), url, api_key, headers, retries)
        self._calls = AsyncClient.over(link)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _call(AsyncClient.close)
    create_thread = _call(AsyncClient.create_thread)
    get_thread = _call(AsyncClient.get_thread)
    threads = _call(AsyncClient.threads)
    delete_thread = _call(AsyncClient.delete_thread)
    get_state = _call(AsyncClient.get_state)
    history = _call(AsyncClient.history)
    update_state = _call(AsyncClient.update_state)
    wait = _call(AsyncClient.wait)
    stream = _stream(AsyncClient.stream)
    start = _call(AsyncClient.start)
    join = _call(AsyncClient.join)
    follow = _stream(AsyncClient.follow)
    get_run = _call(AsyncClient.get_run)
    runs = _call(AsyncClient.runs)
    cancel = _call(AsyncClient.cancel)
    stop = _call(AsyncClient.stop)
    approvals = _call(AsyncClient.approvals)
    answer = _call(AsyncClient.answer)
    usage = _call(AsyncClient.usage)
