"""A model call as an operation for the gate."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from lockgate.core.errors import CallRefused, ModelError, UsageError, describe
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.gate.clearance import decide_on_model
from lockgate.gate.labels import ATTACHED
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.replies import ReplyFilter, ReplyStream
from lockgate.gate.scope import Scope, SubScope, current
from lockgate.gate.secrets.models import learn_keys
from lockgate.gate.secrets.shield import current_shield
from lockgate.gate.stand_ins import model_for
from lockgate.gate.switches import opt_outs
from lockgate.isolation.drivers import Driver, Overdue
from lockgate.journal.codec import PLAIN
from lockgate.journal.records import Noted

# The model times itself out first, since it can say better what it was waiting for.
_GRACE_SECONDS = 1.0


class ModelCall(Operation):
    """Asks `model` for its next message. `hosts` are the trusted ones.

    With `on_text` the reply is streamed, and with `on_reasoning` so is the thinking. `must_call` asks for a tool call.
    """

    category = "model"
    # Hashing the conversation would make every turn cost as much as the whole thread.
    call = b"model"

    def __init__(
        self,
        model: Model,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        on_text: Callable[[str], None] | None,
        hosts: tuple[frozenset[str], ...] = (),
        *,
        on_reasoning: Callable[[str], None] | None = None,
        must_call: bool = False,
    ) -> None:
        self._hosts, self._must_call = hosts, must_call
        self.name, self._model = model.name, model
        self._messages, self._tools = messages, tools
        self._on_text, self._on_reasoning = on_text, on_reasoning
        self._stream: ReplyStream | None = None

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        learn_keys(self._model)
        model, shield = model_for(self._model), current_shield()
        if not model.is_loaded:
            await _load(model, body, driver)
        messages = shield.for_model(body.place.ns, self._messages)
        if shield.has_attachments:  # One that a node added has passed no entry point.
            body.mark(ATTACHED)
            _check_policy(self.name, body)
        make_safe = ReplyFilter(body, self._hosts)
        on_text = on_reasoning = None
        if self._on_text or self._on_reasoning:
            stream = self._stream = ReplyStream(make_safe, body.check, self._on_text, self._on_reasoning)
            on_text, on_reasoning = stream.text, stream.reasoning
        timeout = body.account.cap("model_timeout")
        request = ModelRequest(messages, self._tools, timeout, on_text, on_reasoning, self._must_call)
        complete = model.acomplete if isinstance(model, AsyncModel) else model.complete
        reply = await reply_in_time(self.name, lambda: complete(request), isinstance(model, AsyncModel), body, driver)
        if not _is_well_formed(reply):
            raise ModelError(
                f"{self.name} returned {reply!r}. "
                "Return a ModelReply with an assistant Message, and with tokens and a cost of 0 or more."
            )
        if self._stream:
            self._stream.end()
        return _made_safe(reply, make_safe)

    def unfinished(self) -> bytes | None:
        text = "".join(self._stream.shown) if self._stream else ""
        return PLAIN.encode(Message("assistant", text, incomplete=True), "half a reply") if text.strip() else None

    def keep(self, value: ModelReply, scope: Scope) -> Kept:
        usage = (value.input_tokens, value.output_tokens, None if value.cost is None else str(value.cost))
        return Kept(value.message, PLAIN.encode(value.message, "a model's reply"), CLEAN, usage)


async def _load(model: Model, body: Scope, driver: Driver) -> None:
    try:
        await driver.bounded(model.load, False, body.account.seconds_left(), body.run.halt)
    except Overdue:
        body.account.seconds_left()
        raise ModelError(f"{model.name} did not load in time. Try again, or raise Limits.seconds.") from None


async def reply_in_time(name: str, ask: Callable[[], Any], is_async: bool, body: Scope, driver: Driver) -> Any:
    """What `ask` gives, unless it outlasts the model timeout or the run's own time."""
    timeout = body.account.cap("model_timeout")
    patience = min(timeout + _GRACE_SECONDS * is_async, body.account.seconds_left())
    try:
        return await driver.bounded(ask, is_async, patience, body.run.halt)
    except Overdue:
        body.account.seconds_left()
        raise ModelError(
            f"{name} gave no reply within {timeout:g} seconds. Try again, or raise Limits.model_timeout."
        ) from None


def clear_fallback(name: str, failure: ModelError) -> None:
    """Let the model call that is under way go on with the model `name`, and record that. Raises `CallRefused`.

    The gate decided on the first model's name only, and a policy may keep this thread from another.
    """
    if (scope := current.get()) is not None:
        scope.check()
        _check_policy(name, scope)
        scope.record(Noted("fell back", {"model": name, "after": describe(failure)}))
        scope.run.log.flush()


def check_hosted_tools(what: str) -> None:
    """Raise unless a provider may run tools of its own. `what` is the setting or the model that would have it do so."""
    if "allow_hosted_tools" not in (opt_outs() if current.get() is None else current_shield().opt_outs):
        raise UsageError(
            f"{what} has the provider run tools of its own, which would bypass the gate. Give the agent a tool "
            "instead, or build and run the model under lockgate.unsafe.allow_hosted_tools()."
        )


def clear_hosted_tools(what: str, model: str) -> None:
    """Let the model call that is under way use its provider's tools. Nobody sees what they read, so it taints."""
    check_hosted_tools(what)
    if (scope := current.get()) is not None:
        source = (f"the hosted tools of {model}",)
        scope.mark(Labels(source, source))


def _check_policy(name: str, scope: Scope) -> None:
    if (decision := decide_on_model(name, scope)).verdict == "deny":
        raise CallRefused(decision.why)


def _made_safe(reply: ModelReply, make_safe: ReplyFilter) -> ModelReply:
    message = reply.message
    text, reasoning = make_safe(message.content), message.reasoning and make_safe(message.reasoning)
    if text is message.content and reasoning is message.reasoning:
        return reply
    return replace(reply, message=replace(message, content=text, reasoning=reasoning))


def _is_well_formed(reply: object) -> bool:
    """Whether a reply is fit to record. A bad one would be replayed for good, or put the ledger out of order."""
    if not isinstance(reply, ModelReply) or not isinstance(message := reply.message, Message):
        return False
    cost = reply.cost
    return (
        message.role == "assistant"
        and isinstance(message.content, str)
        and isinstance(message.reasoning, str)
        and all(isinstance(c, ToolCall) and type(c.name) is type(c.arguments) is str for c in message.tool_calls)
        and isinstance(reply.input_tokens, int)
        and isinstance(reply.output_tokens, int)
        and min(reply.input_tokens, reply.output_tokens) >= 0
        and (cost is None or (isinstance(cost, Decimal | float | int) and math.isfinite(cost) and cost >= 0))
    )
