"""Takes the calls that a node makes to a LangChain chat model through the gate.

LangChain's callbacks can watch a call, but cannot answer it from a record. So the four methods of `BaseChatModel`
that all others lead to are wrapped. Outside a run they do just what they did.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, closing, suppress
from decimal import Decimal
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import ensure_config

from lockgate.compat.langchain.messages import to_langchain
from lockgate.compat.langchain.models import name_of, usage_of
from lockgate.compat.langchain.runnables import run_config, with_handlers
from lockgate.compat.langchain.stand_ins import StandIn, has_stand_in, named
from lockgate.compat.langchain.streaming import Relay
from lockgate.compat.langchain.text import FilteredChunks, filtered, for_model
from lockgate.compat.langchain.wrapping import wrap
from lockgate.core.errors import CodecError, JournalError, Unsupported
from lockgate.core.messages import Message
from lockgate.gate.calls import fingerprint
from lockgate.gate.gate import perform
from lockgate.gate.model_calls import reply_in_time
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import Scope, SubScope, current
from lockgate.gate.secrets.models import learn_keys
from lockgate.graph.frame import task_of
from lockgate.graph.hosts import trusted_hosts
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, Outcome, finish
from lockgate.isolation.halt import Halted

Prompts = Sequence[Sequence[BaseMessage]]


class _Call(Operation):
    """A call whose result is a list of replies for each prompt."""

    category = "model"

    def __init__(self, model: Any, prompts: Prompts, options: Mapping[str, Any], scope: Scope) -> None:
        learn_keys(model)
        self.name, self._prompts = name_of(model), list(map(for_model, prompts))
        self._filter = ReplyFilter(scope, trusted_hosts(task_of(scope).frame))
        # Calls that run side by side take their places in any order, so each must know its own record.
        # A retry asks afresh: it is often the reply that made the node fail.
        said = [[(m.type, m.content, getattr(m, "tool_calls", None)) for m in prompt] for prompt in prompts]
        facts = [type(self).__name__, task_of(scope).attempt, said, options]
        self.call = fingerprint(self.name, json.dumps(facts, skipkeys=True, default=named))
        self._options = options

    def _kept(self, value: Any, replies: list[list[BaseMessage]], scope: Scope) -> Kept:
        used = [
            usage_of(some[0], prompt, self.name) for some, prompt in zip(replies, self._prompts, strict=False) if some
        ]
        costs = [cost for _, _, cost in used if cost is not None]
        cost = str(sum(costs, Decimal(0))) if len(costs) == len(used) else None
        try:
            encoded = scope.codec.encode(replies, f"the reply of {self.name}")
        except CodecError:  # It holds objects of its provider's, or a parsed answer. Parsers read those as dicts too.
            encoded = scope.codec.encode([list(map(_plain, some)) for some in replies], f"the reply of {self.name}")
        return Kept(value, encoded, usage=(sum(u[0] for u in used), sum(u[1] for u in used), cost))

    def _replies(self, encoded: bytes | None, scope: Scope) -> list[list[BaseMessage]]:
        assert encoded is not None
        replies: list[list[BaseMessage]] = scope.codec.decode(encoded, f"the reply of {self.name}")
        return replies


class _Generation(_Call):
    def __init__(self, start: Callable[..., Any], is_async: bool, model: Any, scope: Scope, *args: Any) -> None:
        prompts, stop, callbacks, kwargs = args
        own = {key: value for key, value in kwargs.items() if key not in ("tags", "metadata", "run_name", "run_id")}
        super().__init__(model, prompts, {**own, "stop": stop}, scope)
        kwargs = kwargs | _inherited(callbacks, kwargs, scope, self._filter)
        self._start, self._is_async = partial(start, model, stop=stop, **kwargs), is_async

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        if not has_stand_in():
            return await reply_in_time(self.name, partial(self._start, self._prompts), self._is_async, body, driver)
        return LLMResult(generations=[await self._stood_in(prompt, body, driver) for prompt in self._prompts])

    async def _stood_in(self, prompt: Sequence[BaseMessage], body: SubScope, driver: Driver) -> list[Any]:
        stand_in, made = StandIn(self.name, prompt, self._options), list[Any]()

        def first(result: LLMResult) -> Any:
            made.extend(result.generations[0])
            return made[0].message

        async def amake() -> Any:
            return first(await self._start([prompt]))

        ask = partial(stand_in.ask, lambda: first(self._start([prompt])))
        own = await reply_in_time(
            self.name, partial(stand_in.aask, amake) if self._is_async else ask, self._is_async, body, driver
        )
        return made if own is None else [ChatGeneration(message=own)]

    def keep(self, value: Any, scope: Scope) -> Kept:
        for generation in (generation for some in value.generations for generation in some):
            if (safe := filtered(generation.message, self._filter)) is not generation.message:
                generation.message, generation.text = safe, str(safe.text)
        return self._kept(value, [[generation.message for generation in some] for some in value.generations], scope)

    def replay(self, encoded: bytes | None, scope: Scope) -> LLMResult:
        replies = self._replies(encoded, scope)
        return LLMResult(generations=[[ChatGeneration(message=reply) for reply in some] for some in replies])


class _Stream(_Call):
    """A streamed call. It runs beside its reader, since the gate holds an effect from its start to its end."""

    def __init__(self, start: Callable[..., Any], driver: Driver, model: Any, scope: Scope, *args: Any) -> None:
        input, config, kwargs = args
        super().__init__(model, [model._convert_input(input).to_messages()], kwargs, scope)
        config = ensure_config(config)
        inherited = _inherited(config["callbacks"], config, scope, self._filter)
        self._start = partial(start, model, self._prompts[0], {**config, **inherited}, **kwargs)
        self._driver, self._mailbox = driver, driver.mailbox()
        self._chunks: list[Any] = []
        self._wanted = self._running = True
        self._cancel = driver.fork(partial(self._pass_gate, scope), self._mailbox)

    async def next(self) -> Any:
        """The next chunk, or None after the last."""
        try:
            while (outcome := await self._mailbox.get()) is None:
                pass
        except BaseException:
            self._running = False
            self._cancel()
            raise
        self._running = outcome.value is not None
        return outcome.unwrap()

    async def close(self) -> None:
        """Stop at the next chunk, and wait until what came so far is recorded."""
        self._wanted = False
        while self._running:
            await self.next()

    async def _pass_gate(self, scope: Scope, driver: Driver) -> None:
        await perform(self, scope, driver)

    async def execute(self, body: SubScope, driver: Driver) -> None:
        safe, came = FilteredChunks(self._filter), list[Any]()

        def give(chunk: Any) -> None:
            self._chunks.append(chunk)
            self._mailbox.put(Outcome(chunk))

        def take(chunk: Any) -> bool:
            body.check()
            came.append(chunk)
            for ready in safe.feed(chunk):
                give(ready)
            return self._wanted

        def read() -> Any:
            with closing(self._start()) as chunks:
                all(map(take, chunks))
            return whole()

        async def aread() -> Any:
            async with aclosing(self._start()) as chunks:
                async for chunk in chunks:
                    if not take(chunk):
                        break
            return whole()

        def whole() -> Any:
            return stand_in and (_joined(came) or [AIMessage("")])[-1]

        is_async = self._driver is ASYNC
        stand_in = StandIn(self.name, self._prompts[0], self._options) if has_stand_in() else None
        ask: Callable[[], Any] = aread if is_async else read
        if stand_in:
            ask = partial(stand_in.aask if is_async else stand_in.ask, ask)
        if (own := await reply_in_time(self.name, ask, is_async, body, driver)) is not None:
            take(AIMessageChunk(**{name: value for name, value in vars(own).items() if name != "type"}))
        for rest in safe.end() if self._wanted else ():
            give(rest)

    def keep(self, value: Any, scope: Scope) -> Kept:
        return self._kept(None, [_joined(self._chunks)], scope)

    def replay(self, encoded: bytes | None, scope: Scope) -> None:
        for chunk in self._replies(encoded, scope)[0]:
            self._mailbox.put(Outcome(chunk))


def _inherited(callbacks: Any, given: Mapping[str, Any], scope: Scope, make_safe: ReplyFilter) -> dict[str, Any]:
    outer = run_config()
    return {
        "callbacks": with_handlers(callbacks, Relay.if_listened_to(scope, make_safe)),
        "tags": list(dict.fromkeys([*(outer.get("tags") or ()), *(given.get("tags") or ())])),
        "metadata": {**outer["metadata"], **(given.get("metadata") or {})},
    }


def _joined(chunks: list[Any]) -> list[Any]:
    joins = len(chunks) > 1 and all(isinstance(chunk, AIMessageChunk) for chunk in chunks)
    return [add_ai_message_chunks(*chunks)] if joins else chunks


def _plain(reply: BaseMessage) -> BaseMessage:
    fields = {name: reveal(value) for name, value in vars(reply).items()}
    return (AIMessageChunk if isinstance(reply, AIMessageChunk) else AIMessage).model_construct(**fields)


def _ungated_scope() -> Scope | None:
    """The present scope, unless there is none or it is the body of a model call, which has passed the gate."""
    scope = current.get()
    if isinstance(scope, SubScope):
        entry = scope.run.log.state.entry(*scope.place[:2])
        if entry and entry.category == "model":
            return None
    return scope


def _generate(start: Any, model: Any, /, messages: Any, stop: Any = None, callbacks: Any = None, **kwargs: Any) -> Any:
    if (scope := _ungated_scope()) is None:
        return start(model, messages, stop, callbacks, **kwargs)
    return finish(perform(_Generation(start, False, model, scope, messages, stop, callbacks, kwargs), scope, SYNC))


async def _agenerate(
    start: Any, model: Any, /, messages: Any, stop: Any = None, callbacks: Any = None, **kwargs: Any
) -> Any:
    if (scope := _ungated_scope()) is None:
        return await start(model, messages, stop, callbacks, **kwargs)
    return await perform(_Generation(start, True, model, scope, messages, stop, callbacks, kwargs), scope, ASYNC)


def _stream(start: Any, model: Any, /, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
    if (scope := _ungated_scope()) is None:
        yield from start(model, input, config, **kwargs)
        return
    call = _Stream(start, SYNC, model, scope, input, config, kwargs)
    try:
        while (chunk := finish(call.next())) is not None:
            yield chunk
    finally:
        finish(call.close())


async def _astream(start: Any, model: Any, /, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
    if (scope := _ungated_scope()) is None:
        async with aclosing(start(model, input, config, **kwargs)) as chunks:
            async for chunk in chunks:
                yield chunk
        return
    call = _Stream(start, ASYNC, model, scope, input, config, kwargs)
    try:
        while (chunk := await call.next()) is not None:
            yield chunk
    finally:
        # A reader that breaks out leaves this to be closed later, perhaps after the run has ended.
        with suppress(Halted, JournalError):
            await call.close()


def _events(start: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("version") == "v3" and _ungated_scope() is not None:
        raise Unsupported("A model's v3 event stream would go past the gate. In a run, call its stream() instead.")
    return start(model, *args, **kwargs)


def _convert_input(start: Any, model: Any, /, model_input: Any) -> Any:
    if type(model_input) is list and Message in map(type, model_input):
        model_input = [to_langchain(item) if type(item) is Message else item for item in model_input]
    return start(model, model_input)


def install() -> None:
    """Wrap the methods of every chat model."""
    wrap(BaseChatModel, generate=_generate, agenerate=_agenerate, stream=_stream, astream=_astream)
    wrap(BaseChatModel, stream_events=_events, astream_events=_events, _convert_input=_convert_input)
