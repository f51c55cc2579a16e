"""One step of an agent's model: the calls that are made in it, and what it adds to the state."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from lockgate.agent.events import EVENTS, announce
from lockgate.agent.hooks import HookCalls, Purpose
from lockgate.agent.output import Output, Unfit
from lockgate.agent.results import Reasoning, Text
from lockgate.agent.state import conversation
from lockgate.core.messages import Message
from lockgate.core.model import Model, ToolSpec
from lockgate.gate.gate import perform
from lockgate.gate.model_calls import ModelCall
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Scope, SubScope
from lockgate.graph.frame import Task
from lockgate.graph.hosts import trusted_hosts
from lockgate.isolation.drivers import Driver

if TYPE_CHECKING:
    from lockgate.agent.conduct import Conduct


class Turn:
    """`messages` is the whole conversation, and `seen` the part of it that the model is shown.

    Its first reply is the task's first effect. Every other call is made aside, so that this holds on each entry.
    """

    _asides = 0
    _has_replied = has_thought = False

    def __init__(self, conduct: Conduct, tools: Sequence[ToolSpec], task: Task, driver: Driver) -> None:
        self.conduct, self.tools, self.task, self._driver = conduct, tools, task, driver
        self.messages = self.seen = conversation(task.frame)
        self.update: dict[str, Any] = {}
        self.hooks = HookCalls(conduct.hooks, task, driver) if conduct.hooks else None
        reporter = task.frame.reporter
        self.is_heard = reporter is not None and not reporter.modes.isdisjoint((EVENTS, "messages"))

    async def reply(self, *more: Message) -> Message:
        """Ask the agent's model what to say or do next. `more` follows the conversation, for this call only."""
        conduct, task = self.conduct, self.task
        messages = [*conduct.preamble, *self.seen, *more]
        if self.hooks:
            messages = await self.hooks.before_model(messages, "reply")
        on_text = on_reasoning = None
        if self.is_heard and conduct.streams:
            on_text, on_reasoning = self._show, self._show_reasoning
        call = ModelCall(
            conduct.model(),
            messages,
            self.tools,
            on_text,
            trusted_hosts(task.frame),
            on_reasoning=on_reasoning,
            must_call=conduct.output is not None,
        )
        scope: Scope = self._aside() if self._has_replied else task
        self._has_replied = True
        task.commit_follows = conduct.streams and not self.hooks and task.frame.may_share_commits
        reply: Message = await perform(call, scope, self._driver)
        return reply

    async def consult(
        self, model: Model | None, purpose: Purpose, instructions: str, text: str, form: Output | None = None
    ) -> Message:
        """Put a question of the loop's own to a model, by default the agent's. Nobody else sees the reply."""
        messages = [Message("system", instructions), Message("user", text)]
        if self.hooks:
            messages = await self.hooks.before_model(messages, purpose)
        tools, hosts = [form.spec] if form else [], trusted_hosts(self.task.frame)
        call = ModelCall(model or self.conduct.model(), messages, tools, None, hosts, must_call=form is not None)
        reply: Message = await perform(call, self._aside(), self._driver)
        return reply

    async def verdict(self, model: Model | None, instructions: str, form: Output, *more: Message) -> Any:
        """What a model makes of the conversation and `more`, in this form. None if its reply is not in that form."""
        reply = await self.consult(model, "check", instructions, transcript([*self.seen, *more]), form)
        try:
            return self.take(form, reply)[0]
        except Unfit:
            return None

    def take(self, form: Output, reply: Message) -> tuple[Any, str]:
        """`Output.take`, with each text in the value made as safe as a reply's."""
        return form.take(reply, ReplyFilter(self.task, trusted_hosts(self.task.frame)))

    def _show(self, text: str) -> None:
        assert self.task.frame.reporter is not None
        announce(self.task, Text, text)
        self.task.frame.reporter.text(self.task, Message("assistant", text))

    def _show_reasoning(self, text: str) -> None:
        self.has_thought = True
        announce(self.task, Reasoning, text)

    def _aside(self) -> SubScope:
        self._asides += 1
        return SubScope(self.task, f"{self.task.place.key}|aside{self._asides}")


def transcript(messages: Iterable[Message]) -> str:
    """A conversation for a model to read from outside. As JSON Lines, no message can pose as another."""
    return "\n".join(json.dumps(_line(message), ensure_ascii=False) for message in messages)


def _line(message: Message) -> dict[str, Any]:
    fields = {
        "from": f"tool {message.name}" if message.role == "tool" else message.role,
        "text": message.content,
        "attachments": [attachment.name or attachment.media_type for attachment in message.attachments],
        "calls": [{"tool": call.name, "arguments": call.args} for call in message.tool_calls],
        "failed": message.error,
    }
    return {name: value for name, value in fields.items() if value}
