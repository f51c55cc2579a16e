"""Those who take part besides the agent: a model with a part to play, and the user, who may also be a person."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from lockgate.agent.agent import Agent
from lockgate.core.errors import LimitReached, ModelError
from lockgate.core.limits import Limits, Usage
from lockgate.core.model import Model
from lockgate.core.requests import AnyAnswer, Request
from lockgate.core.text import show_value
from lockgate.evals.calling import Caller
from lockgate.evals.cases import Case
from lockgate.evals.transcript import Event, Said, total

END = "[END]"

_USER = f"""You play a person who is talking to an assistant, so that the assistant can be tested. This is who you are \
and what you want:

{{context}}

Write only your next message, in your own words and as briefly as that person would. Never play the assistant. Give \
details when they are needed, and make up none. When you have what you came for, or it is clear that you will not \
get it, reply with {END} and nothing else."""

_SHARED_LIMITS = ("model_calls", "tokens", "cost")


class Player(ABC):
    """Whoever plays the user."""

    @abstractmethod
    def speak(self, events: Sequence[Event]) -> str | None:
        """The next message, or the answer to a question, given all that has happened. None ends the conversation."""

    def decide(self, request: Request) -> AnyAnswer | None:
        """The answer to an approval that the case leaves open. No model ever gives one."""
        return None


class Voice:
    """A model with a part to play, as an agent without tools. Its `limits` are for all that it says in a case."""

    def __init__(
        self,
        part: str,
        model: Model,
        limits: Limits,
        call: Caller,
        backstage: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._part, self._model, self._limits, self._call, self._backstage = part, model, limits, call, backstage
        self._agent: Agent | None = None
        self.usage = Usage()

    def answer(self, instructions: str, prompt: str) -> str:
        """The next reply in its own conversation."""
        agent = self._agent = self._agent or Agent(self._model, name=self._part, instructions=instructions)
        left = {
            name: max(float(getattr(self._limits, name)) - float(getattr(self.usage, name)), 0)
            for name in _SHARED_LIMITS
        }
        limits = Limits(**self._limits.named() | left)  # type: ignore[arg-type]
        try:
            with self._backstage():
                run = self._call(partial(agent.arun, prompt, thread=self._part, limits=limits))
        except ModelError as error:
            raise ModelError(f"The {self._part}'s model failed. {error}") from error
        self.usage = total([self.usage, run.usage])
        if run.status != "done":
            raise LimitReached(f"The {self._part}'s model reached its limit on {run.reason}. Raise `player_limits`.")
        return str(run.output or "")


class SimulatedUser(Player):
    """A model that knows the case's `user_context`, and sees only what a user would."""

    def __init__(self, voice: Voice, case: Case) -> None:
        self._voice, self._instructions = voice, _USER.format(context=case.user_context)
        self._heard, self._said, self._has_left = 0, "", False

    def speak(self, events: Sequence[Event]) -> str | None:
        if self._has_left:
            return None
        news = [e for e in events[self._heard :] if isinstance(e, Said) and e != Said("user", self._said)]
        silence = "(There was no reply.)" if events else "(Write your first message.)"
        reply = self._voice.answer(self._instructions, "\n\n".join(map(_as_heard, news)) or silence).strip()
        self._heard, self._has_left = len(events), reply.rstrip(".").endswith(END)
        self._said = reply.rstrip(".").removesuffix(END).strip() if self._has_left else reply
        if not self._said and not (self._has_left and events):
            raise ModelError(f"The user's model wrote no message, but {show_value(reply)}. Use a more capable one.")
        return self._said or None


def _as_heard(said: Said) -> str:
    return {"agent": said.text, "user": f"(You wrote: {said.text})", "note": f"({said.text})"}[said.by]
