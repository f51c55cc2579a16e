"""How a chat model or an embedder reaches its provider: the server, the key for each call, and the tries it has."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from lockgate.core.counts import checked_count
from lockgate.core.errors import ModelError, UsageError, describe
from lockgate.gate.secrets.models import learn_keys
from lockgate.isolation.drivers import ASYNC, is_async_callable
from lockgate.models.remote.endpoint import Endpoint, Service
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.retries import wait_before_retry
from lockgate.models.remote.settings import checked_headers

ApiKey: TypeAlias = str | Callable[[], Any] | None


class Connection:
    """Checks the arguments that `OpenAIChat` describes, and acts on them. `name` is the model's, for errors."""

    def __init__(
        self,
        name: str,
        service: Service,
        *,
        api_key: ApiKey,
        base_url: str | None,
        max_retries: int,
        headers: Mapping[str, str] | None,
    ) -> None:
        if not (isinstance(api_key, str | None) or callable(api_key)) or not isinstance(base_url, str | None):
            raise UsageError("api_key and base_url must be strings. Leave one out to use its default.")
        self._name, self._service, self._base_url = name, service, base_url
        self._max_retries = checked_count("max_retries", max_retries, 0)
        self._api_key, self._headers = api_key, checked_headers({} if headers is None else headers)
        self._located: Endpoint | None = None
        learn_keys(self)  # The gate reads a model's own attributes, and would not find these.

    def locate(self) -> Endpoint:
        """The server. The environment is read once, since a client that is kept belongs to one server."""
        if self._located is None:
            key = "to-come" if callable(self._api_key) else self._api_key
            self._located = self._service.locate(self._base_url, key, self._headers)
        return self._located

    async def with_fresh_key(self) -> Endpoint:
        """The server, with the key for one call."""
        endpoint = self.locate()
        if not callable(get := self._api_key):
            return endpoint
        try:
            key = await ASYNC.result_of(get, is_async_callable(get))
        except Exception as error:
            raise ModelError(f"{self._name}: its api_key function failed ({describe(error)}). Check it.") from None
        if not isinstance(key, str):
            raise ModelError(f"{self._name}: its api_key function gave a {type(key).__name__}. Return a string.")
        return replace(endpoint, key=key)

    async def wait_after(self, fault: Fault, retries: int, ends: float) -> None:
        """Wait for the next try, or raise `fault` if there is none before `ends`, on the event loop's clock."""
        if retries >= self._max_retries or (seconds := wait_before_retry(fault, retries)) is None:
            raise fault
        if asyncio.get_running_loop().time() + seconds >= ends:
            fault.note = f"the next try would be in {seconds:,.0f} s, past the timeout"
            raise fault
        await asyncio.sleep(seconds)
