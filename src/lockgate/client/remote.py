"""`RemoteGraph`: a graph on a server, used as one that is here."""

from __future__ import annotations

import inspect
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, cast

import httpx2

from lockgate.client import shapes
from lockgate.client.blocking import drained
from lockgate.client.calls import AsyncClient, recording
from lockgate.client.errand import Address
from lockgate.client.errors import ServerError
from lockgate.client.following import Following
from lockgate.client.gated import RemoteTool
from lockgate.client.link import RETRIES, TIMEOUT, AsyncLink, BlockingLink, Link, http_options, server_url
from lockgate.client.sending import RunOptions, as_conversation, body_for, plain
from lockgate.client.shapes import StreamPart
from lockgate.core.errors import LockgateError, RunStopped, SecretNotFound, UsageError, did_you_mean
from lockgate.core.messages import Message
from lockgate.gate.calls import DirectCall
from lockgate.gate.decision import Effect
from lockgate.gate.gate import perform
from lockgate.gate.labels import Untrusted
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Scope, current
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.stand_ins import journal_for, refuse_if_stubbing
from lockgate.gate.tools import Tool, ToolOptions
from lockgate.graph.configs import merge_configs, thread_in
from lockgate.graph.frame import Task
from lockgate.graph.hosts import trusted_hosts
from lockgate.graph.plan import NativeNode
from lockgate.graph.reporter import with_pause
from lockgate.graph.runtime import get_config
from lockgate.graph.types import INTERRUPT, Command, Config, Durability, Interrupt, StateSnapshot
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish

_RUN_SECONDS = 600.0
_PAGE = 100
_SENT_KEYS = ("tags", "metadata", "recursion_limit", "max_concurrency")
_OWN_KEYS = ("thread_id", "checkpoint_", "run_id", "graph_id", "assistant_id", "langgraph_", "__")


class CallOptions(TypedDict, total=False):
    """The keyword arguments that `invoke` and `stream` share. `context` is sent to the server."""

    context: Any
    interrupt_before: Sequence[str] | Literal["*"] | None
    interrupt_after: Sequence[str] | Literal["*"] | None
    durability: Durability | None


class RemoteGraph(NativeNode):
    """An assistant on a Lockgate or LangGraph server. Use it directly, as a node, or with `as_tool()`.

    Within a run, each call passes the gate as a tool of this `name`, happens once, and taints the thread.

    Args:
        api_key: A `Secret`, or the key itself.
        config: What lies under the config of each call.
        effect: What a call counts as. Its input leaves, and the server may act on it, so the default is `send`.
        approvers: Who answers in place of the thread's owner, as for `tool`.
        timeout: Seconds after which a call within a run is cancelled.
        retries: How many failures of the connection in a row are put up with.
    """

    is_gated_call = True

    def __init__(
        self,
        assistant_id: str,
        /,
        *,
        url: str,
        api_key: Secret | str | None = None,
        headers: Mapping[str, str] | None = None,
        config: Config | None = None,
        name: str | None = None,
        effect: Effect = "send",
        approvers: str | Iterable[str] = (),
        timeout: float = _RUN_SECONDS,
        retries: int = RETRIES,
    ) -> None:
        if not isinstance(api_key, Secret | str | None):
            raise UsageError("A RemoteGraph's api_key is a Secret or a string. Write api_key=Secret('name').")
        self.assistant_id, self.name, self.config, self._api_key = assistant_id, name or assistant_id, config, api_key
        self._address = Address(server_url(url), assistant_id, dict(headers or {}), retries)
        approvers = (approvers,) if isinstance(approvers, str) else tuple(approvers)
        self._terms: ToolOptions = {"effect": effect, "approvers": approvers, "timeout": timeout}

        def call(input: Any, options: dict[str, Any] | None = None) -> Any:
            raise UsageError(f"This tool serves only the gate. Call the RemoteGraph {self.name!r} itself.")

        terms = self._terms | {"name": self.name, "description": f"Run {assistant_id} at {self._address.url}."}
        self._tool = RemoteTool(call, self._address, api_key, _as_given, lambda values: values, terms)

    def __repr__(self) -> str:
        return f"<RemoteGraph {self.name} at {self._address.url}>"

    def invoke(self, input: Any, config: Config | None = None, **options: Unpack[CallOptions]) -> Any:
        """Run to the end, and return the state as JSON. Outside a run, a pause adds `__interrupt__` to it."""
        return finish(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: Config | None = None, **options: Unpack[CallOptions]) -> Any:
        """`invoke`, on the running event loop."""
        return await self._invoke(input, config, options, ASYNC)

    def stream(
        self,
        input: Any,
        config: Config | None = None,
        *,
        stream_mode: str | Sequence[str] | None = None,
        subgraphs: bool = False,
        **options: Unpack[CallOptions],
    ) -> Iterator[Any]:
        """Run, and yield chunks as a local graph would. Leaving cancels the run."""
        return drained(self._stream(input, config, stream_mode or "updates", subgraphs, options, SYNC))

    def astream(
        self,
        input: Any,
        config: Config | None = None,
        *,
        stream_mode: str | Sequence[str] | None = None,
        subgraphs: bool = False,
        **options: Unpack[CallOptions],
    ) -> AsyncIterator[Any]:
        """`stream`, on the running event loop."""
        return self._stream(input, config, stream_mode or "updates", subgraphs, options, ASYNC)

    def get_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        """The latest checkpoint of the thread in `config`, or the one that it names."""
        return finish(self._get_state(config, subgraphs, SYNC))

    async def aget_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        """`get_state`, on the running event loop."""
        return await self._get_state(config, subgraphs, ASYNC)

    def get_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> Iterator[StateSnapshot]:
        """A thread's checkpoints, the newest first."""
        return drained(self._history(config, filter, before, limit, SYNC))

    def aget_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[StateSnapshot]:
        """`get_state_history`, on the running event loop."""
        return self._history(config, filter, before, limit, ASYNC)

    def update_state(self, config: Config, values: Any, as_node: str | None = None) -> Config:
        """Write to a thread as a node would, and return the config of the new checkpoint."""
        return finish(self._update_state(config, values, as_node, SYNC))

    async def aupdate_state(self, config: Config, values: Any, as_node: str | None = None) -> Config:
        """`update_state`, on the running event loop."""
        return await self._update_state(config, values, as_node, ASYNC)

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> Tool[[str], str]:
        """A tool with one argument, `task`, for a graph that takes messages. It remembers no earlier call."""
        name = name or self.name

        def ask(task: str) -> str:
            values = self.invoke(Untrusted(as_conversation(task), "the task"))
            if isinstance(values, dict) and INTERRUPT in values:
                raise RunStopped(
                    f"{name} has paused, and only a run can wait for it. Call it from an agent or a graph."
                )
            return _as_answer(values)

        def order(task: str) -> tuple[Any, RunOptions]:
            return as_conversation(task), self._options(None, {})

        description = description or f"Give a task to the agent {self.name}, and get its answer."
        terms = self._terms | {"name": name, "description": description}
        return RemoteTool(ask, self._address, self._api_key, order, _as_answer, terms)

    def gated_tools(self) -> Iterable[Tool[..., Any]]:
        return [self._tool]

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        values, plan = await self._gated(input, None, {}, task, driver), task.frame.plan
        if plan.state.root:
            return self._news(input, values, task) if plan.channels[plan.state.root].holds_messages else values
        update, sent = plan.state.pick(values) if isinstance(values, dict) else {}, plain(input)
        for key in (key for key in update if plan.channels[key].holds_messages):
            update[key] = self._news(sent.get(key) if isinstance(sent, dict) else (), update[key], task)
        return update

    def _news(self, sent: Any, got: Any, task: Task) -> list[Message]:
        """The messages that were added there. They can replace none of ours, and their links are inert."""
        known = {one.get("id") for one in plain(sent or ()) if isinstance(one, dict)} - {None}
        make_safe = ReplyFilter(task, trusted_hosts(task.frame))
        added = (m for m in shapes.messages_from(got) if m.id not in known and m.role != "system")
        return [replace(m, id=None, content=make_safe(m.content)) for m in added]

    async def _invoke(self, input: Any, config: Config | None, options: CallOptions, driver: Driver) -> Any:
        if (scope := current.get()) is not None:
            return await self._gated(input, config, options, scope, driver)
        values, interrupts = None, dict[str, Interrupt]()
        async with aclosing(self._parts(input, config, ["values", "updates"], False, options, driver)) as parts:
            async for part in parts:
                if part.mode in ("values", "updates") and isinstance(part.data, dict):
                    interrupts |= {one.id: one for one in part.data.pop(INTERRUPT, ())}
                if part.mode == "values" and (part.data != {} or not interrupts):
                    values = part.data
        return with_pause(values, {INTERRUPT: list(interrupts.values())}) if interrupts else values

    async def _gated(self, input: Any, config: Config | None, given: CallOptions, scope: Scope, driver: Driver) -> Any:
        if isinstance(input, Command):  # Its answers may have come from a model.
            raise UsageError(
                f"Within a run, {self.name!r} passes its pauses on by itself. Give it input, not a Command."
            )
        config = _without_local(merge_configs(config), get_config())
        options = {name: value for name, value in self._options(config, given).items() if value is not None}
        arguments = plain({"input": input} | ({"options": options} if options else {}))
        return await perform(DirectCall(self._tool, arguments), scope, driver)

    async def _stream(
        self,
        input: Any,
        config: Config | None,
        modes: str | Sequence[str],
        subgraphs: bool,
        options: CallOptions,
        driver: Driver,
    ) -> AsyncGenerator[Any, None]:
        wanted = [modes] if isinstance(modes, str) else list(modes)
        asked = ["messages-tuple" if mode == "messages" else mode for mode in wanted]
        async with aclosing(self._parts(input, config, asked, subgraphs, options, driver)) as parts:
            async for part in parts:
                if part.mode in wanted or (part.mode == "messages" and "messages-tuple" in wanted):
                    data = shapes.pair_from(part.data) if part.mode == "messages" else part.data
                    head = [*[part.namespace] * subgraphs, *([] if isinstance(modes, str) else [part.mode])]
                    yield (*head, data) if head else data

    async def _parts(
        self, input: Any, config: Config | None, modes: list[str], subgraphs: bool, given: CallOptions, driver: Driver
    ) -> AsyncGenerator[StreamPart, None]:
        options = self._options(config, given)
        body = body_for(self.assistant_id, input, options) | recording(modes, subgraphs)
        async with self._link("stream", driver) as link:
            following, client = Following.new(link, body, options, resends=False), AsyncClient.over(link)
            has_paused = False
            try:
                async with aclosing(following.parts()) as parts:
                    async for part in parts:
                        has_paused |= isinstance(part.data, dict) and INTERRUPT in part.data
                        yield part
            except BaseException as error:
                if following.run and not isinstance(error, Exception):
                    link.retries = 0
                    with suppress(LockgateError):
                        await client.cancel(following.run)
                raise
            with suppress(ServerError):  # LangGraph's server forgets a run that had no thread.
                if following.run and not has_paused and (await client.get_run(following.run)).status == "interrupted":
                    raise RunStopped(f"The run on thread {following.run.thread!r} was stopped on its server.")

    async def _get_state(self, config: Config, subgraphs: bool, driver: Driver) -> StateSnapshot:
        async with self._link("get_state", driver) as link:
            return await AsyncClient.over(link).get_state(*self._place(config), subgraphs=subgraphs)

    async def _update_state(self, config: Config, values: Any, as_node: str | None, driver: Driver) -> Config:
        thread, checkpoint = self._place(config)
        async with self._link("update_state", driver) as link:
            return await AsyncClient.over(link).update_state(thread, values, as_node=as_node, checkpoint=checkpoint)

    async def _history(
        self, config: Config, filter: Mapping[str, Any] | None, before: Config | None, limit: int | None, driver: Driver
    ) -> AsyncGenerator[StateSnapshot, None]:
        async with self._link("get_state_history", driver) as link:
            history = partial(AsyncClient.over(link).history, self._place(config)[0], metadata=filter)
            while (size := _PAGE if limit is None else min(limit, _PAGE)) > 0:
                page = await history(limit=size, before=before and _checkpoint_in(before))
                for state in page:
                    yield state
                if len(page) < size:
                    return
                before, limit = page[-1].config, limit and limit - size

    def _options(self, config: Config | None, given: CallOptions) -> RunOptions:
        for name in given.keys() - CallOptions.__optional_keys__:
            known = CallOptions.__optional_keys__
            raise UsageError(f"A RemoteGraph takes no argument {name!r}.{did_you_mean(name, known)}")
        merged = merge_configs(self.config, config)
        own = merged.get("configurable", {})
        sent = {key: value for key, value in merged.items() if key in _SENT_KEYS}
        if configurable := {key: value for key, value in own.items() if not key.startswith(_OWN_KEYS)}:
            sent["configurable"] = configurable
        place = {"thread": thread_in(merged), "checkpoint_id": own.get("checkpoint_id"), "config": sent or None}
        return cast(RunOptions, {**place, **given})

    def _place(self, config: Config) -> tuple[str, dict[str, Any]]:
        if (thread := thread_in(merged := merge_configs(self.config, config))) is None:
            raise UsageError('This needs a thread. Pass {"configurable": {"thread_id": ...}}.')
        return thread, _checkpoint_in(merged)

    @asynccontextmanager
    async def _link(self, method: str, driver: Driver) -> AsyncIterator[Link]:
        """A connection for the application's own use, outside any run."""
        if current.get() is not None:
            raise UsageError(
                f"Within a run, {self.name}.{method} would bypass the gate. Use invoke, or call it outside."
            )
        refuse_if_stubbing(self.name)
        rest = self._address.url, await self._key(driver), self._address.headers, self._address.retries
        options = http_options(TIMEOUT)
        link: Link = (
            BlockingLink(httpx2.Client(**options), *rest)
            if driver is SYNC
            else AsyncLink(httpx2.AsyncClient(**options), *rest)
        )
        try:
            yield link
        finally:
            await link.close()

    async def _key(self, driver: Driver) -> str | None:
        """A `Secret` is that of the default journal's own user, since no run says whose it is."""
        if not isinstance(secret := self._api_key, Secret):
            return secret
        user = (journal := journal_for(None)).user(None)
        if secret.mint:
            mint = partial(secret.mint, user, self.name, {})
            return str(await driver.result_of(mint, inspect.iscoroutinefunction(secret.mint)))
        if key := journal.vault.value_for(secret.name, user, self.name):
            return key
        raise SecretNotFound(f"{self.name} needs the secret {secret.name!r}. Run `lockgate secrets set {secret.name}`.")


def _without_local(config: Config, local: Config) -> Config:
    """A config without what a node has only passed on from its own, which is not for another server to see.

    The local thread's id never goes: two users may each have a thread of that id, and share one key there.
    """
    given, here = config.get("configurable", {}), local["configurable"]
    if "checkpoint_map" not in given or given.get("checkpoint_ns") != here["checkpoint_ns"]:
        local = {}
    if thread_in(config) == thread_in({"configurable": here}):
        config = {**config, "configurable": {key: value for key, value in given.items() if key != "thread_id"}}

    def added(mine: Mapping[str, Any], theirs: Mapping[str, Any]) -> Config:
        return {key: value for key, value in mine.items() if key not in theirs or theirs[key] != value}

    parts = {key: added(config[key], local.get(key) or {}) for key in ("configurable", "metadata") if key in config}
    return {key: value for key, value in (added(config, local) | parts).items() if value}


def _checkpoint_in(config: Config) -> dict[str, Any]:
    given = config.get("configurable", {})
    found = {key: given[key] for key in ("checkpoint_id", "checkpoint_ns", "checkpoint_map") if given.get(key)}
    return found | {"thread_id": given["thread_id"]} if found and "thread_id" in given else found


def _as_given(input: Any, options: RunOptions | None = None) -> tuple[Any, RunOptions]:
    return input, options or {}


def _as_answer(values: Any) -> str:
    has_messages = isinstance(values, dict) and "messages" in values
    return (shapes.answer_in(values) or "") if has_messages else json.dumps(values, ensure_ascii=False)
