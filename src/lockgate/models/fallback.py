"""Several models as one: when a model fails, the next is asked."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from lockgate.core.adapters import Foreign
from lockgate.core.errors import CallRefused, ModelError, UsageError, describe
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest
from lockgate.gate.model_calls import clear_fallback
from lockgate.isolation.drivers import ASYNC
from lockgate.models.left_out import AttachmentsRefused, insisting, is_insisted_on
from lockgate.models.providers import resolve_model
from lockgate.models.remote.model import LoopModel


class Fallback(LoopModel):
    """Asks each of `models` in turn, until one does not raise `ModelError`. It goes by the first one's name.

    They share the call's time. A model whose text has begun to be streamed is not followed by another.
    One that could answer only without some attachments does so only when all the others have failed.
    """

    def __init__(self, *models: Model | str | Foreign) -> None:
        if len(models) < 2:
            raise UsageError("Fallback takes two or more models, as in Fallback('openai:NAME', 'anthropic:NAME').")
        self._fallbacks = tuple(map(resolve_model, models))
        self.name = self._fallbacks[0].name

    def __repr__(self) -> str:
        return f"Fallback({', '.join(repr(model.name) for model in self._fallbacks)})"

    @property
    def is_loaded(self) -> bool:
        """Whether the first model is."""
        return self._fallbacks[0].is_loaded

    def load(self) -> None:
        """Load the first model. A later one loads within its share of a call, unless you load it beforehand."""
        with suppress(ModelError):  # It comes up again in the call, which then goes on to the next model.
            self._fallbacks[0].load()

    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise a `ModelError` that says what became of each model."""
        clock, failures = asyncio.get_running_loop().time, list[str]()
        ends, last = clock() + request.timeout, None
        turns, failure = list(self._fallbacks), ModelError
        for place, model in enumerate(turns):
            if last is not None and (refusal := _refusal(model, last)):
                failures.append(refusal)
                continue
            left = max(ends - clock(), 0)
            attempt = _Attempt(model, replace(request, timeout=left), left / (len(turns) - place))
            try:
                with insisting(place < len(turns) - 1):
                    return await attempt.reply()
            except ModelError as error:
                if attempt.has_spoken:
                    raise
                failures.append(describe(last := error))
                if isinstance(error, AttachmentsRefused) and failure is ModelError:
                    failure = AttachmentsRefused
                    # Or a file that none of them takes would fail every later turn.
                    turns += [] if is_insisted_on() else [model]
        raise failure(f"No model answered. {' '.join(f'({n}) {text}' for n, text in enumerate(failures, 1))}")


def _refusal(model: Model, after: ModelError) -> str | None:
    try:
        clear_fallback(model.name, after)
    except CallRefused as refusal:
        return f"{model.name} was not asked: {refusal}"
    # Without this, a key that has expired would go unnoticed for as long as the next model works.
    logging.getLogger("lockgate").warning("Falling back to %s. %s", model.name, describe(after))
    return None


class _GivenUp(BaseException):
    """Stops a model that goes on streaming, on a thread of its own, after its turn."""


class _Attempt:
    """One model's turn. It has `share` seconds to finish or to start streaming, and then all of the request's."""

    def __init__(self, model: Model, request: ModelRequest, share: float) -> None:
        self._model, self._request, self._share = model, request, share
        self.has_spoken = self._is_alive = self._is_over = False

    async def reply(self) -> ModelReply:
        model, request, loop = self._model, self._request, asyncio.get_running_loop()
        request = replace(
            request,
            timeout=request.timeout if request.streams else self._share,
            on_text=request.on_text and self._text,
            on_reasoning=request.on_reasoning and self._reasoning,
        )
        deadline = asyncio.timeout(None)
        timer = loop.call_later(self._share, self._cut_short, deadline)
        try:
            async with deadline:
                if isinstance(model, AsyncModel):
                    return await model.acomplete(request)
                reply: ModelReply = await ASYNC.call(partial(model.complete, request), False)
                return reply
        except TimeoutError:
            if not deadline.expired():
                raise
            raise ModelError(
                f"{model.name} gave no reply within its {self._share:.3g} s of the call's time. "
                "Try again, or raise Limits(model_timeout=...)."
            ) from None
        finally:
            self._is_over = True
            timer.cancel()

    def _cut_short(self, deadline: asyncio.Timeout) -> None:
        if not self._is_alive:
            deadline.reschedule(0)

    def _text(self, piece: str) -> None:
        self._heard(is_text=bool(piece))
        assert self._request.on_text is not None
        self._request.on_text(piece)

    def _reasoning(self, piece: str) -> None:
        self._heard(is_text=False)
        assert self._request.on_reasoning is not None
        self._request.on_reasoning(piece)

    def _heard(self, *, is_text: bool) -> None:
        self._is_alive, self.has_spoken = True, self.has_spoken or is_text
        if self._is_over:
            raise _GivenUp
