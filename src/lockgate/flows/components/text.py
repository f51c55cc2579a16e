"""Components that make, take apart and convert text."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from lockgate.core.errors import ToolError, did_you_mean
from lockgate.core.messages import Message
from lockgate.flows import values
from lockgate.flows.component import Component
from lockgate.flows.documents import contents, passages
from lockgate.flows.errors import listing
from lockgate.flows.ports import Form, Port, Ports
from lockgate.flows.step import Step
from lockgate.flows.templating import fill, names_in
from lockgate.flows.values import Data, Table

_BREAKS = ("\n\n", "\n\r\n", "\n", ". ", " ")
_JSON = re.compile(r"```json|(?:```\s++)?[{\[]")


class Prompt(Component):
    """Fills a template. Each {name} in it is an input."""

    type, category, is_tool = "prompt", "text", True

    template: Annotated[str, Form(widget="template")] = ""

    def more_ports(self) -> Ports:
        return Ports({name: Port(name, "text", True, Form(widget="text")) for name in names_in(self.template)}, {})

    def run(self, /, **variables: str) -> str:
        return fill(self.template, variables.__getitem__)


class Parser(Component):
    """Writes data, or each row of a table, as text."""

    type, category = "parser", "text"

    template: Annotated[str, Form("Each {name} is a column. With none, a table is Markdown.", "template")] = ""
    separator: Annotated[str, Form("What goes between rows.", advanced=True)] = "\n"
    missing: Annotated[Literal["error", "empty"], Form("What a column that a row lacks is.", advanced=True)] = "error"

    def run(self, step: Step, input: Any) -> str:
        input = contents(input, "table", step) if values.is_files(input) else input
        if not self.template:
            return values.as_text(input)
        return values.joined((self._write(row) for row in values.as_table(input)), self.separator)

    def _write(self, row: Mapping[str, Any]) -> str:
        def cell(name: str) -> str:
            if name not in row and self.missing == "error":
                known = did_you_mean(name, row) or f" The columns are {listing(row)}."
                raise ToolError(f"Its template uses {{{name}}}, which a row does not have.{known}")
            return values.as_cell(row.get(name))

        return fill(self.template, cell)


class Convert(Component):
    """Turns a value into text, data or a table. Text that holds JSON, CSV or a Markdown table is parsed."""

    type, category = "convert", "text"

    to: Literal["text", "data", "table"] = "text"
    parse: Annotated[bool, Form("If off, text becomes one value called `text`.", advanced=True)] = True

    def more_ports(self) -> Ports:
        return Ports({}, {self.to: Port(self.to, self.to)})

    def run(self, step: Step, input: Any) -> Mapping[str, Any]:
        if values.is_files(input):
            return {self.to: contents(input, self.to, step)}
        if self.parse and self.to != "text" and isinstance(input, str | Message):
            input = _parsed(values.as_text(input), self.to)
        return {self.to: values.convert(values.unwrapped(input) if self.to == "table" else input, self.to)}


class SplitText(Component):
    """Cuts text into chunks, between paragraphs, lines, sentences or words where it can."""

    type, category, output = "split_text", "text", "chunks"

    size: Annotated[int, Field(ge=10), Form("The most characters in a chunk.")] = 1000
    overlap: Annotated[int, Field(ge=0), Form("How many of them may repeat the chunk before.")] = 0
    separator: Annotated[str, Field(max_length=100), Form("Where to cut first.", advanced=True)] = ""
    column: Annotated[str, Form("Which column of a table has the text.", advanced=True)] = "text"

    @model_validator(mode="after")
    def _moves_on(self) -> Self:
        if self.overlap > self.size // 2:
            raise ValueError("Its overlap is more than half of its size. Lower the overlap")
        return self

    def run(self, step: Step, input: Any) -> Table:
        if values.is_files(input):
            input = passages(input, step) if self.column == "text" else contents(input, "table", step)
        return values.stacked(self._chunks(values.as_table(input)))

    def _chunks(self, rows: Table) -> Iterator[Data]:
        for row in rows:
            if self.column not in row and "text" not in row:
                raise ToolError(f"A row has no column {self.column!r}. Set `column` to one of these: {listing(row)}.")
            rest = {name: value for name, value in row.items() if name not in (self.column, "text")}
            text = values.as_cell(row.get(self.column, row.get("text")))
            yield from ({"text": chunk, **rest} for chunk in self._cut(text))

    def _cut(self, text: str) -> Iterator[str]:
        start, breaks = 0, (self.separator, *_BREAKS) if self.separator else _BREAKS
        while start < len(text):
            end = start + self.size
            if end < len(text):
                least = start + max(self.overlap + self.size // 10, self.size // 4)
                found = ((text.rfind(mark, least, end), mark) for mark in breaks)
                end = next((at + len(mark) for at, mark in found if at >= 0), end)
            if chunk := text[start:end].strip():
                yield chunk
            is_over = end >= len(text) or not self.overlap
            start = end if is_over else text.find(" ", end - self.overlap, end) + 1 or end - self.overlap


def _parsed(text: str, to: str) -> Any:
    """Text as what it holds, or as itself. Text that only looks like JSON is an error, not one long value."""
    whole = text.removeprefix("\ufeff")
    if _JSON.match(bare := whole.strip()):
        return values.parse_json(bare.replace("\r\n", "\n"))
    if to == "table" and "\n" in bare:
        for head, *rows in _readings(whole):
            if len(set(head)) == len(head) > 1 and rows and all(len(row) == len(head) for row in rows):
                return [dict(zip(head, row, strict=True)) for row in rows]
    return text


def _readings(text: str) -> Iterator[list[list[str]]]:
    """The cells that a text would have as a Markdown table, or as CSV with each usual delimiter."""
    if cells := values.parse_markdown(text):
        yield cells
    for delimiter in ",;\t":
        with suppress(csv.Error):
            yield [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
