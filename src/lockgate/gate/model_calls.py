"""A model call as an operation for the gate."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from lockgate.core.errors import ModelError
from lockgate.core.labels import CLEAN
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.secrets.models import learn_keys
from lockgate.gate.secrets.shield import current_shield
from lockgate.gate.stand_ins import model_for
from lockgate.isolation.drivers import Driver, Overdue
from lockgate.journal.codec import PLAIN

# The model times itself out first, since it can say better what it was waiting for.
_GRACE_SECONDS = 1.0


class ModelCall(Operation):
    """Asks `model` for its next message. With `on_text` the reply is streamed. `hosts` are the trusted ones."""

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
    ) -> None:
        self._hosts = hosts
        self.name, self._model = model.name, model
        self._messages, self._tools, self._on_text = messages, tools, on_text
        self._streamed: list[str] = []

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        model, on_text, timeout = self._model, self._on_text, body.account.cap("model_timeout")

        learn_keys(model)
        model = model_for(model)
        make_safe = ReplyFilter(body, self._hosts)
        pieces = make_safe.pieces() if on_text else None

        def show(texts: list[str]) -> None:
            for text in texts:
                assert on_text is not None
                self._streamed.append(text)
                on_text(text)

        def pass_on(text: str) -> None:
            body.check()
            show(pieces.feed(text) if pieces else [])

        request = ModelRequest(
            current_shield().for_model(body.place.ns, self._messages),
            self._tools,
            timeout,
            pass_on if on_text else None,
        )
        complete = model.acomplete if isinstance(model, AsyncModel) else model.complete
        reply = await reply_in_time(self.name, lambda: complete(request), isinstance(model, AsyncModel), body, driver)
        if not _is_well_formed(reply):
            raise ModelError(
                f"{self.name} returned {reply!r}. "
                "Return a ModelReply with an assistant Message, and with tokens and a cost of 0 or more."
            )
        show(pieces.end() if pieces else [])
        if (text := make_safe(reply.message.content)) is reply.message.content:
            return reply
        return replace(reply, message=replace(reply.message, content=text))

    def unfinished(self) -> bytes | None:
        text = "".join(self._streamed)
        return PLAIN.encode(Message("assistant", text, incomplete=True), "half a reply") if text.strip() else None

    def keep(self, value: ModelReply, scope: Scope) -> Kept:
        usage = (value.input_tokens, value.output_tokens, None if value.cost is None else str(value.cost))
        return Kept(value.message, PLAIN.encode(value.message, "a model's reply"), CLEAN, usage)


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


def _is_well_formed(reply: object) -> bool:
    """Whether a reply is fit to record. A bad one would be replayed for good, or put the ledger out of order."""
    if not isinstance(reply, ModelReply) or not isinstance(message := reply.message, Message):
        return False
    cost = reply.cost
    return (
        message.role == "assistant"
        and isinstance(message.content, str)
        and all(isinstance(c, ToolCall) and type(c.name) is type(c.arguments) is str for c in message.tool_calls)
        and isinstance(reply.input_tokens, int)
        and isinstance(reply.output_tokens, int)
        and min(reply.input_tokens, reply.output_tokens) >= 0
        and (cost is None or (isinstance(cost, Decimal | float | int) and math.isfinite(cost) and cost >= 0))
    )
