"""Reads a request's body, within the limits on its size and nesting."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from lockgate.server.refusals import Invalid, TooLarge
from lockgate.server.settings import ServerSettings

_INLINE_BYTES = 100_000
_LONG_NUMBER = re.compile(rb"\d{19}")


def announced_bytes(headers: Mapping[str, str]) -> int:
    """How long a body says that it is, or 0."""
    return int(said[:20]) if (said := headers.get("content-length", "")).isdecimal() else 0


def refuse_form(headers: Mapping[str, str]) -> None:
    """For a route whose body is a file, which a form's wrapping would spoil."""
    if headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Invalid("Send the file's bytes as the body, and not in a form. With curl, use --data-binary @FILE.")


async def read(request: Request, most: int, limit: str) -> bytes:
    """The body, unless it has more than `most` bytes. One that says so is refused unread."""
    refusal = TooLarge(f"The body is past the limit, {limit}. Send less.")
    if announced_bytes(request.headers) > most:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise refusal
    return bytes(body)


async def parse(body: bytes, settings: ServerSettings) -> Any:
    """A body as JSON that can be stored exactly. An empty one is an empty object."""
    if len(body) > _INLINE_BYTES:
        return await run_in_threadpool(_parse, body, settings)
    return _parse(body, settings)


def _parse(body: bytes, settings: ServerSettings) -> Any:
    too_deep = Invalid(f"The body is nested past the limit, {settings.limit('nesting')}. Flatten it.")
    try:
        value = orjson.loads(body := body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}")
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise too_deep from None
        raise Invalid(f"The body is not JSON in UTF-8: {error}. Fix it, and send it again.") from None
    if body.count(b"[") + body.count(b"{") > settings.nesting and _is_deeper(value, settings.nesting):
        raise too_deep
    # The quick parser would round a huge whole number, and say nothing.
    return json.loads(body, parse_int=_whole) if _LONG_NUMBER.search(body) else value


def _is_deeper(value: Any, most: int) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(most):
        inner = (item for one in level for item in (one.values() if type(one) is dict else one))
        level = [item for item in inner if type(item) in (dict, list)]
    return bool(level)


def _whole(digits: str) -> int:
    if len(digits) > 20 or not -(2**63) <= int(digits) < 2**64:
        raise Invalid("The body has a whole number of more than 64 bits. Send it as a string.")
    return int(digits)
