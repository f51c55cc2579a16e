"""The component for what is remembered of a user from one conversation to the next."""

import hashlib
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from lockgate.core.labels import Labels
from lockgate.flows import values
from lockgate.flows.component import Component
from lockgate.flows.node_tools import with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.step import Step, step_here
from lockgate.flows.values import Table
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Views
from lockgate.graph.frame import task_of
from lockgate.memory.tools import NAMESPACE, WRITE, Memories

_QUERY_CHARS = 1_000

_Fact = Annotated[str, Field(min_length=1, max_length=4_000, description="The fact, in words that stand on their own.")]
_Key = Annotated[str, Field(max_length=80, description="A short name for the subject, such as 'diet'.")]
_Query = Annotated[str, Field(description="Words to look for. Leave it out for the latest memories.")]


class Remembered(NamedTuple):
    """The same memories, as a line each and as rows with `key`, `text`, `by`, `days_ago` and `untrusted`."""

    text: str
    table: Table


class Memory(Component):
    """Recalls or remembers facts about the user, across conversations. As an agent's tool it does both."""

    type, category, is_tool, recalls = "memory", "memory", True, True

    mode: Literal["recall", "remember"] = "recall"
    limit: Annotated[int, Field(ge=1, le=100), Form("The most memories to recall.", tweakable=True)] = 5
    days: Annotated[float, Field(gt=0, le=3650), Form("How long a memory lasts.", advanced=True)] = 90

    async def run(
        self, step: Step, input: Annotated[str, Form("The fact, or words to look for. None gives the latest.")] = ""
    ) -> Remembered:
        if self.mode == "recall":
            found: Table = await step.call(self.tools[0], input=input[:_QUERY_CHARS])
            rows = [row | {"untrusted": "untrusted" in row} for row in found]
            return Remembered("\n".join(values.as_cell(row["text"]) for row in rows), rows)
        if not input.strip():
            return Remembered("There was nothing to remember.", [])
        said: str | None = await step.call(self.tools[0], input=input)
        return Remembered(said or "This is a dry run, so nothing was remembered.", [])

    @property
    def is_personal(self) -> bool:
        return True

    def make_tools(self) -> Tools:
        return [self._by_mode[self.mode]]

    def as_tools(self, /, **inputs: str) -> Tools:
        fixed = {name: value for name, value in inputs.items() if value}
        return [with_presets(tool, fixed if mode == self.mode else {}) for mode, tool in self._by_mode.items()]

    @cached_property
    def _by_mode(self) -> dict[str, Tool[..., object]]:
        memories = Memories(None, NAMESPACE, self.days, self.limit)

        def recall(input: _Query = "") -> Table:
            _guard_fetches(self.id)
            return memories.find(input[:_QUERY_CHARS])

        def told(input: str = "") -> str:
            _guard_fetches(self.id)
            return memories.recall(input[:_QUERY_CHARS])

        def remember(input: _Fact, key: _Key = "") -> str:
            return memories.remember(key or _key_for(input), input)

        return {
            "recall": Tool(
                recall,
                name=f"{self.id}_recall",
                description=Memories.recall.__doc__,
                effect="read",
                trusted=True,  # The store itself labels the thread with each item that it gives.
                views=Views(for_model=told),
            ),
            "remember": Tool(
                remember,
                name=f"{self.id}_remember",
                description=Memories.remember.__doc__,
                preview=lambda input, key: memories.preview_remember(key or _key_for(input), input),
                undo=lambda input, key: memories.undo_remember(key or _key_for(input), input),
                **WRITE,
            ),
        }


def _guard_fetches(node: str) -> None:
    """A clean thread fetches unasked, and a flow's author can put a memory in a URL. So there, recalling taints."""
    scope = step_here(node).scope
    *_, outermost = task_of(scope).frame.lineage()
    if any(tool.effect == "fetch" for tool in outermost.plan.all_tools()):
        scope.mark(Labels((f"{node}_recall",)))


def _key_for(fact: str) -> str:
    """The same fact is kept once, and replaces no other."""
    return f"note-{hashlib.sha256(fact.encode(errors='replace')).hexdigest()[:12]}"
