"""Takes a program's calls through the gate, as a model's own.

After a pause or a crash the program is run again from its top. The gate then replays each call that it has recorded,
and all else that could differ, which is the clock and the hooks' verdicts, is recorded too.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from lockgate.core.errors import CallRefused, JournalError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.text import show_call
from lockgate.gate.calls import Impossible, ModelsCall, as_text, fingerprint
from lockgate.gate.gate import perform
from lockgate.gate.operation import Operation
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import SubScope, effect_key
from lockgate.gate.tools import Tool
from lockgate.graph.frame import task_of
from lockgate.graph.plan import Attendant, NativeNode
from lockgate.isolation.drivers import Driver
from lockgate.journal.state import Entry

_MOST_NOTES = 30
_NOTE_CHARS = 200


class Caller:
    """Makes the calls of the program whose scope is `body`. They share it, so each is decided on all read before."""

    def __init__(self, body: SubScope, driver: Driver) -> None:
        self._body, self._driver, task = body, driver, task_of(body)
        node = task.node.body
        self._attendant = node.attendant(task, driver) if isinstance(node, NativeNode) else Attendant()
        self.count = self.taken_bytes = 0
        self._actions: list[tuple[str, str]] = []
        self._edits: list[str] = []
        assert body.run.log.thread is not None
        place = f"program\0{body.place.ns}\0{body.key}".encode()
        digest = hashlib.blake2b(place, key=body.run.log.thread.genesis).digest()
        self.seed, self._id = digest[:32], digest[32:38].hex()

    async def call(self, tool: Tool[..., Any], arguments: str) -> tuple[Message, bool]:
        """The answer that a model would get to this call, and whether that is a refusal."""
        self.count += 1
        body, attendant = self._body, self._attendant
        asked, key = ToolCall(tool.name, arguments, f"call_{self._id}_{self.count}"), effect_key(body.key, body.effects)
        earlier = self._entry(key)
        is_news = earlier is None or earlier.status not in ("ok", "error", "refused", "skipped")
        if earlier is None:
            attendant.called(asked)
        made = await self._vetted(asked) if attendant.vets else asked
        op = Impossible(asked, made) if isinstance(made, str) else _operation(tool, made)
        text, error, is_refusal = await self._perform(op, key)
        call = asked if isinstance(made, str) else made
        result = Message("tool", text, tool_call_id=asked.id, name=tool.name, error=error)
        if not is_refusal:
            self._note(op, call, error)
        if attendant.revises:
            result = await self._revised(call, result)
        self.taken_bytes += len(text.encode(errors="replace"))
        if is_news:
            attendant.returned(asked, result)
        return result, is_refusal

    async def now(self) -> float:
        """The time, as it was when the program first came to this point."""

        async def read(scope: SubScope) -> float:
            return scope.run.log.clock()

        return float(await self._once("program.clock", "", read))

    def notes(self, has_failed: bool) -> list[str]:
        """What the model must know of the calls. It will correct a program that failed, and must not act twice."""
        notes = self._edits[:_MOST_NOTES]
        if has_failed and self._actions and not self._body.run.is_dry:
            notes.append("It had already made these calls, which stand. Do not repeat them:")
            notes += [f"- {shown}" for _, shown in self._actions[:_MOST_NOTES]]
            rest = Counter(name for name, _ in self._actions[_MOST_NOTES:])
            notes += [f"- {count} more of {name}" for name, count in rest.items()]
        return notes

    async def _perform(self, op: Operation, key: str) -> tuple[str, bool, bool]:
        """A call's text, whether that is an error, and whether that is a refusal."""
        try:
            return await perform(op, self._body, self._driver), False, False
        except JournalError:
            raise
        except Exception as failure:
            # A body may raise `CallRefused` too, but would not be replayed as that.
            entry = self._entry(key)
            is_refusal = isinstance(failure, CallRefused) and not (entry and entry.status == "error")
            if is_refusal and op.name in self._body.run.log.state.labels.tainted:
                self._body.read(op.error_labels())  # It may be a preview's words, whose labels are not replayed.
            return op.explain(failure), True, is_refusal

    def _note(self, op: Operation, call: ToolCall, has_failed: bool) -> None:
        if op.edited is None and op.category == "tool":
            return
        shown = _short(show_call(op.name, call.args if op.edited is None else reveal(op.edited)))
        if op.edited is not None:
            self._edits.append(f"(The approver changed {_short(show_call(op.name, call.args))} to {shown}.)")
        if op.category != "tool":
            self._actions.append((op.name, f"{shown}, which failed but may have done part" if has_failed else shown))

    async def _vetted(self, call: ToolCall) -> ToolCall | str:
        async def vet(scope: SubScope) -> tuple[bool, str]:
            made = await self._attendant.vet(call, scope)
            return (False, made) if isinstance(made, str) else (True, made.arguments)

        is_made, text = await self._once("program.before_tool", call.name + call.arguments, vet)
        return replace(call, arguments=text) if is_made else str(text)

    async def _revised(self, call: ToolCall, result: Message) -> Message:
        async def revise(scope: SubScope) -> str | None:
            content = (await self._attendant.revise(call, result, scope)).content
            return None if content == result.content else content

        content = await self._once("program.after_tool", result.content, revise)
        return result if content is None else replace(result, content=content)

    async def _once(self, name: str, about: str, work: Callable[[SubScope], Awaitable[Any]]) -> Any:
        """What `work` gave the first time. It has a scope of its own, so that it shifts no call's number."""
        with SubScope(self._body, f"{self._body.key}|{name}{self.count}") as aside:
            return await perform(_Once(name, about, work), aside, self._driver)

    def _entry(self, key: str) -> Entry | None:
        return self._body.run.log.state.entry(self._body.place.ns, key)


def _operation(tool: Tool[..., Any], call: ToolCall) -> Operation:
    return _ForExactValue(tool, call) if tool.views else tool.operation(call)


class _ForExactValue(ModelsCall):
    """A call of a tool that would give a model only a part."""

    @property
    def fn(self) -> Callable[..., Any]:
        return self.tool.fn

    def _as_json(self, value: object) -> str:
        assert self.tool.views is not None
        return (self.tool.views.write or as_text)(value)


class _Once(Operation):
    """It has no arguments, and so is not counted as a tool call."""

    category, links = "tool", "inert"

    def __init__(self, name: str, about: str, work: Callable[[SubScope], Awaitable[Any]]) -> None:
        self.name, self.call, self._work = name, fingerprint(name, about), work

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        return await self._work(body)


def _short(text: str) -> str:
    return text if len(text) <= _NOTE_CHARS else f"{text[:_NOTE_CHARS]}..."
