"""Turns the parts of a run's messages that name an uploaded file into attachments, which taint the thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lockgate.core import attachments
from lockgate.core.attachments import Attachment
from lockgate.core.users import User
from lockgate.server.refusals import Invalid, NotFound, TooLarge
from lockgate.server.running.files import File
from lockgate.server.running.orders import Start
from lockgate.server.site import Site

MOST_PER_RUN = 100

_MESSAGE_KEYS = ("messages", "content")


def check(site: Site, owner: User, start: Start) -> None:
    """Refuse files that are not the owner's, or are too large, without reading them."""
    _with_files(site, owner, start, lambda file: file)


def attached(site: Site, owner: User, start: Start) -> Start:
    """`start`, with the owner's files in the place of their ids."""

    def read(file: File) -> Attachment:
        from lockgate.flows.documents import as_attachment  # Flows are slow to import.

        return as_attachment(site.files.read(file), file.name)

    return _with_files(site, owner, start, read)


def without_files(message: dict[str, Any]) -> dict[str, Any]:
    """A message less the parts that name a file, so that the rest of it can be checked."""
    if type(parts := message.get("content")) is not list:
        return message
    return message | {"content": [part for part in parts if type(part) is not dict or _id_in(part) is None]}


def _with_files(site: Site, owner: User, start: Start, use: Callable[[File], object]) -> Start:
    sizes: list[int] = []

    def found(id: str) -> object:
        try:
            file = site.files.get(owner, id)
        except NotFound as error:
            raise Invalid(str(error)) from None
        sizes.append(file.size)
        if file.size > attachments.MAX_BYTES:
            raise TooLarge(f"File {id} is past the {attachments.MAX_BYTES:,} bytes that a message can hold. Split it.")
        # A few ids must not make a run any larger than its body could have.
        if len(sizes) > MOST_PER_RUN or sum(sizes) > site.settings.body_bytes:
            limit = site.settings.limit("body_bytes")
            raise TooLarge(f"A run takes up to {MOST_PER_RUN} files, within {limit} together. Attach fewer.")
        return use(file)

    def visit(value: Any, is_in_message: bool) -> Any:
        if type(value) is list:
            return [visit(item, is_in_message) for item in value]
        if type(value) is not dict:
            return value
        if is_in_message and (id := _id_in(value)) is not None:
            return found(id)
        # A tool call's arguments, deeper in a message, are no parts of it.
        return {key: visit(item, key in _MESSAGE_KEYS) for key, item in value.items()}

    command = start.command and {**start.command, "update": visit(start.command.get("update"), False)}
    return Start(visit(start.input, False), command)


def _id_in(part: dict[str, Any]) -> str | None:
    """OpenAI's chat format has the id one level down."""
    if (kind := part.get("type")) not in attachments.PART_TYPES:
        return None
    id = (inner if isinstance(inner := part.get(kind), dict) else part).get("file_id")
    return id if isinstance(id, str) else None
