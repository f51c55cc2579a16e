"""Components that put documents in a knowledge base and search it."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lockgate.core.errors import LockgateError, ToolError, UsageError
from lockgate.core.text import show_value, visible
from lockgate.flows import documents, values
from lockgate.flows.component import Component, Description, Offer
from lockgate.flows.models import find_embedder
from lockgate.flows.node_tools import with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step, step_here
from lockgate.flows.values import Table
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits, Views
from lockgate.isolation.drivers import SYNC, Driver, finish
from lockgate.journal.journal import Journal
from lockgate.memory.knowledge.citations import show
from lockgate.memory.knowledge.embedding import Embedding
from lockgate.memory.knowledge.library import Library
from lockgate.memory.knowledge.results import Passage
from lockgate.memory.knowledge.sources import Order
from lockgate.memory.knowledge.tools import HOW_TO_CITE, changing
from lockgate.memory.readers import Document, Section
from lockgate.models.embedder import Embedder

_OPENING = re.compile(r"^\[cite-\w+\] (.*)$", re.MULTILINE)
_KEYWORDS = "none"
_MOST_OPEN, _CHUNK_TOKENS = 32, 256
_QUERY_CHARS, _NAME_CHARS, _SAMPLE_CHARS, _MOST_NAMED = 4_000, 200, 1_000, 20


class _NoEmbedder(Embedder):
    """What an embeddings node offers when it stands for keywords alone."""

    name = _KEYWORDS

    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        raise UsageError("Its embeddings are 'none', which gives no vectors. Choose a model for them.")


class Embeddings(Component):
    """The model with which a knowledge base searches by meaning."""

    type, category = "embeddings", "knowledge"

    model: Annotated[
        str, Form("Such as 'openai:text-embedding-3-small'. Empty is a local one, 'none' keywords.", tweakable=False)
    ] = ""

    def as_embeddings(self, step: Step, /, **inputs: Any) -> Embedder:
        return _NoEmbedder() if self.model == _KEYWORDS else find_embedder(self.model, step.journal, step.user)

    def review(self, review: Review) -> None:
        if self.model != _KEYWORDS:
            try:
                find_embedder(self.model, review.journal, review.user)
            except LockgateError as error:
                review.error(str(error), "model")


class _OnBase(Component):
    """A component that works on a knowledge base. Its tool is made for each use, around the embeddings it is given."""

    category, is_tool = "knowledge", True

    base: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,48}$"), Form("The knowledge base's name.")] = "documents"
    shared: Annotated[bool, Form("Whether all of the tenant's users have the same documents.", advanced=True)] = False
    description: Description = ""

    @property
    def is_personal(self) -> bool:
        return not self.shared

    def _library(self, embeddings: Embedder | Offer | Component | None) -> Library:
        step = step_here(self.id)
        journal = step.journal
        libraries = journal.attached.setdefault(Library, lru_cache(_MOST_OPEN)(partial(_open, journal)))
        open_with = partial(libraries, self.base, step.user.tenant if self.shared else None)
        given = embeddings.given() if isinstance(embeddings, Component) else embeddings
        embedder = given.component.as_embeddings(step, **given.inputs) if isinstance(given, Offer) else given
        if embedder is None and ((space := open_with(None).made_with(None)) is None or space.embedder):
            try:
                embedder = find_embedder(space.embedder if space else "", journal, step.user)
            except UsageError as error:
                raise ToolError(f"The base {self.base!r} was made with {space and space.embedder}. {error}") from None
        library: Library = open_with(None if isinstance(embedder, _NoEmbedder) else embedder)
        return library


class KnowledgeIngest(_OnBase):
    """Adds files, a table of texts or a text to a knowledge base. What it holds already costs nothing."""

    type = "knowledge_ingest"

    async def run(self, step: Step, input: Any, embeddings: Embedder | None = None) -> str:
        if not (input.strip() if isinstance(input := _plain(input), str) else input):
            return "There was nothing to add."
        digest = await step.compute(_digest, input)
        said: str | None = await step.call(self._tool(embeddings, {digest: input}), input=digest, base=self.base)
        return said or "This is a dry run, so nothing was added."

    def make_tools(self) -> Tools:
        return [self._tool(None, {})]

    def as_tools(self, /, **inputs: Any) -> Tools:
        fixed, held = {"base": self.base}, {}
        if input := _plain(inputs.get("input")):
            fixed["input"] = _digest(input)
            held[fixed["input"]] = input
        return [with_presets(self._tool(inputs.get("embeddings"), held), fixed)]

    def _tool(self, embeddings: Any, held: Mapping[str, Any]) -> Tool[..., str]:
        """The journal keeps a call whole, so content that is `held` goes by its digest, which an approval binds to."""

        def content(input: str) -> dict[str, Document]:
            if held and input not in held:
                raise ToolError("Its input is the digest of the content, and cannot be edited. Run the flow again.")
            return _documents(held.get(input, input), step_here(self.id))

        def ingest(input: str, base: str = "") -> str:
            report = finish(self._library(embeddings).ingest(None, SYNC, Order([], content(input), {}, {})))
            return f"The knowledge base {self.base}: {report}."

        def preview(input: str) -> str:
            return _preview(f"{'shared ' * self.shared}knowledge base {self.base}", content(input))

        text = {"type": "string", "minLength": 1, "description": "The text to add."}
        properties = {"input": text, "base": {"type": "string", "const": self.base, "default": self.base}}
        options: dict[str, Any] = {**changing(self.shared), "trusted": True, "private": False, "preview": preview}
        return Tool(
            ingest,
            name=self.id,
            description=self.description or f"Add a text to the documents in {self.base}, to be searched later.",
            schema={"properties": properties, "required": ["input"], "additionalProperties": False},
            to="base" if self.shared else (),
            traits=Traits(needs_preview=True, outlives_turn=False),
            **options,
        )


class Found(NamedTuple):
    """The same passages, as rows and as text with a marker for citing each."""

    table: Table
    text: str


class KnowledgeSearch(_OnBase):
    """Finds the passages of a knowledge base that match a query best."""

    type, recalls = "knowledge_search", True

    limit: Annotated[int, Field(ge=1, le=100), Form("The most passages.", tweakable=True)] = 5

    async def run(
        self,
        step: Step,
        query: Annotated[str, Form("Keywords, or a question.")],
        embeddings: Embedder | None = None,
        after: Annotated[Any, Form("Connect a node to have the search wait for it.", advanced=True)] = None,
    ) -> Found:
        found: list[Passage] | None = await step.call(self._tool(embeddings), query=query[:_QUERY_CHARS])
        rows = [{"text": p.text, "source": p.name, "where": p.where, "score": p.score} for p in found or ()]
        return Found(rows, _quoted(found))

    def make_tools(self) -> Tools:
        return [self._tool(None)]

    def as_tools(self, /, **inputs: Any) -> Tools:
        return [with_presets(self._tool(inputs.get("embeddings")), inputs)]

    def _tool(self, embeddings: Any) -> Tool[..., Any]:
        def search(query: str) -> list[Passage] | None:
            return finish(self._library(embeddings).search(None, SYNC, query[:_QUERY_CHARS], self.limit))

        about = self.description or f"Search the documents in {self.base}, by keywords or with a question."
        views = Views(for_model=lambda query: _quoted(search(query)))
        return Tool(search, name=self.id, description=f"{about} {HOW_TO_CITE}", effect="read", views=views)


def _quoted(passages: list[Passage] | None) -> str:
    """Passages for a model. Nothing in a flow looks a marker up, so each is one that a person can read."""
    return _OPENING.sub(lambda line: f"[{line[1].replace(' | ', ', ', 1)}]", show(passages))


def _open(journal: Journal, base: str, tenant: str | None, embedder: Embedder | None) -> Library:
    return Library(base, Embedding(embedder or False), journal, tenant, _CHUNK_TOKENS)


def _plain(input: Any) -> Any:
    return input if isinstance(input, dict | list) else values.as_text(input)


def _digest(input: Any) -> str:
    digest = hashlib.sha256()
    for part in input if isinstance(input, list) else [[input]]:
        digest.update(json.dumps(part, default=asdict).encode())
    return f"sha256:{digest.hexdigest()}"


def _documents(input: Any, step: Step) -> dict[str, Document]:
    """By name, what is to be stored. A document takes the place of an earlier one of its name."""
    named: dict[str, Document] = {}
    if values.is_files(input):
        for file in input:
            name = file.name if file.name not in named else f"{file.name} ({file.digest[:8]})"
            named[name] = documents.document(file, step)
        return named
    sections: dict[str, list[Section]] = {}
    for row in values.as_table(input):
        name, where = (
            values.as_cell(cell)[:_NAME_CHARS] for cell in (row.get("source", row.get("url")), row.get("where"))
        )
        sections.setdefault(name, []).append(Section(_text_of(row), where))
    for name, parts in sections.items():
        # One row, as in a loop, is not all of its source, and must not take the place of the others.
        is_whole = name and isinstance(input, list)
        mark = "" if is_whole else f" ({_digest([part.text for part in parts])[-12:]})"
        named[f"{name or 'text'}{mark}"] = Document("", tuple(parts))
    return named


def _text_of(row: Mapping[str, Any]) -> str:
    if "text" in row:
        return values.as_cell(row["text"])
    return " | ".join(f"{name}: {values.as_cell(value)}" for name, value in row.items())


def _preview(base: str, named: Mapping[str, Document]) -> str:
    lines = [f"Adds to the {base}, in the place of any documents of the same names:"]
    for name, document in list(named.items())[:_MOST_NAMED]:
        lines.append(f"- {show_value(name)}, {sum(len(section.text) for section in document.sections):,} characters")
    lines += [f"- and {len(named) - _MOST_NAMED:,} more"] * (len(named) > _MOST_NAMED)
    first = next(iter(named.values()))
    sample = "\n\n".join(section.text[:_SAMPLE_CHARS] for section in first.sections[:_MOST_NAMED])[:_SAMPLE_CHARS]
    return "\n".join([*lines, "The first begins:", *(f"> {line}" for line in visible(sample).split("\n"))])
