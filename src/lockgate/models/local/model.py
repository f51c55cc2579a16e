"""`HuggingFaceChat`. A reply is generated on a thread of its own, which stops as soon as nobody waits for it."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lockgate.core.counts import checked_count
from lockgate.core.errors import ModelError, UsageError
from lockgate.core.extras import needs_extra
from lockgate.core.messages import Message
from lockgate.core.model import AsyncModel, ModelReply, ModelRequest
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, Outcome, capture, finish
from lockgate.isolation.halt import Halt, present
from lockgate.models.hub.pins import DEFAULT_CHAT_MODEL
from lockgate.models.hub.source import Source
from lockgate.models.left_out import leave_out
from lockgate.models.local.thoughts import Thoughts
from lockgate.models.prompted.model import with_tools
from lockgate.models.prompted.turns import CALL, with_files

if TYPE_CHECKING:
    from lockgate.models.local.engine import Engine

_DTYPES = ("float32", "bfloat16", "float16")

_loading: dict[object, threading.Lock] = {}
_loaded: dict[object, Engine] = {}


class _Usage(NamedTuple):
    input_tokens: int
    output_tokens: int
    is_cut_off: bool


class HuggingFaceChat(AsyncModel):
    """A chat model from Hugging Face that runs in this process. It needs the extra `local`.

    It is downloaded, checked and loaded at its first call, or by `load`.

    Args:
        name: "ORG/NAME" or "ORG/NAME@REVISION" on the hub, or a folder.
        max_tokens: A reply that reaches it, or the end of the context, is marked `incomplete`.
        temperature: The default is the model's own. With 0, the likeliest token is always taken.
        top_p: The default is the model's own.
        device: Any torch device, such as "cuda:1". The default is CUDA, else MPS, else the CPU.
        dtype: "float32", "bfloat16" or "float16". The default is the model's own on a GPU. On a CPU it is
            "bfloat16" if that has instructions for it, else "float32".
    """

    def __init__(
        self,
        name: str | os.PathLike[str] = DEFAULT_CHAT_MODEL,
        *,
        max_tokens: int = 1024,
        temperature: float | None = None,
        top_p: float | None = None,
        device: str | None = None,
        dtype: str | None = None,
    ) -> None:
        if dtype not in (None, *_DTYPES):
            raise UsageError(f"dtype must be one of {', '.join(map(repr, _DTYPES))}, not {dtype!r}.")
        if not isinstance(device, str | None):
            raise UsageError(f"device must be a string such as 'cpu' or 'cuda:0', not {device!r}.")
        source = Source.parse(name)
        self.name, self._identity = f"hf:{source}", (source, device, dtype)
        self._max_tokens, self._sampling = checked_count("max_tokens", max_tokens), _sampling(temperature, top_p)

    def __repr__(self) -> str:
        return f"HuggingFaceChat({self.name.removeprefix('hf:')!r})"

    @property
    def is_loaded(self) -> bool:
        """Whether a call would start at once."""
        return self._identity in _loaded

    def load(self) -> None:
        """Download the model if need be, check it and load it. A process does so once, for all who use it."""
        self._engine()

    def complete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        return finish(with_tools(request, partial(self._reply, request, SYNC)))

    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        return await with_tools(request, partial(self._reply, request, ASYNC))

    async def _reply(self, asked: ModelRequest, driver: Driver, request: ModelRequest) -> ModelReply:
        """Answer `request`, which is `asked` as plain turns."""
        if unread := [file for message in request.messages for file in message.attachments if file.text is None]:
            leave_out(self.name, unread, f"{self.name} reads only text. For images and PDFs, use another model.")
        mailbox, unwanted, thoughts = driver.mailbox(), threading.Event(), Thoughts()
        deadline, halt = time.monotonic() + request.timeout, present.get(None) or Halt()
        turns = [Message(message.role, self._text_of(message)) for message in request.messages]
        job = partial(self._write, turns, asked, lambda piece: mailbox.put(Outcome(piece)), unwanted)
        # Not one of the drivers' threads: a download is worth finishing even if this call is given up.
        threading.Thread(target=lambda: mailbox.put(capture(job)), name="lockgate-local", daemon=True).start()
        try:
            while outcome := await driver.receive(mailbox, deadline - time.monotonic(), halt):
                is_last = isinstance(news := outcome.unwrap(), _Usage)
                gained = thoughts.feed("" if is_last else news, is_last=is_last)
                for text, listener in zip(gained, (request.on_reasoning, request.on_text), strict=True):
                    if text and listener:
                        listener(text)
                if is_last:
                    said = Message("assistant", thoughts.text, incomplete=news.is_cut_off, reasoning=thoughts.reasoning)
                    return ModelReply(said, news.input_tokens, news.output_tokens, Decimal(0))
        finally:
            unwanted.set()
        raise self._overdue(request.timeout)

    def _write(
        self, turns: Sequence[Message], asked: ModelRequest, say: Callable[[str], None], unwanted: threading.Event
    ) -> _Usage:
        engine = self._engine()
        from lockgate.models.local.tokens import Speech

        # A reply that starts as a call can only go on as one.
        opening = f'{CALL}\n{{"name":' if asked.must_call and asked.tools else ""
        vocabulary, written = engine.vocabulary, list[int]()
        prompt, speech = vocabulary.prompt(turns, has_tags=bool(asked.tools), opening=opening), Speech(vocabulary)
        if engine.context and len(prompt) >= engine.context:
            raise ModelError(
                f"{self.name}: the conversation is too long for the model, at {len(prompt):,} tokens of "
                f"{engine.context:,}. Shorten the history, start a new thread, or use a model with a larger context."
            )

        def on_token(id: int) -> None:
            written.append(id)
            if id not in vocabulary.ends:
                say(speech.feed(id))

        say(opening)
        room = engine.context - len(prompt) if engine.context else self._max_tokens
        engine.generate(prompt, min(self._max_tokens, room), self._sampling, on_token, unwanted)
        say(speech.end())
        return _Usage(len(prompt), len(written), written[-1] not in vocabulary.ends)

    def _engine(self) -> Engine:
        with _loading.setdefault(self._identity, threading.Lock()):
            if not self.is_loaded:
                with needs_extra("local", f"The model {self.name}"):
                    from lockgate.models.local.engine import Engine
                _loaded[self._identity] = Engine(*self._identity)
        return _loaded[self._identity]

    def _text_of(self, message: Message) -> str:
        # An error would come again at each later turn, since the attachment stays in the thread.
        unread = [
            f"[A file of the type {a.media_type} was attached, which you cannot read. Say so.]"
            for a in message.attachments
            if a.text is None
        ]
        return "\n\n".join([with_files(message), *unread])

    def _overdue(self, timeout: float) -> ModelError:
        if not self.is_loaded:
            return ModelError(
                f"{self.name} was still being downloaded or loaded after {timeout:g} seconds, and that goes on while "
                "this process runs. Try again, or call the model's load() before the first run."
            )
        return ModelError(
            f"{self.name} did not finish its reply in {timeout:g} seconds. "
            "Raise Limits(model_timeout=...), lower max_tokens, or use a smaller model."
        )


def _sampling(temperature: float | None, top_p: float | None) -> dict[str, Any]:
    if temperature is not None and not (type(temperature) in (int, float) and 0 <= temperature < math.inf):
        raise UsageError(f"temperature must be a number, 0 or more, not {temperature!r}.")
    if top_p is not None and not (type(top_p) in (int, float) and 0 < top_p <= 1):
        raise UsageError(f"top_p must be a number above 0, up to 1, not {top_p!r}.")
    given = {name: float(value) for name, value in (("temperature", temperature), ("top_p", top_p)) if value}
    return {"do_sample": False} if temperature == 0 else given | {"do_sample": True} if given else {}
