"""Components that reach the web: pages and HTTP APIs. Neither can open a host that the operator has not."""

import re
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from lockgate.core.errors import ToolError
from lockgate.flows import values
from lockgate.flows.component import Approvers, Component, Description, SecretName
from lockgate.flows.node_tools import with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.values import Data, Table
from lockgate.gate.labels import links_in
from lockgate.gate.parameters import To
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.isolation.http import Guard, HttpError
from lockgate.isolation.http.client import checked_url
from lockgate.toolbox.web import fetch
from lockgate.toolbox.web.endpoints import Method, checked_header, endpoint, host_of

MOST_URLS = 100


_BARE_URL = re.compile(r"(?>(?:[\w-]++\.)+)[^\W\d_]{2,}+(?::\d+)?(?:[/?#]\S*)?")
_CREDENTIAL = re.compile(r"auth(?!or\b)|cookie|token|secret|passw|credential|(?<!idempotency.)key\b", re.IGNORECASE)


def urls_in(text: str) -> list[str]:
    """The URLs that stand alone on a line, where `https://` may be left out, and the links in the other lines."""
    found: dict[str, None] = {}
    for line in map(str.strip, text.removeprefix("\ufeff").splitlines()):
        if _BARE_URL.fullmatch(line):
            line = f"https://{line}"
        found |= dict.fromkeys([line] if re.fullmatch(r"(?i)https?://\S+", line) else links_in(line))
        if len(found) > MOST_URLS:
            raise ToolError(f"Its input has more than {MOST_URLS} URLs. Give it fewer at once.")
    if not found:
        raise ToolError("Its input has no URL in it. Give one that starts with https:// or http://.")
    return list(found)


class Pages(NamedTuple):
    """All the pages as one text, and as rows with `url` and `text`."""

    text: str | None = None
    table: Table | None = None


class Url(Component):
    """Reads web pages, text files and PDFs as Markdown."""

    type, category, is_tool = "url", "web", True

    follow_links: Annotated[
        int, Field(ge=0, le=20), Form("How many links from pages and searches it may open unasked.", advanced=True)
    ] = 0

    def make_tools(self) -> Tools:
        return [fetch(follow_links=self.follow_links, name=self.id)]

    def as_tools(self, /, **inputs: Any) -> Tools:
        """With several URLs, the model chooses among them.

        :meta private:
        """
        if not (text := values.as_text(inputs.get("url")).strip()):
            return self.tools
        try:
            urls = urls_in(text)
        except ToolError:  # The check says so, or else each call.
            urls = [text]
        if len(urls) == 1:
            return super().as_tools(url=urls[0])
        return [fetch(follow_links=self.follow_links, only=urls, name=self.id)]

    def review(self, review: Review) -> None:
        if (text := review.values.get("url")) is not None and (text.strip() or not review.is_tool):
            for url in urls_in(text):
                _review_url(review, url)

    async def run(
        self, step: Step, url: Annotated[To[str], Form("A URL on each line, or a text with links in it.", "text")]
    ) -> Pages:
        pages = await step.each(self._page, urls_in(url))
        if any(page["text"] is None for page in pages):
            return Pages()
        return Pages(values.joined((page["text"] for page in pages), "\n\n"), pages)

    async def _page(self, step: Step, url: str) -> Data:
        try:
            return {"url": url, "text": await step.call(self.tools[0], url=url)}
        except ToolError as error:
            raise ToolError(f"Cannot read {url[:200]}. {error}") from None


def _harmless(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if _CREDENTIAL.search(checked_header(name)) or re.match(r"(?i)\s*(?:bearer|basic)\s", value):
            raise ValueError(f"The header {name} holds a credential. Store that as a secret, and name it in `key`")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"The header {name} must be one line of ASCII text")
    return {name: value.strip() for name, value in headers.items()}


class Response(NamedTuple):
    """An answer's body. `data` is its JSON, with a list under `rows`, or else has it under `text`."""

    text: str | None = None
    data: Data | None = None


class ApiRequest(Component):
    """Makes a request to an HTTP API. One that changes something asks first."""

    type, category, is_tool = "api_request", "web", True

    method: Method = "GET"
    headers: Annotated[
        dict[str, str], Field(max_length=50), AfterValidator(_harmless), Form(widget="json", advanced=True)
    ] = {}
    key: Annotated[SecretName, Form("A secret that was stored for the URL's host.")] = ""
    key_header: Annotated[
        str, AfterValidator(checked_header), Form("In Authorization, the key is a bearer token.", advanced=True)
    ] = "Authorization"
    approvers: Approvers = []
    description: Description = ""

    def make_tools(self) -> Tools:
        return [self._endpoint(None)]

    def as_tools(self, /, **inputs: Any) -> Tools:
        if not (url := values.as_text(inputs.pop("url", None)).strip()):
            return super().as_tools(**inputs)
        return [with_presets(self._tool_for(url), {"url": url, **inputs})]

    def review(self, review: Review) -> None:
        if self.method == "GET" and ("body" in review.connected or review.values.get("body")):
            review.error("A GET has no body. Use `query`, or another method.", "body")
        if url := review.values.get("url", "").strip():
            for secret in self._tool_for(url).parameters.secrets.values():
                if secret.stored(review.journal, review.user, self.id) is None:
                    review.error(secret.why_missing(review.user, self.id), "key")
            _review_url(review, url)
        elif self.key:
            review.error("A key goes only to one host. Type the URL in, and put what varies in `query`.", "url")
        elif "url" in review.values and not review.is_tool:
            review.error("Its input 'url' has no value. Connect it, or type one in.", "url")

    async def run(
        self,
        step: Step,
        url: Annotated[To[str], Form("The whole URL.")],
        query: Annotated[Data | None, Form("Added to the URL's query.", "json")] = None,
        body: Annotated[Data | None, Form("Sent as JSON, or as a form if Content-Type says so.", "json")] = None,
    ) -> Response:
        given = {"url": url.strip(), "query": query, "body": (body or None) if self.method == "GET" else body}
        text = await step.call(self._tool_for(url), **{name: v for name, v in given.items() if v is not None})
        return Response() if text is None else await step.compute(_response, text)

    def _tool_for(self, url: str) -> Tool[..., Any]:
        with suppress(HttpError):  # A call refuses such a URL in any case.
            if self.key:
                return self._endpoint(Secret(self.key, only_for=host_of(url)))
        return self.tools[0]

    def _endpoint(self, key: Secret | None) -> Tool[..., Any]:
        options = self.model_dump(include={"description", "headers", "key_header", "approvers"})
        return endpoint(self.method, name=self.id, key=key, **options)


def _response(text: str) -> Response:
    with suppress(ValueError):
        return Response(text, values.as_data(values.parse_json(text)))
    return Response(text, {"text": text})


def _review_url(review: Review, url: str) -> None:
    from lockgate.isolation.http.transport import port_of

    address = checked_url(url)
    try:
        Guard().check_literal(address.raw_host.decode(), port_of(address))
    except HttpError as error:
        review.warn(f"Its request would be refused: {str(error).replace(', so no request was sent', '')}", "url")
