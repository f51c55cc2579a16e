"""Components that call a model."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from lockgate.agent.conduct import Conduct
from lockgate.agent.loop import build_loop
from lockgate.core.errors import ToolError
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.flows import values
from lockgate.flows.component import Component, Description, Offer
from lockgate.flows.errors import listing
from lockgate.flows.ports import Form, Tools
from lockgate.flows.step import Step
from lockgate.flows.values import Data, Table
from lockgate.gate.authority import Rules
from lockgate.graph.plan import Plan
from lockgate.toolbox.clock import clock

Instructions = Annotated[str, Form("The system prompt.", "text")]
Task = Annotated[Message, Form("What to do or answer.")]

_NOW, _clock = "{current_date}", cache(clock)
_TYPES = {"text": str, "number": float, "integer": int, "boolean": bool, "object": dict[str, Any], "any": Any}


class Column(BaseModel):
    """One named value that a model is to give."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1, max_length=64)
    type: Literal["text", "number", "integer", "boolean", "object", "any"] = "text"
    description: str = ""
    choices: list[str] = []
    is_list: bool = False
    is_optional: bool = False


def _distinct(columns: list[Column]) -> list[Column]:
    for name, count in Counter(column.name for column in columns).most_common(1):
        if count > 1:
            raise ValueError(f"Two columns are called {name!r}. Rename one")
    return columns


Columns = Annotated[list[Column], Field(max_length=200), AfterValidator(_distinct)]


def row_type(columns: list[Column]) -> Any:
    """A Pydantic model with these columns."""
    fields: dict[str, Any] = {}
    for index, column in enumerate(columns):
        kind: Any = Literal[tuple(column.choices)] if column.choices else _TYPES[column.type]
        kind = list[kind] if column.is_list else kind
        about = Field(None if column.is_optional else ..., alias=column.name, description=column.description or None)
        fields[f"c{index}"] = (kind | None if column.is_optional else kind, about)
    return create_model("Row", __config__=ConfigDict(allow_inf_nan=False), **fields)


class _Asking(Component):
    """A component whose work is that of an agent, with or without tools."""

    category = "models"

    def outline(self, tools: Tools) -> Plan:
        conduct = Conduct(_no_model, "", tools, None, None, None, (), ())
        return replace(build_loop(self.id, conduct, None), rules=Rules(is_agent=True))


class LanguageModel(_Asking):
    """Asks a model once. It can also be the model of other nodes."""

    type, is_tool = "model", True

    temperature: Annotated[float | None, Field(ge=0, le=2), Form(advanced=True)] = None
    max_tokens: Annotated[int | None, Field(gt=0), Form(advanced=True)] = None
    description: Description = ""

    async def run(self, step: Step, input: Task, model: Model, instructions: Instructions = "") -> str:
        return await step.ask(step.tuned(model, **self._options), [_from_user(input)], instructions=instructions)

    def as_model(self, step: Step, /, **inputs: Any) -> Model:
        model = inputs.get("model", "")
        if isinstance(model, Offer):
            model = model.component.as_model(step, **model.inputs)
        return step.tuned(model, **self._options)

    @property
    def _options(self) -> dict[str, Any]:
        return {"temperature": self.temperature, "max_tokens": self.max_tokens}


class Answer(NamedTuple):
    """With `columns`, `text` is the JSON of `data`."""

    text: str
    data: Data


class Agent(_Asking):
    """A model that calls tools until it can answer."""

    type, is_tool = "agent", True

    history: Annotated[int, Field(ge=0, le=1000), Form("How many earlier messages of the chat it sees.")] = 20
    columns: Annotated[Columns, Form("If any, it answers with these values.", advanced=True)] = []
    description: Description = ""

    async def run(
        self, step: Step, input: Task, model: Model, instructions: Instructions = "", tools: Tools = ()
    ) -> Answer:
        earlier = step.stage.history[-self.history :] if self.reads_chat(step.is_tool) else []
        messages = [*_from_first_question(earlier), _from_user(input)]
        if _NOW in instructions:
            instructions = instructions.replace(_NOW, await step.call(_clock()))
        text = await step.ask(model, messages, instructions=instructions, tools=tools, output=self._row)
        return Answer(text, _read(self._row, text) if self._row else {"text": text})

    def reads_chat(self, as_tool: bool) -> bool:
        return self.history > 0 and not as_tool

    @cached_property
    def _row(self) -> Any:
        return row_type(self.columns) if self.columns else None


class Extracted(NamedTuple):
    """With `many`, `data` has all the rows under `rows`."""

    data: Data
    table: Table


class StructuredOutput(_Asking):
    """Has a model fill in named, typed values from a text."""

    type, is_tool = "structured_output", True

    columns: Annotated[Columns, Field(min_length=1)]
    many: Annotated[bool, Form("Whether there can be any number of rows.")] = False
    description: Description = ""

    async def run(
        self,
        step: Step,
        input: Annotated[Message, Form("The text to read.")],
        model: Model,
        instructions: Instructions = "Give the values that the text holds. Invent none.",
    ) -> Extracted:
        text = await step.ask(model, [_from_user(input)], instructions=instructions, output=self._shape)
        data = _read(self._shape, text)
        return Extracted(data, data["rows"] if self.many else [data])

    @cached_property
    def _shape(self) -> Any:
        row = row_type(self.columns)
        return create_model("Rows", rows=(list[row], ...)) if self.many else row  # type: ignore[valid-type]


class BatchRun(_Asking):
    """Asks a model about each row of a table, side by side, and adds its answers as a column."""

    type = "batch_run"

    column: Annotated[str, Form("The column to ask about. With none, the whole row.")] = ""
    into: Annotated[str, Field(min_length=1), Form("The column for the answers.")] = "answer"

    async def run(self, step: Step, table: Table, model: Model, instructions: Instructions = "") -> Table:
        for row in (row for row in table if self.column and self.column not in row):
            raise ToolError(f"A row has no {self.column!r}. Set `column` to one of: {listing(row)}.")

        async def answered(step: Step, row: Data) -> Data:
            question = values.as_cell(row[self.column] if self.column else row)
            if not question.strip():  # Some providers refuse an empty message, which would fail the whole table.
                return row | {self.into: ""}
            return row | {self.into: await step.ask(model, [Message("user", question)], instructions=instructions)}

        return await step.each(answered, table)


class Recalled(NamedTuple):
    """The same messages, as lines of text and as rows with `role` and `text`."""

    text: str
    table: Table


class History(Component):
    """The earlier messages of this conversation."""

    type, category, is_tool = "history", "memory", True

    count: Annotated[int, Field(ge=1), Form("How many, counted from the newest.")] = 20
    role: Literal["all", "user", "assistant"] = "all"

    def reads_chat(self, as_tool: bool) -> bool:
        return True

    def run(self, step: Step) -> Recalled:
        roles = ("user", "assistant") if self.role == "all" else (self.role,)
        rows = [{"role": m.role, "text": m.content} for m in step.stage.history if m.role in roles][-self.count :]
        return Recalled("\n".join(f"{row['role'].title()}: {row['text']}" for row in rows), rows)


def _from_user(message: Message) -> Message:
    if not message.content.strip() and not message.attachments:
        raise ToolError(
            "Its input is empty, so there is nothing to ask. Send a message, or the file that the flow reads."
        )
    return Message("user", message.content, attachments=message.attachments)


def _from_first_question(messages: list[Message]) -> list[Message]:
    """Some providers refuse a conversation that starts with an answer, or that has an empty message."""
    said = [m for m in messages if m.role in ("user", "assistant") and (m.content.strip() or m.attachments)]
    first = next((at for at, message in enumerate(said) if message.role == "user"), len(said))
    return [Message(m.role, m.content, attachments=m.attachments) for m in said[first:]]


def _read(shape: Any, text: str) -> Data:
    data: Data = json.loads(shape.model_validate_json(text).model_dump_json(by_alias=True))
    return data


def _no_model() -> Model:
    raise AssertionError("An outline is never run.")
