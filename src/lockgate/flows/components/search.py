"""The component that searches the web.

A flow names a provider and never an address. Addresses are the operator's, from the environment, and a key is the
running user's, from the vault, or else the environment's.
"""

import os
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from lockgate.core.errors import ToolError
from lockgate.core.users import User
from lockgate.flows.component import Component, SecretName
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.values import Table
from lockgate.gate.scope import current
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.secrets.shield import current_shield
from lockgate.gate.stand_ins import journal_for
from lockgate.journal.journal import Journal
from lockgate.journal.records import Noted
from lockgate.toolbox.web.searching import MAX_RESULTS, PROVIDERS, ProviderName, Results, Searcher, listed, search_tool

_PREFERRED = ("searxng", "brave", "tavily", "google")
_ENGINE = "GOOGLE_SEARCH_ENGINE_ID"


class _Choice(NamedTuple):
    searcher: Searcher
    key_name: str = ""
    key: str = ""


class _NotSetUp(ToolError):
    """A provider lacks its address or its key."""


class Hits(NamedTuple):
    """The results as rows with `title`, `url` and `text`, and as one text."""

    table: Table
    text: str


class WebSearch(Component):
    """Searches the web, Wikipedia or arXiv."""

    type, category, is_tool = "web_search", "web", True

    provider: Annotated[
        Literal["default", ProviderName], Form("The default is the first that is set up, or else Wikipedia.")
    ] = "default"
    key: Annotated[SecretName, Form("If it is not under its usual name, such as BRAVE_API_KEY.", advanced=True)] = ""
    max_results: Annotated[int, Field(ge=1, le=MAX_RESULTS), Form(tweakable=True)] = 5

    def make_tools(self) -> Tools:
        async def search(query: str) -> Results:
            scope = current.get()
            assert scope is not None
            searcher, name, key = self._choice(scope.run.journal or journal_for(None), scope.run.user)
            if key:
                current_shield().learn(key, name)
                scope.record(Noted("secret used", {"name": name, "tool": self.id, "minted": False}))
            return await searcher.find(query, key)

        searches = "the web" if self.provider == "default" else PROVIDERS[self.provider].searches
        return [search_tool(search, self.id, searches)]

    def review(self, review: Review) -> None:
        self._choice(review.journal, review.user)
        if self.key and not (self.provider in PROVIDERS and PROVIDERS[self.provider].key_variable):
            review.warn(f"The provider {self.provider!r} does not use `key`. Choose one that does, or clear it.", "key")

    async def run(self, step: Step, query: Annotated[str, Form("A few words to look for.")]) -> Hits:
        results = await step.call(self.tools[0], query=query)
        return Hits(results, listed(results))

    def _choice(self, journal: Journal, user: User) -> _Choice:
        if self.provider != "default":
            return self._set_up(self.provider, self.key, journal, user)
        for provider in _PREFERRED:
            try:
                return self._set_up(provider, "", journal, user)
            except _NotSetUp:
                continue
        return self._set_up("wikipedia", "", journal, user)

    def _set_up(self, provider: str, key_name: str, journal: Journal, user: User) -> _Choice:
        if (usual := PROVIDERS[provider].key_variable) is None:
            url = os.environ.get(variable := f"LOCKGATE_{provider.upper()}_URL", "").strip()
            if not (url or PROVIDERS[provider].url):
                raise _NotSetUp(f"No {provider} server is set up. Have the operator put its address in {variable}.")
            return _Choice(Searcher(provider, url, None, self.max_results))
        # A flow may name any secret, so one under another name must have been stored for this very provider.
        name = key_name or usual
        key = journal.vault.value_for(name, user, provider, exact=name != usual)
        if not (key := key or (os.environ.get(usual, "").strip() if name == usual else None)):
            raise _NotSetUp(Secret(name, only_for=provider).why_missing(user, self.id))
        if not (engine := os.environ.get(_ENGINE)) and provider == "google":
            raise _NotSetUp(f"Google needs a Programmable Search Engine. Have the operator put its id in {_ENGINE}.")
        return _Choice(Searcher(provider, None, engine, self.max_results), name, key)
