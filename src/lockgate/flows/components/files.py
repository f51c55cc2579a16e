"""Components that read and save files."""

import json
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from lockgate.core.errors import ToolError
from lockgate.core.messages import Message
from lockgate.core.text import show_value
from lockgate.flows import documents, values
from lockgate.flows.component import Approvers, Component, Description
from lockgate.flows.components.file_formats import SUFFIXES, Format, written
from lockgate.flows.host import check_file_name
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step, step_here
from lockgate.flows.values import Data, File, Files
from lockgate.gate.parameters import To
from lockgate.gate.tools import Tool
from lockgate.gate.traits import LOCAL, Views
from lockgate.memory.readers import Document
from lockgate.memory.readers.reading import Reading
from lockgate.toolbox.caps import clipped

MOST_FILES = 200
MOST_SAVED = 10_000_000

_READ_SECONDS = 600
_PREVIEW_CHARS = 4_000


def _readable(encoding: str) -> str:
    try:
        Reading("", documents.LIMITS, encoding or None)
    except ValueError as error:
        raise ValueError(str(error)) from None
    return encoding


class ReadFile(Component):
    """Reads files, and the attachments of a message. Other nodes get them as text, or as a table."""

    type, category, is_tool = "file", "files", True

    encoding: Annotated[str, AfterValidator(_readable), Form("If a guess would be wrong.", advanced=True)] = ""
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]?$'), Form("That of CSV files.", advanced=True)] = ""
    header_row: Annotated[int | None, Field(ge=0), Form("The row that names the columns, or 0.", advanced=True)] = None
    description: Description = ""

    async def run(
        self,
        step: Step,
        path: Annotated[str, Form("A line for each file.", "file")] = "",
        message: Message | None = None,
    ) -> Files:
        path = _with_attachments(path, message)
        return await step.call(self.tools[0], path=path) if path else []

    def make_tools(self) -> Tools:
        about = f"{self.description or 'Read the text of a file.'} A long one comes in parts, numbered from 1."
        options: dict[str, Any] = {"timeout": _READ_SECONDS, "traits": LOCAL, "views": Views(for_model=self._show)}
        return [Tool(self._read, name=self.id, description=about, effect="read", **options)]

    def as_tools(self, /, **inputs: Any) -> Tools:
        if not inputs:  # Otherwise the model chooses no path, even if what is connected turns out to be empty.
            return self.tools
        return super().as_tools(path=_with_attachments(inputs.get("path", ""), inputs.get("message")))

    def review(self, review: Review) -> None:
        refs = _refs(review.values.get("path", ""))
        if not (refs or review.connected):
            if not review.is_tool:
                review.error("It has no file. Choose one, or connect a message that has attachments.", "path")
            elif review.has("path"):
                review.warn("Its path is empty. Choose a file, or remove the value to let the agent choose.", "path")
        if find_spec("lxml") is None:
            review.warn(
                "Most kinds of file need the extra `knowledge`. Install it with: pip install 'lockgate[knowledge]'"
            )
        for ref in refs:
            try:
                review.host.files.find(review.user, ref)
            except ToolError as error:
                review.error(str(error), "path")

    def _read(self, path: str, part: Annotated[int, Field(ge=1)] = 1) -> list[File]:
        step, files = step_here(self.id), []
        options = {
            "encoding": self.encoding or None,
            "delimiter": self.delimiter or None,
            "header_row": self.header_row,
        }
        for ref in _refs(path):
            step.scope.check()
            file = replace(documents.find(ref, step), options={k: v for k, v in options.items() if v is not None})
            read = documents.opened(file, step)
            files.append(replace(file, notes=list(read.notes)) if isinstance(read, Document) else file)
        return files

    def _show(self, path: str, part: int = 1) -> str:
        step = step_here(self.id)
        text = values.joined((_shown(file, step) for file in self._read(path)), "\n\n") or "There are no files."
        return documents.part_of(text, part)


class SaveFile(Component):
    """Saves text, data or a table as a new file, and gives its reference."""

    type, category, is_tool = "save_file", "files", True

    format: Annotated[Literal["auto", Format], Form("With auto, it goes by the name, or else by the input.")] = "auto"
    approvers: Approvers = []

    async def run(self, step: Step, input: Any, name: To[str] = "output") -> str:
        input = await step.compute(self._plain, input, name, step)
        saved: Data | None = await step.call(self.tools[0], input=input, name=name)
        return str(saved["ref"]) if saved else self._named(input, name)[0]

    def make_tools(self) -> Tools:
        kinds = "a .txt, .md, .json, .csv or .xlsx file" if self.format == "auto" else f"a {SUFFIXES[self.format]} file"
        tool = Tool(
            self._save,
            name=self.id,
            description=f"Save text, or a table as a list of objects, as {kinds}. It never replaces another.",
            effect="write",
            trusted=True,
            private=False,
            approvers=self.approvers,
            preview=self._preview,
            undo=self._undo,
            traits=replace(LOCAL, needs_preview=True),
        )
        return [tool]

    def review(self, review: Review) -> None:
        if "name" in review.values:
            try:
                self._named("", review.values["name"])
            except ToolError as error:
                review.error(str(error), "name")

    def _plain(self, input: Any, name: str, step: Step) -> Any:
        """An input as the JSON value that the gate decides on."""
        if values.is_files(input):
            is_text = self._named("", name)[1] in ("text", "markdown")
            input = documents.contents(input, "text", step) if is_text else documents.rows(input, step)
        _check_size(input)  # Before the call, which the journal would keep whole.
        return input if isinstance(input, dict | list) else values.as_text(input)

    def _named(self, input: Any, name: str) -> tuple[str, Format]:
        """The file's name and format. The name always ends as the format says, so no program takes it for code."""
        name = name.strip() or "output"
        by_name = (format for format, suffix in SUFFIXES.items() if name.lower().endswith(suffix))
        by_input: Format = "csv" if isinstance(input, list) else "json" if isinstance(input, dict) else "text"
        format = next(by_name, by_input) if self.format == "auto" else self.format
        check_file_name(name := name if name.lower().endswith(SUFFIXES[format]) else name + SUFFIXES[format])
        return name, format

    def _save(self, input: str | list[Any] | dict[str, Any], name: To[str] = "output") -> dict[str, Any]:
        _check_size(input)
        step, (name, format) = step_here(self.id), self._named(input, name)
        file = step.host.files.save(step.user, name, written(input, format))
        return {"ref": file.ref, "name": file.name, "size": file.size, "digest": file.digest}

    def _preview(self, input: Any, name: str) -> str:
        _check_size(input)
        name, format = self._named(input, name)
        text = written(input, "csv" if format == "xlsx" else format).decode("utf-8-sig")
        return f"Saves a new file, {show_value(name)}:\n{clipped(text, _PREVIEW_CHARS)}"

    def _undo(self, result: Data | str) -> None:
        step = step_here(self.id)
        step.host.files.remove(step.user, File(**json.loads(result) if isinstance(result, str) else result))


def _refs(path: str) -> list[str]:
    refs = list(dict.fromkeys(filter(None, map(str.strip, path.splitlines()))))
    if len(refs) > MOST_FILES:
        raise ToolError(f"It is given {len(refs):,} files, and the limit is {MOST_FILES}. Read fewer at once.")
    return refs


def _with_attachments(path: Any, message: Any) -> str:
    attachments = message.attachments if isinstance(message, Message) else ()
    return "\n".join([*_refs(values.as_text(path)), *(documents.attached(each).ref for each in attachments)])


def _shown(file: File, step: Step) -> str:
    read = documents.opened(file, step)
    text = read.text if isinstance(read, Document) else "[It is an image, which this tool cannot show.]"
    return "\n".join([f"[File {show_value(file.name)}]", *(f"[{note}]" for note in file.notes), text])


def _check_size(input: Any) -> None:
    if values.size_of(input, MOST_SAVED) > MOST_SAVED:
        raise ToolError(f"Its input is over the limit of {MOST_SAVED:,} characters for one file. Save less at once.")
