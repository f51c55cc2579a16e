"""Turns what a server sent into text for a model."""

from __future__ import annotations

import codecs
import re
from http import HTTPStatus

from lockgate.core.errors import ToolError
from lockgate.core.extras import needs_extra
from lockgate.core.settings_file import decode
from lockgate.isolation.http import Reply

_TEXT_TYPE = re.compile(r"text/.*|application/(?:.*\+)?(?:json|xml|yaml|javascript|x-ndjson|x-www-form-urlencoded)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_LOOKS_LIKE_HTML = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)


def require_readers() -> None:
    """Raise unless pages can be read, so that this is not found out in the middle of a run."""
    with needs_extra("web", "fetch()"):
        import chardet  # noqa: F401
        import lxml  # noqa: F401


def text_of(reply: Reply) -> str:
    """A page as Markdown, or a file's text."""
    from lockgate.memory.readers import UnreadableFile, html_to_markdown

    if reply.body.startswith(b"%PDF-"):
        from lockgate.toolbox.web.pdfs import text_of_pdf

        if reply.is_cut:
            raise ToolError(f"The PDF is larger than the limit of {len(reply.body):,} bytes. Look for a page instead.")
        return text_of_pdf(reply.body)
    if not (reply.media_type in _HTML_TYPES or (not reply.media_type and _LOOKS_LIKE_HTML.match(reply.body))):
        return decoded(reply)
    try:
        # A page that was cut may end within a character, and one in a declared charset often has a stray byte.
        return html_to_markdown(decoded(reply) if _charset(reply) or reply.is_cut else reply.body, url=reply.url)
    except UnreadableFile as error:
        raise ToolError(str(error)) from None


def decoded(reply: Reply) -> str:
    """A body as text, or a line that says what it is instead."""
    is_declared_text = _TEXT_TYPE.fullmatch(reply.media_type) or reply.media_type in _HTML_TYPES
    if not is_declared_text and _CONTROL.search(reply.body):  # Text is often served under another type.
        return f"[{len(reply.body):,} bytes of {reply.media_type[:80] or 'binary data'}, which is not text.]"
    if (charset := _charset(reply) or ("utf-8" if reply.is_cut else None)) is None:
        return decode(reply.body)
    return reply.body.decode(charset, errors="replace").removeprefix("\ufeff")


def whole(text: str, reply: Reply) -> str:
    """An answer's text for code, which would take a part of it for all."""
    if reply.is_cut:
        raise ToolError(f"The answer is larger than the limit of {len(reply.body):,} bytes. Ask for less.")
    return text


def status_of(reply: Reply) -> str:
    """A status with its standard phrase. The server's own could be any text."""
    phrase = next((status.phrase for status in HTTPStatus if status == reply.status), "")
    return f"{reply.status} {phrase}".strip()


def _charset(reply: Reply) -> str | None:
    """The declared charset, if it is one. Python also has codecs that are not, such as `zlib` and `punycode`."""
    try:
        name = codecs.lookup(reply.charset or "").name
        b"a".decode(name, errors="replace")
    except (LookupError, ValueError):
        return None
    # Servers that declare Latin-1 mean Windows-1252, and browsers read them so.
    return None if "escape" in name or name == "punycode" else "cp1252" if name in ("iso8859-1", "ascii") else name
