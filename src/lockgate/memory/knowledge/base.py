"""`KnowledgeBase`. Each method checks its arguments, and then does its work or, within a run, goes to the gate."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Protocol, Self, Unpack

from lockgate.core.adapters import Foreign
from lockgate.core.counts import checked_count
from lockgate.core.errors import CallRefused, UsageError, WrongType
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, MessageLike, to_messages
from lockgate.core.model import Model
from lockgate.core.users import User, checked_name
from lockgate.gate import scope as scopes
from lockgate.gate.calls import DirectCall
from lockgate.gate.gate import perform
from lockgate.gate.scope import Scope
from lockgate.gate.tools import Tool, ToolOptions
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import Journal, resolve_user
from lockgate.memory.knowledge.arguments import Paths, check_text, checked_order, listed, unwrapped
from lockgate.memory.knowledge.citations import cited_answer
from lockgate.memory.knowledge.embedding import Embedding
from lockgate.memory.knowledge.library import Library
from lockgate.memory.knowledge.results import CitedAnswer, DocumentInfo, IngestReport, Passage
from lockgate.memory.knowledge.sources import ReadOptions
from lockgate.memory.knowledge.tools import HOW_TO_CITE, ingesting_tool, models_tool, own_tools
from lockgate.models import resolve_model

_NAME = re.compile(r"[A-Za-z0-9_-]{1,48}")
_LEAST_CHUNK_TOKENS = 16


class _HasMessages(Protocol):
    @property
    def messages(self) -> Sequence[Message]: ...


class KnowledgeBase:
    """Documents that can be searched and cited, encrypted in the journal's database.

    Args:
        name: Which base. It also names its tools, as in `search_NAME`.
        embedder: "provider:model", an `Embedder`, a function, or False for keywords alone. The default runs locally.
        journal: Where the documents are stored. The default is `Journal()`.
        shared_with: A tenant, all of whose users search the same documents. Without it, each user has their own.
        trusted: No outsider can put words in the documents, so reading them does not taint a thread.
        private: The documents hold data that outsiders should not see.
        chunk_tokens: The most tokens in a chunk. The embedder's own limit also holds.
    """

    def __init__(
        self,
        name: str,
        *,
        embedder: Any = None,
        journal: Journal | None = None,
        shared_with: str | None = None,
        trusted: bool = False,
        private: bool = True,
        chunk_tokens: int = 256,
    ) -> None:
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise UsageError(f"{name!r} cannot name a knowledge base. Use up to 48 letters, digits, '_' or '-'.")
        if not isinstance(journal, Journal | None):
            raise WrongType(f"journal must be a Journal, not {journal!r}.")
        if not isinstance(trusted, bool) or not isinstance(private, bool):
            raise WrongType(f"trusted and private must be True or False, not {trusted!r} and {private!r}.")
        checked_count("chunk_tokens", chunk_tokens, _LEAST_CHUNK_TOKENS)
        tenant = None if shared_with is None else checked_name(shared_with, "tenant to share with")
        self.name = name
        self._library = Library(name, Embedding(embedder), journal, tenant, chunk_tokens)
        self._results: ToolOptions = {"trusted": trusted, "private": private}
        self._user: User | None = None
        self._tool_names = {f"search_{name}"}

    def __repr__(self) -> str:
        return f"KnowledgeBase({self.name!r})"

    def of(self, user: User | str) -> Self:
        """One user's base, for code outside a run. Without this, such code gets the journal's default user's."""
        view = copy(self)
        is_member = isinstance(user, str) and self._library.tenant is not None
        view._user = User(str(user), tenant=self._library.tenant or "") if is_member else resolve_user(user)
        vars(view).pop("_tools", None)
        return view

    def ingest(
        self, *paths: Paths, texts: Mapping[str, str] | None = None, **options: Unpack[ReadOptions]
    ) -> IngestReport:
        """Take in files, folders, and `texts` by name, or what has changed in them since the last time.

        Files that have gone from a folder are removed. One that cannot be read is listed in the report's `failed`,
        and stored files that have gone from anywhere else are in its `missing`.

        `encoding`, `delimiter`, `header_row`, `password` and `limits` are as for `read_document`, for every file of
        this call. A file remembers the first three until it is given others, or "auto" to have one guessed again.
        """
        return finish(self._ingest(paths, texts, options, SYNC))

    async def aingest(
        self, *paths: Paths, texts: Mapping[str, str] | None = None, **options: Unpack[ReadOptions]
    ) -> IngestReport:
        """`ingest`, on the running event loop."""
        return await self._ingest(paths, texts, options, ASYNC)

    def search(self, query: str, *, limit: int = 5) -> list[Passage]:
        """The passages that match `query` best, by its words and by its meaning."""
        return finish(self._search(query, _scope(), SYNC, limit)) or []

    async def asearch(self, query: str, *, limit: int = 5) -> list[Passage]:
        """`search`, on the running event loop."""
        return await self._search(query, _scope(), ASYNC, limit) or []

    def as_tool(
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        limit: int = 5,
        trusted: bool | None = None,
        private: bool | None = None,
    ) -> Tool[[str], str]:
        """A `read` tool, `search_NAME`, with which a model searches the base of its run's user.

        `description` says what is in there, and `limit` how many passages a search gives. `trusted` and `private`
        default to the base's.
        """
        checked_count("limit", limit)
        about = description or f"Search the documents in {self.name}, by keywords or with a question."
        options: ToolOptions = {
            "name": name or f"search_{self.name}",
            "description": f"{about} {HOW_TO_CITE}",
            "effect": "read",
            "trusted": self._results["trusted"] if trusted is None else trusted,
            "private": self._results["private"] if private is None else private,
        }
        tool = models_tool(self._library, self._user, limit, options)
        self._tool_names.add(tool.name)
        return tool

    def citations(self, run: _HasMessages | Sequence[MessageLike], *, answer: str | None = None) -> CitedAnswer:
        """The last answer of a run, or of a list of messages, checked against what this base's tools returned there.

        `answer` is a text to check in its place, such as a field of a typed output.
        """
        check_text("answer", "" if answer is None else answer)
        return cited_answer(to_messages(getattr(run, "messages", run)), self._tool_names, answer)

    def ask(
        self,
        model: Model | str | Foreign,
        question: str,
        *,
        instructions: str = "",
        limit: int = 5,
        limits: Limits | None = None,
    ) -> CitedAnswer:
        """Search for `question`, and have `model` answer from the passages. The model need not know of tools.

        It is a recorded run of its own, under `limits`, or else part of the run that calls it. `instructions` are
        added to the model's, and `limit` is the number of passages.
        """
        return finish(self._ask(model, question, instructions, limit, limits, SYNC))

    async def aask(
        self,
        model: Model | str | Foreign,
        question: str,
        *,
        instructions: str = "",
        limit: int = 5,
        limits: Limits | None = None,
    ) -> CitedAnswer:
        """`ask`, on the running event loop."""
        return await self._ask(model, question, instructions, limit, limits, ASYNC)

    def documents(self) -> list[DocumentInfo]:
        """What the base holds."""
        return finish(self._blocking("list", SYNC)) or []

    async def adocuments(self) -> list[DocumentInfo]:
        """`documents`, off the event loop."""
        return await self._blocking("list", ASYNC) or []

    def remove(self, *sources: Paths) -> list[str]:
        """Remove documents, given as files, folders or names, and return their sources."""
        return finish(self._blocking("remove", SYNC, sources=list(listed(sources)))) or []

    async def aremove(self, *sources: Paths) -> list[str]:
        """`remove`, off the event loop."""
        return await self._blocking("remove", ASYNC, sources=list(listed(sources))) or []

    def drop(self) -> None:
        """Destroy the base and its keys."""
        finish(self._blocking("drop", SYNC))

    async def adrop(self) -> None:
        """`drop`, off the event loop."""
        await self._blocking("drop", ASYNC)

    def reembed(self) -> IngestReport:
        """Change the base over to this object's embedder, from the stored text. If cut short, call it again."""
        return finish(self._reembed(SYNC))

    async def areembed(self) -> IngestReport:
        """`reembed`, on the running event loop."""
        return await self._reembed(ASYNC)

    @cached_property
    def _tools(self) -> dict[str, Tool[..., Any]]:
        return own_tools(self._library, self._user, self._results)

    async def _gated(self, tool: Tool[..., Any], scope: Scope, driver: Driver, **args: Any) -> Any:
        self._library.user(self._user)  # Nobody should be asked to approve what would then be refused.
        return await perform(DirectCall(tool, args), scope, driver)

    async def _blocking(self, verb: str, driver: Driver, **args: Any) -> Any:
        if scope := _scope():
            return await self._gated(self._tools[verb], scope, driver, **args)
        return await driver.call(partial(self._tools[verb].fn, **args), False)

    async def _search(self, query: str, scope: Scope | None, driver: Driver, limit: int) -> list[Passage] | None:
        query = unwrapped("query", query)
        checked_count("limit", limit)
        if scope is None:
            return await self._library.search(self._user, driver, query, limit)
        found: list[Passage] | None = await self._gated(self._tools["search"], scope, driver, query=query, limit=limit)
        return found

    async def _ingest(
        self, paths: Sequence[Paths], texts: Mapping[str, str] | None, options: ReadOptions, driver: Driver
    ) -> IngestReport:
        order = checked_order(paths, texts, options)
        if (scope := _scope()) is None:
            return await self._library.ingest(self._user, driver, order)
        for labels in dict.fromkeys(order.labels.values()):
            scope.mark(labels)
        tool = ingesting_tool(self._library, self._user, options)
        return await self._gated(tool, scope, driver, paths=order.paths, texts=order.texts) or IngestReport()

    async def _reembed(self, driver: Driver) -> IngestReport:
        if (scope := _scope()) is None:
            return await self._library.reembed(self._user, driver)
        return await self._gated(self._tools["reembed"], scope, driver) or IngestReport()

    async def _ask(
        self, model: Any, question: str, instructions: str, limit: int, limits: Limits | None, driver: Driver
    ) -> CitedAnswer:
        from lockgate.memory.knowledge.asking import Asking

        text = unwrapped("question", question)
        question = text if _scope() else question  # A run of its own takes an `Untrusted` off as it starts.
        check_text("instructions", instructions)
        checked_count("limit", limit)
        if _scope() and limits is not None:
            raise UsageError("Within a run, ask() shares that run's limits. Leave out limits.")
        asking = Asking(partial(self._search, limit=limit), resolve_model(model), instructions)
        library = self._library
        return await asking.ask(question, f"ask_{self.name}", library.journal, library.user(self._user), limits, driver)


def _scope() -> Scope | None:
    if scopes.is_worker:
        raise CallRefused(scopes.BEYOND_THE_GATE.format("A knowledge base"))
    return scopes.current.get()
