"""`fetch`: a web page as Markdown."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, Literal

from lockgate.core.counts import check_counts
from lockgate.core.errors import ToolError, UsageError
from lockgate.gate.labels import Untrusted
from lockgate.gate.links.following import Following
from lockgate.gate.parameters import To
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits, Views
from lockgate.isolation.http import Guard, HttpError, Reply, request
from lockgate.isolation.http.client import MAX_BYTES, TIMEOUT, checked_url
from lockgate.toolbox.caps import MAX_CHARS, check_caps
from lockgate.toolbox.web.contents import require_readers, status_of, text_of, whole

_ACCEPT = {"Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"}
_PART = re.compile(r"#part=(\d{1,6})$")
_READING_SECONDS = 30
_NO_TEXT = "[The page has no text. It may need a browser to run its scripts.]"


def fetch(
    *,
    follow_links: int = 0,
    only: Iterable[str] = (),
    internal_hosts: Iterable[str] = (),
    max_chars: int = MAX_CHARS,
    max_bytes: int = MAX_BYTES,
    timeout: float = TIMEOUT,
    name: str = "fetch",
) -> Tool[[str], Any]:
    """Makes the tool `fetch(url)`, which reads a public page, text or PDF. What it gives taints the thread.

    It needs the `web` extra.

    Args:
        follow_links: How many links a run may open unasked, of those that pages and searches gave it word for word,
            while its thread holds no private data.
        only: If any, the URLs that the model chooses among.
        internal_hosts: Hosts that it may reach though they are not public. What they give is private.
        max_chars: The most text in one result. A longer page comes in parts, each of which fetches it again.
            Code gets all of it, or an error.
        max_bytes: The most that is read of an answer, after decompression.
        timeout: Seconds for the whole request, redirects included.
    """
    check_caps(timeout=timeout)
    check_counts(max_chars=max_chars, max_bytes=max_bytes)
    if type(follow_links) is not int or follow_links < 0:
        raise UsageError(f"follow_links is how many links a run may open, such as 10, not {follow_links!r}.")
    require_readers()
    guard = Guard(internal_hosts)

    async def read(url: str) -> tuple[str, Reply]:
        reply = await request(guard, "GET", url, headers=_ACCEPT, max_bytes=max_bytes, timeout=timeout)
        if reply.is_internal and current.get() is not None:
            Untrusted(None, name, private=True)
        if reply.status >= HTTPStatus.BAD_REQUEST:
            raise ToolError(f"The server answered {status_of(reply)}. Check the URL, or try another page.")
        return await asyncio.to_thread(text_of, reply), reply

    async def fetch(url: To[str]) -> str:
        """Read a web page, a text file or a PDF as Markdown. Give its whole URL, exactly as you saw it."""
        return whole(*await read(url))

    async def in_parts(url: str) -> str:
        text, reply = await read(url)
        return _part(text or _NO_TEXT, url.strip(), reply, max_chars)

    def is_outside(url: str) -> bool:
        from lockgate.isolation.http.transport import port_of

        try:
            parsed = checked_url(url)
        except HttpError:
            return False
        return not guard.names(parsed.raw_host.decode(), port_of(parsed))

    if choices := (only,) if isinstance(only, str) else tuple(only):
        fetch.__annotations__["url"] = To[Literal[choices]]  # type: ignore[misc, valid-type]
    traits = Traits(links="offered", following=Following(name, follow_links, is_outside) if follow_links else None)
    patience, views = timeout + _READING_SECONDS, Views(for_model=in_parts)
    return Tool(fetch, name=name, effect="fetch", private=False, timeout=patience, traits=traits, views=views)


def _part(text: str, url: str, reply: Reply, size: int) -> str:
    """The part that the URL's fragment asks for. A fragment never leaves this machine."""
    parts = _split(text, size)
    number = int(found[1]) if (found := _PART.search(url)) else 1
    if not 1 <= number <= len(parts):
        raise ToolError(f"The page has {len(parts)} part(s), so there is no part {number}.")
    if number < len(parts):
        following = f"{url.partition('#')[0]}#part={number + 1}"
        return f"{parts[number - 1]}\n[Part {number} of {len(parts)}. The next is at {following} ]"
    return parts[-1] + (f"\n[Only the first {len(reply.body):,} bytes of the page were read.]" if reply.is_cut else "")


def _split(text: str, size: int) -> list[str]:
    """Parts that end at a line's or a word's end if they can, so that no link is cut in two."""
    parts, start = [], 0
    while len(text) - start > size:
        ends = (text.rfind(mark, start + size // 2, start + size) for mark in "\n ")
        end = next((end + 1 for end in ends if end >= 0), start + size)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]
