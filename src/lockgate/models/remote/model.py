"""A model on a server: its arguments, and the course of one call, from the deadline to the price."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from hashlib import sha256
from typing import Any, ClassVar, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.core.model import AsyncModel, ModelReply, ModelRequest
from lockgate.gate.model_calls import check_hosted_tools, clear_hosted_tools
from lockgate.isolation.drivers import SYNC, finish
from lockgate.models.clients import client_for
from lockgate.models.left_out import leave_out
from lockgate.models.pricing import price
from lockgate.models.remote.connection import ApiKey, Connection
from lockgate.models.remote.draft import Draft
from lockgate.models.remote.endpoint import Endpoint, Service
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.history import History, arrange, without_old_files
from lockgate.models.remote.settings import checked_settings, hosted_by
from lockgate.models.remote.wire import Json, encode

Documents: TypeAlias = AsyncGenerator[str, None]


class LoopModel(AsyncModel):
    """A model that is written for an event loop, and serves sync callers from one too."""

    def complete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`. This also works inside a running event loop."""
        # An event loop gives the call a true deadline. A socket's timeout starts again with every byte.
        reply: ModelReply = finish(SYNC.call(lambda: self.acomplete(request), True))
        return reply


class RemoteModel(LoopModel):
    """What the adapters have in common. `OpenAIChat` describes the arguments."""

    _provider: ClassVar[str]
    _service: ClassVar[Service]
    _api: ClassVar[str]
    _draft: ClassVar[type[Draft]]
    _call_ids: ClassVar[str] = r"[!-~]{1,40}"
    _keeps_system: ClassVar[bool] = False
    """Whether the provider's own service takes a system message anywhere."""

    def __init__(
        self,
        name: str,
        *,
        api_key: ApiKey = None,
        base_url: str | None = None,
        max_retries: int = 2,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(name, str) or not name or not name.isprintable() or name != name.strip():
            raise UsageError(
                f"{name!r} is not a model's name. Write '{self._provider}:NAME', with no space around NAME."
            )
        if not isinstance(extra_body, Mapping | None):
            raise UsageError("extra_body must be a dict of the request's fields.")
        self.name, self._model = f"{self._provider}:{name}", name
        self._connection = Connection(
            self.name, self._service, api_key=api_key, base_url=base_url, max_retries=max_retries, headers=headers
        )
        self._settings = checked_settings({**settings, **(extra_body or {})})
        self._hosted = hosted_by(name, self._settings)
        self._hosted_tools: list[Json] = self._settings.pop("hosted_tools", None) or []
        self._can_be_forced = True
        if self._hosted:
            check_hosted_tools(self._hosted)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._model!r})"

    @abstractmethod
    def _body(self, history: History, request: ModelRequest, endpoint: Endpoint) -> Json:
        """The fields of one request. Those that are None are left out."""

    @abstractmethod
    def _connect(self, endpoint: Endpoint) -> Any:
        """Import the SDK, and make a client that has an async `close`."""

    @abstractmethod
    def _exchange(self, client: Any, endpoint: Endpoint, body: Json) -> Documents:
        """Send a request once, and yield the answer's JSON documents. Every failure is a `Fault`."""

    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        if self._hosted:
            clear_hosted_tools(self._hosted, self.name)
        endpoint = self._connection.locate()
        deadline = asyncio.timeout(None)
        try:
            client = await client_for(self, lambda: self._connect(endpoint))
            async with deadline:  # It starts once the SDK is imported, which can take seconds.
                deadline.reschedule(ends := asyncio.get_running_loop().time() + request.timeout)
                endpoint = await self._connection.with_fresh_key()
                return await self._converse(client, endpoint, request, ends)
        except Fault as fault:
            raise fault.explain(self.name, endpoint, self._api) from None
        except TimeoutError:
            if not deadline.expired():
                raise  # It came from on_text.
            raise Fault("timeout", f"{request.timeout:g} s").explain(self.name, endpoint, self._api) from None

    async def _converse(self, client: Any, endpoint: Endpoint, request: ModelRequest, ends: float) -> ModelReply:
        """Ask until there is a reply, or no reason to ask again. Each change to the request can be made only once."""
        origin = f"{self.name} {sha256(f'{self._api} {endpoint.address}'.encode()).hexdigest()[:8]}"
        keeps_system, anew, retries = self._keeps_system and endpoint.is_own, False, 0
        request = replace(request, must_call=request.must_call and self._can_be_forced and bool(request.tools))
        while True:
            history = arrange(request.messages, None if anew else origin, ids=self._call_ids, keeps_system=keeps_system)
            draft = self._draft(request)
            try:
                await self._receive(draft, client, endpoint, self._body(history, request, endpoint))
                return self._reply(draft.message(origin, anew=anew), draft, history, request, endpoint)
            except Fault as fault:
                if draft.has_begun:
                    raise
                if fault.kind == "signature" and history.has_kept:
                    anew = True  # A window, a summary or new instructions have changed what was signed.
                elif fault.kind == "forced" and request.must_call:
                    self._can_be_forced, request = False, replace(request, must_call=False)
                elif fault.blames_a_file and (fewer := without_old_files(request.messages)) != list(request.messages):
                    pairs = zip(request.messages, fewer, strict=True)
                    files = [file for old, new in pairs for file in old.attachments if file not in new.attachments]
                    leave_out(self.name, files, str(fault.explain(self.name, endpoint, self._api)))
                    request = replace(request, messages=fewer)  # Or one bad file would fail every later turn.
                else:
                    await self._connection.wait_after(fault, retries, ends)
                    retries += 1

    async def _receive(self, draft: Draft, client: Any, endpoint: Endpoint, body: Json) -> None:
        body = {name: value for name, value in body.items() if value is not None}
        async with aclosing(self._exchange(client, endpoint, body)) as documents:
            async for document in documents:
                draft.add(document)

    def _reply(self, said: Message, draft: Draft, history: History, request: ModelRequest, at: Endpoint) -> ModelReply:
        used = draft.tokens(history.text + "".join(t.description + encode(t.parameters) for t in request.tools))
        cost = None
        if at.is_own and at.service.prices:
            # An alias can point at a snapshot with its own price, or at one too new for the table.
            cost = price(at.service.prices, self._model.removeprefix("models/"), used, draft.model)
        return ModelReply(said, used.input, used.output, cost, used.cached, used.written)

    def _fields(self, has_tools: bool, **renamed: str) -> Json:
        """The settings for one request, each under the name that this API has for it."""
        unfit = () if has_tools else ("tool_choice", "parallel_tool_calls", "tool_config")
        return {renamed.get(name, name): value for name, value in self._settings.items() if name not in unfit}
